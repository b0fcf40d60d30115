"""`socattack reproduce`, on the smoke profile."""

import json
import shutil
from pathlib import Path

import nbformat
import pandas as pd
import pytest

from socattack.cli.main import main
from socattack.research import commands
from socattack.research.lab import reproduction
from socattack.research.lab.profiles import OUTPUTS, PROFILES, cells_for, resized
from socattack.research.lab.reproduction import Reproduction, colour_of
from socattack.research.lab.runner import Runner
from socattack.research.lab.tables import attack_title

pytestmark = pytest.mark.usefixtures("no_reports")
ROOT = Path(__file__).parents[1]
SMALL = {"models": "cnn", "attacks": "paper,frugal"}


def draw_here(output, out, parameters):
    """Run a notebook's cells in this process, which saves the start of a kernel for each."""
    names = {}
    for cell in nbformat.read(ROOT / f"nbs/experiments/{output}.ipynb", 4).cells:
        if cell.cell_type == "code":
            exec(cell.source, names)
        if "parameters" in cell.metadata.get("tags", []):
            names |= {name: value for name, value in parameters.items() if name in names}


@pytest.fixture(scope="module", autouse=True)
def small_profile():
    """The smoke profile with half the rows, and a budget that still lets the paper's attack win."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(PROFILES, "smoke", resized(PROFILES["smoke"], {"rows": 6, "budget": 100}))
        yield


@pytest.fixture(scope="module")
def smoke(tmp_path_factory):
    out = tmp_path_factory.mktemp("smoke") / "it's {out}"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(commands, "draw", draw_here)
        assert main(["reproduce", "--profile", "smoke", "--out", str(out)]) == 0
    return out


@pytest.fixture
def copy(smoke, tmp_path):
    return shutil.copytree(smoke, tmp_path / "copy")


def first_row(table):
    return dict(zip(table.panels[0].head, table.panels[0].rows[0], strict=True))


def change(folder, **changes):
    [record] = (folder / "paper").glob("cnn-sample-frugal-*")
    record.write_text(json.dumps(json.loads(record.read_text()) | changes))


def test_smoke_draws_every_output_in_every_format(smoke):
    for output in OUTPUTS:
        assert len(pd.read_csv(smoke / f"{output}.csv"))
        assert "failed" not in (smoke / f"{output}.md").read_text()
        assert (smoke / f"{output}.tex").read_text().isascii()
    for figure in ("figure1", "figure2"):
        assert (smoke / f"{figure}.png").read_bytes().startswith(b"\x89PNG")
        assert (smoke / f"{figure}.pdf").read_bytes().startswith(b"%PDF")
    assert set(pd.read_csv(smoke / "claims.csv").verdict) == {"open", "not run"}


def test_a_table_agrees_with_the_run_behind_it(smoke):
    [run] = (smoke / "runs").glob(f"{PROFILES['smoke'].cell('cnn/sample').name}-*")
    summary = json.loads((run / "summary.json").read_text())
    assert summary["successes"]
    for output, key in [
        ("table2", "success_rate"),
        ("table3", "accuracy_under_attack"),
        ("table4", "perturbation_rate"),
    ]:
        first = pd.read_csv(smoke / f"{output}.csv").query("model == 'CNN'").iloc[0]
        assert first["paper"] == pytest.approx(summary[key], abs=1e-4)


def test_only_the_examples_keep_text(smoke):
    kept = {path.name for path in (smoke / "paper").iterdir() if "journey" in path.read_text()}
    assert kept and all("-own-" in name for name in kept)


def test_papermill_runs_a_notebook_which_measures_by_itself(copy):
    [record] = (copy / "paper").glob("cnn-sample-frugal-*")
    record.unlink()
    out = copy.rename("it's {out}")
    given = {"out": str(out), "rows": 6, "budget": 100, "widths": "not of this notebook", **SMALL}
    assert commands.draw("table4", out, given) is None
    assert (out / "paper" / record.name).exists() and (out / "notebooks/table4.ipynb").exists()
    assert list(pd.read_csv(out / "table4.csv").model) == ["CNN"]


def test_a_killed_kernel_gives_a_message(smoke, cli, monkeypatch):
    notebook = nbformat.read(ROOT / "nbs/experiments/table1.ipynb", 4)
    notebook.cells[-1] = nbformat.v4.new_code_cell("import os; os.kill(os.getpid(), 9)")
    del notebook.cells[3:-1]
    nbformat.write(notebook, "killed.ipynb")
    monkeypatch.setattr(reproduction, "_notebook", lambda _: "killed.ipynb")
    status, text = cli("reproduce", "--from", smoke, "--out", "drawn", "--only", "table1")
    assert status == 1 and "table1 failed: Kernel died" in text and "Traceback" not in text


def test_a_failed_cell_shows_and_is_tried_again(copy, monkeypatch):
    lab, real, asked = Reproduction("smoke", copy, budget=20, **SMALL), Runner.audit, []

    def flaky(runner, cell):
        asked.append(cell.attack)
        if len(asked) == 1:
            raise MemoryError("no room")
        return real(runner, cell)

    monkeypatch.setattr(Runner, "audit", flaky)
    table = lab.table("table2")
    assert first_row(table)["paper"] == "failed" and first_row(table)["frugal"].n
    assert "no room" in table.to_markdown()
    lab.measure("table2", "table3", "table4")
    assert asked == ["paper", "frugal", "paper"]


def test_drawing_from_records_measures_nothing(copy, cli):
    [record] = (copy / "paper").glob("cnn-sample-frugal-*")
    record.unlink()
    assert first_row(Reproduction(None, "elsewhere", copy).table("table2"))["frugal"] == "not run"
    status, text = cli("reproduce", "--out", copy, "--only", "TABLE2", "--dry-run")
    assert status == 0 and "15 done, 1 to do" in text and not record.exists()


def test_overwrite_measures_a_record_again_and_is_refused_when_only_drawing(copy, cli, monkeypatch):
    monkeypatch.setattr(commands, "draw", draw_here)
    change(copy, commit="older")
    assert cli("reproduce", "--from", copy, "--overwrite")[0] == 2
    part = "--only", "table2", "-p", "models", "cnn", "-p", "attacks", "frugal"
    [record] = (copy / "paper").glob("cnn-sample-frugal-*")
    for flags in ([], ["--overwrite"]):
        assert cli("reproduce", "--out", copy, *part, *flags)[0] == 0
        assert (json.loads(record.read_text())["commit"] != "older") == bool(flags)


def test_other_weights_are_pointed_out(copy):
    before = Reproduction(None, "out", copy).table("table2").to_markdown()
    change(copy, weights="other")
    after = Reproduction(None, "out", copy).table("table2").to_markdown()
    assert "same weights" in after and "same weights" not in before


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--only", "tabel2"], "Unknown output"),
        (["-p", "row", "5"], "Unknown parameter"),
        (["--only", "table1", "-p", "widths", "5"], "Unknown parameter"),
        (["-p", "rows", "many"], "whole number"),
        (["-p", "workers", "0"], "whole number"),
        (["-p", "models", "gpt"], "Unknown model"),
        (["--profile", "gpu"], "Unknown profile"),
        (["--from", "nowhere"], "no records"),
    ],
)
def test_slips_exit_2_before_any_work(cli, arguments, cause):
    status, text = cli("reproduce", *arguments)
    assert status == 2 and cause in text and not Path("reproduction").exists()


def test_an_attack_keeps_its_colour():
    assert colour_of("textfooler-lite (stand-in)") == colour_of("textfooler")
    assert colour_of("paper, width 5") == colour_of("paper")
    assert len({colour_of(attack) for attack in PROFILES["cpu"].attacks}) == 6


def test_the_paper_profile_has_no_stand_in_and_no_budget():
    cells = cells_for(PROFILES["paper"], "table2")
    assert len(cells) == 96
    assert not any("lite" in cell.attack or cell.budget < 10**9 for cell in cells)


def test_the_committed_examples_show_a_success_of_every_attack():
    rows = Reproduction(None, "unused", ROOT / "results").table("table5").rows
    broken = [attack for _, attack, text, *_ in rows if not text.startswith("(")]
    for attack in PROFILES["cpu"].attacks:
        assert any(name.startswith(attack_title(attack)) for name in broken)
