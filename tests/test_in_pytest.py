"""What a team sees when a gate fails in its own tests."""

import re
import subprocess
import sys
from pathlib import Path

THEIRS = """
import socattack as sa

def test_filter():
    rows = [f"claim your prize number {word}" for word in ("one", "two", "six", "ten")]
    sa.audit(lambda texts: [0.1 + 0.8 * ("prize" in t) for t in texts], rows, budget=20, fail_above=0)
"""


def test_a_missed_gate_shows_its_sentence_examples_and_report_and_none_of_our_source(
    monkeypatch, tmp_path
):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    Path("test_theirs.py").write_text(THEIRS)
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "--disable-plugin-autoload",
        "--color=no",
        "-rN",
    ]
    said = subprocess.run(command, capture_output=True, encoding="utf-8").stdout
    assert "above the limit of 0%" in said and said.count("- claim your prize") == 3
    assert Path(re.search(r"Report: (.*)", said)[1]).stat().st_size
    assert "socattack/" not in said and len(said.splitlines()) < 32
