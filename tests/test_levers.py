"""`harden` chooses its levers, and its folder holds the whole model."""

import json
import pickle
import random
import shutil
from pathlib import Path

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import socattack as sa
from socattack.report.change import Change, accept, judge

SPAM = ["jackpot", "voucher", "winnings", "lottery"]
HAM = ["lunch", "meeting", "parcel", "garden", "train", "homework"]
ROWS = [
    (f"about the {word} {n}", "spam" if word in SPAM else "ham")
    for n in range(30)
    for word in SPAM + HAM
]
TEST = [(text.replace("about", "mind"), label) for text, label in ROWS[:30]]
QUICK = {"test": TEST, "positive": "spam", "budget": 20, "progress": False}
FUNCTION = f"""
def score(texts):
    return [0.9 if set(text.split()) & set({SPAM}) else 0.1 for text in texts]

def shout(texts):
    return [text + " !" for text in texts]
"""
exec(FUNCTION, own := {})
score = own["score"]


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    steps = TfidfVectorizer(), LogisticRegression(C=20, class_weight={"ham": 5})
    model = make_pipeline(*steps).fit(*zip(*ROWS, strict=True))
    out = tmp_path_factory.mktemp("chosen")
    return sa.harden(model, ROWS, out=out, limit=30, epochs=1, max_false_positives=0.05, **QUICK)


def test_every_lever_is_tried_and_the_choice_is_confirmed(done):
    card = done.summary()
    tried = {"+".join(one["levers"]): one["outcome"] for one in card["levers"]}
    assert {"", "normalizer", "ngrams", "training", "backstop"} <= tried.keys()
    assert [name for name in tried if tried[name] == "chosen"] == ["+".join(card["chosen"])]
    assert card["after"]["by_edits"]["all"] > card["before"]["by_edits"]["all"]
    assert {result.text for result in done.after} == {text for text, _ in TEST}
    assert "What was tried" in (done.path / "report.html").read_text()


def test_the_folder_is_the_model_that_was_measured(done):
    shutil.copytree(done.path, "moved", ignore=shutil.ignore_patterns("before", "after", "*.jsonl"))
    with pytest.raises(sa.ModelError, match="allow-pickle"):
        sa.load_model("moved")
    whole = pickle.loads(pickle.dumps(sa.load_model("moved", allow_pickle=True)))
    texts = ["a j4ckp0t", "the lunch", "", *(text for text, _ in TEST)]
    assert np.array_equal(whole.predict_proba(texts), done.model.predict_proba(texts))
    assert whole.predict(texts[3:]).tolist() == [label for _, label in TEST]
    assert whole.predict([]).shape == (0,) and whole.predict_proba([]).shape == (0, 2)
    again = sa.audit("moved", done.path / "held_out.jsonl", allow_pickle=True, budget=20)
    assert list(again) == list(done.after)
    assert again.summary()["threshold"] == done.summary()["threshold"] is not None


def test_a_function_gets_a_backstop_that_reads_the_raw_text():
    done = sa.harden(score, ROWS, out="new", method="normalizer,backstop", **QUICK)
    assert done.summary()["certified"] == [12, 12] and "certifies 100.0%" in repr(done)
    with pytest.raises(sa.ModelError, match="model=..."):
        sa.audit("new", TEST)
    whole = sa.load_model("new", model=score)
    assert sa.Backstop.load("new/backstop.json").predict(["jackpot"]).tolist() == ["spam"]
    assert sa.defend(whole).defenses == whole.defenses and len(whole.defenses) == 1
    blind = sa.defend(whole, lambda texts: [""] * len(texts))
    assert blind.predict(["a jackqot", "a lunch"]).tolist() == ["spam", "ham"]
    for threshold, flagged in [(0.99, ["spam", "ham"]), (0.05, ["spam", "spam"])]:
        run = sa.audit(whole, [TEST[0], TEST[5]], positive="spam", threshold=threshold, budget=2)
        assert [result.clean for result in run] == flagged


@pytest.mark.parametrize("labels", [("ham", "spam"), (0, 1), (False, True)])
def test_a_model_that_gives_labels_keeps_them(labels):
    def classify(texts):
        return [labels[chance > 0.5] for chance in score(texts)]

    rows, test = ([(t, labels[y == "spam"]) for t, y in one] for one in (ROWS, TEST))
    options = QUICK | {"test": test, "positive": labels[1], "budget": 3}
    done = sa.harden(classify, rows, out="new", method="backstop", **options)
    predicted = sa.load_model("new", model=classify).predict(["a lunch", "a jackqot"]).tolist()
    assert list(map(repr, predicted)) == list(map(repr, labels))
    assert done.after.summary()["positive"]["recall"]["clean"] == 1


def test_code_that_a_folder_names_runs_only_if_it_is_trusted(cli):
    Path("own.py").write_text(FUNCTION)
    Path("rows.json").write_text(json.dumps([{"text": t, "label": y} for t, y in ROWS]))
    flags = "--positive", "spam", "--budget", 3, "--defense", "own.py:shout"
    status, said = cli("harden", "rows.json", "--model", "own.py:score", "--out", "new", *flags)
    assert status == 0 and "(chosen)" in said and "--model new --allow-pickle" in said
    with pytest.raises(sa.ModelError, match="own.py:score. If you trust it"):
        sa.load_model("new")
    with pytest.raises(sa.ModelError, match="defense of yours"):
        sa.load_model("new", model=score)
    for whole in (
        sa.defend("new", "own.py:shout", allow_pickle=True),
        sa.load_model("new", model=score, defense=own["shout"]),
    ):
        assert whole.inner.prepare(["hi"]) == ["hi !"]


def test_a_threshold_holds_although_the_model_has_seen_the_validation_rows():
    rng = random.Random(0)
    words = ["".join(rng.choices("bcdfgklmnprst", k=6)) for _ in range(150)]
    rows = [(" ".join(rng.sample(words, 6)), int(rng.random() < 0.3)) for _ in range(1400)]
    forest = make_pipeline(TfidfVectorizer(), RandomForestClassifier(30, random_state=0))
    forest.fit(*zip(*rows[:800], strict=True))
    options = {"test": rows[800:], "test_limit": 2, "budget": 1, "max_false_positives": 0.1}
    done = sa.harden(forest, rows[:800], out="new", positive=1, method="normalizer", **options)
    assert done.after.summary()["positive"]["false_positive_rate"]["clean"] <= 0.1
    assert done.model.inner.bare.pipeline is forest


@pytest.mark.parametrize(
    ("alarms", "missed", "verdict"), [(9, 3, "better"), (30, 0, "worse"), (9, 9, "worse")]
)
def test_only_a_stated_cost_is_accepted(alarms, missed, verdict):
    gain = {"rows": 100, "before": 10, "lost": 0, "gained": 60, "p": 0}
    changes = [
        Change("spam", "caught", "clean", 100, 95, missed, 0, p=0.5**missed),
        *(Change("spam", "caught", name, **gain) for name in ("one edit", "attack")),
        Change("ham", "left alone", "clean", 1000, 1000, alarms, 0, p=0.004),
    ]
    assert judge(changes)[0] == "worse" and judge(accept(changes, 0.01, 0.04))[0] == verdict


@pytest.mark.parametrize("change", [{"threshold": 7}, {"defenses": [{"kind": "x"}]}, {"format": 9}])
def test_a_damaged_folder_is_refused(done, change):
    shutil.copytree(done.path, "copy")
    stored = json.loads((path := Path("copy/defenses.json")).read_text())
    path.write_text(json.dumps(stored | change))
    with pytest.raises(sa.InputError, match="Cannot read"):
        sa.load_model("copy", allow_pickle=True)


def test_a_folder_of_an_earlier_release_loads():
    folder = Path(__file__).parent / "released/9a8db79/hardened"
    then = list(sa.load_run(folder / "after"))
    assert sa.load_model(folder).predict([r.text for r in then]).tolist() == [r.clean for r in then]
