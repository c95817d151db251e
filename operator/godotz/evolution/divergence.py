"""Says where what runs differs from what git declares, and what to do about it. Plain data, computed with no I/O."""

from collections.abc import Callable, Iterable, Iterator

from godotz.api.base import Ref, Status
from godotz.api.values import Json
from godotz.evolution.edits import Edit, document_of
from godotz.evolution.overlay import Overlay, Promotion, Review


def explained(
    overlay: Overlay, differences: list[Edit], review_of: Callable[[Ref], Review | None]
) -> Iterator[tuple[str, str]]:
    """A reason and a message for each promotion or rollback that is a cause of those differences."""
    target = overlay.about
    for each in overlay.promotions:
        edits = [edit for edit in each.live_edits if any(_causes(edit, each, found) for found in differences)]
        if not edits:
            continue
        fields = ", ".join(edit.field for edit in edits)
        review = review_of(each.mutation)
        reason, written = (review.written_back if review else {}).get(
            "rollback" if each.rollback else "promotion", ("", "")
        )
        if each.rollback:
            fact = f"{_undone(target, fields, each.mutation)}, so runs use the value from before."
            way = written if reason == "Branched" else "Revert it where it is declared."
            yield "RolledBack", f"{fact} {way} To use it after all, propose it in a new Mutation."
        else:
            fact = f"Runs use {fields} of {each.mutation}, which {target} does not declare."
            name = f"{each.mutation.name} -n {each.mutation.namespace}"
            way = written if reason in ("Branched", "Committed") else f"Declare what `omc mutation diff {name}` shows."
            yield "NotMerged", f"{fact} {way} To undo it instead, run: omc mutation rollback {name}"


def warnings(swarm: Json) -> list[str]:
    """From a live Swarm's status, which its team may read."""
    condition = Status.parse(swarm.get("status", {})).condition("InSync")
    return condition.message.splitlines() if condition and condition.status == "False" else []


def revived(manifest: Json, mutations: Iterable[Json]) -> list[str]:
    """Warns of values in a manifest that a rollback would override, from the status of its namespace's Mutations."""
    ref = Ref.of(manifest)
    rolled_back = {}
    promoted = [it for it in mutations if it.get("status", {}).get("version") and _is_about(it, ref)]
    for mutation in sorted(promoted, key=lambda it: it["status"]["version"]):
        status = Status.parse(mutation["status"])
        is_undone = (ready := status.condition("Ready")) and ready.reason in ("RolledBack", "Regressed")
        for change in mutation["status"].get("report", {}).get("changes", ()):
            rolled_back[change["field"], change["after"]] = Ref.of(mutation) if is_undone else None
    return [
        f"{_undone(ref, field, mutation_ref)}, so runs would use the value from before. "
        "Leave the change out, or propose it in a new Mutation."
        for (field, value), mutation_ref in rolled_back.items()
        if mutation_ref and _shown_value(manifest, field) == value
    ]


def _undone(target: Ref, fields: str, mutation: Ref) -> str:
    return f"{target} declares {fields} as {mutation} had it, which was rolled back"


def _causes(edit: Edit, promotion: Promotion, difference: Edit) -> bool:
    if edit.path == difference.path:
        return bool(edit.after == difference.before) if promotion.rollback else True
    shared = min(len(edit.path), len(difference.path))
    return edit.path[:shared] == difference.path[:shared]


def _is_about(mutation: Json, ref: Ref) -> bool:
    target = mutation["spec"]["target"]
    is_in_reach = ref.namespace in ("", mutation["metadata"]["namespace"])
    return is_in_reach and (target["kind"], target["name"]) == (ref.kind, ref.name)


def _shown_value(manifest: Json, field: str) -> str:
    path = field.split(".", 1 if manifest["kind"] == "ConfigMap" else 2)  # a ConfigMap's key may have dots
    edit = Edit(path=tuple(path), before=None, after=None)
    return edit.model_copy(update={"after": edit.value_in(document_of(manifest))}).shown.after
