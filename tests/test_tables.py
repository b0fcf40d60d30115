"""The one estimate, the one table and the charts."""

import csv
import subprocess
import sys
from dataclasses import replace

import pytest

from socattack.errors import InputError
from socattack.report.charts import bars, picture
from socattack.report.estimates import difference, mean, ratio, share
from socattack.report.table import Table, cells, save

NASTY = "=a|b *c* $d$ <i> \\e 5% ѕ \x1b[2J http://x.y"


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
    assert "\x1b" not in f"{table} {cells(table)[0][0]} {table._repr_html_()} {table.to_markdown()}"


def test_a_caveat_goes_wherever_its_figure_does():
    stale = replace(share(9, 10), caveat="stale")
    table = Table("t", ["x"], [[stale]])
    shown = [str(table), table.to_csv(), table.to_markdown(), table.to_latex(), table._repr_html_()]
    assert all("stale" in text for text in shown)
    [ax] = picture({"": lambda ax: bars(ax, ["a"], {"": [stale]}, values=True)}).axes
    assert ax.patches[0].get_hatch() and "stale" in ax.texts[0].get_text()


def test_the_suffix_picks_the_format_and_columns_of_one_name_stay_two(tmp_path):
    table = Table("t", ["run", "run"], [["a", "b"]])
    save(table, tmp_path / "t.CSV")
    assert (tmp_path / "t.CSV").read_text().splitlines()[1] == "a,b"
    with pytest.raises(InputError, match=".csv, .md or .tex"):
        save(table, tmp_path / "t.doc")


def test_importing_a_table_is_cheap():
    code = (
        "import sys, socattack.report.table; sys.exit(len({'pandas', 'seaborn'} & {*sys.modules}))"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
