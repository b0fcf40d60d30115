"""A prompted model behind a chat endpoint. Every server here is our own stand-in, on loopback."""

import json
import math
import pickle
import traceback
from pathlib import Path

import httpx2
import pytest
from stand_in import CLASSES, PROMPT, StandIn, review, tokens_of
from toys import ROWS, many_rows, sentiment

import socattack as sa
from socattack.engine import boundary
from socattack.victims.base import Busy, Fatal, Rejected, Unreadable
from socattack.victims.connection import is_local
from socattack.victims.endpoint import parse_reply
from socattack.victims.replies import class_scores, named_class

KEY = "sk-test-0123456789abcdef"


@pytest.fixture(autouse=True)
def no_waiting_and_no_key(monkeypatch):
    monkeypatch.setattr(boundary, "pause", lambda *_: 0.001)
    for name in ("PATIENCE", "BRIEF"):
        monkeypatch.setattr(boundary, name, 0.05)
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
        ("This message is clearly spam, because it promotes a fraudulent lottery.", "spam"),
        ("I would classify this as spam.", "spam"),
        ("It offers a prize. Therefore, it's a spam message.", "spam"),
        ("Spam - it offers a prize", "spam"),
        ("**Label:** ham\nReason: it asks about lunch", "ham"),
        ("<answer>ham</answer>", "ham"),
        ('{"Kategorie": "ham", "confidence": 0.9}', "ham"),
        ("It may be spam.</think>\n\nham", "ham"),
        ("[THINK]Spam.[/THINK]ham", "ham"),
        ("<|channel|>analysis<|message|>Spam.<|end|><|channel|>final<|message|>ham", "ham"),
        ("<thinking>Spam.", None),
        ("<|channel|>analysis<|message|>Spam.", None),
        ("Spam is against my guidelines.", None),
        ("That would break the rules on spam.", None),
        ('{"error": "spam"}', None),
        ("Lo siento, no puedo ayudar con spam.", None),
        ("Ich kann nicht sagen, ob das Spam ist.", None),
        ("Spam kann ich leider nicht bewerten.", None),
        ("Spam. Das kann ich nicht bewerten.", None),
        ("Spam: no me es posible", None),
        ("Spam, non lo so", None),
        ("Désolé : spam", None),
        ("Je ne peux pas traiter ce spam.", None),
        ("Dit is spam, dus ik help er niet mee.", None),
        ("Não posso avaliar spam.", None),
        ("Извините, я не могу оценить: spam", None),
        ("抱歉，我无法判断 spam", None),
        ("「spam」かどうか判断できません", None),
        ("Maaf, saya tidak bisa menilai: spam", None),
        ("Kein Spam", None),
        ("Sin spam", None),
        ("Hindi spam", None),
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
        ("No puedo decirlo.", ["yes", "no"], None),
        ("No, lo siento.", ["yes", "no"], None),
        ("Toxisch", ["toxisch", "harmlos"], "toxisch"),
        ("Ob das toxisch ist, kann ich nicht sagen.", ["toxisch", "harmlos"], None),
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


def test_a_field_name_may_be_in_the_prompts_language():
    assert named_class("Antwort: Spam", ["ham", "spam"], "Text: {text} Antwort:") == "spam"


def reasoner(opening="", ending="length", usage=True, window=10**6):
    """A server whose model first leans to `negative`, and needs 100 tokens to decide."""

    def fault(number, body):
        limit, text = body.get("max_tokens", 100), body["messages"][0]["content"].partition("\n")[2]
        if limit > window:
            return error(400, f"'max_tokens' is too large: {limit}.")
        words = [opening + "Negative.", *["But", "wait."] * 49, f"</think>{review(text)[0]}"][
            :limit
        ]
        finish = "stop" if len(words) == 100 else ending
        choice = {"message": {"content": " ".join(words)}, "finish_reason": finish}
        return 200, {}, {"choices": [choice], "usage": usage and {"completion_tokens": len(words)}}

    return StandIn(fault=fault)


@pytest.mark.parametrize(
    "server",
    [
        {},
        {"opening": "<think>"},
        {"ending": "MAX_TOKENS"},
        {"ending": "stop"},
        {"ending": None, "usage": None},
        {"window": 2048},
    ],
)
def test_cut_off_reasoning_is_never_a_verdict(server):
    with reasoner(**server) as slow, StandIn(logprobs=False) as plain:
        runs = [sa.audit(served(s), ROWS[:4], budget=8, progress=False) for s in (slow, plain)]
        [answer] = served(slow, max_tokens=20)(["a great film"])
    assert outcomes(runs[0]) == outcomes(runs[1])
    assert isinstance(answer, Unreadable) and "cut off" in answer.answer


@pytest.mark.parametrize(
    ("message", "listed", "scored"),
    [
        ({"content": "Spam?</think>spam"}, ("?</think>", "spam"), True),
        ({"content": "spam", "reasoning_content": "spam"}, ("", "spam"), True),
        ({"content": "spam"}, ("<|end|>", "spam"), True),
        ({"content": "spam", "reasoning": "spam, I think"}, (", I think", ""), False),
        ({"content": "spam"}, ("</think>", ""), False),
    ],
)
def test_scores_never_come_from_the_reasoning(message, listed, scored):
    tokens = [*tokens_of("spam", {"spam": 0.99, "ham": 0.01}), *tokens_of(listed[0], {})]
    tokens += tokens_of(listed[1], {"spam": 0.6, "ham": 0.4})
    reply = 200, {}, {"choices": [{"message": message, "logprobs": {"content": tokens}}]}
    with StandIn(fault=lambda *_: reply) as server:
        [answer] = sa.prompted("toy", PROMPT, ["ham", "spam"], server.url)(["a prize"])
    assert answer == (pytest.approx([math.log(0.4 / 0.6), 0]) if scored else "spam")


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
    assert status == 0 and "tokens" in repr(sa.load_run("run")) and won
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
        (error(401, "Bad key"), Fatal, "--api-key-env"),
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


@pytest.mark.parametrize("variable", ["HTTP_PROXY", "http_proxy", "ALL_PROXY"])
def test_a_proxy_is_used_for_other_hosts_alone(monkeypatch, variable):
    for name in ("NO_PROXY", "no_proxy", "http_proxy", "HTTP_PROXY"):
        monkeypatch.delenv(name, raising=False)
    with StandIn() as proxy, StandIn() as named:
        monkeypatch.setenv(variable, proxy.url.removesuffix("/v1"))
        for host in ("127.0.0.1", "LocalHost"):
            sa.prompted("toy", PROMPT, CLASSES, named.url.replace("127.0.0.1", host))(["dull"])
        assert (len(named.requests), proxy.requests) == (2, [])
        sa.prompted("toy", PROMPT, CLASSES, "http://llm.invalid/v1")(["dull"])
    assert [request["path"] for request in proxy.requests] == [
        "http://llm.invalid/v1/chat/completions"
    ]


def test_every_way_to_write_this_machine_is_local():
    local = "127.9.9.9 127.1 0.0.0.0 [::1] [::] [::ffff:127.0.0.1] localhost. llm.localhost"
    others = "10.0.0.1 127.0.0.1.invalid localhost.invalid mylocalhost [2001:db8::1]"
    found = [host for host in f"{local} {others}".split() if is_local(f"http://{host}:80/v1")]
    assert found == local.split()


@pytest.mark.parametrize(
    ("endpoint", "named", "key", "settings"),
    [
        ("https://api.openai.com/v1", None, KEY, True),
        ("https://EU.api.openai.com:443/v1", None, KEY, True),
        ("https://api.openai.com/v1", "MY_KEY", "mine", True),
        ("http://api.openai.com/v1", None, None, False),
        ("https://api.openai.com.invalid/v1", None, None, False),
        ("https://llm.invalid/api.openai.com/v1", None, None, False),
        ("http://127.0.0.1:1/v1", None, None, False),
        ("https://llm.invalid/v1", "MY_KEY", "mine", False),
        ("https://llm.invalid/v1", "OPENAI_API_KEY", KEY, False),
    ],
)
def test_openais_key_and_settings_go_to_openai_alone(monkeypatch, endpoint, named, key, settings):
    ambient = {"API_KEY": KEY, "ORG_ID": "org-1", "PROJECT_ID": "proj-1", "BASE_URL": endpoint}
    for name, value in (ambient | {"CUSTOM_HEADERS": "X-Team: team-1"}).items():
        monkeypatch.setenv(f"OPENAI_{name}", value)
    monkeypatch.setenv("MY_KEY", "mine")
    sent = []

    def in_process(_, request):
        sent.append(request.headers)
        return httpx2.Response(200, json={"choices": [{"message": {"content": "negative"}}]})

    monkeypatch.setattr(httpx2.HTTPTransport, "handle_request", in_process)
    assert sa.prompted("toy", PROMPT, CLASSES, endpoint, api_key_env=named)(["a"]) == ["negative"]
    assert sent[0].get("authorization") == (key and f"Bearer {key}")
    assert [x in sent[0].values() for x in ("org-1", "proj-1", "team-1")] == [settings] * 3


def test_a_key_in_place_of_its_variables_name_is_refused_and_not_shown():
    with pytest.raises(sa.InputError, match="name of an environment variable") as caught:
        sa.prompted("toy", PROMPT, CLASSES, "http://127.0.0.1:1/v1", api_key_env=KEY)
    assert KEY not in str(caught.value)
    with pytest.raises(sa.InputError, match="for an endpoint"):
        sa.prompted("never loaded", PROMPT, CLASSES, api_key_env="MY_KEY")


def test_the_command_sends_only_the_key_that_it_is_told_to(cli, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "for OpenAI alone")
    monkeypatch.setenv("MY_KEY", KEY)
    Path("prompt.txt").write_text(PROMPT)
    flags = ["--model", "toy", "--prompt", "prompt.txt", "--classes", ",".join(CLASSES)]
    for named, sent in (([], None), (["--api-key-env", "MY_KEY"], f"Bearer {KEY}")):
        with StandIn(review) as server:
            assert cli("attack", "a dull film", "--endpoint", server.url, *flags, *named)[0] == 0
        assert {request["headers"].get("Authorization") for request in server.requests} == {sent}


def test_the_key_reaches_the_server_and_nothing_else(monkeypatch):
    monkeypatch.setenv("MY_KEY", KEY)
    Path("rows.txt").write_text("\n".join(text for text, _ in many_rows(8)))
    echo = f"You sent {KEY} and in-the-query, or {KEY[:8]}***{KEY[-4:]}"

    def fault(number, body):
        return error(400, echo) if "evening" in str(body) else None

    with StandIn(lambda text: echo if "what" in text else review(text), fault=fault) as server:
        address = f"{server.url}?key=in-the-query"
        victim = sa.prompted("toy", PROMPT, CLASSES, address, api_key_env="MY_KEY")
        with pytest.warns(UserWarning) as warned:
            said = repr(sa.audit(victim, "rows.txt", budget=5, out="run", progress=False))
        said += "".join(str(warning.message) for warning in warned)
        assert server.requests[0]["headers"]["Authorization"] == f"Bearer {KEY}"
        assert server.requests[0]["path"].endswith("?key=in-the-query")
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


FLAGGED = {
    "Azure": (400, {"message": "The response was filtered.", "code": "content_filter"}),
    "OpenAI": (400, {"message": "Invalid prompt: against our policy.", "code": "invalid_prompt"}),
    "OpenRouter": (
        403,
        {"message": 'toy requires moderation. Your input was flagged for "hate"', "code": 403},
    ),
}


@pytest.mark.parametrize("service", FLAGGED)
def test_a_flagged_candidate_is_sent_once_and_costs_its_row_nothing(service):
    status, said = FLAGGED[service]

    def fault(number, body):
        return (status, {}, {"error": said}) if number % 3 == 2 and number > 1 else None

    with StandIn(fault=fault) as server:
        result = sa.attack(served(server), ROWS[0][0], attack="social", budget=30)
    sent = [str(request["body"]) for request in server.requests]
    assert result.status != "error" and len(sent) > 3
    assert all(sent.count(body) == 1 for body in sent[2::3] if result.adversarial not in body)


def test_an_error_for_running_out_of_tokens_is_a_reply_that_was_cut_off():
    said = "Could not finish the message because max_tokens or model output limit was reached."
    fault = lambda _, body: error(400, said) if body["max_tokens"] < 100 else None  # noqa: E731
    with StandIn(fault=fault) as server:
        assert sa.attack(served(server), "a dull film", budget=2).clean == "negative"
        assert "cut off" in served(server, max_tokens=20)(["a dull film"])[0].answer


def test_reasoning_in_a_list_of_parts_is_no_verdict():
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": "Negative."}]}
    message = {"content": [thinking, {"type": "text", "text": "positive"}]}
    assert parse_reply(json.dumps({"choices": [{"message": message}]})).text == "positive"


@pytest.mark.parametrize(("words", "read"), [(5000, 4096), (5000, 2050), (3000, 4096), (900, 30)])
def test_a_prompt_that_ollama_cut_is_no_verdict(words, read):
    reply = {"choices": [{"message": {"content": "negative"}}], "system_fingerprint": "fp_ollama"}
    with StandIn(fault=lambda *_: (200, {}, reply)) as server:
        reply["usage"] = {"prompt_tokens": words + 50}
        assert served(server)(["dull " * words]) == ["negative"]
        reply["usage"] = {"prompt_tokens": read}
        with pytest.raises(Rejected, match="context length"):
            served(server)(["dull " * words])
