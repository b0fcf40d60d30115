"""The lab: its records, their checks and the rule for verdicts."""

import json
import shutil
from dataclasses import asdict, replace
from pathlib import Path

import pytest

from socattack.api.precision import sample_rows
from socattack.report.estimates import Estimate, share
from socattack.research.lab import runner as running
from socattack.research.lab import tasks
from socattack.research.lab.benchmark import benchmark_cells
from socattack.research.lab.cells import Cell, Store, code_digest
from socattack.research.lab.claims import paper_claims
from socattack.research.lab.profiles import OUTPUTS, PROFILES, Profile, Setup, cells_for, resized
from socattack.research.lab.reproduction import Reproduction
from socattack.research.lab.results import Outcome, Results, accuracy_lost, success
from socattack.research.lab.runner import Runner, same_rows
from socattack.research.lab.verdicts import Check, Claim, answer

RESULTS = Path(__file__).parents[1] / "results"
CELL = Cell("cnn/sample", rows=8, recipe={"epochs": 2})
CPU = PROFILES["cpu"]


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    assert tasks.measure([CELL], Store(folder / "records"), Runner(folder)) == 0
    return folder


@pytest.fixture
def older(measured, tmp_path):
    """A store whose one record other code made, and its runner."""
    folder = shutil.copytree(measured, tmp_path / "lab")
    store = Store(folder / "records")
    alter(store, code="older")
    return store, Runner(folder)


def alter(store, **changes):
    store.write(CELL.name, store.read(CELL.name) | changes)


@pytest.mark.parametrize(
    ("file", "changed", "counts"),
    [
        ("search/wir.py", '"A docstring."\n# %% a marker\nWIDTH = (3)  # a comment', False),
        ("search/wir.py", "WIDTH = 4", True),
        ("search/wir.py", "WIDTH = 3.0", True),
        ("lab/runner.py", "WIDTH = 4", True),
        ("assets/sample.jsonl", "WIDTH = 4", True),
        ("lab/claims.py", "WIDTH = 4", False),
        ("report/table.py", "WIDTH = 4", False),
        ("assets/page.css", "WIDTH = 4", False),
    ],
)
def test_the_digest_sees_what_can_affect_a_result(tmp_path, file, changed, counts):
    for name, content in {"a": "WIDTH = 3", "b": changed}.items():
        (path := tmp_path / name / file).parent.mkdir(parents=True)
        path.write_text(content)
    assert (code_digest(tmp_path / "a") != code_digest(tmp_path / "b")) == counts


def test_an_unchecked_record_is_marked_and_settles_nothing_until_it_is_checked(older):
    store, runner = older
    claim = Claim("", "", [Check(success, [CELL], "at least 0%")])
    assert Results(store).figure(success, CELL).caveat == "unchecked"
    assert claim.verdict(Results(store))[0].answer == "open"
    tasks.recheck([CELL], store, runner)
    assert store.state(CELL) == ("done", "rows")
    assert claim.verdict(Results(store))[0].answer == "holds"


def test_without_its_victim_a_record_gets_the_reference_check_and_nothing_is_trained(older):
    store, runner = older
    shutil.rmtree(runner.work / "models")
    tasks.recheck([CELL], store, runner)
    assert store.state(CELL) == ("done", "reference") and not (runner.work / "models").exists()
    assert "small test model alone" in Results(store).notes([CELL])[0]


def test_a_record_that_allows_neither_check_stays_unchecked(older):
    store, runner = older
    record = store.read(CELL.name) | {"weights": "another machine's"}
    del record["reference"]
    store.write(CELL.name, record)
    tasks.recheck([CELL], store, runner)
    assert store.state(CELL)[0] == "unchecked"


def test_a_changed_search_makes_a_record_stale_and_its_run_is_not_reused(older, monkeypatch):
    store, runner = older
    before, real = store.read(CELL.name), running.settings_for
    monkeypatch.setattr(
        running, "settings_for", lambda cell, **more: real(replace(cell, attack="width-1"), **more)
    )
    tasks.recheck([CELL], store, runner)
    assert store.state(CELL) == ("stale", "reference")
    assert str(Results(store).figure(success, CELL)).startswith("stale")
    tasks.measure([CELL], store, runner)
    assert store.state(CELL) == ("done", "code")
    assert store.read(CELL.name)["queries"] != before["queries"]


def test_rows_that_differ_make_a_record_stale_and_a_failure_does_not_lose_it(older, monkeypatch):
    store, runner = older
    alter(store, queries=(queries := [1 + n for n in store.read(CELL.name)["queries"]]))
    monkeypatch.setattr(Runner, "audit", None)
    assert tasks.measure([CELL], store, runner) == 1
    assert store.state(CELL) == ("stale", "rows") and store.read(CELL.name)["queries"] == queries


def test_at_fast_precision_only_the_outcome_of_a_row_is_compared(older):
    store, runner = older
    ready, record = runner.plan(CELL), store.read(CELL.name) | {"queries": [1] * 8}
    record["queries"] = record["queries"][: len(record["row"])]
    assert not same_rows(ready, record)
    ready.header["precision"] = "fast"
    assert same_rows(ready, record)
    assert not same_rows(ready, record | {"edits": [int(not n) for n in record["edits"]]})


def test_a_check_lapses_with_the_code_and_a_time_is_never_carried_over(older):
    store, _ = older
    store.add_check(CELL, "rows", True)
    store.write("checks", store.read("checks") | {"code": "the code of that day"})
    assert store.state(CELL)[0] == "unchecked"
    store.add(timed := replace(CELL, task="timed-audits", alias="timed"), {"code": "older"})
    assert store.state(timed)[0] == store.state(replace(timed, rows=5))[0] == "stale"


@pytest.mark.parametrize(
    ("figure", "goal", "verdict"),
    [
        (share(820, 1000), "at least 81%", "open"),
        (share(850, 1000), "at least 81%", "holds"),
        (share(70, 100), "at least 81%", "does not hold"),
        (share(10, 10), "98% to 100%", "open"),
        (Estimate(0, 0, 0, 5), "at most 0", "holds"),
        (Estimate(0, 0, 0, 5), "above 0", "does not hold"),
        (Estimate(20_000, n=1), "at least 10,000", "open"),
    ],
)
def test_the_whole_interval_decides(figure, goal, verdict):
    assert answer(figure, goal) == verdict


def made_up(won, rows=400, ended=0, **more):
    edits, exhausted = [1] * won + [0] * (rows - won), list(range(rows - ended, rows))
    return {"row": list(range(rows)), "edits": edits, "exhausted": exhausted, **more}


def judged(says, profile, records):
    store = Store(Path("records"))
    for cell, record in records:
        store.add(cell, record)
    [claim] = [claim for claim in paper_claims(profile) if says in claim.says]
    return claim.verdict(Results(store))[0]


@pytest.mark.parametrize(
    ("victim", "rival", "theirs", "verdict", "why"),
    [
        ("cnn/mr", "Pruthi", made_up(100), "holds", ""),
        ("cnn/mr", "Pruthi", made_up(390), "does not hold", ""),
        ("cnn/mr", "Pruthi", made_up(200), "open", "interval"),
        ("cnn/mr", "Pruthi", made_up(100, ended=300), "open", "budget"),
        ("cnn/mr", "Pruthi", made_up(100, weights="other"), "open", "other weights"),
        ("cnn/mr", "TextBugger", made_up(100), "open", "stand-in"),
        ("bert/mr", "Pruthi", made_up(100), "open", "stand-in"),
        ("bert/mr", "Pruthi", made_up(390), "open", "stand-in"),
        ("cnn/mr", "Pruthi", {"failed": "why"}, "not run", "failed"),
    ],
)
def test_verdicts(victim, rival, theirs, verdict, why):
    profile = replace(CPU, victims={victim: CPU.victims[victim]})
    records = [(CPU.cell(victim), made_up(200)), (CPU.cell(victim, rival.lower()), theirs)]
    found = judged(f"Its attack leads {rival}", profile, records)
    assert found.answer == verdict and why in found.why


def test_a_claim_about_every_victim_needs_every_victim():
    def cells(victim, ours, theirs):
        return [(CPU.cell(victim), made_up(ours)), (CPU.cell(victim, "pruthi"), made_up(theirs))]

    assert judged("Its attack leads Pruthi", CPU, cells("cnn/mr", 390, 100)).answer == "open"
    found = judged("Its attack leads Pruthi", CPU, cells("lstm/mr", 200, 300))
    assert found.answer == "does not hold" and "LSTM" in found.check.what


@pytest.mark.parametrize(
    ("profile", "victim", "verdict"),
    [("paper", "bert/mr", "holds"), ("paper", "cnn/mr", "open"), ("cpu", "bert/mr", "open")],
)
def test_only_a_real_bert_settles_the_claim_on_adversarial_training(profile, victim, verdict):
    profile = replace(PROFILES[profile], hardened=(victim,))
    record = made_up(390, undefended=made_up(390), replayed=made_up(10))
    records = [(*cells_for(profile, "table7"), record)]
    assert judged("60% (replayed)", profile, records).answer == verdict
    assert judged("60% (adaptive)", profile, records).answer != "holds"


def test_a_cost_in_accuracy_is_paired():
    found = accuracy_lost(
        Outcome({"clean": {"rows": 100, "before": [7, 9], "after": [3, 4, 7, 8]}})
    )
    assert (found.value, found.n) == (2, 100)


def test_each_committed_record_belongs_to_a_cell_and_names_its_code():
    assert Reproduction(None, "unused", RESULTS).profile == CPU
    paper = {cell.name for cell in cells_for(CPU, *OUTPUTS) if cell.rows != 0}
    for folder, names in {"paper": paper, "bench": {*benchmark_cells()}}.items():
        stored = {path.stem for path in (RESULTS / folder).glob("*.json")} - {
            "checks",
            "profile-cpu",
        }
        assert stored == names if folder == "paper" else stored <= names
        assert all({"code", "reference"} <= {*Store(RESULTS / folder).read(n)} for n in stored)


def test_the_committed_records_hold_no_text_of_a_data_set():
    def phrases(value):
        if isinstance(value, dict | list):
            parts = value.values() if isinstance(value, dict) else value
            return [phrase for part in parts for phrase in phrases(part)]
        return [value] if isinstance(value, str) and " " in value else []

    own = {row["text"] for row in sample_rows()}
    for path in RESULTS.glob("*/*.json"):
        record = json.loads(path.read_text())
        assert {example["text"] for example in record.pop("examples", [])} <= own
        assert phrases(record | {"machine": None, "by_class": None}) == [], path.name


def test_the_committed_tables_agree_on_each_undefended_victim():
    results = Results(Store(RESULTS / "paper"))
    defended = results.stored(cells_for(CPU, "table7", "table8"))
    assert defended
    for cell, _, found in defended:
        assert found.part("undefended").rows.equals(results.read(cell.undefended)[2].rows), (
            cell.name
        )


def test_the_committed_attacks_on_a_victim_met_the_same_weights_and_none_is_stale():
    results, cells = Results(Store(RESULTS / "paper")), cells_for(CPU, *OUTPUTS)
    assert results.mixed(cell for cell in cells if not cell.own_sentences) == []
    assert [cell.name for cell in cells if results.read(cell)[0] == "stale"] == []


def test_a_victim_has_sizes_of_its_own_until_a_parameter_overrides_them():
    slow = Setup(30, 100, examples=5, skipped=("pruthi",))
    profile = replace(CPU, victims={"bert/mr": slow, "cnn/mr": Setup(40, 100)})

    def sizes(profile):
        rows = [cell.rows for cell in profile.cells(profile.victims, ["paper", "pruthi"])]
        return rows, [cell.examples for cell in cells_for(profile, "table7")]

    assert sizes(profile) == ([30, 0, 40, 40], [5, 3000])
    assert sizes(resized(profile, {"rows": 7, "examples": 9})) == ([7] * 4, [9, 9])
    assert Profile.from_dict(json.loads(json.dumps(asdict(profile)))) == profile
