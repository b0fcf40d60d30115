"""What a release promises: its public surface, and that what it stored still opens."""

import argparse
import dataclasses
import inspect
import json
import shutil
from pathlib import Path

import joblib
import pandas as pd
import pytest

import socattack as sa
from socattack.api.harden import Hardening
from socattack.attacks import bridge
from socattack.attacks.catalog import ATTACKS
from socattack.cli.parser import build_parser
from socattack.research.lab.profiles import OUTPUTS
from socattack.research.lab.reproduction import Reproduction, parameters_of
from socattack.research.study.measures import measures
from socattack.search.core import Score, Task

RELEASED = Path(__file__).parent / "released"


def arguments(name, function):
    """A line for each argument, with its place if it can be passed by place."""
    yield name
    for at, one in enumerate(inspect.signature(function).parameters.values()):
        place = "" if one.kind in (one.KEYWORD_ONLY, one.VAR_KEYWORD) else f"{at}: "
        plain = isinstance(one.default, str | int | float | None) or one.default == ()
        default = "" if one.default is one.empty else f"={one.default!r}" if plain else "=..."
        if one.name != "self":
            yield f"{name}({place}{one.name}{default})"


def python_surface():
    for name in sorted(sa.__all__):
        thing = getattr(sa, name)
        if inspect.isclass(thing) and issubclass(thing, Exception):
            yield f"sa.{name}"
            continue
        if name in ("Run", "Result"):  # users are handed these, and never build them
            fields = dataclasses.fields(thing) if dataclasses.is_dataclass(thing) else []
            yield from (f"sa.{name}.{one.name}" for one in fields if one.name[0] != "_")
        else:
            yield from arguments(f"sa.{name}", thing)
        for member, value in vars(thing).items() if inspect.isclass(thing) else []:
            if member in DOCUMENTED.get(name, ()):
                yield from arguments(f"sa.{name}.{member}", value)
    for kind in (Task, Score, Hardening):  # what users are handed
        names = {*dir(kind), *getattr(kind, "__dataclass_fields__", ())} - set(dir(tuple))
        yield from (f"{kind.__name__}.{name}" for name in sorted(names) if name[0] != "_")


DOCUMENTED = {
    "Run": ("summary", "to_frame", "plot", "report"),
    "Normalizer": ("edits", "transform", "fit", "load"),
    "Word": ("rng",),
}


def flags(parser):
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for command in action.choices.values():
                yield from flags(command)
        elif action.dest != "help":
            default = (
                ""
                if action.default in (None, False, [], argparse.SUPPRESS)
                else f" (default {action.default})"
            )
            yield f"{parser.prog} {' '.join(action.option_strings) or action.metavar}{default}"


def surface():
    yield from python_surface()
    yield from arguments("SocialSpelling", bridge.SocialSpelling)
    yield from arguments("SocialMediaAttack.build", bridge.SocialMediaAttack.build)
    yield from flags(build_parser())
    yield from (f"--attack {name}" for name in ATTACKS)
    yield from (f"{output} -p {name}" for output in OUTPUTS for name in parameters_of(output))


def test_the_public_surface_is_the_pinned_one():
    pinned, found = set((RELEASED / "surface.txt").read_text().splitlines()), set(surface())
    assert not pinned - found, "A release promised these, so they must stay."
    assert not found - pinned, "If these are to be promised for good, add them to surface.txt."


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
