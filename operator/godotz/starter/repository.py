"""The starter's files, as text by path."""

import json
from collections.abc import Mapping
from pathlib import Path

from godotz.api.agent import Role
from godotz.api.modelroute import Deployment
from godotz.api.names import API_VERSION
from godotz.common.policies import policies_directory
from godotz.files.writer import to_yaml
from godotz.starter.coding import Coding

SWARM = "debate"
CODING_SWARM = "coder"
_HERE = Path(__file__).parent
_AGENTS = {
    "planner": "role: orchestrator\n      outputs: [plan.md]",
    "advocate": "deps: [planner]\n      outputs: [benefit.md]",
    "skeptic": "deps: [planner]\n      outputs: [risk.md]",
    "editor": "role: orchestrator\n      deps: [advocate, skeptic]\n      outputs: [advice.md]",
}

_KEY = f"""\
# Swarms spend from the key named "default" unless they name another.
apiVersion: {API_VERSION}
kind: VirtualKey
metadata:
  name: default
  namespace: default
spec:
  budget: {{usd: 20, period: 1mo}}
"""

_SWARM = f"""\
# A planner, then an advocate and a skeptic in parallel, then an editor.
# It has an input, so each change of its spec starts one run. Without input it is a template for `omc swarm run`.
apiVersion: {API_VERSION}
kind: Swarm
metadata:
  name: {SWARM}
  namespace: default
spec:
  budget: {{usd: 1}}
  input:
    goal: Move a small team's nightly database backups to the cloud.
  agents:
"""

_CODING_SANDBOX = f"""\
# What a coding agent is permitted. Its Swarm is Blocked until this is signed: omc sign FILE --key KEY
apiVersion: {API_VERSION}
kind: Sandbox
metadata:
  name: coding
spec:
  # conda-forge packages that the project needs, such as nodejs=22 or python=3.12. The harness needs none.
  toolchain: []
  # Hosts as host:port. Those in setup, such as a package index, are for the Swarm's workspace.setup alone.
  network: {{allow: [], setup: []}}
  # Room for the harness, a build and a test suite, for four hours.
  limits: {{cpu: 2, memory: 4Gi, processes: 1024, disk: 4Gi, seconds: 14400}}
"""

_CODING_SWARM = """\
# A coding agent works on the repository, and a critic accepts its patch or sends it back.
# It has no input, so nothing is spent until you run: omc swarm run {name} --input goal="..."
apiVersion: {api_version}
kind: Swarm
metadata:
  name: {name}
  namespace: default
spec:
  sandbox: coding
  budget: {{usd: 5}}
  inputSchema: {{type: object, required: [goal], properties: {{goal: {{type: string}}}}}}
  workspace:
    # A path works only on the local stack. For a private URL, add secretRef: {{name: NAME}}.
    git: {repository}
    # setup: npm ci
  # deliver: {{branch: "godotz/{{{{run}}}}"}}
  agents:
    - id: coder
      harness: {harness}
      model: omp/{name}
      {prompt}
    # - {{id: tests, role: verifier, deps: [coder], cmd: npm test}}
    - id: critic
      deps: [coder]
"""
_ONE_FAMILY = "      allowSameFamily: true    # remove this once omp/critic has a model of another provider\n"

_NAME_REFERENCES = """\
# Lets kustomize put the generated ConfigMap's name into promptFrom or skills. The name ends in a hash of the files,
# so editing a prompt changes the Swarm's spec and starts a run.
nameReference:
  - kind: ConfigMap
    fieldSpecs:
      - {group: godotz.ai, kind: Swarm, path: spec/agents/promptFrom/name}
      - {group: godotz.ai, kind: Swarm, path: spec/agents/skills}
"""


def starter_files(models: dict[Role, Deployment], *, kustomize: bool, coding: Coding | None = None) -> dict[str, str]:
    routes = {str(role): [deployment] for role, deployment in models.items()}
    files = base_files(routes | ({CODING_SWARM: [coding.model]} if coding else {}))
    files[f"swarms/{SWARM}.yaml"] = _swarm(kustomize)
    agents = {SWARM: list(_AGENTS)}
    if coding:
        files["policies/coding.yaml"] = _CODING_SANDBOX
        files[f"swarms/{CODING_SWARM}.yaml"] = _coding_swarm(coding, kustomize)
        agents[CODING_SWARM] = ["coder"]
    prompts = {swarm: [f"prompts/{agent}.md" for agent in ids] for swarm, ids in agents.items()}
    if kustomize:
        files |= {"kustomization.yaml": _kustomization(list(files), prompts), "kustomizeconfig.yaml": _NAME_REFERENCES}
    files |= {f"swarms/{path}": (_HERE / path).read_text() for paths in prompts.values() for path in paths}
    return files | {".gitignore": ".omc/\n"}


def base_files(routes: Mapping[str, list[Deployment]]) -> dict[str, str]:
    """What every Swarm needs: routes, a key and policies."""
    about = "# An agent that names no model asks for omp/<role>, and each of these serves one.\n"
    policies = sorted((policies_directory() / "default").iterdir())
    files = {"routes.yaml": about + route_manifests(routes), "key.yaml": _KEY}
    return files | {f"policies/{path.name}": path.read_text() for path in policies}


def route_manifests(routes: Mapping[str, list[Deployment]]) -> str:
    return to_yaml(
        {
            "apiVersion": API_VERSION,
            "kind": "ModelRoute",
            "metadata": {"name": name},
            "spec": {"deployments": [each.as_written() for each in deployments]},
        }
        for name, deployments in routes.items()
    )


def _swarm(kustomize: bool) -> str:
    return _SWARM + "".join(
        f"    - id: {agent}\n      {_prompt(SWARM, agent, kustomize)}\n      {rest}\n"
        for agent, rest in _AGENTS.items()
    )


def _coding_swarm(coding: Coding, kustomize: bool) -> str:
    url, ref = (json.dumps(each, ensure_ascii=False) for each in (coding.repository.url, coding.repository.ref))
    swarm = _CODING_SWARM.format(
        name=CODING_SWARM,
        api_version=API_VERSION,
        repository=f"{{url: {url}, ref: {ref}}}",
        harness=coding.harness,
        prompt=_prompt(CODING_SWARM, "coder", kustomize),
    )
    return swarm + (_ONE_FAMILY if coding.has_one_family else "")


def _prompt(swarm: str, agent: str, kustomize: bool) -> str:
    return f"promptFrom: {{name: {swarm}-prompts, key: {agent}.md}}" if kustomize else f"prompt: prompts/{agent}.md"


def _kustomization(resources: list[str], prompts: dict[str, list[str]]) -> str:
    # Flux's postBuild would otherwise rewrite each ${...} in a prompt.
    options = {"annotations": {"kustomize.toolkit.fluxcd.io/substitute": "disabled"}}
    generators = [
        {
            "name": f"{swarm}-prompts",
            "namespace": "default",
            "files": [f"swarms/{path}" for path in paths],
            "options": options,
        }
        for swarm, paths in prompts.items()
    ]
    return kustomization_of(resources, configMapGenerator=generators, configurations=["kustomizeconfig.yaml"])


def kustomization_of(resources: list[str], **fields: object) -> str:
    head = {"apiVersion": "kustomize.config.k8s.io/v1beta1", "kind": "Kustomization"}
    return to_yaml([{**head, "resources": resources, **fields}])
