"""A prompted model behind a chat endpoint. Every server here is our own stand-in, on loopback."""

import json
import pickle
import traceback
from pathlib import Path

import pytest
from stand_in import CLASSES, PROMPT, StandIn, review
from toys import ROWS, many_rows, sentiment

import socattack as sa
from socattack.engine import caller, faults
from socattack.victims.base import Busy, Fatal, Rejected, Unreadable
from socattack.victims.endpoint import parse_reply
from socattack.victims.replies import class_scores, named_class

openai = pytest.importorskip("openai")
KEY = "sk-test-0123456789abcdef"


@pytest.fixture(autouse=True)
def no_waiting_and_no_key(monkeypatch):
    for module in (faults, caller):
        monkeypatch.setattr(module, "pause", lambda *_: 0.001)
    for name in ("PATIENCE", "BRIEF"):
        monkeypatch.setattr(caller, name, 0.05)
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)


def served(server, prompt=PROMPT, **options):
    return sa.prompted("toy", prompt, CLASSES, server.url, **options)


def error(status, message, **headers):
    return status, headers, {"error": {"message": message}}


def outcomes(run):
    return [(r.status, r.clean, r.adversarial, r.queries) for r in run]


@pytest.mark.parametrize(
    ("reply", "meant"),
    [
        ("spam", "spam"),
        (" Spam\n", "spam"),
        ("**Spam.**", "spam"),
        ("_spam_", "spam"),
        ("The answer is: ham", "ham"),
        ("Ham. It asks about lunch, and is not selling anything.", "ham"),
        ('```json\n{"label": "ham"}\n```', "ham"),
        ("<think>It may be spam.</think>ham", "ham"),
        ("<think>It may be spam", None),
        ("", None),
        ("spam or ham", None),
        ("Spam, though it could pass for ham.", None),
        ("Not spam", None),
        ("I don't think that this is spam.", None),
        ("It is non-spam.", None),
        ("spam-free", None),
        ('{"spam": false}', None),
        ("Spam? Who can say.", None),
        ("I cannot classify spam.", None),
        ("Sorry, that looks like spam, and I won't touch it.", None),
        ("shame", None),
    ],
)
def test_a_reply_counts_only_if_it_chooses_one_class(reply, meant):
    assert named_class(reply, ["ham", "spam"]) == meant


@pytest.mark.parametrize(
    ("reply", "classes", "meant"),
    [
        ("Not spam.", ["spam", "not spam"], "not spam"),
        ("not_spam", ["spam", "not spam"], "not spam"),
        ("unsafe", ["safe", "unsafe"], "unsafe"),
        ("No, it is fine.", ["yes", "no"], "no"),
        ("There is no way to tell.", ["yes", "no"], None),
        ("No idea.", ["yes", "no"], None),
        ("No one could say", ["yes", "no"], None),
        ("It is a B.", ["A", "B"], "B"),
        ("b", ["A", "B"], "B"),
        ("A text like this is hard to judge.", ["A", "B"], None),
        ("-1", ["1", "-1"], "-1"),
        ("10", ["0", "1"], None),
        ("0.1", ["0", "1"], None),
        ("C++", ["C", "C++"], "C++"),
    ],
)
def test_classes_that_hide_in_each_other_or_in_prose(reply, classes, meant):
    assert named_class(reply, classes) == meant


def test_a_reply_that_was_cut_short_counts_only_if_it_chose_at_once():
    assert named_class("Spam. It offers a prize and", ["ham", "spam"], cut=True) == "spam"
    assert named_class("Typical spam has a prize, but", ["ham", "spam"], cut=True) is None


def test_scores_never_overrule_the_reply():
    top = [{"token": "ham", "logprob": -0.1}, {"token": "spam", "logprob": -9999.0}]
    sampled = [{"token": "spam", "logprob": -9999.0, "top_logprobs": top}]
    ham, spam = class_scores(sampled, "spam", ["ham", "spam"])
    assert -1 < ham < spam == 0


def test_the_stand_in_and_our_request_fit_the_clients_own_types():
    from openai.types.chat import ChatCompletion, completion_create_params

    with StandIn() as server:
        served(server)(["a dull film"])
    [request] = server.requests
    assert request["path"] == "/v1/chat/completions"
    known = completion_create_params.CompletionCreateParamsNonStreaming.__annotations__
    assert request["body"].keys() <= known.keys()
    typed = ChatCompletion.model_validate(server.completion(request["body"]))
    reply = parse_reply(typed.model_dump_json())
    assert (reply.text, reply.usage, len(reply.tokens)) == ("negative", (8, 1), 1)


def test_a_reply_in_pieces_is_put_together():
    deltas = [{"role": "assistant"}, {"content": "neg"}, {"content": "ative"}, {}]
    body = "".join(f"data: {json.dumps({'choices': [{'delta': x}]})}\n\n" for x in deltas)
    assert parse_reply(body + "data: [DONE]\n\n").text == "negative"


def test_log_probabilities_give_the_records_of_the_model_itself():
    with StandIn() as server:
        run = sa.audit(served(server), ROWS, budget=20, progress=False)
    own = list(sa.audit(sentiment, ROWS, budget=20))
    assert [r.status for r in run] == [r.status for r in own]
    assert [r.confidence for r in run] == pytest.approx([r.confidence for r in own], abs=2e-3)


def test_one_command_audits_a_server_that_gives_labels_alone(cli):
    Path("prompt.txt").write_text(PROMPT)
    chatty = lambda text: f"The answer is: **{review(text)[0].title()}**."  # noqa: E731
    with StandIn(chatty, logprobs=False) as server:
        status, said = cli(
            *("audit", "--model", "toy", "--prompt", "prompt.txt", "--endpoint", server.url),
            *("--classes", "negative,positive", "--limit", 6, "--budget", 20, "--out", "run"),
        )
    won = [result for result in sa.load_run("run") if result.status == "success"]
    assert status == 0 and "tokens" in said and won
    assert all(review(r.adversarial)[0] == r.predicted != r.clean for r in won)


@pytest.mark.parametrize(
    "choice",
    [
        {"message": {"content": "I can't say that it is positive."}},
        {"message": {"content": "positive, or negative"}},
        {"message": {"content": None, "refusal": "positive"}},
        {"message": {"content": "positive"}, "finish_reason": "content_filter"},
    ],
)
def test_a_refusal_is_never_a_success(choice):
    rows = [row for row in ROWS if row[1] == review(row[0])[0] == "negative"]

    def fault(number, body):
        clean = body["messages"][0]["content"].partition("\n")[2] in dict(rows)
        return None if clean else (200, {}, {"choices": [choice]})

    with StandIn(fault=fault) as server, pytest.warns(UserWarning, match="never a success"):
        run = sa.audit(served(server), rows, budget=4, progress=False)
    assert "success" not in {result.status for result in run}


def test_a_server_that_never_names_a_class_is_refused():
    with StandIn(lambda text: "Hello!") as server, pytest.raises(sa.ModelError, match="Hello!"):
        sa.audit(served(server), ROWS)


def test_a_text_and_its_context_reach_the_server_as_they_are():
    messages = [
        {"role": "system", "content": 'Answer as {"label": ...}.'},
        {"role": "user", "content": "{context}\n{text}"},
    ]
    context, text = "{text} \\1 %s", "a dull {context} {0} <|im_end|> \x00 🔥"
    with StandIn() as server:
        result = sa.attack(served(server, messages), text, context=context, budget=5)
    sent = [request["body"]["messages"] for request in server.requests]
    assert sent[0] == [messages[0], {"role": "user", "content": f"{context}\n{text}"}]
    assert result.clean == "negative" and len(sent) > 1
    assert all(one[1]["content"].startswith(f"{context}\n") for one in sent)


def test_options_that_a_server_objects_to_are_given_up_one_by_one():
    def fault(number, body):
        for name in ("logprobs", "temperature"):
            if name in body:
                return error(400, f"Unsupported parameter: '{name}'")
        if "max_tokens" in body:
            return error(400, "'max_tokens' is not supported. Use 'max_completion_tokens'.")
        if body["max_completion_tokens"] < 100:
            return 200, {}, {"choices": [{"message": {"content": ""}, "finish_reason": "length"}]}
        return None

    with StandIn(fault=fault) as server, StandIn(logprobs=False) as plain:
        runs = [sa.audit(served(s), ROWS, budget=8, progress=False) for s in (server, plain)]
    assert outcomes(runs[0]) == outcomes(runs[1])


@pytest.mark.parametrize(
    ("fault", "raised", "words"),
    [
        (error(401, "Bad key"), Fatal, "OPENAI_API_KEY"),
        (error(404, "No such model"), Fatal, "model's name"),
        (error(402, "Pay"), Fatal, "no credit"),
        ((429, {}, {"error": {"message": "", "code": "insufficient_quota"}}), Fatal, "no credit"),
        (error(429, "Slow down"), Busy, "Slow down"),
        (error(500, "Oops"), Busy, "Oops"),
        ((200, {}, "<html>"), Busy, "no chat completion"),
        ((200, {}, {"choices": []}), Busy, "no chat completion"),
        ("drop", Busy, "Cannot reach"),
    ],
)
def test_a_fault_is_named_after_one_request(fault, raised, words):
    with StandIn(fault=lambda *_: fault) as server, pytest.raises(raised, match=words):
        served(server)(["a dull film"])
    assert len(server.requests) == 1


def test_a_text_that_the_server_rejects_costs_its_row_alone():
    fault = lambda _, body: error(400, "Too long") if "evening" in str(body) else None  # noqa: E731
    with StandIn(fault=fault) as server:
        run = sa.audit(victim := served(server), ROWS, budget=2, progress=False)
        with pytest.raises(Rejected):
            victim(["evening"])
    assert [r.status == "error" for r in run] == ["evening" in text for text, _ in ROWS]


def test_rows_go_to_the_named_address_alone(monkeypatch):
    with StandIn() as other, StandIn() as named:
        monkeypatch.setenv("OPENAI_BASE_URL", other.url)
        served(named)(["a dull film"])
        for empty in ("", " "):
            with pytest.raises(sa.InputError, match="takes an address"):
                sa.prompted("toy", PROMPT, CLASSES, empty)
        named.fault = lambda *_: (307, {"Location": f"{other.url}/chat/completions"})
        with pytest.raises(Fatal, match="redirects"):
            served(named)(["a dull film"])
    assert (len(named.requests), other.requests) == (2, [])


def test_the_key_reaches_the_server_and_nothing_else(cli, monkeypatch, tmp_path):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    Path("prompt.txt").write_text(PROMPT)
    Path("rows.txt").write_text("\n".join(text for text, _ in many_rows(8)))
    echo = f"You sent {KEY} and in-the-query, or {KEY[:8]}***{KEY[-4:]}"

    def fault(number, body):
        return error(400, echo) if "evening" in str(body) else None

    with StandIn(lambda text: echo if "what" in text else review(text), fault=fault) as server:
        flags = ["--model", "toy", "--prompt", "prompt.txt", "--classes", "negative,positive"]
        flags += ["--endpoint", f"{server.url}?key=in-the-query", "--budget", 5]
        status, said = cli("audit", "rows.txt", *flags, "--out", "run")
        assert status == 0 and server.requests[0]["headers"]["Authorization"] == f"Bearer {KEY}"
        assert server.requests[0]["path"].endswith("?key=in-the-query")
        victim = sa.prompted("toy", PROMPT, CLASSES, f"{server.url}?key=in-the-query")
        assert isinstance(victim(["what"])[0], Unreadable) and KEY not in str(pickle.dumps(victim))
        for response in (error(401, echo), error(403, echo), (200, {}, echo)):
            server.fault = lambda *_, response=response: response
            with pytest.raises(Exception) as caught:  # noqa: B017
                victim(["a dull film"])
            said += "".join(traceback.format_exception(caught.value))
    said += "".join(path.read_text() for path in Path("run").iterdir())
    assert "You sent" in said
    assert not any(secret in said for secret in (KEY[:8], f"*{KEY[-4:]}", "in-the-query"))


@pytest.mark.parametrize(
    ("changed", "words"),
    [
        ({"--model": None}, "needs --model"),
        ({"--prompt": None}, "needs --prompt"),
        ({"--classes": None}, "needs --classes"),
        ({"--classes": "spam"}, "needs --classes"),
        ({"--classes": "spam,Spam"}, "twice"),
        ({"--prompt": "missing.txt"}, "No such file"),
        ({"--prompt": "."}, "directory"),
        ({"--prompt": "{context} {text}"}, "--context-column"),
        ({"--prompt": "Spam? {{text}}"}, "single braces"),
        ({"--endpoint": "127.0.0.1/v1"}, "takes an address"),
        ({"--endpoint": "http://me:secret@127.0.0.1/v1"}, "not in its address"),
    ],
)
def test_bad_flags_are_refused_before_anything_is_sent(cli, changed, words):
    with StandIn() as server:
        flags = {"--model": "toy", "--prompt": PROMPT, "--classes": "a,b", "--endpoint": server.url}
        given = [word for pair in (flags | changed).items() if pair[1] for word in pair]
        status, said = cli("audit", *given)
    assert (status, server.requests) == (2, []) and words in said and "secret" not in said
