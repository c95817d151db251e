"""`omc spend`, for the present period and for any time."""

import csv
import json
from datetime import datetime

import pytest
from typer.testing import CliRunner

from godotz.api.base import Ref
from godotz.audit.events import Event
from godotz.cli.application import app
from godotz.common.settings import Setting
from tests.support.cluster import manifest
from tests.unit.spend.history import call


@pytest.fixture
def spend(trail, tmp_path, monkeypatch):
    monkeypatch.setenv("OMC_HOME", str(tmp_path))
    monkeypatch.setenv(Setting.DATABASE_URL, str(trail.engine.url))
    return lambda options="": CliRunner().invoke(app, ["spend", *options.split()])


@pytest.fixture
def keys(monkeypatch):
    line = {"swarm": "job", "model": "glm", "calls": 1200, "inputTokens": 10, "outputTokens": 20, "spentUSD": 2}
    found = [
        manifest("VirtualKey", name, {"budget": {"usd": 9}}, "default", status={"spentUSD": usd, "spend": [line]})
        for name, usd in (("pool", 2.5), ("app", 2))
    ]
    monkeypatch.setattr("godotz.cli.spend.commands.with_cluster", lambda action: found)


def test_present_period_is_read_from_the_keys(spend, keys):
    assert spend().stdout.splitlines() == [
        "KEY            SWARM         MODEL   CALLS   IN   OUT   SPENT",
        "default/pool   default/job   glm     1,200   10   20    $2.00",
        "default/app    default/job   glm     1,200   10   20    $2.00",
        "default/pool   -             -       0       0    0     $0.50",
        "TOTAL                                                   $4.50",
    ]
    assert spend("--by namespace -o csv").stdout.splitlines() == [
        "namespace,calls,inputTokens,outputTokens,spentUSD",
        "default,2400,20,40,4.5",
    ]


@pytest.mark.parametrize(
    ("options", "spent"),
    [
        ("--by day", {"2030-01-30": 0.1, "2030-01-31": 4.200000001, "2030-02-01": 3000}),
        ("--by key --since 2030-01-31", {"default/app": 3000.000000001, "default/pool": 4.2}),
        ("--by model --since 2030-01-31 --until 2030-01-31", {"kimi": 4, "glm": 0.200000001}),
        ("--by swarm --until 2030-01-31", {"default/review": 4, "default/job": 0.3, None: 0.000000001}),
        ("--by namespace -A --until 2030-01-31T12:00Z", {"other": 8, "default": 0.3}),
        ("--by swarm -n other --since 2030-01-31T10:00+02:00 --until 9999-12-31", {"other/job": 8}),
        ("--by key --since 2031-01-01", {}),
    ],
)
def test_past_spend_is_summed_in_order(spend, options, spent):
    rows = json.loads(spend(f"{options} -o json").stdout)

    assert [(row[options.split()[1]], row["spentUSD"]) for row in rows] == list(spent.items())


@pytest.mark.parametrize(
    ("since", "days"), [("2030-01-01", ["2030-01-31", "2030-02-01"]), ("2030-02-01", ["2030-02-01"])]
)
def test_namespace_that_is_made_again_has_no_earlier_spend(spend, monkeypatch, since, days):
    created = {"default": datetime.fromisoformat("2030-01-31T00:00Z")}
    monkeypatch.setattr("godotz.cli.audit.trail.audit_since", created.get)

    assert [row["day"] for row in json.loads(spend(f"--by day --since {since} -o json").stdout)] == days


def test_table_says_which_time_it_covers_and_counts_no_call_that_was_free(spend):
    assert spend("--since 2030-02-01 --until 2030-02-28").stdout.splitlines() == [
        "KEY           SWARM   MODEL   CALLS   IN   OUT   SPENT",
        "default/app   -       glm     1       10   20    $3,000.00",
        "TOTAL                                            $3,000.00",
        "",
        "These are the calls that ended from 2030-02-01T00:00:00Z until 2030-03-01T00:00:00Z.",
    ]


def test_csv_has_plain_numbers_and_no_total(spend):
    assert spend("--by swarm --by day --since 2030-01-31 -o csv").stdout.splitlines() == [
        "day,swarm,calls,inputTokens,outputTokens,spentUSD",
        "2030-01-31,default/review,1,10,20,4",
        "2030-01-31,default/job,1,10,20,0.2",
        "2030-01-31,,1,10,20,0.000000001",
        "2030-02-01,,1,10,20,3000",
    ]


def test_text_stays_text_in_a_spreadsheet(spend, trail):
    changed = ["=1+1", "+1", "-x", "@cf/llama", "\t=1", "007", "1e5", "1/2", "mar-1", "1-dec", "true"]
    kept = ['a,"b"', "two\nlines", "openai/glm-5.1", "marketing-1", "1password", "日本"]
    trail.append(call("2031-01-01T00:00Z", "default/app", model, 1) for model in [*changed, *kept, "a\r=1"])

    rows = csv.DictReader(spend("--by model --since 2031-01-01 -o csv").stdout.splitlines(keepends=True))

    assert {row["model"] for row in rows} == {*(f"'{each}" for each in changed), *kept, "a\\r=1"}


def test_pull_requests_count_in_the_time_in_which_they_were_opened(spend, trail):
    for day, number, state, usd in [(1, 12, "open", 1), (2, 14, "open", 2), (3, 12, "merged", 3)]:
        details = {"swarm": "fixer", "number": number, "url": f"https://git.example/{number}", "state": state}
        fields = {"details": details | {"costUSD": usd}, "at": datetime.fromisoformat(f"2030-03-0{day}T12:00Z")}
        trail.append([Event.about(Ref("Swarm", "default", "fixer"), "pull-request", "Opened", day, **fields)])

    assert spend("--by pull-request --until 2030-03-01 -o csv").stdout.splitlines() == [
        "swarm,number,url,state,spentUSD",
        "default/fixer,12,https://git.example/12,merged,3",
    ]
    assert spend("--by pull-request --by swarm --since 2030-03-02 -o csv").stdout.splitlines() == [
        "swarm,opened,merged,closed,spentUSD,perMergedUSD,perMergedWithClosedUSD",
        "default/fixer,1,0,0,2,,",
    ]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--since yesterday", "write a duration such as 2h"),
        ("--until 2030-02-30", "write a duration such as 2h"),
        ("--since 1d --until 2d", "must be later than --since"),
        ("--by pull-request --by day", "pull-request goes with swarm"),
    ],
)
def test_bad_option_is_refused_with_the_fix(spend, options, words):
    result = spend(options)

    assert (result.exit_code, words in " ".join(result.stderr.split())) == (2, True)
