"""The lab: its records, their stamps and the rule for verdicts."""

import getpass
import json
import shutil
import socket
import subprocess
import sys
from dataclasses import asdict, replace
from pathlib import Path

import pytest
from toys import sentiment

import socattack as sa
from socattack.report.estimates import Estimate, share
from socattack.research.lab import runner as running
from socattack.research.lab import tasks
from socattack.research.lab.benchmark import benchmark_cells
from socattack.research.lab.cells import Cell, Store
from socattack.research.lab.claims import paper_claims
from socattack.research.lab.profiles import OUTPUTS, PROFILES, Profile, Setup, cells_for, resized
from socattack.research.lab.provenance import commit_of, provenance
from socattack.research.lab.reproduction import Reproduction
from socattack.research.lab.results import Outcome, Results, accuracy_lost, success
from socattack.research.lab.runner import Runner
from socattack.research.lab.standing import standing
from socattack.research.lab.verdicts import answer
from socattack.research.lab.victims import sample_rows

pytestmark = pytest.mark.usefixtures("no_reports")
RESULTS = Path(__file__).parents[1] / "results"
CELL = Cell("cnn/sample", rows=8, recipe={"epochs": 2})
CPU = PROFILES["cpu"]
OUR_TERMS = {
    "one edit",
    "all rows",
    "left alone",
    "dropped early",
    "costs too much",
    "not offensive",
}


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    assert tasks.measure([CELL], Store(folder / "records"), Runner(folder)) == 0
    return folder


@pytest.fixture
def lab(measured, tmp_path):
    """A store with one record, and its runner."""
    folder = shutil.copytree(measured, tmp_path / "lab")
    return Store(folder / "records"), Runner(folder)


def git(*arguments):
    command = ["git", "-c", "user.name=A", "-c", "user.email=a@example.org", *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def repository(*files):
    """Commit these empty files to a new repository in the test's folder."""
    for file in map(Path, files):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch()
    git("init")
    git("add", ".")
    git("commit", "-m", "First")
    return git("rev-parse", "HEAD")


def test_a_record_is_stamped_and_names_no_host_or_path(lab):
    record = lab[0].record(CELL)
    assert {"commit", "dirty"} <= {*record} and record["machine"]["cores"] >= 1
    assert {"socattack", "python", "torch", "transformers"} <= {*record["versions"]}
    for private in (socket.gethostname(), getpass.getuser()):
        assert f'"{private}"' not in json.dumps(record)
    assert str(RESULTS.parent) not in str(record) and str(Path.cwd().parent) not in str(record)


@pytest.mark.parametrize(
    ("changed", "dirty"),
    [("socattack/text.py", True), ("socattack/new/one.py", True), ("results/a.json", False)],
)
def test_a_checkout_is_dirty_if_the_package_has_changed(tmp_path, monkeypatch, changed, dirty):
    commit = repository("socattack/text.py", "nbs/research/lab/provenance.ipynb")
    monkeypatch.setenv("GIT_DIR", "the repository of a hook")
    assert commit_of(tmp_path / "socattack") == {"commit": commit, "dirty": False}
    Path(changed).parent.mkdir(exist_ok=True)
    Path(changed).write_text("changed")
    assert commit_of(tmp_path / "socattack") == {"commit": commit, "dirty": dirty}
    monkeypatch.setenv("PATH", "")
    assert commit_of(tmp_path / "socattack") == {"commit": None, "dirty": None}


@pytest.mark.parametrize("package", ["socattack", ".venv/lib/site-packages/socattack"])
def test_a_users_own_commit_is_never_taken_for_ours(tmp_path, package):
    repository(f"{package}/__init__.py")
    assert commit_of(tmp_path / package) == {"commit": None, "dirty": None}
    (info := Path(package).with_name("socattack-0.1.0.dist-info")).mkdir()
    (info / "direct_url.json").write_text(json.dumps({"vcs_info": {"commit_id": "abc"}}))
    assert commit_of(tmp_path / package) == {"commit": "abc", "dirty": False}


def test_a_page_says_what_its_records_do_not_know():
    said = provenance([{"commit": "a" * 40, "versions": {"torch": "2"}}, {}, {"commit": None}])
    assert "commits: not recorded (2 records); aaaaaaa (1 record)." in said
    assert "torch 2 (1 record)" in said and "Machines: not recorded (3 records)." in said


def test_another_commit_keeps_a_record_and_reuses_none_of_its_rows(lab, monkeypatch):
    store, runner = lab
    before, real, later = store.read(CELL.name), running.arguments_for, {"commit": "later"}
    monkeypatch.setattr(running, "arguments_for", lambda c: real(replace(c, attack="width-1")))
    for module in (running, tasks):
        monkeypatch.setattr(module, "stamp", lambda: later)
    assert tasks.measure([CELL], store, runner) == 0 and store.read(CELL.name) == before
    assert tasks.measure([CELL], store, runner, overwrite=True) == 0
    after = store.read(CELL.name)
    assert after["commit"] == "later" and after["queries"] != before["queries"]
    assert len([*runner.work.glob("runs/*/results.jsonl")]) == 2


@pytest.mark.parametrize("cell", [CELL, replace(CELL, rows=3, alias=CELL.name)])
def test_a_failure_does_not_lose_a_record(lab, monkeypatch, cell):
    store, runner = lab
    before = store.read(CELL.name)
    monkeypatch.setattr(Runner, "audit", None)
    assert tasks.measure([cell], store, runner, overwrite=True) == 1
    assert store.read(CELL.name) == before


def test_a_record_of_other_settings_gives_no_figure(lab):
    results = Results(lab[0])
    assert results.figure(success, replace(CELL, budget=5, alias=CELL.name)) == "not run"


def test_a_replayed_example_counts_only_if_it_fools_the_defended_model(monkeypatch):
    monkeypatch.setattr(Runner, "model", lambda *_: sentiment)
    monkeypatch.setattr(running, "description", lambda *_: {})
    runner, cell = Runner(Path("work")), Cell("toy/sample", "zeroe", 100, defense="normalize")
    found, bare = running.measure_audit(runner, cell), list(runner.audit(cell.undefended))

    def wrong(text, label):
        [[_, positive]] = sentiment([sa.normalize(text)])
        return (positive > 0.5) != (label == "positive")

    broken = [r for r in bare if r.adversarial]
    fooled = {r.row for r in broken if wrong(r.adversarial, r.label)}
    replayed = Outcome(found).part("replayed").rows
    assert {*replayed.index[replayed.won]} == fooled and 0 < len(fooled) < len(broken)
    assert found["clean"]["after"] == [r.row for r in bare if wrong(r.text, r.label)]


def test_the_product_does_not_import_research(toy):
    script = f"""
import sys
from socattack.cli.main import main
assert main(["attack", "a great film", "--model", {toy!r}, "--attack", "Paper"]) == 0
assert not [name for name in sys.modules if name.startswith("socattack.research")]
assert main(["attack", "a great film", "--model", {toy!r}, "--attack", "only-leet"]) == 0
assert not [name for name in sys.modules if name.startswith("socattack.research.lab")]
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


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
    return claim.verdict(Results(store))


@pytest.mark.parametrize(
    ("victim", "rival", "theirs", "verdict", "why"),
    [
        ("cnn/mr", "Pruthi", made_up(100), "holds", ""),
        ("cnn/mr", "Pruthi", made_up(390), "does not hold", ""),
        ("cnn/mr", "Pruthi", made_up(200), "open", "interval"),
        ("cnn/mr", "Pruthi", made_up(100, ended=300), "open", "budget"),
        ("cnn/mr", "Pruthi", made_up(100, weights="other"), "open", "other weights"),
        ("cnn/mr", "TextBugger", made_up(100), "open", "stand-in"),
        ("bert/mr", "Pruthi", made_up(100), "holds", ""),
        ("bert/ag_news", "Pruthi", made_up(100), "open", "stand-in"),
        ("bert/ag_news", "Pruthi", made_up(390), "open", "stand-in"),
        ("cnn/mr", "Pruthi", {"failed": "why"}, "not run", "failed"),
    ],
)
def test_verdicts(victim, rival, theirs, verdict, why):
    profile = replace(CPU, victims={victim: CPU.victims[victim]})
    records = [(CPU.cell(victim), made_up(200)), (CPU.cell(victim, rival.lower()), theirs)]
    found = judged(f"more rows than {rival}", profile, records)
    assert found.answer == verdict and why in found.why


def test_a_claim_is_judged_where_it_was_tested_and_quotes_evidence_that_agrees():
    store = Store(Path("records"))
    [claim] = [claim for claim in paper_claims(CPU) if claim.says.endswith("than Pruthi")]

    def after(victim, ours, theirs):
        store.add(CPU.cell(victim), made_up(ours))
        store.add(CPU.cell(victim, "pruthi"), made_up(theirs))
        return standing(claim, Results(store))[1:]

    group, sentence, where = after("cnn/mr", 390, 100)
    assert (group, where) == ("holds", "CNN on MR")
    assert "and for CNN on MR, the attack broke 97.5% of 400 rows, and Pruthi 25.0%" in sentence
    assert after("bert/ag_news", 390, 100)[::2] == ("holds", "CNN on MR")
    group, sentence, _ = after("roberta/ag_news", 199, 200)
    assert group == "open, leaning against" and "but for RoBERTa on AG News" in sentence
    group, sentence, where = after("lstm/mr", 200, 300)
    assert (group, where) == ("does not hold", "CNN and LSTM on MR") and "for LSTM" in sentence


@pytest.mark.parametrize(
    ("examples", "victim", "verdict"),
    [(3000, "bert/mr", "holds"), (3000, "cnn/mr", "open"), (500, "bert/mr", "open")],
)
def test_only_a_real_bert_settles_the_claim_on_adversarial_training(examples, victim, verdict):
    profile = replace(CPU, hardened=(victim,), examples=examples)
    record = made_up(390, undefended=made_up(390), replayed=made_up(10))
    records = [(*cells_for(profile, "table7"), record)]
    assert judged("60% (replayed)", profile, records).answer == verdict
    assert judged("60% (adaptive)", profile, records).answer != "holds"


def test_a_cost_in_accuracy_is_paired():
    found = accuracy_lost(
        Outcome({"clean": {"rows": 100, "before": [7, 9], "after": [3, 4, 7, 8]}})
    )
    assert (found.value, found.n) == (2, 100)


def test_each_committed_record_belongs_to_a_cell():
    assert Reproduction(None, "unused", RESULTS).profile == CPU
    paper = {cell.name for cell in cells_for(CPU, *OUTPUTS) if cell.rows != 0}
    for folder, names in {"paper": paper, "bench": {*benchmark_cells()}}.items():
        stored = {path.stem for path in (RESULTS / folder).glob("*.json")} - {
            "profile-cpu",
        }
        assert stored == names if folder == "paper" else stored <= names
    assert all(
        Store(RESULTS / "paper").state(c) in ("done", "not run") for c in cells_for(CPU, *OUTPUTS)
    )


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
        found = phrases(record | {"machine": None, "by_class": None})
        assert {*found} <= OUR_TERMS, path.name


def test_the_committed_tables_agree_on_each_undefended_victim():
    results = Results(Store(RESULTS / "paper"))
    defended = results.stored(cells_for(CPU, "table7", "table8"))
    assert defended
    for cell, found in defended:
        assert found.part("undefended").rows.equals(results.read(cell.undefended)[1].rows), (
            cell.name
        )


def test_the_committed_attacks_on_a_victim_met_the_same_weights():
    results, cells = Results(Store(RESULTS / "paper")), cells_for(CPU, *OUTPUTS)
    assert results.mixed(cell for cell in cells if not cell.own_sentences) == []


def test_a_victim_has_sizes_of_its_own_until_a_parameter_overrides_them():
    slow = Setup(30, 100, examples=5, skipped=("pruthi",))
    victims = {"bert/mr": slow, "cnn/mr": Setup(40, 100)}
    profile = replace(CPU, victims=victims, hardened=tuple(victims))

    def sizes(profile):
        rows = [cell.rows for cell in profile.cells(profile.victims, ["paper", "pruthi"])]
        return rows, [cell.examples for cell in cells_for(profile, "table7")]

    assert sizes(profile) == ([30, 0, 40, 40], [5, 3000])
    assert sizes(resized(profile, {"rows": 7, "examples": 9})) == ([7] * 4, [9, 9])
    assert Profile.from_dict(json.loads(json.dumps(asdict(profile)))) == profile
