"""Time and peak memory of audits of 10,000 and 100,000 rows, on a model that costs nothing.

python tests/measure/scale.py FOLDER
"""

import csv
import os
import subprocess
import sys
import time
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]
sys.path.append(str(TESTS))
from toys import many_rows  # noqa: E402

folder = Path(sys.argv[1])
folder.mkdir(parents=True)
for count in (10_000, 100_000):
    with (folder / f"{count}.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("text", "label"), *many_rows(count)])
    command = [sys.executable, "-m", "socattack", "audit", f"{count}.csv", "--out", str(count)]
    command += ["--model", f"{TESTS}/toys.py:sentiment", "--attack", "paper", "--budget", "20"]
    start = time.perf_counter()
    process = subprocess.Popen(
        command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    page = (folder / str(count) / "report.html").stat().st_size
    seconds, megabytes = time.perf_counter() - start, usage.ru_maxrss / 1024
    print(
        f"{count:,} rows: {seconds:.0f} s, {megabytes:.0f} MB at the peak, report {page / 1e6:.1f} MB"
    )
