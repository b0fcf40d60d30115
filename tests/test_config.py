"""A setting is one field, from which its keyword, flag, record and repeat command follow."""

import inspect
import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from toys import many_rows, sentiment

import socattack as sa
from socattack.api.repeat import command_for
from socattack.cli.commands import given
from socattack.cli.parser import build_parser
from socattack.config import ATTACK, HARDEN, SETTINGS, Config

pytestmark = pytest.mark.usefixtures("no_reports")


@pytest.mark.parametrize(
    ("command", "settings"), [("audit", SETTINGS.values()), ("attack", ATTACK), ("harden", HARDEN)]
)
def test_each_setting_is_a_keyword_and_a_flag(command, settings):
    names = {one.name for one in settings}
    assert names <= inspect.signature(getattr(sa, command)).parameters.keys()
    assert names <= vars(build_parser().parse_args([command, "x"])).keys()


def test_a_misspelt_keyword_is_refused():
    with pytest.raises(TypeError, match="budgt"):
        sa.audit(sentiment, ["fine"], budgt=5)
    with pytest.raises(TypeError, match="limit"):
        sa.attack(sentiment, "fine", limit=5)


def example(setting):
    about = setting.metadata
    special = {"defense": "normalize", "label_map": "-1=a b", "protect": ["-a", "b c"]}
    special["header"] = ["Authorization: Bearer $A", "X-Key: ${B}"]
    plain = {int: 3, str: "-a 'b'" if setting.name != "data" else "a b"}.get(about["parse"], 0.5)
    return special.get(setting.name) or next(iter(about["choices"]), not about["metavar"] or plain)


@pytest.mark.parametrize("name", SETTINGS)
def test_the_repeat_command_gives_the_setting_back(name):
    gate = {"min_recall": 0.9} if name == "stop_when_decided" else {}
    config = Config().changed(**{name: example(SETTINGS[name])}, **gate)
    args = build_parser().parse_args(shlex.split(command_for(config))[1:])
    assert Config().changed(**given(args)) == config


def test_a_fixed_setting_stops_a_run_from_resuming_and_a_free_one_does_not():
    rows = many_rows(4)
    sa.audit(sentiment, rows, out="run", budget=9)
    sa.audit(sentiment, rows, out="run", budget=9, batch_size=2, fail_above=1)
    assert json.loads(Path("run/run.json").read_text())["settings"].keys() == SETTINGS.keys()
    with pytest.raises(sa.InputError, match="seed was 0 and is now 1"):
        sa.audit(sentiment, rows, out="run", budget=9, seed=1)


def test_a_missed_gate_carries_its_run():
    with pytest.raises(AssertionError, match="above the limit") as missed:
        sa.audit(sentiment, many_rows(4), fail_above=0)
    assert missed.value.run.summary()["successes"] > 0


def test_an_audit_of_a_function_imports_little():
    Path("rows.csv").write_text("text\nfree cash\nlunch\n")
    code = (
        "import sys, socattack as sa\n"
        "sa.audit(lambda texts: [0.1 + 0.8 * ('free' in t) for t in texts], 'rows.csv')\n"
        "print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    ours = [name for name in loaded if name.startswith("socattack")]
    assert not {"torch", "onnxruntime", "socattack.research"} & set(loaded)
    assert len(ours) < 85, ours
