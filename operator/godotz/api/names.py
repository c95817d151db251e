"""Names that users type: the group, the system namespace, labels and annotations."""

GROUP = "godotz.ai"
VERSION = "v1alpha1"
API_VERSION = f"{GROUP}/{VERSION}"

SYSTEM_NAMESPACE = "godotz-system"
DEFAULT_NAMESPACE = "default"
OUTPUTS_SECRET = "godotz-outputs"
REPORT = "godotz-report"
FINALIZER = f"{GROUP}/finalizer"

# Labels.
MANAGED_BY = "app.kubernetes.io/managed-by"
MANAGER = "godotz"
MUTATION = f"{GROUP}/mutation"
SOURCE = f"{GROUP}/source"
SWARM = f"{GROUP}/swarm"

# On a run that another agent has started: labels with a hash of the MCP call, the MCP request and the AG-UI thread,
# and an annotation with the A2A context.
CALL = f"{GROUP}/mcp-call"
REQUEST = f"{GROUP}/mcp-request"
THREAD = f"{GROUP}/ag-ui-thread"
CONTEXT_ID = f"{GROUP}/a2a-context"

# Annotations that users write.
ALLOW_ACCOUNTS = f"{GROUP}/allow-accounts"
ALLOW_HOSTS = f"{GROUP}/allow-hosts"
DELETION_POLICY = f"{GROUP}/deletion-policy"
EXPIRES_AT = f"{GROUP}/expires-at"
PAUSE_NOTE = f"{GROUP}/pause-note"
ROTATE = f"{GROUP}/rotate"
SIGNATURES = f"{GROUP}/signatures"
SIGNED_DOMAINS = f"{GROUP}/signed-domains"
TEST = f"{GROUP}/test"

# Annotations that the operator writes.
APPLIED_AS = f"{GROUP}/applied-as"
APPLIED_DIGEST = f"{GROUP}/applied-digest"
CREATED_AT = f"{GROUP}/created-at"
EVENT = f"{GROUP}/event"
ISSUED_AT = f"{GROUP}/issued-at"
OVERLAP = f"{GROUP}/overlap"
OVERLAP_ENDS = f"{GROUP}/overlap-ends"
RETRIED_BY = f"{GROUP}/retried-by"
REQUEST_DIGEST = f"{GROUP}/request-digest"
RESTORING = f"{GROUP}/restoring"
ROTATED = f"{GROUP}/rotated"
ORIGIN = f"{GROUP}/origin"
SPEC_DIGEST = f"{GROUP}/spec-digest"

# Fields that only stop things. A person may set them with kubectl, past git and without a signature.
BRAKES = ("suspend", "cancel", "rollback")


def pulled_brakes(spec: dict[str, object]) -> dict[str, bool]:
    return {brake: True for brake in BRAKES if spec.get(brake)}


def is_reserved_namespace(namespace: str) -> bool:
    return namespace == SYSTEM_NAMESPACE or namespace.startswith("kube-")


def auth_key_secret(node: str) -> str:
    return f"{node}-tailscale-key"
