"""Commits as the operator reads and writes them, with real git and no cluster."""

import pytest

from godotz.api import GitSource
from godotz.api.base import Ref
from godotz.evolution.edits import Edit
from godotz.evolution.write_back import Proposal, write_back
from godotz.git.mirror import Mirror
from godotz.git.plan import worth_a_dry_run
from godotz.git.revisions import read_revision
from tests.support.cluster import manifest
from tests.support.repository import Repository

A, B = Ref("Swarm", "default", "a"), Ref("Swarm", "default", "b")
FILES = {"a.yaml": "agents: [{id: x, prompt: a.md}]", "a.md": "One.", "b.yaml": "agents: [{id: x, prompt: Old.}]"}


@pytest.fixture
def repository(offline):
    return Repository(offline, None)


def source_of(repository, **spec):
    return GitSource.parse(manifest("GitSource", "source", {"url": str(repository.origin)} | spec))


@pytest.fixture
def read(repository, tmp_path):
    source, mirror, revisions = source_of(repository), Mirror(tmp_path / "mirror"), [None]

    def read(files):
        repository.push(files)
        with mirror.tree(commit := mirror.fetch(source.spec.url, source.spec.ref, {})) as tree:
            revisions.append(read_revision(source, commit, tree, revisions[-1]))
        return revisions[-1]

    return read


def test_only_what_a_commit_changes_is_parsed_again_and_a_prompt_counts(read):
    first, second = read(FILES), read({"a.md": "Two."})

    assert second.desired[B] is first.desired[B]
    assert second.desired[A]["spec"]["agents"][0]["prompt"] == "Two."
    assert "a.md: no such file" in read({"a.md": None}).refusal.message


def test_copy_of_an_unchanged_object_is_a_duplicate_but_a_child_swarms_file_is_not(read):
    assert read(FILES | {"c.yaml": "sandbox: s\nagents: [{id: x, cmd: omc swarm run b.yaml}]"}).refusal is None

    assert "already defined at b.yaml:1" in read({"d.yaml": "name: b\nagents: [{id: x}]"}).refusal.message


@pytest.mark.parametrize("target", ["../outside.yaml", "/outside.yaml", "link.yaml"])
def test_manifest_cannot_be_a_link_out_of_the_commit(read, repository, target):
    (repository.directory / "link.yaml").symlink_to(target)

    assert "out of the repository" in read(FILES).refusal.message


def test_dry_runs_do_not_grow_with_the_commit():
    keys = [manifest("VirtualKey", f"k{number}", {}, f"team-{number % 2}") for number in range(100)]
    runs = [manifest("SwarmRun", f"r{number}", {}, "team-0") for number in range(3)]

    assert worth_a_dry_run(keys + runs, {Ref.of(run): run for run in runs}) == keys[:2] + runs


@pytest.mark.parametrize("pin", ["tag", "commit"])
def test_pinned_source_proposes_a_mutation_on_top_of_its_branch_and_moves_nothing(repository, pin):
    pinned, head = repository.push(FILES), repository.push({"later.md": "Later."})
    repository.git("push", repository.origin, f"{pinned}:refs/tags/v1")
    edits = [Edit(path=("agents", "x", "prompt"), before="One.", after="Two.")]
    source = source_of(repository, **{pin: "v1" if pin == "tag" else pinned})

    assert write_back(source.spec, {}, Proposal(A, edits, "Promote", "proposed", may_commit=True))[0] == "Branched"

    assert repository.git("--git-dir", repository.origin, "rev-parse", "v1", "main", "proposed^").split() == [
        pinned,
        head,
        head,
    ]
