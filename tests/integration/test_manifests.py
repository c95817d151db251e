"""What the chart renders, and the files that are made of it."""

import json
import re
import shutil
import subprocess
import tomllib
import zipfile
from pathlib import Path

import pytest
import yaml
from hatchling.builders.wheel import WheelBuilder
from temporalio.envconfig import ClientConfigProfile

from godotz.api import KINDS
from godotz.common.binaries import STACK
from manifests.render import CHART, MANIFESTS, STEPS
from tests.support.charts import DOMAIN, EVERYTHING, by_name, render, template
from tests.support.stand_ins.argocd import health

ROOT = MANIFESTS.parent


@pytest.fixture(scope="module")
def default():
    return render({})


@pytest.fixture(scope="module")
def external():
    return render(EVERYTHING)


def pod(objects, name):
    return objects["Deployment", f"godotz-{name}"]["spec"]["template"]["spec"]


def variables(objects, name):
    """Each one's value, or the Secret that it comes from."""
    env = pod(objects, name)["containers"][0]["env"]
    return {each["name"]: each.get("value") or each["valueFrom"]["secretKeyRef"]["name"] for each in env}


@pytest.mark.parametrize("step", STEPS)
def test_generated_manifests_are_current(step):
    stale = [path.name for path, content in step().items() if not path.exists() or path.read_text() != content]

    assert stale == [], "Run: make manifests"


def test_chart_has_every_kind_and_the_package_version(default):
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())

    assert {each["spec"]["names"]["kind"] for (kind, _), each in default.items() if kind.startswith("Custom")} == {
        *KINDS
    }
    assert chart["appVersion"] == tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]


def test_rendering_is_repeatable_and_holds_no_secret_or_signer(default):
    assert render({}) == default
    assert "Secret" not in {kind for kind, _ in default}
    assert "allowed_signers" not in default["ConfigMap", "godotz-trust"]["data"]


@pytest.mark.parametrize(
    ("values", "complaint"),
    [
        ({"trust": {"domain": ""}}, "trust.domain: name one"),
        ({"trust": {"domain": "local"}}, "trust.domain: name one"),
        ({"worker": {"replica": 3}}, "'replica' not allowed"),
        ({"worker": {"sandbox": "off"}}, "/worker/sandbox"),
        ({"server": {"oidc": {"issuer": "https://id.example.com"}}}, "set both issuer and clientId"),
        ({"store": {"url": "file:///data"}}, "/store/url"),
        ({"store": {"credentialsSecret": "s3"}}, "Set store.url"),
        ({"temporal": {"tls": {"enabled": True}}}, "Set temporal.address"),
        ({"ledger": {"urlSecret": "redis"}, "cache": {"urlSecret": "redis"}}, "must hold no cache"),
        ({"tailscale": {"authKeySecret": "key"}, "operator": {"nixSandbox": "UserNamespace"}}, "Use Privileged"),
    ],
)
def test_values_that_cannot_work_are_refused(values, complaint):
    assert complaint in template({"trust": {"domain": DOMAIN}} | values).stderr


@pytest.mark.parametrize(
    ("kubernetes", "values", "complaint"),
    [
        ("1.32.9-gke.100", {}, "worker.sandbox: UserNamespace needs Kubernetes 1.33, and this is v1.32.9"),
        ("1.30.0", {"worker": {"sandbox": "None"}, "operator": {"nixSandbox": "UserNamespace"}}, "operator.nixSandbox"),
        ("1.30.0", {"worker": {"sandbox": "Privileged"}}, ""),
        ("1.32.0", {"skipVersionCheck": True}, ""),
        ("1.33.0-eks-1", {}, ""),
    ],
)
def test_user_namespaces_are_refused_where_the_api_server_would_drop_them(kubernetes, values, complaint):
    result = template({"trust": {"domain": DOMAIN}} | values, kubernetes=kubernetes)

    assert (result.returncode, complaint in result.stderr) == (1 if complaint else 0, True), result.stderr


def test_version_that_helm_assumes_without_a_cluster_refuses_nothing():
    result = template({"trust": {"domain": DOMAIN}}, kubernetes="1.32.0", has_cluster=False)  # as Helm 3.17 does

    assert result.returncode == 0, result.stderr


def test_only_a_worker_that_is_given_a_sandbox_requires_it(default):
    bare = render({"worker": {"sandbox": "None"}})

    assert "--require-sandbox" in pod(default, "worker")["containers"][0]["args"]
    assert "--require-sandbox" not in pod(bare, "worker")["containers"][0]["args"]


def test_upgrade_that_reuses_the_values_of_an_older_chart_renders_the_same(default):
    """`helm upgrade --reuse-values` leaves out the defaults of newer values, as null does."""
    newer = dict.fromkeys(("proxy", "nats", "skipVersionCheck", "server"))
    newer |= {"operator": {"serviceAnnotations": None}, "gateway": {"identityFiles": None}}
    newer |= {"worker": {"cacheSeed": None}, "temporal": {"heartbeat": None}, "tailscale": {"extraArgs": None}}

    assert render(newer) == default


def test_another_namespace_is_refused():
    assert "--namespace godotz-system" in template({"trust": {"domain": DOMAIN}}, "default").stderr


def test_only_the_operator_and_the_hook_get_a_token(default):
    pods = {name: each["spec"]["template"] for (_, name), each in default.items() if "template" in each.get("spec", {})}

    with_token = {name for name, each in pods.items() if each["spec"]["automountServiceAccountToken"]}

    assert with_token == {"godotz-operator", "godotz-uninstall"}


def test_external_backends_replace_the_bundled_and_each_process_gets_only_its_own(external):
    operator, gateway, worker = (variables(external, name) for name in ("operator", "gateway", "worker"))

    assert "StatefulSet" not in {kind for kind, _ in external}
    assert (operator["REDIS_URL"], operator["GODOTZ_DATABASE_URL"]) == ("ledger", "postgresql")
    assert (gateway["REDIS_URL"], gateway["GODOTZ_CACHE_REDIS_URL"]) == ("ledger", "cache")
    assert [name for name in worker if re.search("REDIS|DATABASE|PASSWORD|ACCESS_KEY|ALLOW_HTTP", name)] == []
    assert [name for name in gateway if re.search("TEMPORAL|SEAL|AWS", name)] == []
    assert operator["GODOTZ_OUTPUTS_URL"] == "https://godotz.example.com"


def test_server_has_two_replicas_no_backend_and_the_operators_own_address(default, external):
    (rule,) = external["Ingress", "godotz-server"]["spec"]["rules"]
    to_outputs = external["NetworkPolicy", "godotz-operator"]["spec"]["ingress"][2]

    assert default["Deployment", "godotz-server"]["spec"]["replicas"] == 2
    assert {"Service", "NetworkPolicy", "PodDisruptionBudget"} < {kind for kind, name in default if "-server" in name}
    assert variables(default, "server") == {"GODOTZ_OUTPUTS_URL": "http://godotz-operator.godotz-system.svc:8081"}
    assert variables(external, "server").items() > variables(default, "server").items()
    assert variables(external, "server")["GODOTZ_OIDC_CLIENT_SECRET"] == "oidc"
    assert variables(external, "server")["FORWARDED_ALLOW_IPS"] == "10.0.0.0/8,fd00::/8"
    assert {
        f"--url=https://{rule['host']}",
        "--allow-host=godotz-server",
        "--allow-host=*.agents.example.com",
        "--oidc-issuer=https://id.example.com",
        "--oidc-client-id=godotz",
    } < set(pod(external, "server")["containers"][0]["args"])
    assert ("server" in str(to_outputs["from"]), to_outputs["ports"]) == (True, [{"port": 8081}])


def test_server_can_be_left_out():
    assert "godotz-server" not in json.dumps(list(render({"server": {"enabled": False}}).values()))


def test_every_process_takes_the_proxy_but_not_to_the_bundled_backends():
    objects = render({"proxy": {"urlSecret": "proxy", "noProxy": [".corp.example"]}})

    for name in ("operator", "gateway", "worker"):
        found = variables(objects, name)
        assert (found["HTTPS_PROXY"], found["HTTP_PROXY"]) == ("proxy", "$(HTTPS_PROXY)")
        assert {"godotz-store", ".svc", ".corp.example"} < set(found["NO_PROXY"].split(","))


def test_only_the_gateway_gets_the_files_of_its_cloud_identity(external):
    def mounts(name):
        return {each["mountPath"]: each["name"] for each in pod(external, name)["containers"][0]["volumeMounts"]}

    volumes = {each["name"]: each for each in pod(external, "gateway")["volumes"]}

    identity = volumes[mounts("gateway")["/run/godotz/identity"]]
    assert identity["projected"]["sources"] == EVERYTHING["gateway"]["identityFiles"]
    assert "/run/godotz/identity" not in mounts("operator") | mounts("worker")


def test_temporal_reads_the_tls_settings_and_their_files_are_mounted(external):
    profile = ClientConfigProfile.load(disable_file=True, override_env_vars=variables(external, "worker"))
    mounts = {mount["mountPath"] for mount in pod(external, "worker")["containers"][0]["volumeMounts"]}

    files = (profile.tls.server_root_ca_cert, profile.tls.client_cert, profile.tls.client_private_key)

    assert (profile.api_key, profile.tls.server_name, profile.tls.disabled) == ("temporal", "frontend", False)
    assert {str(Path(file).parent) for file in files} <= mounts


def test_only_the_operator_gets_the_file_that_nats_wants(default, external):
    operator, path = pod(external, "operator"), Path(variables(external, "operator")["NATS_CREDS"])
    mounts = {each["mountPath"]: each["name"] for each in operator["containers"][0]["volumeMounts"]}
    volumes = {each["name"]: each for each in operator["volumes"]}

    assert (volumes[mounts[str(path.parent)]]["secret"]["secretName"], path.name) == ("nats", "creds")
    assert "nats" not in json.dumps([pod(external, "worker"), pod(external, "gateway"), pod(default, "operator")])


@pytest.mark.parametrize(
    ("temporal", "interval", "timeout"),
    [
        ({}, None, None),
        ({"address": "cloud:7233"}, "20", "60"),
        ({"address": "cloud:7233", "heartbeat": {"timeoutSeconds": 3600}}, None, "3600"),
        ({"heartbeat": {"intervalSeconds": 2}}, "2", None),
    ],
)
def test_heartbeats_are_rarer_on_an_external_temporal(temporal, interval, timeout):
    objects = render({"temporal": temporal})

    for found in (variables(objects, "operator"), variables(objects, "worker")):
        assert found.get("GODOTZ_HEARTBEAT_INTERVAL_SECONDS") == interval
        assert found.get("GODOTZ_HEARTBEAT_TIMEOUT_SECONDS") == timeout


def test_tailscale_leaves_the_pods_other_traffic_alone(external):
    sidecar = pod(external, "operator")["initContainers"][1]

    (flags,) = [each["value"].split() for each in sidecar["env"] if each["name"] == "TS_EXTRA_ARGS"]

    assert flags == [
        "--advertise-tags=tag:godotz-control",
        "--netfilter-mode=off",
        *EVERYTHING["tailscale"]["extraArgs"],
    ]


def test_load_balancer_can_be_configured_and_admitted(external):
    service, policy = external["Service", "godotz-operator"], external["NetworkPolicy", "godotz-operator"]

    assert service["metadata"]["annotations"] == EVERYTHING["operator"]["serviceAnnotations"]
    assert {"ipBlock": {"cidr": "35.191.0.0/16"}} in policy["spec"]["ingress"][1]["from"]


def test_backends_admit_only_their_callers_and_call_nobody(default):
    def callers(name):
        spec = default["NetworkPolicy", f"godotz-{name}"]["spec"]
        assert ("Egress" in spec["policyTypes"], "egress" in spec) == (True, False)
        (rule,) = spec["ingress"]
        return {peer["podSelector"]["matchLabels"]["app.kubernetes.io/component"] for peer in rule["from"]}

    assert (callers("ledger"), callers("cache")) == ({"operator", "gateway"}, {"gateway"})
    assert (callers("temporal"), callers("store")) == ({"operator", "worker"},) * 2
    assert callers("postgresql") == {"operator"}


def test_empty_list_of_peers_admits_nobody():
    objects = render({"networkPolicy": {"clients": [], "scrapers": []}})

    assert "ingress" not in objects["NetworkPolicy", "godotz-operator"]["spec"]
    assert [len(rule["from"]) for rule in objects["NetworkPolicy", "godotz-gateway"]["spec"]["ingress"]] == [2]


def test_monitoring_files_arrive_unchanged(external):
    alerts = yaml.safe_load((MANIFESTS / "monitoring/alerts.yaml").read_text())
    dashboard = external["ConfigMap", "godotz-dashboard"]

    assert external["PrometheusRule", "godotz"]["spec"] == alerts
    assert json.loads(dashboard["data"]["godotz.json"])["uid"] == "godotz"
    assert dashboard["metadata"]["labels"]["grafana_dashboard"] == "1"


def test_overlay_in_the_manual_names_the_domain_and_the_image(tmp_path):
    shutil.copytree(MANIFESTS, tmp_path / "godotz/manifests")
    (overlay,) = re.findall(r"```yaml\n(# kustomization.yaml\n.*?)```", (ROOT / "docs/install.md").read_text(), re.S)
    (tmp_path / "kustomization.yaml").write_text(overlay)

    objects = by_name(subprocess.check_output([STACK.install() / "kubectl", "kustomize", tmp_path]))

    assert objects["ConfigMap", "godotz-trust"]["data"]["domain"] == "prod.example.com"
    assert pod(objects, "operator")["initContainers"][0]["image"] == "registry.example.com/godotz:0.1.0"


def test_values_in_the_manual_render():
    blocks = re.findall(r"```yaml\n([^#].*?)```", (ROOT / "docs/install.md").read_text(), re.S)

    assert len([render(yaml.safe_load(block)) for block in blocks]) >= 5


def test_values_in_the_flux_and_argo_cd_examples_render():
    release = by_name((MANIFESTS / "flux/godotz.yaml").read_text())["HelmRelease", "godotz"]
    application = yaml.safe_load((MANIFESTS / "argocd/godotz.yaml").read_text())

    assert render(release["spec"]["values"]) == render(application["spec"]["source"]["helm"]["valuesObject"])


@pytest.mark.parametrize("kind", KINDS)
def test_object_without_a_status_is_progressing_in_argo_cd(kind):
    assert health({"kind": kind, "metadata": {"generation": 1}})["status"] == "Progressing"


def test_wheel_has_every_file_of_the_package_and_the_policies(tmp_path):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])

    wanted = {
        f"godotz/{path.relative_to(base)}"
        for base, folder in ((ROOT / "operator/godotz", "."), (ROOT, "policies"))
        for path in (base / folder).rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }

    assert {".lua", ".sh", ".md", ".html", ".js", ".css", ".yaml"} <= {Path(name).suffix for name in wanted}
    with zipfile.ZipFile(wheel) as archive:
        assert wanted - set(archive.namelist()) == set()
