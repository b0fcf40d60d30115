"""Runs that are killed, resumed, refused and shared between workers."""

import csv
import json
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from toys import ROWS, many_rows, sentiment

import socattack as sa

SLOW = f"""
import os, sys, time
sys.path.append({str(Path(__file__).parent)!r})
import toys

with open("loads", "a") as file:
    print(os.getpid(), file=file)

def predict(texts):
    time.sleep(float(os.environ.get("PAUSE", 0)))
    return toys.sentiment(texts)

predict.classes = toys.sentiment.classes
"""
COMMAND = ["audit", "rows.csv", "--model", "slow.py:predict", "--attack", "paper", "--out"]


@pytest.fixture
def whole(cli, monkeypatch):
    """The results of a run that nothing disturbed."""
    Path("slow.py").write_text(SLOW)
    with Path("rows.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("text", "label"), *many_rows(300)])
    assert cli(*COMMAND, "whole")[0] == 0
    Path("loads").unlink()
    monkeypatch.setenv("PAUSE", "0.004")
    return Path("whole/results.jsonl").read_bytes()


def start(*more, **options):
    command = [sys.executable, "-m", "socattack", *COMMAND, "a", *more]
    return subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options
    )


def wait_for_rows(process, count):
    path = Path("a/results.jsonl")
    while not path.exists() or path.read_bytes().count(b"\n") < count:
        assert process.poll() is None, process.stdout.read()
        time.sleep(0.005)


def test_a_run_killed_again_and_again_resumes_to_the_same_records(whole, cli):
    for count in (0, 40, 150):
        process = start()
        wait_for_rows(process, count)
        process.kill()
        process.communicate()
        stored = len(sa.load_run("a"))
        with Path("a/results.jsonl").open("ab") as file:
            file.write(b'{"row": 299, "text": "torn in the mid')
        assert count <= len(sa.load_run("a")) == stored < 300
    assert cli(*COMMAND, "a")[0] == 0
    assert Path("a/results.jsonl").read_bytes() == whole
    assert Path("a/summary.json").read_text() == Path("whole/summary.json").read_text()


def test_a_second_writer_is_refused_and_ctrl_c_leaves_a_usable_run(whole, cli):
    process = start(preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler))
    wait_for_rows(process, 20)
    process.send_signal(signal.SIGSTOP)
    status, said = cli(*COMMAND, "a")
    assert status == 2 and "Another process" in said
    process.send_signal(signal.SIGCONT)
    process.send_signal(signal.SIGINT)
    said = process.communicate()[0]
    assert process.returncode == 130 and "not finished" in said and "Traceback" not in said
    assert 20 <= json.loads(Path("a/summary.json").read_text())["rows"] < 300
    assert "not finished" in Path("a/report.html").read_text()


def test_a_full_disk_loses_no_stored_row(whole, cli):
    process = start(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000)))
    said = process.communicate()[0]
    assert process.returncode == 2 and "Cannot write" in said and "Traceback" not in said
    stored = Path("a/results.jsonl").read_bytes().splitlines(keepends=True)
    assert len(stored) > 20 and set(stored) < set(whole.splitlines(keepends=True))
    assert cli(*COMMAND, "a")[0] == 0
    assert Path("a/results.jsonl").read_bytes() == whole


def test_a_dask_run_that_loses_a_worker_gives_the_same_records(whole):
    process = start("--workers", "2")
    wait_for_rows(process, 40)
    workers = [
        child for child in psutil.Process(process.pid).children() if "worker" in child.cmdline()
    ]
    assert len(workers) == 2
    workers[0].kill()
    said = process.communicate(timeout=200)[0]
    assert process.returncode == 0, said
    assert Path("a/results.jsonl").read_bytes() == whole
    loads = Path("loads").read_text().split()
    assert len(loads) == len(set(loads)) >= 2, "each process loads the model once"
    assert not workers[1].is_running()


def test_a_dask_run_that_loses_every_worker_stops(whole):
    process = start("--workers", "1")
    wait_for_rows(process, 16)
    for child in psutil.Process(process.pid).children():
        child.kill()
    said = process.communicate(timeout=60)[0]
    assert process.returncode == 2 and "no workers left" in said
    assert len(sa.load_run("a")) >= 16


def test_a_cluster_of_the_users_own():
    from distributed import LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp://"}
    with LocalCluster(n_workers=1, threads_per_worker=2, processes=False, **options) as cluster:
        run = sa.audit(sentiment, many_rows(50), scheduler=cluster.scheduler_address)
    assert list(run) == list(sa.audit(sentiment, many_rows(50)))


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"budget": 9}, "budget was 1000 and is now 9"),
        ({"seed": 1}, "seed"),
        ({"attack": "genetic"}, "attack was"),
        ({"constraints": sa.Constraints(max_words=1)}, "the attack has changed"),
        ({"data": ROWS[1:]}, "the data has changed"),
        ({"label_map": "positive=negative"}, "meaning of the labels"),
        ({"target": "positive"}, "target"),
    ],
)
def test_other_settings_are_refused_by_name(change, named):
    sa.audit(sentiment, ROWS, out="a")
    before = {path: path.read_bytes() for path in Path("a").iterdir()}
    with pytest.raises(sa.InputError, match=named):
        sa.audit(**{"model": sentiment, "data": ROWS, "out": "a"} | change)
    assert before == {path: path.read_bytes() for path in Path("a").iterdir()}


def test_edited_code_is_refused(cli, toy, reviews):
    source = (
        "import socattack as sa\ndef more(word): yield word.text + {!r}\nmine = sa.Attack([more])"
    )
    command = "audit", reviews, "--model", toy, "--attack", "mine.py:mine", "--out", "a"
    Path("mine.py").write_text(source.format("z"))
    assert cli(*command)[0] == cli(*command, "--batch-size", 5)[0] == 0
    Path("mine.py").write_text(source.format("q"))
    status, said = cli(*command)
    assert status == 2 and "the attack has changed" in said


def test_a_model_retrained_behind_its_function_is_refused():
    weights = {"great": 0.9}

    def model(texts):
        return [weights["great"] if "great" in text else 0.1 for text in texts]

    sa.audit(model, ["a great film"], out="a")
    weights["great"] = 0.6
    with pytest.raises(sa.InputError, match="answers have changed"):
        sa.audit(model, ["a great film"], out="a")


def test_a_folder_that_cannot_be_made_is_named():
    Path("file").touch()
    with pytest.raises(sa.InputError, match="Cannot write to file/a"):
        sa.audit(sentiment, ROWS, out="file/a")
