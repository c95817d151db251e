"""The chart, and an empty API server to install it on."""

import json
import secrets
import ssl
import subprocess
from contextlib import contextmanager

import httpx
import yaml

from godotz.common.binaries import STACK, Bundle
from manifests.render import CHART, HELM
from tests.support.cluster import SYSTEM
from tests.support.servers import running
from tests.support.stack import free_port

FLUX = Bundle("flux", ("flux ==2.8.8",))
DOMAIN = "test.example.com"
# Every option that the defaults leave off.
EVERYTHING = {
    "trust": {"domain": DOMAIN, "threshold": 2, "requireTouch": True, "allowedSigners": ["alice ssh-ed25519 AAAA"]},
    "image": {"repository": "example.com/godotz", "digest": "sha256:" + "0" * 64, "pullSecrets": ["pull"]},
    "caBundle": "authorities",
    "proxy": {"urlSecret": "proxy", "noProxy": [".corp.example.com"]},
    "operator": {
        "replicas": 2,
        "nixSandbox": "Privileged",
        "egress": [{"ports": [{"port": 443}]}],
        "serviceAnnotations": {"cloud.google.com/neg": '{"ingress": true}'},
    },
    "gateway": {
        "replicas": None,
        "serviceAnnotations": {"tailscale.com/expose": "true"},
        "identityFiles": [{"serviceAccountToken": {"audience": "sts.amazonaws.com", "path": "aws"}}],
    },
    "worker": {
        "roles": ["gpu"],
        "runtimeClassName": "kata",
        "cacheSeed": {"persistentVolumeClaim": {"claimName": "harnesses", "readOnly": True}},
        "env": [{"name": "GODOTZ_CONDA_CHANNEL", "value": "https://mirror.example.com"}],
        "serviceAccountAnnotations": {"eks.amazonaws.com/role-arn": "arn:aws:iam::1:role/godotz"},
        "podLabels": {"azure.workload.identity/use": "true"},
        "podAnnotations": {"example.com/note": "yes"},
        "nodeSelector": {"pool": "agents"},
        "tolerations": [{"key": "agents", "operator": "Exists"}],
    },
    "server": {
        "ingress": {"host": "console.example.com", "className": "public", "tlsSecret": "console-tls"},
        "allowHosts": ["*.agents.example.com"],
        "trustedProxies": ["10.0.0.0/8", "fd00::/8"],
        "oidc": {"issuer": "https://id.example.com", "clientId": "godotz", "clientSecret": "oidc"},
        "egress": [{"ports": [{"port": 443}]}],
    },
    "temporal": {
        "address": "temporal.example.com:7233",
        "apiKeySecret": "temporal",
        "tls": {"serverName": "frontend", "caSecret": "temporal-ca", "clientSecret": "temporal-client"},
    },
    "ledger": {"urlSecret": "ledger"},
    "cache": {"urlSecret": "cache"},
    "postgresql": {"urlSecret": "postgresql"},
    "store": {"url": "s3://agents/godotz", "region": "eu-west-1"},
    "ingress": {"host": "godotz.example.com", "className": "public", "tlsSecret": "godotz-tls"},
    "nats": {"credentialsSecret": "nats"},
    "networkPolicy": {"clients": [{"namespaceSelector": {}}, {"ipBlock": {"cidr": "35.191.0.0/16"}}]},
    "tailscale": {"authKeySecret": "tailscale", "extraArgs": ["--login-server=https://tailnet.example.com"]},
    "monitoring": {"podMonitor": True, "prometheusRule": True, "dashboard": True, "labels": {"release": "prometheus"}},
}


def template(values, namespace=SYSTEM, chart=CHART, kubernetes="1.34.3", has_cluster=True):
    """From a cluster, Helm and Argo CD learn of its kinds. Without one, Helm knows only the API groups."""
    command = [HELM.install() / "helm", "template", "godotz", chart, f"--namespace={namespace}", "--values=-"]
    command += [f"--kube-version={kubernetes}", *["--api-versions=apps/v1/Deployment"] * has_cluster]
    return subprocess.run(command, input=json.dumps(values), capture_output=True, text=True)


def render(values):
    """The objects by kind and name."""
    result = template({"trust": {"domain": DOMAIN}} | values)
    assert result.returncode == 0, result.stderr
    return by_name(result.stdout)


def by_name(text):
    return {(each["kind"], each["metadata"]["name"]): each for each in yaml.load_all(text, yaml.CSafeLoader) if each}


@contextmanager
def api_server(folder, *flags):
    """With RBAC and the default admission, and no controllers. Yields the administrator's kubeconfig."""
    programs, port, token = STACK.install(), free_port(), secrets.token_hex(16)
    authority, key, url = folder / "apiserver.crt", folder / "apiserver.key", f"https://127.0.0.1:{port}"
    (folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    etcd = [programs / "etcd", "--data-dir=etcd", "--experimental-watch-progress-notify-interval=1s"]
    etcd += [f"--{flag}-client-urls=unix://etcd.sock:0" for flag in ("listen", "advertise")]
    etcd += [f"--{flag}-peer-urls=unix://peer.sock:0" for flag in ("listen", "initial-advertise")]
    etcd += ["--initial-cluster=default=unix://peer.sock:0", "--enable-grpc-gateway=false"]
    server = [programs / "kube-apiserver", "--etcd-servers=unix://etcd.sock:0", f"--cert-dir={folder}"]
    server += ["--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", f"--secure-port={port}"]
    server += [f"--service-account-{flag}-file={key}" for flag in ("key", "signing-key")]
    server += ["--service-account-issuer=https://kubernetes.default.svc", "--service-cluster-ip-range=10.0.0.0/24"]
    server += ["--token-auth-file=tokens.csv", "--authorization-mode=RBAC", "--allow-privileged"]
    server += ["--endpoint-reconciler-type=none", "--feature-gates=WatchList=false", *flags]

    def is_ready():
        try:
            return httpx.get(f"{url}/readyz", verify=ssl.create_default_context(cafile=authority)).is_success
        except (OSError, httpx.HTTPError):
            return False

    kubeconfig = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "test", "cluster": {"server": url, "certificate-authority": str(authority)}}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
    (folder / "kubeconfig").write_text(json.dumps(kubeconfig))
    with running(etcd, (folder / "etcd.sock:0").is_socket, cwd=folder), running(server, is_ready, cwd=folder):
        yield folder / "kubeconfig"
