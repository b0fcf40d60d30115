"""The docs agree with the repository."""

import re
from pathlib import Path

import nbformat
import pytest
from check_site import broken_links

from socattack.research.lab.benchmark_tables import Benchmark
from socattack.research.lab.choices import HARDENED, within
from socattack.research.lab.results import success

ROOT = Path(__file__).parents[1]
NOTEBOOKS = [
    path.relative_to(ROOT / "nbs").as_posix()
    for path in (ROOT / "nbs").rglob("*.ipynb")
    if not {".ipynb_checkpoints", "reproduction"} & set(path.parts)
]


def test_every_notebook_is_in_the_sidebar_once():
    listed = re.findall(r"\S+\.ipynb", (ROOT / "_quarto.yml").read_text())
    assert sorted(listed) == sorted(NOTEBOOKS)


def test_no_prose_stands_in_a_title_cell_where_the_site_would_drop_it():
    firsts = {name: nbformat.read(ROOT / "nbs" / name, 4).cells[0].source for name in NOTEBOOKS}
    assert [
        name for name, text in firsts.items() if not re.fullmatch(r"# .+(\n\n> .+)?", text)
    ] == []


def test_the_readme_repeats_the_stored_figures():
    "If this fails, run nbs/index.ipynb and `make exports`."
    bench = Benchmark(ROOT / "results")
    rows = bench.shared().rows
    if rows[0][2] == "not run":
        pytest.skip("social has no record yet")
    wanted = [
        f"| {won.value:.1%} | {queries.value:.0f} | {words.value:.1f} | {read.value:.1%} of {read.n:,} |"
        for _, _, won, queries, words, _, read, _ in rows
    ]
    won = bench.results.figure(success, bench.cells["standard-normalized"])
    wanted.append(f"of {won.n:,} rows with one word, and {won.value:.1%} in all")
    readme = (ROOT / "README.md").read_text()
    assert [line for line in [f"{rows[0][2].n:,} rows", *wanted] if line not in readme] == []


def test_the_readme_repeats_what_hardening_buys():
    bench, readme = Benchmark(ROOT / "results"), (ROOT / "README.md").read_text()
    for name in HARDENED:
        found = bench.results.read(bench.cells[name])[1]
        before, after = (within(when, "all", found).value for when in ("before", "after"))
        assert f"| {before:.1%} → {after:.1%} |" in readme


def test_every_picture_has_alt_text():
    bare = [
        name
        for name in NOTEBOOKS
        for cell in nbformat.read(ROOT / "nbs" / name, 4).cells
        if "#| fig-alt:" not in cell.source
        and any("image/" in kind for out in cell.get("outputs", []) for kind in out.get("data", {}))
    ]
    assert bare == []


def test_every_picture_is_stored():
    empty = [
        name
        for name in NOTEBOOKS
        for cell in nbformat.read(ROOT / "nbs" / name, 4).cells
        if "#| fig-alt:" in cell.source and not cell.outputs
    ]
    assert empty == []


def test_the_link_check_finds_what_is_broken(tmp_path):
    (tmp_path / "b.html").write_text('<h1 id="there">B</h1>')
    links = ["b.html#there", "https://example.org", "b.html#gone", "c.html"]
    (tmp_path / "a.html").write_text("".join(f'<a href="{link}">x</a>' for link in links))
    assert [line.split()[-1] for line in broken_links(tmp_path)] == links[2:]
