"""Stands in for the kubelet. A container's own command runs in bubblewrap, as its user, on a read-only root, with its
variables, volumes and token as the API server has them. Only ports and hosts change, and this machine is the image."""

import base64
import re
import subprocess
import sys
from contextlib import ExitStack

from godotz.common.binaries import BUBBLEWRAP, STACK
from godotz.common.settings import cache_directory
from tests.support.cluster import SYSTEM
from tests.support.paths import ROOT
from tests.support.s3 import SEAWEEDFS
from tests.support.servers import POSTGRESQL, is_open, quiet_port
from tests.support.stack import answers
from tests.support.waiting import eventually

SOURCE = ROOT / "operator"
_SERVICE = r"(godotz-[a-z]+)(?:\.godotz-system\.svc)?:(\d+)"
_PORT = r"(?:(?<=0\.0\.0\.0:)|(?<=127\.0\.0\.1:)|(?<=\d{4}\.)|(?<=port[= ])|(?<=grpc=)|(?<=-p ))(\d{4,5})\b"
_TOKEN_FOLDER = "/var/run/secrets/kubernetes.io/serviceaccount"
_PODS = f"/api/v1/namespaces/{SYSTEM}/pods"
_COLLECTIONS = ("/apis/apps/v1/{}/deployments", "/apis/apps/v1/{}/statefulsets", "/apis/batch/v1/{}/jobs")


class Kubelet(ExitStack):
    def __init__(self, cluster, authority, folder):
        super().__init__()
        self.cluster, self.authority, self.folder = cluster, authority, folder
        self.programs = [bundle.install() for bundle in (STACK, POSTGRESQL, SEAWEEDFS, BUBBLEWRAP)]
        self._ports = {}

    def templates(self):
        paths = (path.format(f"namespaces/{SYSTEM}") for path in _COLLECTIONS)
        owners = [each for path in paths for each in self.cluster.http.get(path).json()["items"]]
        return {each["metadata"]["name"]: each["spec"]["template"] for each in owners}

    def pod(self, name):
        return Pod(self, name, eventually(lambda: self.templates().get(name))["spec"])

    def bare_pods(self):
        """Those that somebody has made by hand, since no controller makes any here."""
        return self.cluster.http.get(_PODS).json()["items"]

    def set_status(self, pod, phase, state):
        (container,) = pod["spec"]["containers"]
        status = {"phase": phase, "containerStatuses": [{"name": container["name"], "state": state}]}
        path, headers = f"{_PODS}/{pod['metadata']['name']}/status", {"Content-Type": "application/merge-patch+json"}
        self.cluster.http.patch(path, json={"status": status}, headers=headers).raise_for_status()

    def run_to_end(self, manifest):
        pod = Pod(self, manifest["metadata"]["name"], manifest["spec"])
        pod.initialise()
        code = pod.start().process.wait()
        message = pod.termination_message.read_text()[-4096:] or pod.log[-2048:]
        ended = {"exitCode": code, "reason": "Error" if code else "Completed", "message": message}
        self.set_status(manifest, "Failed" if code else "Succeeded", {"terminated": ended})

    def port(self, pod, number):
        while (pod, int(number)) not in self._ports:
            if (port := quiet_port()) not in self._ports.values():
                self._ports[pod, int(number)] = port
        return self._ports[pod, int(number)]

    def address(self, service, number):
        """By way of the Service's selector and target port."""
        spec = self.cluster.http.get(f"/api/v1/namespaces/{SYSTEM}/services/{service}").json()["spec"]
        (target,) = [port["targetPort"] for port in spec["ports"] if port["port"] == int(number)]
        (address,) = [
            f"127.0.0.1:{self.port(name, port['containerPort'])}"
            for name, template in self.templates().items()
            if spec["selector"].items() <= template["metadata"]["labels"].items()
            for port in template["spec"]["containers"][0]["ports"]
            if port["name"] == target
        ]
        return address

    def token(self, account):
        path = f"/api/v1/namespaces/{SYSTEM}/serviceaccounts/{account}/token"
        return self.cluster.http.post(path, json={"spec": {}}).json()["status"]["token"]

    def secret(self, name, key):
        return base64.b64decode(self.cluster.get("Secret", name, SYSTEM)["data"][key]).decode()


class Pod:
    def __init__(self, kubelet, name, spec):
        self._kubelet, self._name, self._spec = kubelet, name, spec
        (self._container,) = spec["containers"]
        self._folder = kubelet.folder / name
        self._folder.mkdir(exist_ok=True)
        self.termination_message = self._folder / "termination-log"
        self.termination_message.touch()

    @property
    def log(self):
        return (self._folder / "log").read_text()

    def initialise(self):
        for container in self._spec.get("initContainers", ()):
            result = subprocess.run(**self._launch(container), capture_output=True, text=True)
            assert result.returncode == 0, result.stderr

    def start(self):
        with (self._folder / "log").open("a") as log:
            self.process = subprocess.Popen(**self._launch(self._container), stdout=log, stderr=log)
        self._kubelet.callback(self.stop)
        return self

    def stop(self):
        self.process.kill()
        self.process.wait()

    def wait(self):
        """Until each of its probes has passed."""
        for kind in ("startupProbe", "readinessProbe", "livenessProbe"):
            if probe := self._container.get(kind):
                eventually(lambda probe=probe: self.process.poll() is not None or self._passes(probe), 120, 0.2)
                assert self.process.poll() is None, self.log

    def passes(self, kind):
        return self._passes(self._container[kind])

    def _passes(self, probe):
        if "exec" in probe:
            launch = self._launch(self._container, probe["exec"]["command"])
            return subprocess.run(**launch, capture_output=True).returncode == 0
        target = probe.get("httpGet") or probe["tcpSocket"]
        (number,) = [port["containerPort"] for port in self._container["ports"] if port["name"] == target["port"]]
        port = self._kubelet.port(self._name, number)
        return answers(f"http://127.0.0.1:{port}{target['path']}") if "path" in target else is_open(port)

    def _launch(self, container, command=None):
        kubelet, user = self._kubelet, self._spec["securityContext"]["runAsUser"]
        # The image's entry point is omc.
        command = command or container.get("command") or [sys.executable, "-m", "godotz", *container["args"]]
        command = [re.sub(_PORT, lambda found: str(kubelet.port(self._name, found[1])), part) for part in command]
        (passwd := self._folder / "passwd").write_text(f"godotz:x:{user}:{user}::/home/godotz:/bin/sh\n")
        bwrap = [kubelet.programs[-1] / "bwrap", "--unshare-user", "--uid", user, "--gid", user, "--die-with-parent"]
        bwrap += ["--bind", "/proc", "/proc", "--dev", "/dev", "--chdir", container.get("workingDir", "/")]
        bwrap += ["--bind", self.termination_message, container["terminationMessagePath"]]
        for mount in container.get("volumeMounts", ()):
            bwrap += [
                "--ro-bind" if mount.get("readOnly") else "--bind",
                self._volume(mount["name"]),
                mount["mountPath"],
            ]
        system = ("/usr", "/bin", "/lib", "/lib64", "/etc", sys.base_prefix, sys.prefix)
        for path in (*system, SOURCE, cache_directory() / "programs"):
            bwrap += ["--ro-bind-try", path, path]
        bwrap += ["--ro-bind", passwd, "/etc/passwd"]
        if self._spec["automountServiceAccountToken"]:
            bwrap += ["--ro-bind", self._token_folder(), _TOKEN_FOLDER]
        bwrap += ["--remount-ro", "/", "--", *(part.replace("0.0.0.0", "127.0.0.1") for part in command)]
        return {"args": list(map(str, bwrap)), "env": self._environment(container)}

    def _environment(self, container):
        kubelet, server = self._kubelet, self._kubelet.cluster.http.base_url
        variables = {
            "PATH": ":".join([*map(str, kubelet.programs), "/usr/bin", "/bin"]),
            "PYTHONPATH": str(SOURCE),
            "HOME": "/home/godotz",
            "GODOTZ_BWRAP": str(kubelet.programs[-1] / "bwrap"),
            "KUBERNETES_SERVICE_HOST": server.host,
            "KUBERNETES_SERVICE_PORT": str(server.port),
        }
        for variable in container.get("env", ()):
            if "valueFrom" in variable:
                value = kubelet.secret(**variable["valueFrom"]["secretKeyRef"])
            else:
                value = re.sub(_SERVICE, lambda found: kubelet.address(*found.groups()), variable["value"])
                value = re.sub(r"\$\((\w+)\)", lambda found: variables[found[1]], value)
            variables[variable["name"]] = value
        return variables

    def _volume(self, name):
        (folder := self._folder / name).mkdir(exist_ok=True)
        volume = next((each for each in self._spec.get("volumes", ()) if each["name"] == name), {})
        if secret := volume.get("secret"):
            for item in secret["items"]:
                (folder / item["path"]).write_text(self._kubelet.secret(secret["secretName"], item["key"]))
        if volume.get("configMap", {}).get("name") == "kube-root-ca.crt":
            (folder / "ca.crt").write_text(self._kubelet.authority.read_text())  # no controller publishes it here
        return folder

    def _token_folder(self):
        (folder := self._folder / "token").mkdir(exist_ok=True)
        (folder / "token").write_text(self._kubelet.token(self._spec["serviceAccountName"]))
        (folder / "ca.crt").write_text(self._kubelet.authority.read_text())
        (folder / "namespace").write_text(SYSTEM)
        return folder
