"""What an earlier release stored still opens."""

import json
import shutil
from pathlib import Path

import joblib
import pandas as pd
import pytest

import socattack as sa
from socattack.research.lab.reproduction import Reproduction
from socattack.research.study.measures import measures

RELEASED = Path(__file__).parent / "released"


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(RELEASED / "format-1", tmp_path / "stored")


def flattened(summary):
    """Each value under its path, without the last digits of an interval."""
    rounded = json.loads(json.dumps(summary), parse_float=lambda text: round(float(text), 6))
    return pd.json_normalize(rounded).iloc[0].to_dict()


def test_a_stored_run_opens(stored, cli):
    run, then = sa.load_run(stored / "run"), json.loads((stored / "run/summary.json").read_text())
    lines = (stored / "run/results.jsonl").read_text().splitlines()
    for result, line in zip(
        run, sorted(map(json.loads, lines), key=lambda r: r["row"]), strict=True
    ):
        assert result.to_dict().items() >= line.items()
    assert flattened(then).items() <= flattened(run.summary()).items() and then["successes"]
    assert cli("report", stored / "run")[0] == 0


def test_a_stored_cnn_gives_the_same_answers(stored):
    then = list(sa.load_run(stored / "run"))
    now = sa.audit(stored / "cnn", [(r.text, r.label) for r in then], budget=1, progress=False)
    assert [r.confidence for r in now] == pytest.approx([r.confidence for r in then], abs=1e-4)


def test_a_capped_run_goes_on_from_its_paid_answers(stored):
    rows, options = stored / "unfinished/rows.csv", {"attack": "paper", "budget": 200}
    kept = stored / "unfinished/capped"
    lost = shutil.copytree(kept, "lost", ignore=shutil.ignore_patterns("answers.json"))
    assert "--max-queries stopped this run" in repr(sa.load_run(kept))
    runs = [sa.audit(stored / "cnn", rows, out=out, **options) for out in (kept, lost)]
    assert [(r.adversarial, r.queries) for r in runs[0]] == [
        (r.adversarial, r.queries) for r in runs[1]
    ]
    spent = [json.loads((run.path / "run.json").read_text())["spent"] for run in runs]
    assert spent[0]["last_queries"] < spent[1]["last_queries"]


def test_a_stored_run_on_pairs_opens(stored, cli):
    lines = (stored / "pairs/results.jsonl").read_text().splitlines()
    contexts = [json.loads(line)["context"] for line in lines]
    assert list(sa.load_run(stored / "pairs").to_frame().context) == contexts
    status, said = cli("report", stored / "pairs")
    assert status == 0 and f"context: {contexts[0]}" in said and "The run sent" in said


def test_a_pickled_pipeline_keeps_its_normalizer(stored):
    pipeline = joblib.load(stored / "pipeline/pipeline.joblib")
    then = json.loads((stored / "pipeline/answers.json").read_text())
    assert isinstance(pipeline[0], sa.Normalizer)
    assert pipeline[0].transform(then["texts"]) == then["normalized"]
    assert pipeline.predict(then["texts"]).tolist() == then["predicted"]


def test_a_stored_study_scores_the_same(stored):
    table = measures(stored / "study/key.json", [stored / "study/synthetic.xlsx"])
    found = {panel.title: dict(panel.rows) for panel in table.panels}
    natural = found["all texts"]["naturalness, 1 to 5"]
    assert (natural.value, natural.n) == (4, 6)
    assert found["all texts"]["labelled rightly, by a majority"].value == 1
    assert found["adversarial texts"]["changed words restored"].value == 1


def test_a_stored_reproduction_is_redrawn(stored):
    lab = Reproduction(None, "out", stored / "records", models="cnn", attacks="paper")
    found = lab.table("table2").panels[0].rows[0][-1]
    assert (found.value, found.n, found.caveat) == (8 / 12, 12, "")
