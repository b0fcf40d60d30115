"""What a release stored opens whole, and a run resumes only if it would be measured alike."""

import json
import pickle
import shutil
from pathlib import Path

import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from toys import many_rows, sentiment

import socattack as sa
from socattack.api.comparison import differences

RELEASED = Path(__file__).parent / "released"
CNN, ROWS = RELEASED / "format-1/cnn", RELEASED / "format-1/unfinished/rows.csv"
pytestmark = pytest.mark.usefixtures("no_reports")


def lines(path):
    return sorted(map(json.loads, path.read_text().splitlines()), key=lambda line: line["row"])


def rewrite(out, **changes):
    path = Path(out, "run.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize(
    "header", sorted(RELEASED.rglob("run.json")), ids=lambda path: "/".join(path.parts[-4:-1])
)
def test_every_stored_run_opens_whole(header):
    run = sa.load_run(header.parent)
    for result, line in zip(run, lines(header.parent / "results.jsonl"), strict=True):
        assert result.to_dict().items() >= line.items()
    assert "Tried:" in repr(run)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("everyday", {"attack": "social", "level": "everyday"}),
        ("frugal", {"attack": "frugal", "constraints": "paper"}),
    ],
)
def test_a_run_resumes_if_its_attack_behaves_as_it_did(name, options):
    out = shutil.copytree(RELEASED / "9a8db79/unfinished" / name, Path("run"))
    assert len(sa.load_run(out)) == 4
    run = sa.audit(CNN, ROWS, out=out, budget=60, **options)
    for result, line in zip(run, lines(out / "whole.jsonl"), strict=True):
        assert result.to_dict().items() >= line.items()
    with pytest.raises(sa.InputError, match="the attack has changed"):
        sa.audit(CNN, ROWS, out=out, budget=60, **options | {"constraints": "loose"})


NORMALIZED = {"attack": "paper", "defense": "normalize"}


@pytest.mark.parametrize(
    ("stored", "options", "reason"),
    [
        (
            "9a8db79/unfinished/social",
            {"budget": 60, "attack": "social"},
            "social behaves differently",
        ),
        ("9a8db79/unfinished/normalized", {"budget": 60, **NORMALIZED}, "Our normalizer"),
        ("format-1/unfinished/default", {"budget": 200, "attack": "frugal"}, "frugal behaves"),
        (
            "format-1/unfinished/default",
            {"budget": 200},
            "attack was 'frugal' and is now 'standard'",
        ),
        (
            "format-1/unfinished/paper",
            {"budget": 200, "positive": "negative", **NORMALIZED},
            "Our normalizer",
        ),
    ],
)
def test_a_run_that_cannot_resume_says_why_and_is_left_as_it_was(stored, options, reason):
    out = shutil.copytree(RELEASED / stored, Path("run"))
    with pytest.raises(sa.InputError, match=reason):
        sa.audit(CNN, ROWS, out=out, **options)
    for path in (RELEASED / stored).iterdir():
        assert (out / path.name).read_bytes() == path.read_bytes()


def test_an_old_scikit_learn_run_resumes_only_if_its_rows_still_hold():
    rows = many_rows(20)
    pipeline = make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(*zip(*rows, strict=True))
    run = sa.audit(pipeline, rows, out="run", attack="paper")
    fingerprints = run._header["fingerprints"] | {"model": "taken in the old way"}
    rewrite("run", versions={"socattack": "0.1.0"}, fingerprints=fingerprints)
    stored = list(run)
    assert list(sa.audit(pipeline, rows, out="run", attack="paper")) == stored
    path = Path("run/results.jsonl")
    path.write_text(path.read_text().replace('"success"', '"failure"'))
    with pytest.raises(sa.InputError, match="can now be broken"):
        sa.audit(pipeline, rows, out="run", attack="paper")


def test_runs_of_two_revisions_of_an_attack_are_not_compared_as_equals():
    old = {path.name: sa.load_run(path) for path in (RELEASED / "9a8db79/unfinished").iterdir()}
    assert differences(old["social"], sa.audit(CNN, ROWS, attack="social", budget=60)) == [
        "two versions of social"
    ]
    everyday = sa.audit(CNN, ROWS, attack="social", budget=60, level="everyday")
    assert not differences(old["everyday"], everyday)


def test_a_newer_format_is_refused():
    sa.audit(sentiment, many_rows(2), out="run", budget=5)
    rewrite("run", format=2)
    with pytest.raises(sa.InputError, match="needs a newer socattack"):
        sa.load_run("run")


def test_a_hardened_model_gives_the_answers_that_it_gave():
    then = list(sa.load_run(RELEASED / "9a8db79/hardened/after"))
    now = sa.audit(RELEASED / "9a8db79/hardened", [(r.text, r.label) for r in then], budget=5)
    assert [r.confidence for r in now] == pytest.approx([r.confidence for r in then], abs=1e-3)


def test_a_pickled_normalizer_and_a_spelling_table_open():
    normalizer = pickle.loads((RELEASED / "9a8db79/normalizer.pickle").read_bytes())
    then = json.loads((RELEASED / "9a8db79/normalized.json").read_text())
    assert normalizer.transform(list(then)) == list(then.values())

    def one_spelling(texts):
        return [0.1 if "grrreat" in text else 0.9 for text in texts]

    found = sa.attack(one_spelling, "a great film", attack=RELEASED / "9a8db79/spellings.json")
    assert found.adversarial == "a grrreat film"
