"""What the embedded stack runs: each component's command, what it waits for, and how to tell that it is up."""

import asyncio
import os
import socket
import ssl
import sys
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from pathlib import Path
from urllib.parse import urlsplit

import redis

from godotz.common.settings import Setting, cache_directory
from godotz.local import bootstrap, cached_extras, small_model
from godotz.local.home import LOOPBACK, Home, StackFile, write_private

# What a component may see of the user's environment. Provider keys are not among it.
_INHERITED = (
    *("GODOTZ_SANDBOX_DISK", "GODOTZ_HEARTBEAT_INTERVAL_SECONDS", "GODOTZ_HEARTBEAT_TIMEOUT_SECONDS", "GOMAXPROCS"),
    *("PATH", "HOME", "USER", "LANG", "LC_ALL", "TMPDIR", "PYTHONPATH", "PYTHONDONTWRITEBYTECODE", "GOGC"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "GIT_SSL_CAINFO"),
    *("GODOTZ_SANDBOX_ROOT", "GODOTZ_SANDBOX_NIX_STORE"),
    *("GODOTZ_BWRAP", "GODOTZ_CONDA_CHANNEL", "GODOTZ_NIX_STORE", "NIX_CONFIG", "NIX_REMOTE", "NIX_SSL_CERT_FILE"),
    *("GODOTZ_NPM_REGISTRY", "HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"),
)
# etcd has no passwords, so it listens in the private run/ folder. Its URLs must look like host:port.
_ETCD_SOCKET = "etcd.sock:0"
_ETCD_PEER = "unix://etcd-peer.sock:0"


@dataclass(frozen=True)
class Component:
    name: str
    command: Sequence[str | Path]
    is_ready: Callable[[], bool]
    after: tuple[str, ...] = ()
    environment: dict[str, str] = field(default_factory=dict)
    before_start: Callable[[], None] = lambda: None
    stop_seconds: int = 10


def base_environment() -> dict[str, str]:
    environment = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    unproxied = ",".join(filter(None, [LOOPBACK, os.environ.get("NO_PROXY") or os.environ.get("no_proxy")]))
    return environment | {"NO_PROXY": unproxied, "no_proxy": unproxied, "GODOTZ_CACHE": str(cache_directory())}


def components(home: Home, stack: StackFile) -> list[Component]:
    """In the order of starting. They stop in reverse."""
    cluster = [] if stack.kubeconfig else _cluster(home, stack)
    model = [_model(stack)] if stack.small_model else []
    return [*_redis_servers(home, stack), _temporal(home, stack), *cluster, *model, *_godotz(home, stack)]


def _cluster(home: Home, stack: StackFile) -> list[Component]:
    programs = Path(stack.programs)
    credentials = home.directory("credentials")
    etcd: list[str | Path] = [
        programs / "etcd",
        f"--data-dir={home.directory('etcd')}",
        f"--listen-client-urls=unix://{_ETCD_SOCKET}",
        f"--advertise-client-urls=unix://{_ETCD_SOCKET}",
        f"--listen-peer-urls={_ETCD_PEER}",
        f"--initial-advertise-peer-urls={_ETCD_PEER}",
        f"--initial-cluster=default={_ETCD_PEER}",
        "--enable-grpc-gateway=false",
        "--logger=zap",
        # Together with WatchList=false below: otherwise bookmarks fail on etcd 3.4, and some lists hang.
        "--experimental-watch-progress-notify-interval=1s",
    ]
    apiserver: list[str | Path] = [
        programs / "kube-apiserver",
        f"--etcd-servers=unix://{_ETCD_SOCKET}",
        f"--bind-address={LOOPBACK}",
        f"--advertise-address={LOOPBACK}",
        f"--secure-port={stack.ports['apiserver']}",
        f"--tls-cert-file={credentials / 'apiserver.crt'}",
        f"--tls-private-key-file={credentials / 'apiserver.key'}",
        f"--token-auth-file={credentials / 'tokens.csv'}",
        f"--service-account-key-file={credentials / 'service-account.key'}",
        f"--service-account-signing-key-file={credentials / 'service-account.key'}",
        "--service-account-issuer=https://kubernetes.default.svc",
        "--service-cluster-ip-range=10.0.0.0/24",
        "--authorization-mode=RBAC",
        "--endpoint-reconciler-type=none",
        "--disable-admission-plugins=ServiceAccount",
        "--feature-gates=WatchList=false",
        "--shutdown-watch-termination-grace-period=1s",
    ]
    controller_manager: list[str | Path] = [
        programs / "kube-controller-manager",
        f"--kubeconfig={home.root / 'kubeconfig'}",
        "--controllers=garbage-collector-controller,namespace-controller,serviceaccount-controller",
        "--leader-elect=false",
        "--secure-port=0",
    ]
    trusted = ssl.create_default_context(cafile=credentials / "apiserver.crt")
    etcd_socket = home.directory("run") / _ETCD_SOCKET
    return [
        Component(
            "etcd",
            etcd,
            etcd_socket.is_socket,
            # etcd 3.4 calls Arm experimental, and refuses this variable elsewhere.
            environment={"ETCD_UNSUPPORTED_ARCH": "arm64"} if os.uname().machine == "aarch64" else {},
            before_start=lambda: etcd_socket.unlink(missing_ok=True),
        ),
        Component("apiserver", apiserver, answers(f"https://{stack.address('apiserver')}/readyz", trusted), ("etcd",)),
        Component(
            "controller-manager",
            controller_manager,
            lambda: True,
            after=("apiserver",),
            # A garbage collector that starts before the CRDs exist takes half a minute to notice them.
            before_start=_bootstrap(home, stack),
        ),
    ]


def _bootstrap(home: Home, stack: StackFile) -> Callable[[], None]:
    return lambda: asyncio.run(bootstrap.install(home.settings(stack)[Setting.KUBECONFIG]))


def _redis_servers(home: Home, stack: StackFile) -> list[Component]:
    # In a file, because a command line would show the password to every user.
    configuration = home.directory("credentials") / "redis.conf"
    write_private(configuration, f"requirepass {stack.redis_password}\n")

    def server(name: str, url: Setting, *options: str) -> Component:
        command: list[str | Path] = [Path(stack.programs) / "redis-server", configuration, "--save", "", *options]
        command += ["--bind", LOOPBACK, "--port", str(stack.ports[name]), "--dir", home.directory(name)]

        def is_ready() -> bool:
            try:
                with redis.Redis.from_url(home.settings(stack)[url], retry=None) as client:
                    return bool(client.ping())
            except redis.RedisError:
                return False

        return Component(name, command, is_ready)

    durable = ("--appendonly", "yes", "--appendfsync", "always", "--maxmemory-policy", "noeviction")
    forgetful = ("--maxmemory", "256mb", "--maxmemory-policy", "allkeys-lru")
    return [server("redis", Setting.REDIS_URL, *durable), server("cache", Setting.CACHE_REDIS_URL, *forgetful)]


def _temporal(home: Home, stack: StackFile) -> Component:
    dynamic_config = (
        "history.transferProcessorMaxPollRPS=1000",  # a step costs 25 ms in place of 100
        "system.enableActivityEagerExecution=true",
        "frontend.enableServerVersionCheck=false",
    )
    command: list[str | Path] = [
        Path(stack.programs) / "temporal",
        *("server", "start-dev", "--log-level=warn", f"--ip={LOOPBACK}"),
        f"--port={stack.ports['temporal']}",
        f"--ui-port={stack.ports['temporal-ui']}",
        f"--db-filename={home.directory('temporal') / 'temporal.db'}",
        # As durable as the default journal, with one sync for each write in place of several.
        *("--sqlite-pragma=journal_mode=WAL", "--sqlite-pragma=synchronous=FULL"),
        *(f"--dynamic-config-value={value}" for value in dynamic_config),
    ]
    environment = {"TEMPORAL_VERSION_CHECK_DISABLED": "1"}
    return Component("temporal", command, _listens(stack.ports["temporal"]), environment=environment)


def _model(stack: StackFile) -> Component:
    command = small_model.MODEL.server_command(LOOPBACK, stack.ports["model"])
    return Component("model", command, answers(f"http://{stack.address('model')}/health"))


def _godotz(home: Home, stack: StackFile) -> list[Component]:
    settings = home.settings(stack)
    aws = {name: value for name, value in os.environ.items() if stack.store and name.startswith("AWS_")}

    def process(name: str, flags: dict[str, str], after: tuple[str, ...], *known: Setting) -> Component:
        extras = cached_extras.environment(cached_extras.by_process(stack)[name])
        own = {setting.value: settings[setting] for setting in known}
        return Component(
            name,
            [
                sys.executable,
                "-m",
                "godotz",
                name,
                *(f"--{flag}={stack.address(port)}" for flag, port in flags.items()),
                f"--metrics={stack.address(f'{name}-metrics')}",
            ],
            answers(f"http://{stack.address(name)}/health/readiness"),
            after,
            own | extras | (aws if Setting.STORE_URL in known else {}),
            _bootstrap(home, stack) if name == "operator" and stack.kubeconfig else lambda: None,
        )

    cluster = () if stack.kubeconfig else ("controller-manager",)
    for_workers = (Setting.TEMPORAL_ADDRESS, Setting.GATEWAY_URL, Setting.STORE_URL, Setting.SEAL_KEY_FILE)
    gateway = process("gateway", {"listen": "gateway"}, ("redis", "cache"), Setting.REDIS_URL, Setting.CACHE_REDIS_URL)
    flags = {"health": "operator", "outputs": "outputs", "webhooks": "webhooks"}
    operator = process("operator", flags, ("redis", "temporal", *cluster), *Setting)
    receivers = {name: value for name, value in os.environ.items() if name.startswith(("OTEL_", "NATS_"))}
    return [
        replace(gateway, stop_seconds=130),  # it drains
        process("worker", {"health": "worker"}, ("temporal",), *for_workers),
        replace(operator, environment=operator.environment | receivers),
    ]


def answers(url: str, trusted: ssl.SSLContext | None = None) -> Callable[[], bool]:
    parts = urlsplit(url)
    connect = partial(HTTPSConnection, context=trusted) if trusted else HTTPConnection

    def probe() -> bool:
        try:
            with closing(connect(parts.netloc, timeout=2)) as connection:
                connection.request("GET", parts.path)
                return 200 <= connection.getresponse().status < 300
        except (OSError, HTTPException):
            return False

    return probe


def _listens(port: int) -> Callable[[], bool]:
    def probe() -> bool:
        with socket.socket() as connection:
            return connection.connect_ex((LOOPBACK, port)) == 0

    return probe
