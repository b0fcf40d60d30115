"""The one estimate, the one table and the charts."""

import csv
import subprocess
import sys
from dataclasses import replace

import pytest
from rich.console import Console
from scipy.stats import binomtest

from socattack.report.charts import picture
from socattack.report.estimates import share
from socattack.report.table import Table
from socattack.research.charts import labelled_bars
from socattack.research.estimates import difference, mean, ratio

NASTY = "=a|b *c* $d$ <i> \\e 5% ѕ \x1b[2J http://x.y"


@pytest.mark.parametrize("n", [1, 7, 872, 10**6])
def test_the_interval_of_a_share_is_scipys(n):
    for k in {0, 1, n // 3, n - 1, n}:
        found, wanted = share(k, n), binomtest(k, n).proportion_ci(method="wilson")
        assert (found.low, found.high) == pytest.approx(tuple(wanted), rel=1e-9, abs=0)
        assert 0 <= found.low <= found.value <= found.high <= 1


def test_intervals():
    found = mean([1, 2, 3, 4, 5], ".2f")
    assert (found.value, found.low, found.high) == pytest.approx((3, 1.0368, 4.9632), abs=1e-4)
    same = dict.fromkeys(range(10), True)
    assert difference(same, same).low < 0 < difference(same, same).high
    assert not any(one.n for one in (mean([], ".1f"), ratio({0: 1}, {1: 1}), difference({}, same)))


def test_text_stays_text_wherever_it_stands_in_each_format():
    table = Table(NASTY, [NASTY], [[NASTY]], [NASTY])
    assert [row[0][:2] for row in csv.reader(table.to_csv().splitlines())] == ["'=", "'="]
    assert table.to_markdown().count(r"a\|b \*c\* \$d\$ \<i\> \\e") == 4
    assert "http://" not in table.to_markdown()
    escaped = r"\$d\$ \textless{}i\textgreater{} \textbackslash{}e 5\% \texttt{(U+0455)}"
    assert table.to_latex().count(escaped) >= 4 and "$d$" not in table.to_latex()
    assert table._repr_html_().count("&lt;i&gt;") == 4
    assert "\x1b" not in f"{table} {table._repr_html_()} {table.to_markdown()}"


def test_a_caveat_goes_wherever_its_figure_does():
    stale = replace(share(9, 10), caveat="stale")
    table = Table("t", ["x"], [[stale]])
    shown = [str(table), table.to_csv(), table.to_markdown(), table.to_latex(), table._repr_html_()]
    assert all("stale" in text for text in shown)
    [ax] = picture({"": lambda ax: labelled_bars(ax, {"a": stale}, ["red"])}).axes
    assert ax.patches[0].get_hatch() and "stale" in ax.texts[0].get_text()


def test_a_table_fits_a_narrow_terminal_and_prints_whole_lines_elsewhere():
    table = Table("t", ["class", "rate"], [["long " * 20, share(9, 10)]], ["note " * 40])
    lines = Console(width=40).render_lines(table, pad=False)
    assert max(sum(part.cell_length for part in line) for line in lines) <= 40
    assert ("long " * 20).strip() in str(table) and ("note " * 40).strip() in str(table)


def test_importing_a_table_is_cheap():
    code = "import sys, socattack.report.table; sys.exit(len({'pandas', 'matplotlib', 'jinja2'} & {*sys.modules}))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
