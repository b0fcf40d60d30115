"""Slow and paid models: several calls at once, a cap on them, a time limit, and retries."""

import json
import os
import subprocess
import sys
import threading
import time
import zlib
from collections import Counter
from pathlib import Path
from urllib.error import HTTPError

import pytest
from toys import ROWS, many_rows, sentiment

import socattack as sa
from socattack.victims.huggingface import TransformerVictim

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
DATA = many_rows(16)
QUICK = {"budget": 25, "progress": False}


class Served:
    """The toy model, which counts what it is sent. `fault` sees each call's number and texts."""

    classes = sentiment.classes

    def __init__(self, fault=lambda number, texts: None, answer=sentiment):
        self.fault, self.answer, self.lock = fault, answer, threading.Lock()
        self.calls, self.texts, self.busy, self.most_at_once = 0, [], 0, 0

    def __call__(self, texts):
        with self.lock:
            number, self.calls, self.busy = self.calls, self.calls + 1, self.busy + 1
            self.most_at_once = max(self.most_at_once, self.busy)
            self.texts += texts
        try:
            if error := self.fault(number, texts):
                raise error
            return self.answer(texts)
        finally:
            with self.lock:
                self.busy -= 1


def http(status, **headers):
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    return HTTPError("http://127.0.0.1/", status, "no", named, None)


def labels(texts):
    return [sentiment.classes[positive > 0.5] for _, positive in sentiment(texts)]


def stubborn(texts):
    return [[0.1, 0.9] for _ in texts]


def records(run):
    return [result.to_dict() for result in run]


def header(folder):
    return json.loads(Path(folder, "run.json").read_text())


@pytest.fixture(scope="module")
def sound():
    found = records(sa.audit(Served(), DATA, **QUICK))
    assert {"success", "skipped"} <= {record["status"] for record in found}
    return found


@pytest.fixture
def waits(monkeypatch):
    """The pauses that were asked for. None of them is taken."""
    asked = []
    monkeypatch.setattr("time.sleep", asked.append)
    return asked


@pytest.fixture
def no_page(monkeypatch):
    """Drawing the report would take most of a sitting's time."""
    monkeypatch.setattr(sa.Run, "report", lambda run: None)


@pytest.mark.parametrize(
    "options",
    [{}, {"defense": "normalize"}, {"attack": "paper", "positive": "negative"}, {"batch_size": 1}],
)
def test_the_records_do_not_depend_on_concurrency(options):
    def unevenly(number, texts):
        time.sleep(zlib.crc32(texts[0].encode()) % 4 / 1000)

    alone = records(sa.audit(Served(), DATA, **QUICK, **options))
    for concurrency in (2, 7):
        model = Served(unevenly)
        assert records(sa.audit(model, DATA, concurrency=concurrency, **QUICK, **options)) == alone
        assert 1 < model.most_at_once <= concurrency


def test_a_slow_answer_holds_up_no_other_row():
    others_went_on = threading.Event()

    def slow_once(number, texts):
        if number == 40:
            assert others_went_on.wait(30)
        if number == 80:
            others_went_on.set()

    model = Served(slow_once)
    sa.audit(model, DATA, concurrency=4, batch_size=1, **QUICK)
    assert others_went_on.is_set() and model.most_at_once <= 4


def test_a_function_is_called_from_our_own_thread_unless_asked():
    threads = set()
    sa.audit(Served(lambda *_: threads.add(threading.current_thread())), ROWS, **QUICK)
    assert threads == {threading.current_thread()}


@pytest.mark.parametrize("concurrency", [1, 6])
@pytest.mark.parametrize("answer", [sentiment, labels])
def test_a_capped_run_resumes_to_the_same_records(answer, concurrency, no_page):
    whole = records(sa.audit(Served(answer=answer), DATA, **QUICK))
    sent = []
    while not sent or header("a")["cut_off"] is not None:
        model = Served(answer=answer)
        run = sa.audit(model, DATA, out="a", max_queries=90, concurrency=concurrency, **QUICK)
        sent.append(len(model.texts))
        assert len(sent) < 20
    assert records(run) == whole and len(sent) > 1 and max(sent) <= 90
    assert header("a")["spent"]["queries"] == sum(sent)
    assert not Path("a/answers.json").exists()


def test_a_row_that_costs_more_than_the_cap_still_ends(no_page):
    rows, spent = [("a charming story with a warm heart", "positive")], []
    while not spent or header("a")["cut_off"] is not None:
        model = Served(answer=stubborn)
        try:
            sa.audit(model, rows, out="a", max_queries=12, **QUICK)
        except sa.InputError as error:
            assert "No attack on a row was finished" in str(error)
        spent.append(len(model.texts))
        assert len(spent) < 6
    [result] = sa.load_run("a")
    assert result.exhausted and len(spent) > 2


def test_a_damaged_journal_is_passed_over(sound, no_page):
    sa.audit(Served(), DATA, out="a", max_queries=70, **QUICK)
    assert "charming" not in (journal := Path("a/answers.json")).read_text()
    journal.write_text(journal.read_text()[:99])
    assert records(sa.audit(Served(), DATA, out="a", **QUICK)) == sound


@pytest.mark.parametrize("cap", [1, 16, 17, 40, 150])
def test_no_retry_or_check_gets_past_the_cap(cap, waits):
    model = Served(lambda number, _: number % 3 == 1 and http(500), labels)
    with pytest.raises(sa.InputError, match="--max-queries"):
        sa.audit(model, many_rows(80), max_queries=cap, concurrency=5, fail_above=0.9, **QUICK)
    assert len(model.texts) <= cap


def test_the_check_of_a_fast_copy_counts(tiny_bert, monkeypatch):
    sent, call = [], TransformerVictim.__call__
    monkeypatch.setattr(TransformerVictim, "__call__", lambda s, t: sent.extend(t) or call(s, t))
    with pytest.raises(sa.InputError, match="--max-queries"), pytest.warns(match="exact precision"):
        sa.audit(tiny_bert, ROWS, precision="fast", max_queries=20, **QUICK)
    assert len(sent) <= 20


def test_a_gate_on_a_capped_run_needs_evidence(cli, toy, reviews):
    audit = ("audit", reviews, "--model", toy, "--budget", 25, "--max-queries", 120)
    status, said = cli(*audit, "--out", "a", "--fail-above", 0.9)
    assert status == 2 and "cannot be judged" in said and "Passed" not in said
    assert "at most 120 queries" in said and "The run sent 120 queries" in said
    assert "--max-queries stopped this run" in Path("a/report.html").read_text()
    assert cli(*audit, "--out", "b", "--fail-above", 0.01)[0] == 1
    status, said = cli(*audit, "--out", "c")
    assert status == 0 and "--max-queries stopped this run" in said


def test_a_model_that_holds_passes_once_enough_rows_are_in(no_page):
    rows = [(f"a charming story, take {n}", "positive") for n in range(10)]
    gated = {"out": "a", "fail_above": 0.5, **QUICK}
    with pytest.raises(sa.InputError, match="cannot be judged"):
        sa.audit(Served(answer=stubborn), rows, max_queries=70, **gated)
    run = sa.audit(Served(answer=stubborn), rows, max_queries=170, **gated)
    assert 5 <= len(run) < 10 and run.summary()["gates"][0]["status"] == "passed"


def test_a_capped_run_is_a_fair_sample_of_a_sorted_file():
    rows = sorted(many_rows(80), key=lambda row: row[1])
    run = sa.audit(Served(), rows, max_queries=150, **QUICK)
    assert len(run) < 40 and {result.label for result in run} == {"negative", "positive"}


@pytest.mark.parametrize("defense", [None, "normalize"])
def test_no_run_costs_more_than_was_said(capsys, defense):
    rows, model = [(text, "positive") for text, _ in DATA], Served(answer=stubborn)
    run = sa.audit(model, rows, budget=10, defense=defense, concurrency=2)
    most = int(capsys.readouterr().err.partition("up to ")[2].split()[0])
    assert most / 3 < len(model.texts) <= most
    assert f"The run sent {len(model.texts)} queries" in repr(run)


@pytest.mark.parametrize("batch_size", [1, 32])
@pytest.mark.parametrize("concurrency", [1, 8])
@pytest.mark.parametrize("error", [http(429), http(500), ConnectionResetError(), KeyError("x")])
def test_refusals_and_an_outage_change_no_record(
    sound, monkeypatch, error, concurrency, batch_size
):
    waited = Counter({None: 0})  # by each thread, of which the longest stands for the clock

    def fault(number, texts):
        down = number > 8 and max(list(waited.values())) < 60
        return (down or zlib.crc32(b"%d" % number) % 5 == 0) and error

    monkeypatch.setattr("time.sleep", lambda s: waited.update({threading.current_thread(): s}))
    run = sa.audit(Served(fault), DATA, batch_size=batch_size, concurrency=concurrency, **QUICK)
    assert records(run) == sound and max(waited.values()) >= 60


@pytest.mark.parametrize("error", [http(429), http(500), KeyError("x")])
def test_a_function_that_sends_its_texts_one_by_one_gets_through(sound, waits, error):
    server = Served(lambda number, _: zlib.crc32(b"%d" % number) % 5 == 0 and error)

    def one_by_one(texts):
        return [server([text])[0] for text in texts]

    one_by_one.classes, plain = sentiment.classes, Served()
    sa.audit(plain, DATA, **QUICK)
    assert records(sa.audit(one_by_one, DATA, **QUICK)) == sound
    assert sum(waits) < 60 and len(server.texts) < 3 * len(plain.texts)


def test_batches_shrink_to_what_the_model_takes_and_grow_back(waits):
    sizes = []

    def small_at_first(number, texts):
        sizes.append(len(texts))
        return number < 10 and len(texts) > 3 and http(413)

    run = sa.audit(Served(small_at_first), many_rows(160), **QUICK)
    assert not run.summary()["errors"] and min(sizes[:10]) < 3 and max(sizes[10:]) == 32


@pytest.mark.parametrize("batch_size", [1, 32])
def test_no_call_comes_before_its_retry_after(sound, waits, batch_size):
    slept = []

    def fault(number, texts):
        slept.append(sum(waits))
        return number < 7 and http(429, Retry_After="45")

    assert records(sa.audit(Served(fault), DATA, batch_size=batch_size, **QUICK)) == sound
    assert slept[:8] == [45 * number for number in range(8)]


def test_the_pauses_grow_and_a_long_one_is_announced(waits, caplog):
    sa.audit(Served(lambda number, _: number < 7 and http(503)), DATA, batch_size=1, **QUICK)
    assert waits[:6] == sorted(waits[:6]) and waits[0] < 0.5 and 8 <= waits[-1] <= 10
    assert caplog.text.count("Waiting for it") == 1


def test_a_server_that_asks_for_hours_stops_the_run_with_its_rows(sound, waits, no_page):
    whole = Served()
    sa.audit(whole, DATA, batch_size=1, **QUICK)
    model = Served(lambda number, _: number > whole.calls - 5 and http(429, Retry_After="7200"))
    with pytest.raises(sa.ModelError, match="wait 7,200 seconds"):
        sa.audit(model, DATA, out="a", batch_size=1, **QUICK)
    assert not waits and 0 < len(sa.load_run("a")) < len(DATA)
    assert records(sa.audit(Served(), DATA, out="a", **QUICK)) == sound


@pytest.mark.parametrize("first", [0, 3])
@pytest.mark.parametrize("status", [400, 401, 429, 500])
def test_a_server_that_stays_down_makes_no_row_an_error(waits, status, first):
    model = Served(lambda number, _: number >= first and http(status))
    with pytest.raises(sa.ModelError, match=f"keeps failing.*{status}"):
        sa.audit(model, DATA, out="a", **QUICK)
    assert sum(waits) < 200
    assert not first or sa.load_run("a").summary()["errors"] == 0


def test_a_text_that_is_rejected_costs_its_own_row(waits):
    model = Served(lambda _, texts: DATA[2][0] in texts and http(413))
    run = sa.audit(model, DATA, concurrency=3, **QUICK)
    assert [result.row for result in run if result.status == "error"] == [2] and not waits


def test_a_key_in_an_address_is_not_stored(waits, no_page):
    error = RuntimeError("no luck at https://me:hunter2@127.0.0.1/score?key=hunter2")
    sa.audit(Served(lambda _, texts: DATA[2][0] in texts and error), DATA, out="a", **QUICK)
    stored = "".join(path.read_text() for path in Path("a").iterdir())
    assert "no luck" in stored and "hunter2" not in stored


@pytest.mark.parametrize("concurrency", [1, 4])
def test_a_call_that_hangs_is_made_again(sound, concurrency):
    released = threading.Event()
    model = Served(lambda number, _: number == 5 and not released.wait(60))
    run = sa.audit(model, DATA, timeout=0.5, concurrency=concurrency, **QUICK)
    assert model.busy == 1
    released.set()
    assert records(run) == sound


def test_a_text_that_always_hangs_is_an_error():
    released = threading.Event()
    model = Served(lambda _, texts: ROWS[1][0] in texts and not released.wait(60))
    run = sa.audit(model, ROWS[:3], timeout=0.1, batch_size=1, **QUICK)
    released.set()
    assert Counter(result.reason for result in run if result.status == "error") == {
        "the model failed on this row: Hung: no answer within --timeout": 1
    }


def test_the_command_ends_though_a_call_never_does(request):
    Path("stuck.py").write_text(
        "import time, toys\n"
        "from concurrent.futures import ThreadPoolExecutor\n"
        "pauses = [999]\n"
        "def predict(texts):\n"
        "    if pauses:\n"
        "        ThreadPoolExecutor().submit(time.sleep, pauses.pop()).result()\n"
        "    return toys.sentiment(texts)\n"
    )
    command = [sys.executable, "-m", "socattack", "attack", "a charming film", "--timeout", "0.3"]
    done = subprocess.run(
        [*command, "--model", "stuck.py:predict", "--attack", "only-leet", "--json"],
        env=os.environ | {"PYTHONPATH": str(request.path.parent)},
        capture_output=True, text=True, timeout=120,
    )  # fmt: skip
    assert done.returncode == 0 and json.loads(done.stdout)["status"] == "success"


def test_one_text_is_capped_too():
    model = Served(answer=stubborn)
    result = sa.attack(model, ROWS[0][0], max_queries=7)
    assert result.status == "error" and "--max-queries" in result.reason and len(model.texts) == 7


@pytest.mark.parametrize(
    "flags",
    ["--concurrency 0", "--concurrency 9999", "--max-queries -1", "--timeout 0", "--timeout nan",
     "--max-queries 99 --workers 2"],
)  # fmt: skip
def test_a_pace_that_makes_no_sense_is_refused(cli, toy, reviews, flags):
    status, said = cli("audit", reviews, "--model", toy, *flags.split())
    assert status == 2 and flags.split()[0][2:] in said.replace("_", "-")
