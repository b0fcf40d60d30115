"""`compare` on any number of runs: one curve, and a winner only where the rows show one."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

import socattack as sa
from socattack.records import Record
from socattack.runs.ranking import rank

pytestmark = pytest.mark.usefixtures("no_reports")
ROWS = [(f"free {n}", "spam") for n in range(12)] + [(f"hi {n}", "ham") for n in range(24)]


def run(needed, flagged=0, harmless=100):
    "Spam rows that take these numbers of edits: 0 if missed as written, and None if they hold."
    edit, status = sa.Edit(0, 1, "a", "b", "leet"), {0: "skipped", None: "failure"}
    spam = [
        Record(0, "a", "spam", status.get(n, "success"), edits=(edit,) * (n or 0)) for n in needed
    ]
    given = ["spam"] * flagged + ["ham"] * (harmless - flagged)
    return spam + [Record(0, "a", "ham", "skipped", clean=name) for name in given]


@pytest.mark.parametrize(
    ("runs", "winner", "words"),
    [
        ([run([1] * 20), run([3] * 20)], "B", "B holds up best"),
        ([run([1] * 20, flagged=30), run([3] * 20)], "B", "B holds up best"),
        ([run([1] * 20), run([3] * 20, flagged=3)], None, "differ too much: B flags 3 of 100"),
        ([run([1] * 20), run([3] * 4 + [1] * 16)], None, "too close"),
        ([run([1] * 20), run([3] * 6 + [1] * 14)], "B", "B holds up best"),
        ([run([1] * 20), run([3] * 6 + [1] * 14), run([1] * 20)], None, "too close"),
        ([run([1] * 50), run([None] * 40 + [0] * 10)], None, "curves of B and A cross"),
        ([run([1] * 20, harmless=5), run([3] * 20, harmless=5)], None, "harmless rows"),
        ([run([1] * 20), [replace(r, untried=True) for r in run([None] * 20)]], None, "no row"),
    ],
)
def test_a_winner_needs_evidence(runs, winner, words):
    found = rank(dict(zip("ABC", runs, strict=False)), ["spam"])
    assert found["winner"] == winner and words in found["sentence"]


def test_a_model_that_never_changes_its_answer_does_not_win_on_unlabelled_rows():
    a, b = ([replace(r, labelled=False) for r in run([n] * 20, harmless=0)] for n in (1, None))
    assert rank({"A": a, "B": b})["winner"] is None


@pytest.fixture
def folders():
    def audit(out, caught, **settings):
        def model(texts):
            return [0.9 if caught(text) else 0.1 for text in texts]

        sa.audit(model, ROWS, positive="spam", attack="only-leet", out=out, **settings)

    audit("weak", lambda text: "free" in text)
    audit("strong", lambda text: "hi" not in text)
    audit("weaker", lambda text: False)
    audit("brief", lambda text: "hi" not in text, budget=3)


def test_the_command_ranks_any_number_of_runs(cli, folders):
    status, said = cli("compare", "weak", "strong", "weaker", "--plot", "curves.svg")
    assert (
        status == 0 and "B holds up best" in said and "B: strong" in Path("curves.svg").read_text()
    )
    found = json.loads(cli("compare", "weak", "strong", "weaker", "--json")[1])
    assert found["ranking"]["order"] == ["B", "A", "C"] and "regression" not in found
    assert [x["regression"]["status"] for x in found["against_a"].values()] == ["passed", "missed"]
    assert cli("compare", "weak", "strong", "weaker", "--fail-on-regression")[0] == 1
    assert "not ranked" in cli("compare", "weak", "strong", "brief")[1]
    assert cli("compare", "weak", "strong", "--plot", "curves.doc")[0] == 2


def test_the_keyword_raises_as_a_gate_does(folders):
    assert sa.compare("weak", "strong", fail_on_regression=True).winner == "B"
    with pytest.raises(AssertionError, match="(?s)That is a regression.*- free 0"):
        sa.compare("strong", "weak", fail_on_regression=True)
    with pytest.raises(sa.InputError, match="cannot be ruled out"):
        sa.compare("strong", "brief", fail_on_regression=True)


def test_falling_to_fewer_edits_is_a_regression_though_both_models_lose_every_row():
    rows = [(f"claim free prize {n}", "spam") for n in range(8)]

    def audit(needed):
        def model(texts):
            found = (sum(word in t.split() for word in ("claim", "free", "prize")) for t in texts)
            return [0.5 + 0.1 * (count - needed + 0.5) for count in found]

        return sa.audit(model, rows, positive="spam", budget=100)

    old, new = audit(1), audit(3)
    assert {r.status for r in (*old, *new)} == {"success"}
    sa.compare(new, old, fail_on_regression=True)
    with pytest.raises(AssertionError, match="8 now fall to fewer edits"):
        sa.compare(old, new, fail_on_regression=True)
