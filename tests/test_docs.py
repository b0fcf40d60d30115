"""The docs agree with the repository."""

import re
from pathlib import Path

import nbformat
import pytest
from check_site import broken_links

from socattack.lab.benchmark_tables import Benchmark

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


@pytest.mark.parametrize(
    ("shown", "stored"),
    [
        ("`frugal`, our default", "frugal, readable"),
        ("the paper's attack", "the paper's attack"),
        ("TextAttack's DeepWordBug", "DeepWordBug"),
        ("TextAttack's Pruthi", "Pruthi"),
        ("Charmer-Fast, our implementation", "Charmer-Fast"),
    ],
)
def test_the_readme_repeats_the_stored_figures(shown, stored):
    table = Benchmark(ROOT / "results").attacks()
    [(_, _, won, queries, _, read)] = [row for row in table.rows if row[0] == stored]
    figures = f"{won.n:,} | {won.value:.1%} | {queries.value:.0f} | {read.value:.1%} of {read.n:,}"
    assert f"| {shown} | {figures} |" in (ROOT / "README.md").read_text()


def test_the_link_check_finds_what_is_broken(tmp_path):
    (tmp_path / "b.html").write_text('<h1 id="there">B</h1>')
    links = ["b.html#there", "https://example.org", "b.html#gone", "c.html"]
    (tmp_path / "a.html").write_text("".join(f'<a href="{link}">x</a>' for link in links))
    assert [line.split()[-1] for line in broken_links(tmp_path)] == links[2:]
