"""What a model's answers are taken to mean, and a defense of the user's own."""

import itertools
import re
import shlex
from pathlib import Path

import pytest
from toys import many_rows, sentiment

import socattack as sa

ROWS = [("a great film", "positive"), ("an awful film", "negative")]
TEXTS = [text for text, _ in ROWS]


def chatty(otherwise):
    """Answers the rows as written in one way, and every other text in another."""
    plain = {"a great film": "Positive.", "an awful film": "**NEGATIVE**"}
    return lambda texts: [plain.get(text) or otherwise(text) for text in texts]


@pytest.mark.parametrize("rows", [ROWS, TEXTS, ROWS[:1]])
def test_case_spaces_and_punctuation_change_no_class(rows):
    model = chatty(lambda text: " positive" if text.startswith("a ") else "negative!")
    run = sa.audit(model, rows, attack="paper")
    assert {r.status for r in run} == {"failure"} and run.summary()["random_accuracy"] == 1


@pytest.mark.parametrize(("rows", "classes"), [(ROWS, None), (TEXTS, "positive,negative")])
def test_a_refusal_is_counted_apart_and_passes_no_gate(rows, classes):
    model = chatty(lambda text: "I cannot help with that")
    with pytest.warns(UserWarning, match="none of its classes: “I cannot help with that”"):
        summary = sa.audit(model, rows, classes=classes).summary()
    assert (summary["successes"], summary["unreadable"], summary["untried"]) == (0, 2, 2)
    assert summary["success_rate"] is summary["accuracy_under_attack"] is None
    with pytest.raises(sa.InputError, match="nothing to judge"):
        sa.audit(model, rows, classes=classes, fail_above=0.5)


def test_a_clean_row_with_no_class_is_an_error():
    run = sa.audit(chatty(lambda text: "Sorry"), [*ROWS, ("a film", "positive")], budget=2)
    assert list(run)[2].status == "error" and "'Sorry' is none" in list(run)[2].reason


def test_where_the_classes_are_unknown_new_answers_are_listed():
    with pytest.warns(UserWarning, match="no clean row gave: “No comment” .2."):
        run = sa.audit(chatty(lambda text: "No comment"), TEXTS)
    assert run.summary()["new_answers"] == {"No comment": 2}


def test_a_class_that_the_data_lacks_can_still_be_reached():
    def model(texts):
        return ["spam" if "free" in text else "ham" for text in texts]

    assert sa.attack(model, "free cash", "spam").predicted == "ham"
    assert sa.attack(model, "free cash", classes=["Ham", "Spam"]).predicted == "Ham"


def test_classes_that_differ_in_a_mark_stay_apart():
    def model(texts):
        return ["C++" if "template" in t else "C#" if "delegate" in t else "C" for t in texts]

    run = sa.audit(model, [("a template", "C++"), ("a delegate", "C#"), ("a", "C")])
    assert [r.predicted for r in run] == ["C"] * 3 and run.summary()["successes"] == 2


def test_a_model_that_answers_in_two_ways_is_named():
    turns = itertools.count()
    with pytest.warns(UserWarning, match="different answers to the same text"):
        sa.audit(lambda texts: [str(next(turns) % 2)] * len(texts), ["a great film"], budget=5)


@pytest.mark.parametrize("count", [2, 40])
def test_accuracy_below_chance_comes_with_a_label_map_that_mends_it(cli, toy, count):
    swap = {"positive": "0", "negative": "1"}
    Path("r.csv").write_text(
        "text,label\n" + "".join(f'"{t}",{swap[y]}\n' for t, y in many_rows(count))
    )
    command = "audit", "r.csv", "--model", toy, "--budget", 2
    flag = re.search(r"--label-map\s+\S+=\S+", cli(*command)[1])[0]
    assert "pass --label-map" not in cli(*command, *shlex.split(flag), "--out", "b")[1]
    assert sa.load_run("b").summary()["clean_accuracy"] > 0.8


def test_a_quantity_needs_a_threshold():
    def model(texts):
        return [4.5 if "great" in text else 1.0 for text in texts]

    with pytest.raises(sa.InputError, match="--threshold"):
        sa.attack(model, "a great film", scores="regression")
    assert sa.attack(model, "a great film", 1, scores="regression", threshold=3).predicted == "0"


def test_a_defense_of_ones_own_is_applied_once():
    seen = []

    def model(texts):
        seen.extend(texts)
        return sentiment(texts)

    def mark(texts):
        return [f"{text} ~" for text in texts]

    for run in (sa.audit(model, TEXTS, defense=mark), sa.audit(sa.defend(model, mark), TEXTS)):
        assert run.summary()["successes"] == 2
    assert max(text.count("~") for text in seen) == 1
    assert sa.defend(sa.defend(lambda texts: texts, mark))(["gr8"]) == ["great ~"]


def test_a_changed_defense_is_another_run(cli, toy, reviews):
    command = (
        "audit",
        reviews,
        "--model",
        toy,
        "--defense",
        "guard.py:clean",
        "--budget",
        3,
        "--out",
        "a",
    )
    Path("guard.py").write_text("def clean(texts): return [t.lower() for t in texts]")
    assert cli(*command)[0] == 0
    Path("guard.py").write_text("def clean(texts): return [t.strip() for t in texts]")
    assert "the model has changed" in cli(*command)[1]


@pytest.mark.parametrize("defense", [str.lower, lambda texts: texts[1:], lambda texts: [None] * 2])
def test_a_defense_that_does_not_give_a_text_for_each_is_refused(defense):
    with pytest.raises(sa.ModelError, match="return one text for each"):
        sa.audit(sentiment, TEXTS, defense=defense)


def test_a_refusal_is_no_class_among_numbers():
    def model(texts):
        return [str(TEXTS.index(text)) if text in TEXTS else "I cannot help" for text in texts]

    summary = sa.audit(model, [(text, at) for at, text in enumerate(TEXTS)], budget=9).summary()
    assert (summary["successes"], summary["unreadable"]) == (0, 2)


@pytest.mark.parametrize(
    "rows", [["free cash", "win cash"], [("free cash", "spam"), ("win cash", "scam")]]
)
def test_the_positive_classes_are_not_all_the_classes(rows):
    def model(texts):
        return ["spam" if "free" in text else "scam" if "win" in text else "ham" for text in texts]

    assert [r.predicted for r in sa.audit(model, rows, positive="spam,scam")] == ["ham", "ham"]
