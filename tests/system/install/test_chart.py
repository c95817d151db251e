"""One release of the chart, from `helm install` to `helm uninstall`, on an API server of its own. In order."""

import asyncio
import json
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import httpx
import psycopg
import pytest
import redis

from godotz.cli.doctor.pods import check_pods
from godotz.cli.doctor.report import Check, as_termination_message
from godotz.clients.kube import Kube
from godotz.common.binaries import STACK
from godotz.starter import providers
from godotz.starter.repository import starter_files
from manifests.render import CHART, HELM, MANIFESTS
from tests.support.charts import DOMAIN, EVERYTHING, FLUX, api_server, by_name, render
from tests.support.cluster import SYSTEM, Cluster, manifest
from tests.support.signers import Person
from tests.support.stack import Shell, clean_environment
from tests.support.stand_ins.argocd import health
from tests.support.stand_ins.pods import Kubelet, Pod
from tests.support.team import CALL_USD, Team
from tests.support.waiting import PATIENCE, at_once, eventually
from tests.support.web.server import account_token

RELEASE = ("godotz", CHART, "-n", SYSTEM, f"--set=trust.domain={DOMAIN}")
BACKENDS = ("store", "postgresql", "temporal", "ledger", "cache")
PROCESSES = ("gateway", "server", "operator", "worker")
ENFORCE = "pod-security.kubernetes.io/enforce"
FINALIZER = "godotz.ai/finalizer"


@pytest.fixture(scope="module")
def release(tmp_path_factory, provider):
    folder = tmp_path_factory.mktemp("chart")
    with api_server(folder) as kubeconfig:
        environment = clean_environment(folder / "no-home") | {"KUBECONFIG": str(kubeconfig)}
        environment |= {f"HELM_{kind}_HOME": str(folder / "helm") for kind in ("CACHE", "CONFIG", "DATA")}
        environment |= {"PATH": f"{HELM.install()}:{STACK.install()}:{environment['PATH']}"}
        environment |= {"KUBECACHEDIR": str(folder / "discovery")}
        shell, cluster = Shell(environment, folder), Cluster(str(kubeconfig), "team-a")
        shell.run("helm", "install", *RELEASE, "--create-namespace")
        cluster.apply(manifest("Namespace", cluster.namespace))
        with closing(cluster.http), Kubelet(cluster, folder / "apiserver.crt", folder) as kubelet:
            pods = {name: kubelet.pod(f"godotz-{name}") for name in (*BACKENDS, *PROCESSES)}
            pods["operator"].initialise()
            for name in (*BACKENDS, "gateway", "server"):
                pods[name].start()
            pods["temporal"].wait()
            pods["operator"].start(), pods["worker"].start()
            for pod in pods.values():
                pod.wait()
            gateway_url = f"http://{kubelet.address('godotz-gateway', 4000)}"
            team = Team(cluster, provider, SimpleNamespace(gateway_url=gateway_url, home=SimpleNamespace(root=folder)))
            yield SimpleNamespace(shell=shell, cluster=cluster, kubelet=kubelet, pods=pods, team=team)


def held(release):
    """The objects that wait for the operator when they are deleted."""
    listed = json.loads(release.shell.kubectl("get", "godotz", "-A", "-o", "json").stdout)["items"]
    return [each["kind"] for each in listed if FINALIZER in each["metadata"].get("finalizers", ())]


def test_pushed_swarm_runs_on_the_bundled_backends_with_a_command_in_the_sandbox(release, tmp_path):
    shell, cluster, team, kubelet = release.shell, release.cluster, release.team, release.kubelet
    alice = Person(tmp_path, "alice")
    shell.omc("trust", "add", "alice", alice.public_file)
    cluster.apply(alice.sign(manifest("Sandbox", "default", {"serial": 1}), domain=DOMAIN))
    token, route = team.key(), team.route()
    agents = [{"id": "writer"}, {"id": "counter", "deps": ["writer"], "cmd": "echo counted"}]
    # In the operator's /tmp, where it can fetch from.
    pushed = Shell(shell.environment, kubelet.folder / "godotz-operator/tmp")
    (pushed.directory / "swarm.json").write_text(json.dumps(team.swarm(route, agents, sandbox="default")))
    for command in ("init -qb main", "add swarm.json", "commit -qm start"):
        pushed.run("git", *command.split())

    cluster.apply(manifest("GitSource", "agents", {"url": "file:///tmp"}))

    cluster.wait("GitSource", "agents")
    assert team.ended()["status"]["costUSD"] == CALL_USD
    assert team.chat(token, route.alias).status_code == 200
    shell.omc("swarm", "outputs", "job-1", "-n", team.namespace)
    assert [path.read_text() for path in shell.directory.glob(".omc/**/counter/output.md")] == ["counted\n"]
    assert httpx.post(f"http://{kubelet.address('godotz-operator', 8082)}/hooks/git/agents").status_code == 401
    password = kubelet.secret("godotz-credentials", "postgresqlPassword")
    with psycopg.connect(f"postgresql://godotz:{password}@{kubelet.address('godotz-postgresql', 5432)}/postgres") as db:
        eventually(lambda: db.execute("SELECT 1 FROM godotz_audit WHERE kind = 'model'").fetchone())
    for name in PROCESSES:
        log = release.pods[name].log
        assert not any(word in log.lower() for word in ("traceback", "forbidden", "permission")), log


def test_server_without_a_token_of_its_own_gives_a_viewer_the_outputs(release):
    url = f"http://{release.kubelet.address('godotz-server', 8080)}/api/v1/namespaces/team-a/runs/job-1"
    token = account_token(release.cluster, "guest", "godotz-viewer")

    assert "counted" in httpx.get(url, headers={"Authorization": f"Bearer {token}"}, timeout=60).text
    assert httpx.get(url).status_code == 401


def test_bundled_backends_want_their_passwords_and_the_ledger_is_durable(release):
    address = release.kubelet.address
    password = release.kubelet.secret("godotz-credentials", "ledgerPassword")

    with redis.Redis.from_url(f"redis://:{password}@{address('godotz-ledger', 6379)}", decode_responses=True) as ledger:
        wanted = {"appendonly": "yes", "appendfsync": "always", "maxmemory-policy": "noeviction"}
        assert ledger.config_get(*wanted) == wanted
    for server in (address("godotz-ledger", 6379), address("godotz-cache", 6380)):
        with pytest.raises(redis.AuthenticationError), redis.Redis.from_url(f"redis://{server}", retry=None) as client:
            client.ping()
    with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
        psycopg.connect(f"postgresql://godotz:wrong@{address('godotz-postgresql', 5432)}/postgres")
    assert httpx.get(f"http://{address('godotz-store', 8333)}/godotz").status_code == 403


def test_argo_cd_reads_real_statuses(release):
    cluster, team = release.cluster, release.team
    unseen = cluster.apply(manifest("Sandbox", "unsigned", {"serial": 1}))
    cluster.apply(manifest("VirtualKey", "paused", {"budget": {"usd": 1}, "suspend": True}))
    cluster.apply(team.swarm(SimpleNamespace(alias="omp/absent"), [{"id": "writer"}], name="early"))

    assert health(unseen)["status"] == "Progressing"
    assert health(cluster.wait("VirtualKey", "default"))["status"] == "Healthy"
    assert health(cluster.wait("VirtualKey", "paused", "Suspended"))["status"] == "Suspended"
    degraded = health(cluster.wait("Sandbox", "unsigned", "Unsigned"))
    assert (degraded["status"], "omc sign" in degraded["message"]) == ("Degraded", True)
    assert health(cluster.wait("Swarm", "early", "RouteNotFound"))["status"] == "Progressing"
    edited = cluster.patch("VirtualKey", "default", {"spec": {"rpm": 600}})
    assert health(edited)["status"] == "Progressing"


@pytest.mark.parametrize(
    ("account", "verb", "resource", "namespace", "is_allowed"),
    [
        ("operator", "update", "leases.coordination.k8s.io/godotz-operator", SYSTEM, True),
        ("operator", "update", "leases.coordination.k8s.io/other", SYSTEM, False),
        ("operator", "create", "leases.coordination.k8s.io", "kube-system", False),
        ("operator", "list", "resourcequotas", "team-a", True),
        ("operator", "list", "validatingwebhookconfigurations.admissionregistration.k8s.io", "", True),
        ("operator", "patch", "validatingadmissionpolicies.admissionregistration.k8s.io", "", False),
        ("operator", "delete", "secrets", "team-a", False),
        ("operator", "create", "gitsources.godotz.ai", "", False),
        ("operator", "create", "pods", SYSTEM, False),
        ("operator", "patch", "deployments.apps", SYSTEM, False),
        ("operator", "delete", "namespaces", "", False),
        ("operator", "patch", "customresourcedefinitions.apiextensions.k8s.io", "", False),
        ("operator", "create", "clusterrolebindings.rbac.authorization.k8s.io", "", False),
        ("worker", "get", "secrets", SYSTEM, False),
        ("worker", "list", "swarms.godotz.ai", "team-a", False),
        ("gateway", "get", "secrets", SYSTEM, False),
        ("server", "list", "swarmruns.godotz.ai", "team-a", False),
    ],
)
def test_accounts_may_do_only_their_job(release, account, verb, resource, namespace, is_allowed):
    resource, _, name = resource.partition("/")
    plural, _, group = resource.partition(".")
    wish = {"verb": verb, "group": group, "resource": plural, "name": name, "namespace": namespace}

    review = release.cluster.http.post(
        "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews",
        json={"spec": {"resourceAttributes": wish}},
        headers={"Authorization": f"Bearer {release.kubelet.token(f'godotz-{account}')}"},
    )

    assert review.json()["status"]["allowed"] == is_allowed


@pytest.mark.parametrize(
    ("level", "values", "expected"),
    [
        ("restricted", {}, ["godotz-worker"]),
        ("restricted", {"worker": {"sandbox": "None"}}, []),
        ("restricted", EVERYTHING, ["godotz-operator", "godotz-worker"]),
        ("privileged", EVERYTHING, []),
        ("privileged", {"worker": {"sandbox": "Privileged"}, "operator": {"nixSandbox": "UserNamespace"}}, []),
    ],
)
def test_pod_security_refuses_only_pods_with_a_sandbox_or_a_sidecar(release, level, values, expected):
    cluster = release.cluster
    namespace = manifest("Namespace", level)
    namespace["metadata"]["labels"] = {ENFORCE: level}
    cluster.apply(namespace)
    cluster.http.post(f"/api/v1/namespaces/{level}/serviceaccounts", json={"metadata": {"name": "default"}})
    cluster.http.post("/apis/node.k8s.io/v1/runtimeclasses", json={"metadata": {"name": "kata"}, "handler": "kata"})
    specs = [(name, each.get("spec", {})) for (_, name), each in render(values).items()]
    templates = {name: spec["template"] for name, spec in specs if "template" in spec}

    def is_admitted(spec):
        claimed = [] if "data" in str(spec.get("volumes")) else [{"name": "data", "emptyDir": {}}]
        spec = spec | {"serviceAccountName": "default", "volumes": spec.get("volumes", []) + claimed}
        pod = {"metadata": {"name": "trial"}, "spec": spec}
        response = cluster.http.post(f"/api/v1/namespaces/{level}/pods?dryRun=All&fieldValidation=Strict", json=pod)
        assert response.is_success or "violates PodSecurity" in response.text, response.text
        return response.is_success

    eventually(lambda: sorted(name for name, each in templates.items() if not is_admitted(each["spec"])) == expected)


def test_api_server_accepts_every_option_and_the_kustomize_base(release):
    objects = [each for (kind, _), each in render(EVERYTHING).items() if kind not in ("PodMonitor", "PrometheusRule")]
    trial = ("apply", "--server-side", "--field-manager=helm", "--force-conflicts", "--dry-run=server")
    trial += ("--validate=strict", "--warnings-as-errors")

    release.shell.kubectl(*trial, "-f", "-", stdin="\n".join(map(json.dumps, objects)))
    release.shell.kubectl(*trial, "-k", MANIFESTS / "base")


def test_load_balancer_finds_each_port_of_the_ingress_healthy(release):
    answers = [httpx.get(f"http://{release.kubelet.address('godotz-operator', port)}/") for port in (8081, 8082)]

    assert [(answer.status_code, answer.text) for answer in answers] == [(200, "")] * 2


def test_worker_whose_sandbox_does_not_work_stays_alive_and_unready(release):
    spec = release.kubelet.templates()["godotz-worker"]["spec"]
    spec["containers"][0]["env"].append({"name": "GODOTZ_BWRAP", "value": "/none"})

    worker = Pod(release.kubelet, "bare-worker", spec).start()
    eventually(lambda: "stays unready" in worker.log)

    assert [worker.passes(f"{kind}Probe") for kind in ("startup", "liveness", "readiness")] == [True, True, False]
    worker.stop()


def trial_pods(release, number=3):
    return eventually(lambda: len(pods := release.kubelet.bare_pods()) == number and pods)


def test_doctor_checks_each_process_from_a_pod_like_its_own(release, site):
    # By name, since the stand-in moves the ports of 127.0.0.1.
    reach = f"--reach=http://localhost:{site.server_port}/v1"

    with release.shell.start("omc", "doctor", "--pods", reach, "-o", "json") as doctor:
        pods = trial_pods(release)
        at_once(3, lambda index: release.kubelet.run_to_end(pods[index]))
        checks = json.loads(doctor.communicate()[0])

    verdicts = {check["name"]: check["verdict"] for check in checks}
    healthy = {
        "operator": ("cluster", "ledger", "temporal", "store", "gateway", "database", "user namespaces", "localhost"),
        "gateway": ("ledger", "cache", "localhost"),
        "worker": ("user namespaces", "temporal", "store", "gateway", "localhost"),
    }
    assert {verdicts.get(f"{pod}: {name}") for pod, names in healthy.items() for name in names} == {"ok"}, checks
    assert (verdicts["worker: cgroups"], "operator: nix" in verdicts, doctor.returncode) == ("warning", True, 0)
    assert (site.hits, release.kubelet.bare_pods()) == (["/v1"] * 3, [])
    templates = release.kubelet.templates()
    for pod in pods:
        (container,) = pod["spec"]["containers"]
        assert pod["metadata"]["labels"] == templates[f"godotz-{container['name']}"]["metadata"]["labels"]
        assert "ports" not in container


def doctor_in_process(release, seconds=PATIENCE):
    async def check():
        async with Kube.connect(release.shell.environment["KUBECONFIG"]) as kube:
            return {name: (verdict, detail) for name, verdict, detail in await check_pods(kube, [], seconds)}

    return asyncio.run(check())


@pytest.mark.parametrize(
    ("reason", "message", "fix"),
    [
        ("ImagePullBackOff", 'Back-off pulling image "godotz:0.1.0"', "Check image.repository"),
        ("CreateContainerConfigError", "couldn't find key url in Secret godotz-system/ledger", "Create it in"),
        ("FailedCreatePodSandBox", "can't set `spec.hostUsers: false`, runtime does not support", "containerd 2"),
        ("FailedCreatePodSandBox", "noop process for unshare: fork/exec: no space left on device", "sysctl user.max"),
        ("Error", "Error: No such option: --process", "The image is older"),
    ],
)
def test_doctor_names_the_fix_for_a_pod_that_cannot_run(release, reason, message, fix):
    kubelet, said = release.kubelet, {"reason": reason, "message": message}

    with ThreadPoolExecutor() as pool:
        checks = pool.submit(doctor_in_process, release)
        for pod in trial_pods(release):
            if reason == "FailedCreatePodSandBox":
                about = {"kind": "Pod", **{key: pod["metadata"][key] for key in ("name", "namespace", "uid")}}
                event = manifest("Event", about["name"], namespace=SYSTEM, involvedObject=about, type="Warning", **said)
                release.cluster.apply(event)
            elif reason == "Error":
                kubelet.set_status(pod, "Failed", {"terminated": said | {"exitCode": 2}})
            else:
                kubelet.set_status(pod, "Pending", {"waiting": said})

    verdict, detail = checks.result()["worker: pod"]
    assert (verdict, message in detail, fix in detail, kubelet.bare_pods()) == ("failed", True, True, []), detail


def test_doctor_fails_only_the_pod_that_asked_for_a_sandbox_and_has_none(release):
    ended = {"exitCode": 0, "message": as_termination_message([Check("user namespaces", "warning", "None.")])}

    with ThreadPoolExecutor() as pool:
        checks = pool.submit(doctor_in_process, release)
        for pod in trial_pods(release):
            release.kubelet.set_status(pod, "Succeeded", {"terminated": ended})

    assert checks.result()["worker: user namespaces"] == ("failed", "None.")
    assert checks.result()["operator: user namespaces"] == ("warning", "None.")


def test_doctor_names_the_label_that_pod_security_wants_and_gives_up_on_a_pod_with_no_node(release):
    def enforce(level):
        release.cluster.patch("Namespace", SYSTEM, {"metadata": {"labels": {ENFORCE: level}}})

    def refused():
        checks = doctor_in_process(release, seconds=1)
        return "violates PodSecurity" in checks["worker: pod"][1] and checks

    enforce("restricted")
    try:
        checks = eventually(refused)
    finally:
        enforce("privileged")

    assert checks["worker: pod"][1].endswith(f"{SYSTEM} {ENFORCE}=privileged")
    assert "no report within 1 s" in checks["gateway: pod"][1]
    assert release.kubelet.bare_pods() == []


def test_upgrade_keeps_signers_and_credentials(release):
    cluster = release.cluster
    credentials = cluster.get("Secret", "godotz-credentials", SYSTEM)

    release.shell.run("helm", "upgrade", *RELEASE, "--set=trust.requireTouch=true")
    release.kubelet.pod("godotz-operator").initialise()

    trust = cluster.get("ConfigMap", "godotz-trust", SYSTEM)["data"]
    assert (trust["requireTouch"], trust["allowed_signers"].split()[0]) == ("true", "alice")
    assert cluster.get("Secret", "godotz-credentials", SYSTEM) == credentials


def test_purge_lets_the_operator_undo_everything(release):
    shell, cluster, team = release.shell, release.cluster, release.team
    token, route = team.key(), team.route()

    assert "Nothing was deleted" in shell.omc("uninstall", "--purge", "other.example.com", status=1).stderr
    assert team.chat(token, route.alias).status_code == 200
    shell.omc("uninstall", "--purge", DOMAIN)

    assert shell.kubectl("get", "godotz", "-A", "-o", "name").stdout == ""
    assert team.chat(token, route.alias).status_code == 401
    assert cluster.get("ConfigMap", "godotz-trust", SYSTEM)


def test_uninstall_keeps_the_objects_and_leaves_none_stuck(release):
    shell, cluster, team = release.shell, release.cluster, release.team
    team.key("kept"), team.key("shared"), team.route()
    cluster.patch("VirtualKey", "shared", {"metadata": {"finalizers": [FINALIZER, "example.com/theirs"]}})
    assert sorted(held(release)) == ["ModelRoute", "VirtualKey", "VirtualKey"]

    with shell.start("helm", "uninstall", "godotz", "-n", SYSTEM, "--timeout=90s") as helm:
        hook = release.kubelet.pod("godotz-uninstall").start()
        assert hook.process.wait() == 0, hook.log
        now, types = "2026-01-01T00:00:00Z", ("SuccessCriteriaMet", "Complete")
        conditions = [{"type": type_, "status": "True"} for type_ in types]
        cluster.http.patch(
            f"/apis/batch/v1/namespaces/{SYSTEM}/jobs/godotz-uninstall/status",
            json={"status": {"startTime": now, "completionTime": now, "succeeded": 1, "conditions": conditions}},
            headers={"Content-Type": "application/merge-patch+json"},
        ).raise_for_status()
        assert helm.communicate()[0].endswith('"godotz" uninstalled\n')

    assert (held(release), cluster.names("VirtualKey")) == ([], ["kept", "shared"])
    assert cluster.get("VirtualKey", "shared")["metadata"]["finalizers"] == ["example.com/theirs"]
    assert "godotz" not in shell.kubectl("get", "clusterroles,clusterrolebindings", "-o", "name").stdout
    assert "alice" in cluster.get("ConfigMap", "godotz-trust", SYSTEM)["data"]["allowed_signers"]
    cluster.delete("VirtualKey", "kept")


def test_operator_does_not_start_under_the_domain_of_omc_up(release, tmp_path):
    release.cluster.patch("ConfigMap", "godotz-trust", {"data": {"domain": "local"}}, SYSTEM)

    refusal = release.shell.omc("prepare", f"--seal-key-file={tmp_path / 'key'}", status=1)

    assert ("Name one of its own" in refusal.stderr, (tmp_path / "key").exists()) == (True, False)


def test_doctor_names_a_restore_that_has_not_finished(release):
    release.cluster.apply(manifest("ConfigMap", "godotz-restore", namespace=SYSTEM))

    assert re.search("failed +restore .*omc restore FILE", release.shell.omc("doctor", status=1).stdout)


def test_flux_builds_its_examples_and_a_starter_and_sees_no_drift_once_they_are_applied(release, tmp_path):
    """With no operator left, so that the starter's swarm does not run."""
    shell, flux = release.shell, FLUX.install() / "flux"
    apply = ("apply", "--server-side", "--field-manager=kustomize-controller", "--force-conflicts", "-f", "-")
    own = by_name(shell.run(flux, "install", "--export").stdout)
    needed = [each for (kind, _), each in own.items() if kind in ("Namespace", "CustomResourceDefinition")]
    shell.kubectl(*apply, stdin="\n".join(map(json.dumps, needed)))
    shell.kubectl("wait", "--for=condition=Established", "crd", "-l", "app.kubernetes.io/part-of=flux")
    shell.kubectl(*apply, stdin=(MANIFESTS / "flux/agents.yaml").read_text())  # flux diff reads its inventory
    shutil.copytree(MANIFESTS / "flux", tmp_path / "examples")  # flux writes a kustomization there
    for name, text in starter_files(providers.casting([providers.PROVIDERS["zai"]]), kustomize=True).items():
        (tmp_path / "starter" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "starter" / name).write_text(text)

    for folder, kind in (("starter", "Swarm"), ("examples", "HelmRelease")):
        subject = ("kustomization", "agents", f"--path={tmp_path / folder}")
        subject += (f"--kustomization-file={MANIFESTS / 'flux/agents.yaml'}",)
        diff = (flux, "diff", *subject, "--progress-bar=false")

        assert re.search(rf"{kind}/\S+ created", shell.run(*diff, status=1).stdout)
        shell.kubectl(*apply, stdin=shell.run(flux, "build", *subject, "--dry-run").stdout)
        assert shell.run(*diff).stdout == ""
