"""Each kind's `Ready` reasons and other conditions, for the reference pages. A test holds them to the source."""

from typing import NamedTuple


class Reason(NamedTuple):
    state: str
    meaning: str


def _ready(meaning: str) -> Reason:
    return Reason("Ready", meaning)


def _waits(meaning: str) -> Reason:
    return Reason("Reconciling", meaning)


def _stalled(meaning: str) -> Reason:
    return Reason("Stalled", meaning)


def _either(meaning: str) -> Reason:
    return Reason("Stalled or Reconciling", meaning)


COMMON = {
    "Revoked": _ready("A signed spec with `revoked: true` has retired it."),
    "InvalidSpec": _stalled("A field is wrong in a way that the schema cannot see. The message names it."),
    "Unsigned": _stalled("Its kind must be signed, and it has no signature, or fewer than the threshold."),
    "BadSignature": _stalled("It changed after it was signed, or was signed for another name or domain."),
    "UnknownSigner": _stalled("No signature is by a key that the trust root accepts."),
    "StaleSerial": _stalled("A higher serial has been accepted, or this one with another spec."),
    "NoTrustRoot": _stalled("The ConfigMap godotz-trust is missing or unusable, so no signature counts."),
    "NotConfigured": _stalled("The operator lacks a setting that it needs."),
    "NewerFormat": _stalled("Its stored state was written by a newer godotz."),
    "DamagedState": _stalled("Its stored state cannot be read."),
    "DependencyNotReady": _waits("An object that it needs is not ready."),
    "ClusterUnavailable": _waits("The API server does not answer."),
    "LedgerUnavailable": _waits("The ledger's Redis does not answer, or is being opened."),
    "TemporalUnavailable": _waits("Temporal does not answer."),
    "StoreUnavailable": _waits("The object store does not answer."),
    "InternalError": _waits("A fault in the operator. Its log has the details."),
}
_PAUSED = _ready("Its namespace or the cluster is paused. The condition Paused has the same message.")
_SECRETS = {
    "SecretNotFound": _waits("A Secret that it names does not exist."),
    "SecretKeyNotFound": _stalled("The Secret lacks the key."),
    "InvalidSecret": _stalled("The Secret's content cannot be used."),
    "HostNotAllowed": _stalled("The Secret's godotz.ai/allow-hosts does not list the host."),
}
_FETCHING = {
    "BranchNotFound": _stalled("The repository has no such branch, tag or commit."),
    "AuthenticationFailed": _stalled("The server refuses the credentials."),
    "UnknownHostKey": _stalled("known_hosts does not have the git server's key."),
    "GitFailed": _stalled("A git command failed."),
    "FetchFailed": _waits("The repository cannot be reached."),
}
_ADMISSION = {
    "Blocked": _either("It asks for more than a signed Sandbox or the gate in force allows."),
    "EchoChamber": _stalled(
        "A critic shares a model family with a worker that it reviews, or a model with another dependency."
    ),
    "UnknownFamily": _stalled(
        "The family of a model cannot be told, so a critic cannot be checked. Set it on the route."
    ),
    "DependencyCycle": _stalled("Agents wait for each other."),
    "UnknownDependency": _stalled("deps names no agent."),
    "UnknownInput": _stalled("No earlier agent makes an input."),
    "ModelNotAllowed": _stalled("The key's models do not list a route that an agent needs."),
    "PromptNotFound": _either("A prompt or skill is a path that nobody has read, or its object or key is missing."),
    "RouteNotFound": _waits("No route serves a model."),
    "VirtualKeyNotFound": _waits("Its VirtualKey does not exist."),
    "SwarmNotFound": _waits("A Swarm that it names does not exist."),
    "RepositoryNotFound": _waits("The Repository that it names does not exist."),
    "SkillNotFound": _waits("No Skill matches a pattern in skills."),
    "ToolNotFound": _waits("A Tool that it names does not exist."),
}
_DEPLOYING = {
    "BuildFailed": _stalled("Nix could not build a node's output."),
    "NodeFailed": _stalled("A step failed on a node."),
    "HostKeyMismatch": _stalled("A node presents another key than ssh.hostKey."),
    "RolledBack": _stalled("A node was not healthy on the new revision, and went back."),
    "ProgramMissing": _stalled("The operator has no nix or ssh."),
    "TailscaleRefused": _stalled("Tailscale refuses the credentials or the request."),
    "TailscaleUnavailable": _waits("Tailscale does not answer."),
}

OF_KIND = {
    "SecurityGate": {
        "Verified": _ready("It is signed and in force."),
        "NotInForce": _ready("It is signed, but only the gate named default counts."),
    },
    "Sandbox": {
        "Verified": _ready("It is signed and in force."),
    },
    "Fleet": {
        "Converged": _ready("The tailnet's policy is written, and no rollout is due."),
        "Suspended": _ready("It deploys nothing and leaves the tailnet alone."),
        "RollingOut": _waits("A rollout is under way."),
        "Progressing": _waits("Its nodes are being looked at, or the policy is about to be written."),
        "RolloutHalted": _stalled(
            "A revision failed on a node and is not tried again. Push a fix, or run `omc fleet retry`."
        ),
        "PolicyRefused": _stalled("The tailnet's policy cannot take the Fleet's entries."),
        "PolicyIncomplete": _stalled("tailnet.policy is Check, and the policy lacks the entries in the message."),
        **_DEPLOYING,
        **_FETCHING,
        **_SECRETS,
    },
    "FleetNode": {
        "Deployed": _ready("It has reported the wanted store path."),
        "Enrolled": _ready("Its device is in the tailnet, with its tags."),
        "Invited": _ready("Its auth key is ready. Run `omc fleet join`."),
        "Listed": _ready("Its Fleet has neither a flake nor a tailnet for it."),
        "FleetNotFound": _waits("Its Fleet does not exist."),
        "Behind": _waits("It waits for a rollout."),
        "Deploying": _waits("It is being drained and switched."),
        "Offline": _waits("It is behind and does not answer. It catches up when it returns."),
        "Suspended": _waits("It is behind, and gets no deployment."),
        "AuthenticationFailed": _stalled("It refuses the SSH key."),
        "DeviceNotApproved": _stalled("Its device waits for approval in Tailscale's admin console."),
        "DeviceLockedOut": _stalled("Tailnet Lock shuts its device out. The message has the command that signs it."),
        "SecretExists": _stalled("A Secret that is not ours has the name of its auth key's."),
        **_DEPLOYING,
        **_SECRETS,
    },
    "ModelRoute": {
        "Serving": _ready("The gateway serves its alias."),
        "Suspended": _ready("It is out of service."),
        "AliasTaken": _stalled("An older route has the alias."),
        "NoPrice": _stalled("The price list or OpenRouter's catalogue has no price that bounds a call. Set price."),
        "PricePending": _waits("OpenRouter's catalogue has not been fetched yet. The message says why."),
        "UnknownProvider": _stalled("The model's provider cannot be told from its name."),
        "UnsupportedProvider": _stalled("The provider would use whatever credentials the gateway's machine has."),
        "IdentityNotAllowed": _stalled("The gate's cloudIdentity does not list the endpoint, account or model."),
        "AccountNotAllowed": _stalled("The Secret's godotz.ai/allow-accounts does not list the project or account."),
        "UnknownHost": _stalled("The host that the key would go to is not known. Set apiBase."),
        "RouteRefused": _stalled("The gateway cannot use a deployment."),
        "GatewayUnavailable": _waits("The gateway does not answer."),
        **_SECRETS,
    },
    "VirtualKey": {
        "Paused": _PAUSED,
        "Issued": _ready("The key is in the Secret of the same name. A spent budget leaves it Ready."),
        "Suspended": _ready("The gateway refuses the key."),
        "SecretExists": _stalled("A Secret that is not ours has its name."),
        "LedgerLost": _stalled("Redis has lost spend, and the ledger stays closed until an administrator restores it."),
    },
    "Alert": {
        "Watching": _ready("Its Secret is usable, and the webhook has not refused the last message."),
        "WebhookUnavailable": _waits("The webhook does not answer. Its messages are kept."),
        "WebhookFailed": _either("The webhook answers with an error. Its messages are kept."),
        **_SECRETS,
    },
    "Tool": {
        "Approved": _ready("It has passed the three gates."),
        "Inspecting": _waits("A worker is checking it."),
        "NoWorker": _waits("No worker is there to check it."),
        "NoSandbox": _either("No worker has a sandbox."),
        "AdvisoriesUnavailable": _waits("The advisories cannot be fetched, so the scan cannot decide."),
        "AdvisoriesStale": _waits("The advisories are older than the gate's maxAge."),
        "Blocked": _either("Its Sandbox is missing, not in force, or not for this namespace."),
        "BeyondSandbox": _stalled("It asks for more than its Sandbox allows."),
        "ScriptNotFound": _stalled("script is a path that nobody has read."),
        "Unpinned": _stalled("It, or a dependency, is not one exact version with a hash."),
        "InstallFailed": _stalled("Its package could not be fetched."),
        "NoCommand": _stalled("The package has no such command."),
        "UntrustedDigest": _stalled("The gate's trustedTools does not list its digest."),
        "UnsafeCode": _stalled("The analysis of its code has a finding."),
        "Undecided": _stalled("Its code could not be analysed."),
        "Malware": _stalled("It, or a dependency, is known malware."),
        "Vulnerable": _stalled("An advisory reaches the gate's denyFrom."),
        "HiddenInstructions": _stalled("A function's description hides text or addresses the model."),
        "DescriptionsChanged": _stalled("Its functions are described otherwise than when this digest was approved."),
        "NetworkAudit": _stalled("The audit of its network access has a finding."),
        "ToolFailed": _stalled("It does not start, offers no usable function, or has a card that cannot be used."),
        "MissingExtra": _stalled("It is an A2A agent, and the worker lacks the extra `serve`."),
        "LimitExceeded": _stalled("It exceeded one of the Sandbox's limits while it was inspected."),
        **_SECRETS,
    },
    "Skill": {
        "Available": _ready("New runs get its files."),
        "Shadowed": _ready("A ConfigMap has its name, and an agent that names it gets that."),
        "Fetching": _waits("Its repository is being fetched for the first time."),
        "InvalidSkill": _stalled("The commit has no such folder, or its files cannot be used."),
        "HiddenInstructions": _stalled("Its text has a finding that the gate does not accept."),
        "Unpinned": _stalled("Skills must be signed, and git.ref is not a commit's id."),
        "Blocked": _stalled("git.url is a path, outside the trust domain `local`."),
        **_FETCHING,
        **_SECRETS,
    },
    "Repository": {
        "Paused": _PAUSED,
        "Confirmed": _ready("The forge has confirmed the credential and its rights."),
        "RateLimited": _ready("The forge's rate limit holds the next look back. No event is lost."),
        "PartlyServed": _ready("The forge fails for one issue or pull request, which the message names."),
        "MissingRights": _stalled("The credential lacks a right, which the message names."),
        "AuthenticationFailed": _stalled("The forge refuses the credential."),
        "NotFoundOnForge": _stalled("The forge has no such repository, or does not show it to the credential."),
        "ForgeRefused": _stalled("The forge refuses a request for another cause."),
        "ForgeUnavailable": _waits("The forge does not answer, or its certificate is not trusted."),
        **_SECRETS,
    },
    "Swarm": {
        "Paused": _PAUSED,
        "Triggered": _ready("This spec has had its run. A failed run leaves the Swarm Ready."),
        "Template": _ready("It has no input, and runs when asked."),
        "Scheduled": _ready("It runs on its schedule."),
        "Listening": _ready("It runs for each message, webhook or event of its Repository."),
        "Suspended": _ready("It starts no run."),
        "Drifted": _waits("The spec differs from its GitSource's, so it starts no run."),
        "InvalidSchedule": _stalled("Temporal refuses the schedule or the time zone."),
        **_ADMISSION,
        **_SECRETS,
    },
    "SwarmRun": {
        "Running": _ready("Its workflow has started."),
        "Waiting": _ready("An agent waits out an outage or a rate limit. The message has the last answer."),
        "Delivering": _ready("Its agents have finished, and what they have made is being delivered."),
        "AwaitingApproval": _ready("A tool call, a sign-off or a question waits for a person."),
        "Paused": Reason(
            "Ready or Reconciling",
            "It, a run above it, its namespace or the cluster is paused, as the condition Paused says. "
            "Or else sandboxed work waits until the policy can be decided.",
        ),
        "Succeeded": _ready("It has ended well."),
        "Failed": _ready("It has ended badly. The condition Succeeded has the cause."),
        "Cancelled": _ready("It was cancelled or superseded, or its parent has ended."),
        "Suspended": _waits("Its key or a route is suspended."),
        "Fetching": _waits("Its repository is being cloned."),
        "NoWorker": _waits("No worker fits its placement, or those that do are too old for its Swarm's fields."),
        "NoSandbox": _waits("No fitting worker has a sandbox."),
        "ForgeUnavailable": _waits("The forge does not answer, so its pull request waits."),
        "RateLimited": _waits("The forge's rate limit holds its delivery back."),
        "CannotRetry": _stalled("The run in retryOf is gone, has not ended, or had another spec."),
        "WorkspaceTooLarge": _stalled("The repository is too large for a workspace."),
        "BadSeal": _stalled("Its stored grant was not sealed with this operator's key."),
        **_ADMISSION,
        **_FETCHING,
        **_SECRETS,
    },
    "Mutation": {
        "Verifying": _waits("Its cases are being run with and without the patch."),
        "Queued": _waits(
            "Too many Mutations of its target are being measured, or the cases are too few for another rival."
        ),
        "TargetNotFound": _waits("Its target is not in force."),
        "AwaitingApproval": _ready("A person must run `omc mutation approve`."),
        "Promoted": _ready("It lies over its target."),
        "Merged": _ready("git has the change."),
        "Forbidden": _ready("Rejected: no Mutation may make this change."),
        "InvalidPatch": _ready("Rejected: the patched target would not be valid."),
        "NoChange": _ready("Rejected: the target is already so."),
        "NoImprovement": _ready("Rejected: the score does not rise enough, or other cases get worse."),
        "Outperformed": _ready("Rejected: a rival of the same fields has gained more."),
        "NotConfident": _ready("Inconclusive: the gain may be chance."),
        "TooFewCases": _ready("Inconclusive: the evaluation is too small to tell."),
        "BudgetExceeded": _ready(
            "Inconclusive: evaluation.budget ran out. Another failed case gives its run's reason."
        ),
        "Cancelled": _ready("Inconclusive: its verification was stopped."),
        "RolledBack": _ready("It was rolled back or withdrawn on request."),
        "Regressed": _ready("Rolled back: more runs failed after the promotion."),
        "Overridden": _ready("Rolled back: a person has changed the same fields."),
        "HistoryFull": _stalled("The target's record of promotions is full."),
    },
    "GitSource": {
        "Applied": _ready("The commit is applied, and what it lacks is pruned."),
        "Suspended": _ready("Nothing is fetched or applied."),
        "WriteBackOnly": _ready("apply is false, so it only writes Mutations back."),
        "InvalidManifest": _stalled(
            "A file is wrong or out of reach, kustomize fails, or the API server or a quota refuses an object."
        ),
        "NoManifests": _stalled("path holds no manifest, so nothing is pruned."),
        "NamespaceNotFound": _stalled("An object's namespace does not exist."),
        "OwnedElsewhere": _stalled("Another source still has the object, or it is a ConfigMap that no source created."),
        "PrunePending": _waits("The commit is applied. Other sources fetch first, in case an object has moved there."),
        **_FETCHING,
        **_SECRETS,
    },
}

OTHER_CONDITIONS = {
    "Repository": {"KeyExpiring": "The forge says that the token expires within 14 days."},
    "Swarm": {
        "InSync": "False while runs use another value than is declared: a promotion that git lacks (NotMerged), or "
        "the value from before one that was rolled back (RolledBack). The message says what to do.",
    },
    "ModelRoute": {
        "Overcharged": "A deployment charged more for a call than was reserved, and is out of service. Edit the "
        "deployment, or raise spec.serial, to put it back.",
        "FallbackMissing": "No route serves a fallback (RouteNotFound), or its route is out of service "
        "(DependencyNotReady).",
        "PricesStale": "OpenRouter's catalogue cannot be read, or no longer has a model (PricesUnavailable). The last "
        "price stays in use.",
        "CacheMissing": "cacheTTL has no effect, because the gateways have no cache (NotConfigured).",
    },
    "VirtualKey": {
        "BudgetLow": "At least 80% of the budget is spent.",
        "BudgetExhausted": "The budget is spent, or so nearly that a request has been refused.",
        "QuotaLow": "At least 80% of the namespace's quota is spent.",
        "QuotaExhausted": "The namespace's quota is spent, or so nearly that a request has been refused.",
        "ToolRemoved": "The gateway has taken a provider's tool out of a request, because the SecurityGate's "
        "providerTools does not list it or its cost has no bound.",
    },
}
