"""The benchmark, on a tiny model and sentences of our own."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
import toy_data
from toys import ROWS

from socattack.records import Record, Row
from socattack.research.lab import timing
from socattack.research.lab.benchmark import benchmark_cells
from socattack.research.lab.benchmark_tables import Benchmark
from socattack.research.lab.levers import measure_hardening
from socattack.research.lab.runner import Runner, measure_audit
from socattack.transforms.kinds import level_of

pytestmark = pytest.mark.usefixtures("no_reports")


@pytest.fixture
def data(tmp_path, monkeypatch):
    toy_data.write(tmp_path / "data")
    monkeypatch.setenv("SOCATTACK_DATA", str(tmp_path / "data"))
    return tmp_path / "data"


def stored():
    return {
        path.stem: json.loads(path.read_text()) for path in Path("runs/results").glob("*/*.json")
    }


def verdicts(tables):
    return {says: (verdict, figure) for _, says, verdict, figure, *_ in tables.targets().rows}


def test_it_stores_figures_and_no_text_and_resumes(cli, data, tiny_bert, monkeypatch):
    parts = (
        "social-1000",
        "social-normalized-everyday",
        "tweets-*",
        "without-pruning",
        "gate",
        "start-from",
    )
    command = "bench", "--model", tiny_bert, "--limit", 5, "--only", *parts
    status, said = cli(*command)
    assert status == 0 and "readable: success" in said and "not run" in said
    found = stored()
    assert found["tweets-frugal"]["row"] == found["tweets-deepwordbug"]["row"] != []
    first, second = (found["start-from"][run] for run in ("first", "second"))
    assert len(second["row"]) == sum(map(bool, first["edits"])) and {*second["queries"]} == {2}
    assert 0 < found["social-1000-judged"]["edited"]["words"] <= sum(first["edits"])
    bare = found["social-normalized-everyday"]["undefended"]
    kinds = {kind for row in bare["kinds"] for kind in row}
    assert {*map(level_of, kinds)} == {"everyday"}
    assert Path("runs/results/success-against-queries.png").read_bytes().startswith(b"\x89PNG")
    assert not any(text in str(found) for text, _ in ROWS)
    monkeypatch.setattr(Runner, "trial", None)
    assert cli(*command)[0] == 0 and stored() == found


def test_a_timed_audit_says_where_its_time_went_and_what_it_asked(tiny_bert, tmp_path):
    rows = [Row(at, text) for at, (text, _) in enumerate(ROWS[:2])]
    found = timing.timed_audit(
        {"model": tiny_bert, "precision": "exact", "budget": 10}, rows, tmp_path / "one"
    )
    assert 0 < found["start_up"] + found["exact"] < found["seconds"]
    assert 5e7 < found["peak_bytes"] < 2e9 and found["queries"] > 2
    assert rows[0].text in found["texts"] and len({*found["texts"]}) > 2


def test_a_false_success_is_counted(tiny_bert):
    claim = Record(0, "a dull film", "negative", "success", adversarial="a  dull film")
    assert timing.false_successes(timing.transformer(tiny_bert), [claim]) == 1


def test_a_speed_is_a_ratio_within_each_round_and_a_target_needs_its_kind_of_cpu():
    def times(slowness):
        audit = {"start_up": 3, "seconds": slowness, "copy": 1, "exact": 1, "peak_bytes": 10**9}
        plain = {"queries": 100, "seconds": slowness}
        return {
            "fast": audit | {"queries": 200 + slowness},
            "exact": audit | {"queries": 50 + slowness},
            "plain": plain,
        }

    tables, rows = Benchmark("made up"), {"row": [0], "edits": [1]}
    record = {"rounds": [times(n) for n in (9, 10, 11)], "first": times(9)["fast"], "false": 1}
    machine = {"processor": "any", "cores": 2, "flags": ["avx2"]}
    record |= {"machine": machine, "fast": rows, "exact": rows}
    tables.results.store.add(tables.cells["timed-audits"], record)
    found = verdicts(tables)
    verdict, figure = found["fast, without VNNI: times plain torch"]
    assert verdict == "holds" and figure.value == pytest.approx(2.1)
    assert found["fast, with VNNI: times plain torch"][0] == "not run"
    assert found["exact: times plain torch"][0] == "does not hold"
    assert found["false successes, fast and exact"][0] == "does not hold"
    assert "avx2" in tables.provenance()


def test_an_unknown_part_lists_the_known_ones(cli):
    status, said = cli("bench", "--only", "frugl")
    assert status == 2 and "frugal-readable" in said and not Path("results").exists()
    assert cli("bench", "--only", "timed-fast")[0] == 2


def test_attacks_are_compared_on_the_rows_that_all_of_them_met():
    tables = Benchmark("made up")
    others = "social-1000", "frugal-readable", "paper", "deepwordbug-1000", "charmer-fast"
    for name in ("standard", *others):
        rows, edits = ([1, 2], [0, 0]) if name == "paper" else ([0, 1, 2], [0, 1, 3])
        record = {"row": rows, "edits": edits, "queries": [100, 2, 4][-len(rows) :]}
        tables.results.store.add(tables.cells[name], record)
    _, social, _, paper, *_ = tables.shared().rows
    assert [(one.value, one.n) for one in social[2:5]] == [(1, 2), (3, 2), (2, 2)]
    assert paper[-1].value == -100


def test_a_released_record_opens():
    record = {"model": "m", "exhausted": 3, "row": [0, 1], "queries": [4, 9], "edits": [1, 0]}
    Path("old/bench").mkdir(parents=True)
    Path("old/bench/paper.json").write_text(json.dumps(record))
    assert "50.0%" in str(Benchmark("old").attacks())
    assert "commits: not recorded" in Benchmark("old").provenance()


def test_a_defense_is_measured_replayed_and_adaptive(data, tiny_bert):
    cell = benchmark_cells(tiny_bert, limit=8)["defense-paper-paper"]
    found = measure_audit(Runner(Path("work")), replace(cell, options={"precision": "exact"}))
    assert found["weights"] != found["defended"]
    assert found["replayed"]["row"] == found["row"] != []
    assert not {*found["row"]} & {*found["clean"]["after"]}
    assert not {*found["undefended"]["row"]} & {*found["clean"]["before"]}


def test_a_hardening_is_recorded_as_counts(data):
    cell = benchmark_cells(limit=4)["harden-sms"]
    cell = replace(cell, budget=5, options=cell.options | {"method": "backstop"})
    found = measure_hardening(Runner(Path("work")), cell)
    assert found["chosen"] == ["backstop"] and found["certified"] == [4, 4]
    assert found["after"]["rows"] == 4 and found["after"]["false_alarms"] == [0, 800]
