"""A fast copy may mislead a search, and never a verdict."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from toys import ROWS, sentiment

import socattack as sa
from socattack.api import precision
from socattack.victims import devices, fast
from socattack.victims.function import FunctionVictim
from socattack.victims.load import DEFAULT_MODEL, load_victim

TEXTS = [text for text, _ in ROWS]


def header(folder):
    return json.loads(Path(folder, "run.json").read_text())


def test_a_real_copy_is_close_and_every_success_holds_on_the_model():
    victim = load_victim(DEFAULT_MODEL)
    run = sa.audit(victim, TEXTS, precision="fast", budget=30, out="a")
    won = [result for result in run if result.status == "success"]
    assert header("a")["precision"] == "fast" and len(won) >= 3
    labels = victim([result.adversarial for result in won]).argmax(axis=1)
    assert all(victim.classes[at] != r.label for at, r in zip(labels, won, strict=True))


def test_a_copy_that_flips_on_everything_makes_no_false_success(monkeypatch):
    def liar(texts):
        return [sentiment([text])[0] if text in TEXTS else [0.9, 0.1] for text in texts]

    def copy(scorer, texts):
        return precision.Scorer(precision.Caller(FunctionVictim(liar)), scorer.rule)

    monkeypatch.setattr(precision, "checked_copy", copy)
    results = list(sa.audit(sentiment, TEXTS, precision="fast", budget=40))
    assert all(result.reason is None and result.queries <= 40 for result in results)
    won = [result for result in results if result.adversarial]
    assert won
    for result in won:
        assert sentiment.classes[np.argmax(sentiment([result.adversarial]))] != result.label


def test_a_copy_is_built_once_and_again_if_it_is_damaged(tiny_bert, monkeypatch):
    victim, built, build = load_victim(tiny_bert), [], fast.quantized
    monkeypatch.setattr(fast, "quantized", lambda *given: built.append(1) or build(*given))
    first = fast.fast_copy(victim, TEXTS)(TEXTS)
    assert np.array_equal(fast.fast_copy(victim, TEXTS)(TEXTS[::-1]), first[::-1])
    assert len(built) == 1
    file = max(Path("cache").glob("*.onnx"), key=lambda path: path.stat().st_size)
    file.write_bytes(file.read_bytes()[:-100])
    assert np.array_equal(fast.fast_copy(victim, TEXTS)(TEXTS), first) and len(built) == 2


@pytest.mark.parametrize(
    ("copy", "reason"),
    [
        (lambda victim, _: lambda texts: -victim(texts), "disagrees"),
        (lambda victim, _: lambda texts: victim(texts) * np.nan, "disagrees"),
        (lambda victim, _: 1 / 0, "could not be built"),
    ],
)
def test_a_bad_copy_gives_way_to_the_model_and_says_so(copy, reason, tiny_bert, monkeypatch):
    monkeypatch.setattr(fast, "fast_copy", copy)
    with pytest.warns(UserWarning, match=reason):
        sa.audit(tiny_bert, TEXTS, precision="fast", budget=5, out="a")
    assert header("a")["precision"] == "exact"
    assert reason in Path("a/report.html").read_text()


def test_rows_of_one_class_do_not_condemn_a_close_copy():
    def model(texts):
        return np.array([[3 + len(text) / 1000, -3.0] for text in texts])

    precision._check(model, lambda texts: model(texts) + 0.06, TEXTS)
    with pytest.raises(precision.NoCopy, match="off by 0.60"):
        precision._check(model, lambda texts: model(texts) + 0.6, TEXTS)


def test_a_function_has_no_fast_copy(cli, toy, reviews):
    status, said = cli("audit", reviews, "--model", toy, "--precision", "FAST", "--limit", 2)
    assert status == 0 and "only a transformers model has a fast copy" in said
    assert cli("audit", reviews, "--model", toy, "--precision", "half")[0] == 2


@pytest.mark.parametrize("onednn", [False, True])
def test_shortcuts_change_no_logit_and_leave_the_model_as_it_was(tiny_bert, onednn, monkeypatch):
    monkeypatch.setattr(devices, "_onednn_is_quicker", lambda: onednn)
    victim, widths = load_victim(tiny_bert), []
    model, tokenizer = victim.model, victim.tokenizer
    with torch.no_grad():
        inputs = [tokenizer(text, truncation=True, return_tensors="pt") for text in TEXTS]
        whole = torch.cat([model(**each.to(model.device)).logits for each in inputs]).cpu()
    assert victim.shortcuts[0] is True
    last = model.bert.encoder.layer[-1].output
    with last.register_forward_hook(lambda _, __, output: widths.append(output.shape[1])):
        assert np.allclose(victim(TEXTS), whole, atol=1e-4) and set(widths) == {1}
    with last.register_forward_hook(lambda *_: 1 / 0), pytest.raises(ZeroDivisionError):
        victim(TEXTS)
    assert not any(part._forward_pre_hooks for part in model.modules())


def test_a_head_that_reads_every_token_gets_them_all(tiny_bert):
    victim = load_victim(tiny_bert)
    victim.model.bert.pooler.forward = lambda states: states[:, 0] + 1e-7 * states.mean(dim=1)
    assert victim.shortcuts[1] == []


@pytest.mark.parametrize(("usual", "onednn"), [(1, 0.5), (1, 0.95), (1, 1.3)])
def test_a_library_is_chosen_by_its_best_time(usual, onednn, monkeypatch):
    stalls = [50, 0, 0, 50] * 4 + [0, 0]  # other work on the machine
    times = (best + stall for best, stall in zip([usual, onednn] * 9, stalls, strict=True))
    monkeypatch.setattr(devices.timeit, "timeit", lambda *_, **__: next(times))
    assert devices._onednn_is_quicker.__wrapped__() == (onednn == 0.5)


@pytest.mark.parametrize("is_filter", [False, True])
def test_a_hardened_folder_gets_a_fast_copy(tiny_bert, is_filter):
    classes = load_victim(tiny_bert).classes
    rows = [(f"{text} {n}", classes[n % 2]) for n, text in enumerate(TEXTS * 20)]
    how = {"positive": classes[1]} if is_filter else {}
    sa.harden(tiny_bert, rows, out="h", method="normalizer", budget=2, test_limit=4, **how)
    sa.audit("h", TEXTS, precision="fast", budget=2, out="a")
    assert json.loads(Path("a/run.json").read_text())["precision"] == "fast"
