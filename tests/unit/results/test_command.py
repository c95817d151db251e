"""`omc report`, on a trail that has the runs' entries."""

import csv
import json
import re
from unittest.mock import ANY

import pytest
from typer.testing import CliRunner

from godotz.audit.results import agent_records
from godotz.cli.application import app
from godotz.common.intervals import proportion
from godotz.common.settings import Setting
from tests.unit.results.history import HISTORY, coder, result


@pytest.fixture
def report(trail, tmp_path, monkeypatch):
    trail.append(HISTORY)
    monkeypatch.setenv("OMC_HOME", str(tmp_path))
    monkeypatch.setenv(Setting.DATABASE_URL, str(trail.engine.url))
    return lambda options="": CliRunner().invoke(app, ["report", *options.split()])


def rows(report, options):
    return json.loads(report(f"{options} -o json").stdout)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--by swarm", [("default/fix", 2, 3, 5)]),
        ("--by swarm --until 2030-01-02", [("default/fix", 1, 2, 8)]),
        ("--by swarm --since 2030-01-04", [("default/fix", 0, 0, None)]),
        ("--by swarm -A", [("default/fix", 2, 3, 5), ("other/fix", 0, 1, None)]),
        ("--by agent", [("default/fix", "coder", 3, 3, 3.333333333)]),
        ("--by route", [("cheap", 2, 3, 2), ("dear", 1, 1, 6)]),
        ("--by model", [("openai/cheap", 2, 3, 2), ("openai/dear", 1, 1, 6)]),
        ("--by harness -A", [("codex", 3, 3, 3.333333333), ("codex", 0, 1, None)]),
        ("--by route --by swarm -n other", [("other/fix", "cheap", 0, 1, None)]),
    ],
)
def test_all_that_was_spent_counts_towards_each_accepted_result(report, options, expected):
    def in_brief(row):
        names = [row[name] for name in ("swarm", "agent", "harness", "route", "model") if name in row]
        return *names, row["accepted"], row["results"], (row["perAcceptedUSD"] or {}).get("value")

    assert list(map(in_brief, rows(report, options))) == expected


def test_a_run_shares_the_last_known_fate_of_its_own_pull_request(report):
    (row,) = rows(report, "--by swarm")
    assert [row[name] for name in ("accepted", "rejected", "stopped", "merged", "closed")] == [2, 1, 1, 1, 1]


def test_the_table_has_intervals_and_says_where_there_are_too_few_runs(report):
    assert [re.split("  +", line) for line in report("--by route").stdout.splitlines()[1:3]] == [
        ["cheap", "reviewed", "2 of 3", "67% (21% to 94%)", "$2.00 (too few runs)", ANY, "4", "1", "1", "$4.00"],
        ["dear", "reviewed", "1 of 1", "100% (21% to 100%)", "$6.00 (too few runs)", ANY, "1", "0", "0", "$6.00"],
    ]
    assert "only means that it was finished" in report("-n other").stdout
    assert report("-n empty").stdout.startswith(
        "No run has ended from the beginning until now in the namespace 'empty'"
    )
    assert rows(report, "-n empty") == []


def test_a_route_whose_model_was_changed_has_a_row_for_each_model(report, trail):
    models = ["openai/old"] * 5 + ["openai/new", "openai/new + openai/old"]
    trail.append([result(coder("cheap", accepted=1, usd=1) | {"model": it}, namespace="edited") for it in models])

    table = report("-n edited --by route --by model").stdout

    assert [re.split("  +", line)[1:6:2] for line in table.splitlines()[1:4]] == [
        ["openai/new", "1 of 1", "$1.00 (too few runs)"],
        ["openai/new + openai/old", "1 of 1", "$1.00 (too few runs)"],
        ["openai/old", "5 of 5", "$1.00 ($0.54 to $2.32)"],
    ]
    assert "joined by +" in table
    assert [row["results"] for row in rows(report, "-n edited --by route")] == [7]


def test_the_items_and_children_of_one_run_count_as_one_observation(report, trail):
    lines = [coder("cheap", accepted=450, rejected=50, usd=1)]
    trail.append([result(*lines, namespace="wide", above=["top"]) for _ in range(100)])

    (row,) = rows(report, "-n wide")

    assert list(row["acceptedShare"].values()) == pytest.approx(proportion(0.9, 1), abs=1e-4)
    assert (row["results"], row["perAcceptedUSD"]["high"]) == (50_000, None)


def test_an_entry_that_is_told_again_counts_once(report, trail):
    before = rows(report, "-A")
    trail.append(HISTORY)
    assert rows(report, "-A") == before


def test_csv_has_a_column_for_each_bound_and_names_stay_text(report, trail):
    trail.append([result(coder("=1+1", agent="2024", accepted=3, usd=1e-7), namespace="odd")])

    (row,) = csv.DictReader(report("-n odd -o csv").stdout.splitlines())

    assert (row["agent"], row["route"], row["accepted"]) == ("'2024", "'=1+1", "3")
    assert (row["perAcceptedUSD"], row["perAcceptedUSDHigh"], row["acceptedShareHigh"]) == ("0.000000033", "", "1")


@pytest.mark.parametrize("options", ["--by key", "--since 2030-02-01 --until 2030-01-01", "--since soon"])
def test_a_wrong_option_is_named(report, options):
    refused = report(options)
    assert (refused.exit_code, options.split()[0] in refused.stderr) == (2, True)


def test_an_agents_record_is_of_its_swarms_latest_runs(trail, monkeypatch):
    trail.append([*HISTORY, result(coder("cheap", rejected=2), day=5)])
    assert agent_records(trail.engine, "default", "fix", None) == {"coder": (3, 5)}
    assert agent_records(trail.engine, "default", "another", None) == {}

    monkeypatch.setattr("godotz.audit.results._RUNS_IN_A_RECORD", 3)

    assert agent_records(trail.engine, "default", "fix", None) == {"coder": (1, 3)}
