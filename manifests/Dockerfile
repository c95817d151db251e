# From the repository's root: docker build -f manifests/Dockerfile -t godotz:0.1.0 .
# Debian 13, for Nix 2.26: nixpkgs refuses a Nix before 2.18.
FROM python:3.11-slim-trixie AS build
ENV PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_NO_CACHE_DIR=1
WORKDIR /source
COPY requirements.lock ./
RUN pip wheel --quiet --require-hashes --no-deps --requirement requirements.lock --wheel-dir /wheels
COPY pyproject.toml README.md LICENSE ./
COPY policies policies
COPY operator operator
# The lock has the development tools too. From its checked wheels, pip takes only what godotz needs.
RUN python -m venv /opt/godotz \
    && /opt/godotz/bin/pip install --quiet --no-index --find-links /wheels \
        '.[gateway,codegraph,nats,postgres,evolve,serve]'
# From conda-forge, at the versions that the tests run. kubectl builds kustomize directories.
RUN GODOTZ_CACHE=/tmp/cache /opt/godotz/bin/python <<'END'
import shutil
from godotz.common.binaries import BUBBLEWRAP, KUBECTL
shutil.copytree(BUBBLEWRAP.install().parent, "/opt/bubblewrap", symlinks=True)
shutil.copy(KUBECTL.install() / "kubectl", "/opt/godotz/bin")
END

FROM python:3.11-slim-trixie
# Sandboxes see these programs too, and agents expect procps's ps and pgrep.
# No setuid program is left, so that even a privileged pod has no way to root.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends busybox-static ca-certificates git git-lfs nix-bin \
        openssh-client procps tini \
    && rm -rf /var/lib/apt/lists/* \
    && find / -xdev -type f -perm /6000 -exec chmod a-s {} + \
    && groupadd --gid 65532 godotz \
    && useradd --no-log-init --uid 65532 --gid godotz --create-home godotz \
    && mkdir -p /etc/nix \
    && printf '%s\n' 'build-users-group =' 'sandbox-paths = /bin/sh=/bin/busybox' 'sandbox-fallback = false' \
        > /etc/nix/nix.conf
COPY --from=build /opt /opt
ENV PATH=/opt/godotz/bin:$PATH HOME=/home/godotz GODOTZ_BWRAP=/opt/bubblewrap/bin/bwrap PYTHONUNBUFFERED=1
USER 65532:65532
WORKDIR /home/godotz
# git, ssh and sandboxes leave orphans, which process 1 must reap.
ENTRYPOINT ["tini", "--", "omc"]
