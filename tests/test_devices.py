"""Where a local model runs, and in which floats. Only the CPU and the disk are tried here."""

import numpy as np
import pytest
import torch
import transformers as hf
from toys import ROWS, many_rows, sentiment

import socattack as sa
from socattack.api import precision
from socattack.victims import pretrained
from socattack.victims.function import FunctionVictim
from socattack.victims.load import load_victim

pytestmark = pytest.mark.usefixtures("no_reports")
TEXTS = [text for text, _ in ROWS]


def test_only_a_large_checkpoint_stays_in_16_bits(tiny_bert, monkeypatch):
    half = load_victim(tiny_bert, dtype="bfloat16", device="cpu")
    half.model.save_pretrained("half")
    half.tokenizer.save_pretrained("half")
    assert load_victim("half").model.dtype == torch.float32
    monkeypatch.setattr(pretrained, "LARGE", 1000)
    assert load_victim("half").model.dtype == half.model.dtype == torch.bfloat16
    assert load_victim(tiny_bert).model.dtype == torch.float32
    assert load_victim("half", dtype="float32").model.dtype == torch.float32
    assert sa.audit("half", TEXTS[:2], budget=5, device="auto").summary()["errors"] == 0


@pytest.mark.parametrize("device", ["cuda:99", "gpu", "meta"])
def test_a_device_that_is_not_there_is_refused(tiny_bert, device):
    with pytest.raises(sa.InputError, match=f"Cannot use --device {device}"):
        load_victim(tiny_bert, device=device)


def test_an_offloaded_classifier_is_the_same_model(tiny_bert):
    whole = load_victim(tiny_bert)
    model = hf.AutoModelForSequenceClassification.from_pretrained(
        tiny_bert,
        device_map={"bert": "disk", "dropout": "cpu", "classifier": "cpu"},
        offload_folder="disk",
    )
    victim = load_victim((model, whole.tokenizer))
    assert model.device.type == "meta" and victim.fingerprint() == whole.fingerprint()
    assert np.allclose(victim(TEXTS), whole(TEXTS), atol=1e-4) and not victim.weights


def test_an_offloaded_language_model_is_the_same_model(tiny_bert):
    tokenizer = hf.AutoTokenizer.from_pretrained(tiny_bert)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1}
    config = hf.LlamaConfig(vocab_size=len(tokenizer), num_attention_heads=2, **sizes)
    (whole := hf.LlamaForCausalLM(config)).save_pretrained("lm")
    model = hf.LlamaForCausalLM.from_pretrained(
        "lm", device_map={"model": "disk", "lm_head": "cpu"}, offload_folder="disk"
    )
    a, b = (sa.prompted((x, tokenizer), "{text} is", "great,dull") for x in (whole, model))
    assert model.device.type == "meta" and np.allclose(a(TEXTS), b(TEXTS), atol=1e-4)


def test_running_out_of_memory_stops_a_run_that_then_resumes():
    rows, room, calls = many_rows(60), [2], []

    def model(texts):
        calls.append(texts)
        if len(texts) > room[0] or (room[0] == 2 and len(calls) > 150):
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2 GiB")
        return sentiment(texts)

    with pytest.raises(sa.ModelError, match="ran out of memory.*--dtype"):
        sa.audit(model, rows, classes="negative,positive", budget=9, out="run")
    assert 0 < len(sa.load_run("run")) < len(rows)
    room[0] = 99
    run = sa.audit(model, rows, classes="negative,positive", budget=9, out="run")
    assert list(run) == list(sa.audit(sentiment, rows, budget=9))


def test_a_model_that_does_not_fit_gets_advice(tiny_bert, monkeypatch):
    monkeypatch.setattr(hf.PreTrainedModel, "to", lambda *_: torch.empty(2**60))
    with pytest.raises(sa.ModelError, match="too little memory.*--dtype"):
        load_victim(tiny_bert)


def test_a_nan_from_the_copy_is_scored_on_the_model_itself(monkeypatch):
    def overflowing(texts):
        return [
            row if len(t) % 2 else [np.nan] * 2
            for t, row in zip(texts, sentiment(texts), strict=True)
        ]

    victim = FunctionVictim(sentiment)
    victim.weights = 1
    monkeypatch.setattr(precision, "_copy_of", lambda _: FunctionVictim(overflowing))
    monkeypatch.setattr(precision, "_check", lambda *_: None)
    fast, exact = (sa.audit(victim, ROWS, budget=20, precision=x) for x in ("fast", "exact"))
    assert fast._header["precision"] == "fast"
    assert [r.status for r in fast] == [r.status for r in exact]
