"""Pairs: a context that is never edited, from the file to the report."""

import csv
import json
from pathlib import Path

import pandas as pd
import pytest
from toys import ROWS, sentiment

import socattack as sa

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
PRAISE, IRONY = "Was it <b>charming</b>?", "=Say the opposite"
OTHER = {"positive": "negative", "negative": "positive"}
PAIRS = [(PRAISE, text, label) for text, label in ROWS[:6]]
PAIRS += [(IRONY, text, OTHER[label]) for text, label in ROWS[:6]]
FRAME = pd.DataFrame(PAIRS, columns=["premise", "hypothesis", "label"])
QUICK = {"context_column": "premise", "budget": 40, "progress": False}


def judge(pairs):
    """Reverses its answer in one of the two contexts, and knows no other."""
    scores = sentiment([text for _, text in pairs])
    steps = [{PRAISE: 1, IRONY: -1}[context] for context, _ in pairs]
    return [one[::step] for one, step in zip(scores, steps, strict=True)]


judge.classes = sentiment.classes


def lower(texts):
    return [text.lower() for text in texts]


def records(run):
    return [result.to_dict() for result in run]


@pytest.mark.parametrize(
    "options",
    [{}, {"defense": lower}, {"concurrency": 4}, {"attack": "charmer-fast"}, {"limit": 5}],
)
def test_only_the_text_is_edited(options):
    run = sa.audit(judge, FRAME, **QUICK, **options)
    assert run.summary()["clean_accuracy"] == 1 and run.summary()["successes"]
    for result in run:
        assert (result.context, result.text, result.label) == PAIRS[result.row]
        if result.status == "success":
            [scores] = judge([(result.context, result.adversarial)])
            assert judge.classes[scores[1] > 0.5] == result.predicted != result.label


def test_pairs_read_alike_from_any_source():
    FRAME.to_csv("a.csv", index=False)
    FRAME.to_csv("bare.csv", index=False, header=False)
    FRAME.to_json("a.jsonl", orient="records", lines=True)
    FRAME.to_parquet("a.parquet")
    FRAME.rename(columns={"premise": " Premise", "hypothesis": "text"}).to_csv("a.tsv", sep="\t")
    wanted = records(sa.audit(judge, FRAME, **QUICK))
    for data in ("a.csv", "a.jsonl", "a.parquet", "a.tsv", PAIRS):
        assert records(sa.audit(judge, data, **QUICK)) == wanted
    numbered = {"context_column": 1, "text_column": 2, "label_column": 3, "no_header": True}
    assert records(sa.audit(judge, "bare.csv", **QUICK | numbered)) == wanted


@pytest.mark.parametrize(
    ("columns", "said"),
    [
        ({"context_column": None}, "--context-column"),
        ({"context_column": "question"}, "premise, hypothesis, label"),
        ({"context_column": "label"}, "--context-column"),
        ({"text_column": "premise"}, "neither the text nor the label"),
    ],
)
def test_unclear_columns_are_refused(columns, said):
    with pytest.raises(sa.InputError) as error:
        sa.audit(judge, FRAME, **QUICK | columns)
    assert said in str(error.value).replace("'", "")


@pytest.mark.parametrize("read", [lambda text: "dull" in text, lambda text: text.isupper()])
def test_a_function_for_single_texts_is_refused(read, monkeypatch):
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    with pytest.raises(sa.ModelError, match=r"given a list of \(context, text\) pairs"):
        sa.audit(lambda texts: [0.1 + 0.8 * read(t) for t in texts], FRAME, fail_above=1, **QUICK)


def test_a_row_without_a_context_is_an_error():
    rows = [*PAIRS[:2], (None, "a film", "positive"), ("x" * 100_001, "a film", "positive")]
    reasons = [result.reason for result in sa.audit(judge, rows, **QUICK)][2:]
    assert "no context" in reasons[0] and "the context has 100,001 characters" in reasons[1]


def test_the_context_is_shown_and_exported_as_text(cli):
    run = sa.audit(judge, FRAME, out="a", **QUICK)
    page = Path("a/report.html").read_text()
    assert "Was it &lt;b&gt;charming" in page and "<b>charming" not in page
    assert "any edit to the context" in page
    assert list(run.to_frame().context) == list(FRAME.premise)
    status, said = cli("report", "a", "--export", "rows.csv")
    assert status == 0 and "context: " in said
    with Path("rows.csv").open(encoding="utf-8-sig") as file:
        assert {row["context"] for row in csv.DictReader(file)} == {PRAISE, f"'{IRONY}"}


def test_a_run_on_single_texts_stores_no_context():
    run = sa.audit(sentiment, ROWS, out="a", budget=5, progress=False)
    assert "context" not in run.to_frame() and "context" not in Path("a/results.jsonl").read_text()


def test_a_row_is_known_by_its_context_too(cli):
    first = sa.audit(judge, FRAME, out="a", **QUICK)
    again = sa.audit(judge, FRAME[::-1], out="b", start_from=first, **QUICK)
    assert {result.queries for result in again if len(result.edits) == 1} == {2}
    paired = json.loads(cli("compare", "a", "b", "--json")[1])
    assert paired["regression"]["status"] == "passed" and not paired["newly_broken"]
    sa.audit(judge, FRAME[:6], out="praise", **QUICK)
    sa.audit(judge, FRAME[6:], out="irony", **QUICK)
    assert cli("compare", "praise", "irony", "--fail-on-regression")[0] == 2
    with pytest.raises(sa.InputError, match="data has changed"):
        sa.audit(judge, FRAME.assign(premise=PRAISE), out="a", **QUICK)


def test_one_pair_gets_the_result_that_it_gets_in_a_run():
    context, text, label = PAIRS[7]
    alone = sa.attack(judge, text, label, context=context, budget=40)
    assert alone.adversarial == list(sa.audit(judge, FRAME, **QUICK))[7].adversarial is not None
    assert "Say the opposite" in repr(alone) and "Say the opposite" in alone._repr_html_()
