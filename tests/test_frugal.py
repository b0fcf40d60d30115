"""The frugal attack: its budget, its constraints, and models that give labels alone."""

import json
from functools import partial
from pathlib import Path

import pytest
from toys import ROWS, chaotic, margin, sentiment

import socattack as sa
from socattack.search.frugal import Frugal
from socattack.spelling.readable import is_readable
from socattack.text import apply_edits

LONG = "a warm, clever and lovely story that critics, parents and children will remember for years"
attack, audit = partial(sa.attack, attack="frugal"), partial(sa.audit, attack="frugal")


def verdicts(texts):
    return ["positive" if margin(text) > 0 else "negative" for text in texts]


def test_frugal_is_readable_and_cheaper_than_the_papers():
    ours, papers = audit(sentiment, ROWS), audit(sentiment, ROWS, attack="paper").summary()
    edits = [edit for result in ours for edit in result.edits]
    assert edits and all(is_readable(edit.original, edit.replacement) for edit in edits)
    assert ours.summary()["attack"] == "frugal"
    assert ours.summary()["successes"] >= papers["successes"]
    assert ours.summary()["queries"] < papers["queries"]


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("labels_only", [False, True])
def test_no_edit_of_a_success_is_needless(seed, labels_only):
    result = attack(sentiment, LONG, seed=seed, labels_only=labels_only)
    assert result.status == "success"
    for edit in result.edits:
        assert margin(apply_edits(LONG, set(result.edits) - {edit})) > 0


def test_the_last_query_is_staked_on_every_untried_word():
    assert attack(sentiment, LONG, budget=2).status == "success"


def test_a_larger_budget_never_loses_a_success_that_took_fewer_queries():
    found = attack(chaotic, LONG)
    assert found.status == "success"
    assert attack(chaotic, LONG, budget=found.queries + 2).adversarial == found.adversarial


@pytest.mark.parametrize("name", ["frugal", "social"])
def test_a_long_text_spends_its_limits_on_the_words_that_matter(name):
    text = " ".join(["a wonderful evening among several ordinary people"] * 14)
    assert len(attack(sentiment, text, attack=name).edits) == 14


def test_with_labels_only_words_alone_show_which_to_respell():
    # The label holds unless all four of one side are hidden and all four of the other stay.
    hide, keep = (
        ["tedious", "awful", "boring", "dreary"],
        ["lovely", "clever", "charming", "gentle"],
    )

    def model(texts):
        counts = [sum((w in hide) - (w in keep) / 5 for w in text.split()) for text in texts]
        flipped = [
            n < -0.7 or (n <= 0 and len(t.split()) < 3) for n, t in zip(counts, texts, strict=True)
        ]
        return ["other" if one else "same" for one in flipped]

    def wins(search):
        recipe, text = sa.Attack(search=search), " ".join(hide + keep)
        results = (attack(model, text, attack=recipe, budget=60, seed=seed) for seed in range(10))
        return sum(result.status == "success" for result in results)

    assert wins(Frugal()) >= 8 > 3 >= wins(Frugal(learning=False))


def test_only_loose_edits_a_stop_word():
    def model(texts):
        return [0.9 if "not" in text.split() else 0.1 for text in texts]

    statuses = {
        name: attack(model, "this is not a drill", constraints=name).status
        for name in ("readable", "paper", "loose")
    }
    assert statuses == {"readable": "failure", "paper": "failure", "loose": "success"}


def test_only_loose_changes_a_word_twice():
    def model(texts):
        return [0.9 - 0.3 * (("0" in text) + ("3" in text)) for text in texts]

    assert attack(model, "movie", constraints="paper").status == "failure"
    assert attack(model, "movie", constraints="loose").adversarial == "m0vi3"


@pytest.mark.parametrize(
    ("word", "spelt"),
    [
        ("shoot", "shot"), ("tedious", "tds"), ("refreshingly", "RFRXNKL"), ("damn", "d***"),
        ("therapist", "the rapist"), ("Slow", "Slw"), ("bad", "b*d"),
    ],
)  # fmt: skip
def test_unreadable_spellings(word, spelt):
    assert not is_readable(word, spelt)


def test_a_function_that_gives_labels_is_attacked_by_labels_alone():
    run = audit(verdicts, ROWS, out="a", budget=100)
    hidden = audit(sentiment, ROWS, budget=100, labels_only=True)
    assert json.loads(Path("a/run.json").read_text())["labels_only"]
    assert "labels only" in Path("a/report.html").read_text()
    assert run.summary()["successes"] >= 4
    assert [(r.adversarial, r.queries) for r in run] == [(r.adversarial, r.queries) for r in hidden]
    assert {result.confidence for result in hidden} == {None}


def test_labels_only_does_not_resume_a_run_with_scores(cli, toy, reviews):
    assert cli("audit", reviews, "--model", toy, "--out", "a", "--limit", 2)[0] == 0
    status, said = cli(
        "audit", reviews, "--model", toy, "--out", "a", "--limit", 2, "--labels-only"
    )
    assert status == 2 and "labels_only" in said
