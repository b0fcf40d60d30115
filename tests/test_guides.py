"""A reader who copies the visible code of a guide gets a program that works.

Hidden cells are left out, so a name that only a hidden cell defines is an error. Cells marked
`eval: false` need a download or minutes of work, so they are checked without being run.
"""

import ast
import inspect
import os
import re
import shlex
import subprocess
import sys
from importlib import import_module
from itertools import dropwhile
from pathlib import Path

import nbformat
import pytest
import toy_data

import socattack as sa
from socattack.cli.parser import build_parser

GUIDES = sorted((Path(__file__).parents[1] / "nbs/guides").glob("*.ipynb"))
each_guide = pytest.mark.parametrize("guide", GUIDES, ids=lambda path: path.stem)
HIDDEN = re.compile(r"^#\| *(hide|(echo|include): *false)", re.MULTILINE)
SLOW = re.compile(r"^#\| *eval: *false", re.MULTILINE)


def sources(guide, kind):
    return [cell.source for cell in nbformat.read(guide, 4).cells if cell.cell_type == kind]


def visible(guide):
    return [source for source in sources(guide, "code") if not HIDDEN.search(source)]


def undefined_names(code):
    command = [sys.executable, "-m", "ruff", "check", "--isolated", "-q", "--select=F821", "-"]
    done = subprocess.run(command, input=code, capture_output=True, encoding="utf-8")
    assert done.returncode in (0, 1) and not done.stderr, done.stderr
    return re.findall(r"Undefined name `(\w+)`", done.stdout)


def check_our_names(code):
    "Raise an error if an import from socattack fails, or a call of `sa.NAME` does not bind."
    for node in ast.walk(ast.parse(code)):
        match node:
            case ast.ImportFrom(module=str(module)) if module.startswith("socattack"):
                for alias in node.names:
                    getattr(import_module(module), alias.name)
            case ast.Call(func=ast.Attribute(value=ast.Name(id="sa"), attr=name)):
                signature = inspect.signature(getattr(sa, name))
                keywords = {one.arg: one.value for one in node.keywords}
                unpacked = keywords.pop(None, None)  # `**options` may hold the missing arguments
                (signature.bind_partial if unpacked else signature.bind)(*node.args, **keywords)


def commands(markdown):
    "The arguments of each `socattack` command in a shell block, or with flags in the prose."
    blocks = "\n".join(re.findall(r"(?s)```sh\n(.*?)```", markdown)).replace("\\\n", " ")
    for line in [*blocks.splitlines(), *re.findall(r"`(socattack [^`\n]* --[^`\n]*)`", markdown)]:
        words = list(dropwhile(lambda word: "=" in word, shlex.split(line, comments=True)))
        if words[:1] == ["socattack"]:
            yield words[1:]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    "A few sentences of our own stand in for the data sets that the guides would download."
    toy_data.write(folder := tmp_path_factory.mktemp("data"))
    return folder


@each_guide
def test_the_visible_code_runs_alone(guide, data, tmp_path):
    script = tmp_path / "guide.py"
    script.write_text("\n\n".join(c for c in visible(guide) if not SLOW.search(c)), "utf-8")
    env = os.environ | {"SOCATTACK_DATA": str(data), "OMP_NUM_THREADS": "1"}
    done = subprocess.run([sys.executable, script], env=env, capture_output=True, timeout=600)
    assert done.returncode == 0, done.stderr.decode(errors="replace")


@each_guide
def test_the_slow_cells_use_only_names_that_exist(guide):
    assert undefined_names("\n\n".join(visible(guide))) == []
    check_our_names("\n\n".join(filter(SLOW.search, visible(guide))))


@each_guide
def test_the_commands_parse(guide):
    for arguments in commands("\n".join(sources(guide, "markdown"))):
        build_parser().parse_args(arguments)


def test_these_checks_find_a_broken_guide():
    assert undefined_names("scratch.cleanup()") == ["scratch"]
    with pytest.raises(TypeError, match="budgets"):
        check_our_names("sa.audit(model, data, budgets=5, **options)")
    with pytest.raises(AttributeError, match="gone"):
        check_our_names("from socattack.errors import gone")
    [shown, inline] = commands("```sh\nA=b socattack audit \\\n --no  # x\n```\n`socattack a --b`")
    assert (shown, inline) == (["audit", "--no"], ["a", "--b"])
    with pytest.raises(SystemExit):
        build_parser().parse_args(shown)


def test_the_gate_guide_runs_as_printed(cli):
    [guide] = [path for path in GUIDES if path.stem == "gate"]
    exec("\n\n".join(visible(guide)), {})
    printed = list(commands("\n".join(sources(guide, "markdown"))))[:3]
    assert [cli(*arguments)[0] for arguments in printed] == [0, 0, 1]
