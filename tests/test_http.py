"""A classifier behind HTTP. Each server is a mock on loopback, which follows its service's docs.

tests/measure/servers.py runs the real MLflow and MLServer.
"""

import json
import pickle
import threading
import time
import traceback
from pathlib import Path

import pytest
from stand_in import CLASSES, StandIn
from toys import ROWS, many_rows, sentiment

import socattack as sa
from socattack.engine import boundary
from socattack.victims.http import HttpVictim

pytestmark = pytest.mark.usefixtures("no_reports")
KEY, QUICK = "sk-test-0123456789abcdef", {"budget": 20, "progress": False}


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr(boundary, "pause", lambda *_: 0.005)
    monkeypatch.setattr(boundary, "BRIEF", 0.02)


def ranked(text):
    scores = zip(CLASSES, sentiment([text])[0], strict=True)
    return sorted(({"score": p, "label": c} for c, p in scores), key=lambda x: -x["score"])


def tei(body):
    if isinstance((given := body["inputs"])[0], str):  # a flat list is one text or one pair
        return ranked(" ".join(given))
    assert len(given) <= 32
    return [ranked(one[-1]) for one in given]


def kserve(body):
    [tensor] = body["inputs"]
    assert tensor["shape"] == [count := len(tensor["data"])] and tensor["datatype"] == "BYTES"
    flat = sum(sentiment(tensor["data"]), [])
    return {"outputs": [{"name": "proba", "shape": [count, 2], "datatype": "FP64", "data": flat}]}


def mlflow(body):
    return {"predictions": sentiment(body["inputs"])}


def mock(reply, **options):
    return StandIn(fault=lambda _, body: (200, {}, reply(body)), **options)


def outcomes(run):
    return [(r.status, r.clean, r.adversarial, r.queries, r.confidence) for r in run]


SERVERS = [
    ({"api": "tei"}, tei),
    ({"api": "huggingface"}, lambda x: ranked(x["inputs"])[: x["parameters"].get("top_k", 1)]),
    ({"api": "huggingface"}, lambda x: [ranked(x["inputs"])]),
    ({"api": "mlflow"}, mlflow),
    ({"api": "kserve"}, kserve),
    ({"request": '{"q": {text}}', "response": "a.b"}, lambda x: {"a": {"b": ranked(x["q"])}}),
    ({"request": {"q": "{texts}"}}, lambda x: sentiment(x["q"])),
]


@pytest.mark.parametrize(("settings", "reply"), SERVERS)
def test_a_served_model_gives_the_records_of_the_model_itself(settings, reply):
    with mock(reply) as server:
        run = sa.audit(server.url, ROWS, classes=CLASSES, **settings, **QUICK)
    assert outcomes(run) == outcomes(sa.audit(sentiment, ROWS, **QUICK))
    assert run.summary()["successes"] > 0


def test_the_one_score_of_a_model_with_one_output_is_not_taken_for_a_label():
    with mock(
        lambda x: [[{"label": "nice", "score": sentiment(t)[0][1]}] for t in x["inputs"]]
    ) as s:
        assert sa.attack(sa.served(s.url, api="tei"), "a charming story").status == "success"


def test_the_moderations_own_verdict_decides():
    from openai.types import moderation

    names = [field.alias or name for name, field in moderation.Categories.model_fields.items()]

    def result(text):
        scores = dict.fromkeys(names, 0.0) | {"harassment": 0.3 if "idiot" in text else 0.01}
        flags = {name: score > 0.2 for name, score in scores.items()}
        types = dict.fromkeys(names, ["text"])
        said = {"categories": flags, "category_scores": scores, "flagged": any(flags.values())}
        moderation.Moderation.model_validate(said | {"category_applied_input_types": types})
        return said

    with mock(lambda body: {"results": list(map(result, body["input"]))}) as server:
        for positive in ("flagged", "harassment"):
            won = sa.attack(server.url, "you idiot", api="moderation", positive=positive)
            assert (won.clean, won.status) == (positive, "success")


def test_a_text_stays_one_string():
    text = 'dull", "x": {texts} {context} $HOME \\ \x00 \ud83d 🔥'
    with mock(lambda _: 0.1) as server:
        sa.served(server.url, request='{"a": "<{text}>", "b": [{text}], "{text}x": 1}')([text])
    assert server.requests[0]["body"] == {"a": f"<{text}>", "b": [text], "{text}x": 1}


def test_a_pair_reaches_the_server_with_its_context_first():
    with mock(tei) as server:
        sa.attack(server.url, "a dull film", context="Any good?", api="tei", budget=3)
        with pytest.raises(sa.InputError, match="must hold {context}"):
            sa.attack(server.url, "a dull film", context="Any good?", api="mlflow")
    assert server.requests[0]["body"] == {"inputs": [["Any good?", "a dull film"]]}


@pytest.mark.parametrize("after", [0, 2])
@pytest.mark.parametrize(
    "wrong",
    [
        lambda n: "<html>marker</html>",
        lambda n: {"error": "marker"},
        lambda n: {"predictions": [[0.5, 0.5]] * (n + 1), "x": "marker"},
        lambda n: {"predictions": [None] * n, "x": "marker"},
        lambda n: {"predictions": [{"error": "marker"}] * n},
        lambda n: {"predictions": [[0.5, 0.5]] * (n - 1) + ["marker"]},
    ],
)
def test_a_reply_of_the_wrong_shape_stops_the_run_and_is_shown(wrong, after):
    def fault(number, body):
        return 200, {}, mlflow(body) if number < after else wrong(len(body["inputs"]))

    with StandIn(fault=fault) as server, pytest.raises(sa.ModelError, match="wrong shape.*marker"):
        sa.audit(server.url, ROWS, api="mlflow", classes=CLASSES, **QUICK)
    assert len(server.requests) == after + 1


def test_a_server_that_ignores_the_text_is_not_called_robust():
    with mock(lambda x: sentiment([x.get("text", "")])) as s, pytest.warns(match="same answer"):
        sa.audit(s.url, [text for text, _ in ROWS], request='{"txt": {text}}', **QUICK)


def test_a_hung_request_times_out_by_default(monkeypatch):
    monkeypatch.setattr(HttpVictim, "timeout", HttpVictim.timeout / 300)
    with mock(mlflow, delay=0.5) as server, pytest.raises(sa.ModelError, match="no answer in"):
        sa.audit(server.url, ROWS, api="mlflow", **QUICK)


def test_no_secret_reaches_a_runs_files_or_the_terminal(cli, monkeypatch):
    monkeypatch.setenv("MY_KEY", KEY)
    monkeypatch.setenv("OTHER", "in-the-body")
    Path("rows.txt").write_text("\n".join(text for text, _ in ROWS))
    echo = f"You sent {KEY}, in-the-query, in-the-body and written-out"

    def fault(number, body):
        return (400, {}, echo) if "evening" in str(body) else (200, {}, mlflow(body))

    with StandIn(fault=fault) as server:
        _, said = cli(
            *("audit", "rows.txt", "--model", f"{server.url}?key=in-the-query", "--api", "mlflow"),
            *("--header", "X-Key: $MY_KEY", "--header", "X-Pasted: written-out", "--budget", 5),
            *("--request", '{"inputs": {texts}, "api_key": "$OTHER"}', "--out", "run"),
        )
        victim = sa.served(server.url, api="tei", header="X-Key: $MY_KEY")
        server.fault = lambda *_: (200, {}, f"You sent {KEY}")
        with pytest.raises(sa.ModelError) as caught:
            victim(["a"])
    first = server.requests[0]
    assert (first["headers"]["X-Key"], first["headers"]["X-Pasted"]) == (KEY, "written-out")
    assert first["path"].endswith("in-the-query") and first["body"]["api_key"] == "in-the-body"
    said += "".join(traceback.format_exception(caught.value)) + str(pickle.dumps(victim))
    said += "".join(path.read_text() for path in Path("run").iterdir())
    assert "You sent" in said and "X-Key: $MY_KEY" in said
    assert not any(x in said for x in (KEY[:8], "in-the-query", "in-the-body", "written-out"))


def test_an_outage_loses_no_row_and_a_cap_resumes():
    rows, down, outage = many_rows(24), threading.Event(), [-1]

    def fault(number, body):
        if number == outage[0]:
            down.set()
            threading.Timer(0.3, down.clear).start()
        time.sleep(0.001)
        return "drop" if down.is_set() else (200, {}, mlflow(body))

    with StandIn(fault=fault) as server:
        settings = {"api": "mlflow", "classes": CLASSES, "out": "run", "concurrency": 4, **QUICK}
        with pytest.warns(match="--max-queries stopped"):
            sa.audit(server.url, rows, max_queries=90, **settings)
        outage[0] = len(server.requests) + 9
        run = sa.audit(server.url, rows, **settings)
    assert len(server.requests) > outage[0]
    assert outcomes(run) == outcomes(sa.audit(sentiment, rows, **QUICK))
    assert json.loads(Path("run/run.json").read_text())["model"] == server.url


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ([], "--api tei"),
        (["--api", "triton"], "kserve"),
        (["--request", "{text"], "not valid JSON"),
        (["--request", '{"a": 1}'], "must hold {text}"),
        (["--request", "[{text}, {texts}]"], "not both"),
        (["--request", '{"a": {text}, "token": "hunter2"}'], "seems to hold a secret"),
        (["--request", "[{context}, {text}]"], "--context-column"),
        (["--api", "tei", "--response", "a["], "no JMESPath"),
        (["--api", "tei", "--header", "hunter2"], "Name: $VARIABLE"),
        (["--api", "tei", "--header", "X: $hunter2"], "environment variable"),
        (["--api", "tei", "--device", "cpu"], "--device is for"),
        (["--prompt", "{text}", "--classes", "a,b"], "as --endpoint"),
        (["--model", "toy", "--api", "tei"], "--api is for a URL"),
    ],
)
def test_bad_flags_are_refused_before_anything_is_sent(cli, flags, words):
    with StandIn() as server:
        status, said = cli("audit", "--model", server.url, *flags)
    assert (status, server.requests) == (2, []) and words in said and "hunter2" not in said
