"""The commands, and what importing the package costs."""

import csv
import inspect
import io
import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from rapidfuzz.distance import Levenshtein

import socattack as sa
from socattack.cli.parser import build_parser


def test_import_and_help_load_nothing_heavy():
    script = """
import sys, socattack
from socattack.cli.main import main
try:
    main(["--help"])
except SystemExit:
    print(sorted({"torch", "textattack", "transformers", "numpy", "rich"} & set(sys.modules)))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.splitlines()[-1] == "[]"


def test_every_public_name_exists():
    assert all(callable(getattr(sa, name)) for name in sa.__all__)


def test_flags_and_keywords_have_the_same_names():
    flags = set(vars(build_parser().parse_args(["audit"]))) - {"command"}
    assert flags == set(inspect.signature(sa.audit).parameters) - {"progress"}


def test_the_demo_breaks_a_real_transformer(cli):
    status, said = cli("audit", "--limit", 4)
    [folder] = Path("runs").iterdir()
    assert status == 0 and "The attack changed the model’s answer" in said and " → " in said
    verifier = Path(__file__).parent / "measure" / "verify_successes.py"
    done = subprocess.run([sys.executable, verifier, folder], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert sa.load_run(folder).summary()["successes"] >= 2


def test_the_summary_follows_from_the_records(cli, toy, reviews):
    flags = "--positive", "negative", "--both-ways", "--budget", 100
    assert cli("audit", reviews, "--model", toy, "--out", "a", *flags)[0] == 0
    rows = [json.loads(line) for line in Path("a/results.jsonl").read_text().splitlines()]
    won, lost = ([row for row in rows if row["status"] == s] for s in ("success", "failure"))
    summary = json.loads(Path("a/summary.json").read_text())
    assert won and lost and [row["row"] for row in rows] == list(range(40))
    expected = {
        "clean_accuracy": 35 / 40,
        "success_rate": len(won) / 35,
        "accuracy_under_attack": len(lost) / 40,
        "queries": sum(row["queries"] for row in won + lost) / 35,
        "edit_distance": sum(Levenshtein.distance(r["text"], r["adversarial"]) for r in won)
        / len(won),
        "perturbation_rate": sum(len(r["edits"]) / len(r["text"].split()) for r in won) / len(won),
    }
    assert {name: summary[name] for name in expected} == pytest.approx(expected)
    assert (
        summary["positive"]["recall"]["attack"] == sum(r["label"] == "negative" for r in lost) / 20
    )
    assert summary["positive"]["false_positive_rate"]["clean"] == 5 / 20
    assert list(sa.load_run("a").to_frame()["queries"]) == [row["queries"] for row in rows]


def test_the_stored_command_repeats_the_run(cli, toy, reviews):
    cli("audit", reviews, "--model", toy, "--out", "a", "--limit", 9, "--seed", 4, "--budget", 30)
    command = json.loads(Path("a/run.json").read_text())["command"]
    assert cli(*shlex.split(command)[1:], "--out", "b")[0] == 0
    assert Path("a/results.jsonl").read_text() == Path("b/results.jsonl").read_text()


def test_the_default_attack_and_its_flags(cli, toy, reviews):
    def header(*flags):
        assert (
            cli("audit", reviews, "--model", toy, "--limit", 4, "--out", flags[0][2:], *flags)[0]
            == 0
        )
        return json.loads(Path(flags[0][2:], "run.json").read_text())

    assert header("--seed", 1)["attack"] == "standard"
    assert header("--constraints", "loose")["attack"] == "standard"
    command = header("--level", "everyday", "--protect", r"gre\w+", "--protect", "dull|aw")[
        "command"
    ]
    assert cli(*shlex.split(command)[1:], "--out", "again")[0] == 0
    assert Path("level/results.jsonl").read_text() == Path("again/results.jsonl").read_text()
    assert (
        "the attack has changed"
        in cli(*shlex.split(command)[1:], "--protect", "x", "--out", "again")[1]
    )
    assert "against loose" in cli("compare", "again", "constraints")[1]


def test_an_attack_that_the_normalizer_knows_is_flagged(toy):
    with pytest.warns(UserWarning, match="built to undo"):
        sa.audit(toy, ["a great film"], attack="frugal", defense="normalize", budget=3)


def test_fail_above_is_a_gate(cli, toy, reviews):
    assert cli("audit", reviews, "--model", toy, "--fail-above", 0.2)[0] == 1
    assert cli("audit", reviews, "--model", toy, "--fail-above", 0.99)[0] == 0
    with pytest.raises(AssertionError, match="above the limit"):
        sa.audit(toy, reviews, fail_above=0.2)
    Path("wrong.csv").write_text("text,label\ngreat,negative\n")
    assert cli("audit", "wrong.csv", "--model", toy, "--fail-above", 0.5)[0] == 2


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--budget 0", "budget"),
        ("--limit -1", "limit"),
        ("--fail-above 50", "from 0 to 1"),
        ("--threshold nan --positive positive", "threshold"),
        ("--threshold 0.3", "needs --positive"),
        ("--positive spam", "'negative', 'positive'"),
        ("--attack papre", "deepwordbug"),
        ("--scores odds", "logits"),
        ("--encoding klingon", "klingon"),
        ("--workers 2 --scheduler x", "not both"),
    ],
)
def test_a_bad_flag_is_named_with_status_2(cli, toy, reviews, flags, said):
    status, output = cli("audit", reviews, "--model", toy, *flags.split())
    assert status == 2 and said in output


def test_compare_pairs_the_rows_that_runs_share(cli, toy, reviews):
    cli("audit", reviews, "--model", toy, "--out", "a")
    cli("audit", reviews, "--model", toy, "--out", "b", "--budget", 1, "--limit", 20)
    result = json.loads(cli("compare", "a", "b", "--json")[1])
    assert result["a"]["rows"] == result["b"]["rows"] == 20
    assert result["broken"]["rows"] == 0  # a budget of 1 tries nothing
    assert "a real difference" not in cli("compare", "a", "b")[1]
    assert cli("compare", "a", "nowhere")[0] == 2


def test_users_text_stays_text_in_the_terminal_and_in_exports(cli, toy):
    texts = ["=great story", "@you great story", " +great story", "-great [/bold] \x1b[2J story"]
    sa.audit(toy, texts, out="a")
    Path("a/report.html").unlink()
    status, said = cli("report", "a", "--export", "rows.csv")
    assert status == 0 and Path("a/report.html").exists()
    with Path("rows.csv").open(encoding="utf-8-sig", newline="") as file:
        assert [row["text"] for row in csv.DictReader(file)] == [f"'{text}" for text in texts]
    cli("report", "a", "--export", "rows.jsonl")
    assert Path("rows.jsonl").read_text() == Path("a/results.jsonl").read_text()
    assert cli("report", "a", "--export", "a/results.jsonl")[0] == 2
    said = cli("attack", "--model", toy, "--", texts[3])[1]
    assert "\x1b" not in said and r"[/bold] \x1b[2J" in said


def test_perturb_takes_a_text_a_file_or_standard_input(cli, reviews, monkeypatch):
    text = "a charming story with a warm heart"
    assert cli("perturb", text, "--rate", 1)[1] == sa.perturb(text, rate=1) + "\n" != text + "\n"
    piped = io.BytesIO(f"{text}\n\n{text}\n".encode())
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(piped))
    assert cli("perturb")[1].splitlines() == sa.perturb([text, "", text])
    assert cli("perturb", reviews, "--out", "new.jsonl")[0] == 0
    rows = [json.loads(line) for line in Path("new.jsonl").read_text().splitlines()]
    assert len(rows) == 40 and rows[1]["label"] == "negative"
    assert cli("perturb", reviews, "--out", reviews)[0] == cli("perturb", "missing.csv")[0] == 2


@pytest.mark.parametrize("command", ["perturb", "normalize"])
@pytest.mark.parametrize("header", ["text,label,category", "text,label,note"])
def test_rewriting_a_file_asks_nothing_of_its_labels(cli, command, header):
    Path("wide.csv").write_text("\n".join([header, *(f"so,{n},x" for n in range(5001))]))
    assert cli(command, "wide.csv", "--out", "new.csv")[0] == 0
    assert Path("new.csv").read_text().splitlines()[-1].endswith(",5000,x")
