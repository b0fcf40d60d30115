"""Prompts, and the language models and adapters that run on this machine."""

import json
from pathlib import Path

import numpy as np
import peft
import pytest
import transformers as hf
from test_contract import CHAT, TEXTS, language, network, tokenizer

import socattack as sa
from socattack.victims.prompts import read_prompt

PROMPT = "Très bien: {text}\nAnswer:"


@pytest.fixture(scope="module")
def victim():
    return language(template=CHAT).model


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_prompt_reads_alike_however_it_was_saved(encoding, newline):
    Path("prompt.txt").write_text(PROMPT, encoding, newline=newline)
    messages = [{"role": "user", "content": PROMPT}]
    Path("prompt.JSON").write_text(json.dumps(messages, ensure_ascii=False), encoding)
    assert read_prompt("prompt.txt") == read_prompt("prompt.JSON") == read_prompt(PROMPT)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.txt", "Is {message} spam?", "must hold {text}"),
        ("a.txt", "Is {{text}} spam?", "single braces"),
        ("a.txt", "{text}" * 400_000, "too large"),
        ("a.json", "Is {text} spam?", "not valid JSON"),
        ("a.json", '[{"content": "{text}"}]', "a role and a content"),
    ],
    ids=range(5),
)
def test_a_bad_prompt_is_refused_with_its_cause(name, content, cause):
    Path(name).write_text(content)
    with pytest.raises(sa.InputError, match=cause):
        sa.prompted("never loaded", name, ["ham", "spam"])


def test_chat_tokens_in_a_row_stay_text(victim):
    victim.chat.tokenizer.add_special_tokens({"additional_special_tokens": ["[CLS]", "[SEP]"]})
    chat = sa.prompted((victim.model, victim.chat.tokenizer), "a {text} a", victim.classes).chat
    marks = [token for token in chat("good [SEP] [CLS] {context} awful") if token in (2, 3)]
    assert marks == [2, 3]


def test_the_shared_start_is_read_once_and_changes_no_score(victim):
    read = []
    embed = victim.model.get_input_embeddings()
    hook = embed.register_forward_hook(lambda _, ids, out: read.append(ids[0].numel()))
    quick, slow = (
        sa.prompted((victim.model, victim.chat.tokenizer), "so " * 20 + "{text}", victim.classes)
        for _ in range(2)
    )
    slow.shared, found = None, []
    for one in (quick, slow):
        one(["good"])
        read.clear()
        found.append((one(TEXTS), sum(read)))
    hook.remove()
    assert np.allclose(found[0][0], found[1][0], atol=1e-3) and 3 * found[0][1] < found[1][1]


def test_one_command_audits_a_local_model_and_a_long_row_costs_itself_alone(cli, victim):
    for part in (victim.model, victim.chat.tokenizer):
        part.save_pretrained("model")
    Path("prompt.txt").write_text("a not a {text} a")
    Path("rows.txt").write_text("\n".join([*TEXTS[:5], "good " * 60]))
    flags = "--model model --prompt prompt.txt --classes good,awful --budget 3 --out run"
    status, said = cli("audit", "rows.txt", *flags.split())
    assert status == 0 and "can send up to" in said and "tokens" in said
    assert [result.status == "error" for result in sa.load_run("run")] == [False] * 5 + [True]


def test_an_adapter_that_brings_no_head_for_a_bare_base_is_refused():
    for part in (network().base_model, tokenizer()):
        part.save_pretrained("base")
    lora = peft.LoraConfig(target_modules=["query"])
    peft.get_peft_model(hf.AutoModel.from_pretrained("base"), lora).save_pretrained("adapter")
    with pytest.raises(sa.ModelError, match="adapter|no trained classifier"):
        sa.audit("adapter", TEXTS)


def with_template(victim, ending):
    reader = tokenizer(marks=False, window=48)
    reader.chat_template = CHAT + ending
    return victim.model, reader


@pytest.mark.parametrize("ending", [" <think>\n", "[THINK]", " <think>Okay,"])
def test_a_template_that_opens_the_reasoning_is_refused(victim, ending):
    with pytest.raises(sa.ModelError, match="reasons before it answers.*--endpoint"):
        sa.prompted(with_template(victim, ending), "a {text} a", victim.classes)


def test_a_template_that_switches_the_reasoning_off_is_scored(victim):
    parts = with_template(victim, " <think>\n\n</think>\n\n")
    assert sa.prompted(parts, "{text} no <think>", victim.classes)(["good"]).shape == (1, 2)


def test_a_model_that_opens_the_reasoning_itself_gives_no_verdict():
    own = language(template=CHAT).model
    model, reader = own.model, own.chat.tokenizer
    reader.add_tokens(["<think>"])
    model.lm_head.bias.data[reader.convert_tokens_to_ids("<think>")] = 100
    with pytest.raises(sa.ModelError, match="reasons before it answers"):
        sa.audit(sa.prompted((model, reader), "a {text} a", own.classes), TEXTS[:3])
