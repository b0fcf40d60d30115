import json
from pathlib import Path

import pytest
import transformers as hf
from safetensors.torch import load_file
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from toys import sentiment

import socattack as sa
from socattack.fingerprint import fingerprint
from socattack.training import hardening, loop
from socattack.training.rewriter import train_rewriter
from socattack.training.train import train
from socattack.victims.load import ModelSpec

WORDS = {"tedious": "negative", "boring": "negative", "charming": "positive", "great": "positive"}
ROWS = [(f"{word} film {n}", label) for n in range(30) for word, label in WORDS.items()]
QUICK = {"limit": 48, "batch_size": 16, "budget": 10, "test_limit": 8}


@pytest.fixture(scope="module")
def cnn(tmp_path_factory):
    train("cnn", ROWS, folder := tmp_path_factory.mktemp("cnn"), batch_size=8)
    return str(folder)


def bag_of_words(labels):
    steps = TfidfVectorizer(), LogisticRegression(C=20)
    return make_pipeline(*steps).fit([text for text, _ in ROWS], labels)


@pytest.mark.parametrize("method", ["consistency", "paper", "clean"])
def test_a_transformer_is_copied_trained_and_saved(tiny_bert, method):
    victim = ModelSpec(tiny_bert).load()
    before = victim.fingerprint()
    done = sa.harden((victim.model, victim.tokenizer), ROWS, out="new", method=method, **QUICK)
    assert victim.fingerprint() == before
    assert ModelSpec("new").load().fingerprint() == done.model.fingerprint() != before
    assert (
        len(list(Path("new").glob("rounds/*")))
        == {"consistency": 3, "paper": 1, "clean": 0}[method]
    )
    assert "held-out rows" in Path("new/report.html").read_text()


def test_no_held_out_text_is_trained_on(cnn, monkeypatch):
    taught, lessons = [], hardening.Course.lessons
    monkeypatch.setattr(
        hardening.Course, "lessons", lambda self, *a: taught.extend(self.rows) or lessons(self, *a)
    )
    doubled = ROWS + [(f"{text.upper()}!", label) for text, label in ROWS]
    done = sa.harden(cnn, doubled, out="new", **QUICK | {"limit": 1000, "epochs": 1})
    held = {result.text.lower().strip("!") for result in done.after}
    assert held and taught and not held & {text.lower().strip("!") for text, _ in taught}


@pytest.mark.parametrize("stop", [2, 6, 9])
def test_a_stopped_job_resumes_to_the_same_weights(cnn, monkeypatch, stop):
    sa.harden(cnn, ROWS, out="whole", **QUICK)
    monkeypatch.setattr(loop, "_CHECKPOINT_SECONDS", 0)
    calls, loss = [], hardening.twin_loss

    def failing(*arguments):
        calls.append(1)
        if len(calls) == stop + 1:
            raise KeyboardInterrupt
        return loss(*arguments)

    monkeypatch.setattr(hardening, "twin_loss", failing)
    with pytest.raises(KeyboardInterrupt):
        sa.harden(cnn, ROWS, out="cut", **QUICK)
    with pytest.raises(sa.ModelError, match="not finished"):
        sa.audit("cut", ROWS)
    with pytest.raises(sa.InputError, match="epochs was 3"):
        sa.harden(cnn, ROWS, out="cut", epochs=2, **QUICK)
    sa.harden(cnn, ROWS, out="cut", **QUICK)
    whole, cut = (load_file(f"{name}/model.safetensors") for name in ("whole", "cut"))
    assert len(calls) == 3 * 6 + 1 and all(whole[key].equal(cut[key]) for key in whole)


def test_a_pipeline_gains_and_keeps_its_classes():
    labels = [2 if label == "positive" else 1 for _, label in ROWS]
    before = fingerprint(pipeline := bag_of_words(labels))
    rows = [(text, label) for (text, _), label in zip(ROWS, labels, strict=True)]
    done = sa.harden(pipeline, rows, out="new", budget=30)
    card = done.summary()
    assert fingerprint(pipeline) == before and list(done.model.classes_) == [1, 2]
    assert card["after"]["clean_accuracy"] == 1
    assert card["replayed"]["successes"] < card["before"]["successes"]
    with pytest.raises(sa.ModelError, match="allow-pickle"):
        sa.audit("new", rows)
    assert sa.audit("new", rows, limit=4, allow_pickle=True).summary()["clean_accuracy"] == 1


def test_the_command_hardens_behind_the_normalizer(cli, cnn):
    Path("rows.json").write_text(json.dumps([{"text": t, "label": y} for t, y in ROWS]))
    flags = "harden", "rows.json", "--model", cnn, "--out", "new", "--limit", 24, "--budget", 5
    status, said = cli(*flags, "--defense", "normalize")
    assert status == 0 and "--model new --defense normalize" in said and "Old attack" in said
    assert cli(*flags) == (2, "socattack: new holds a finished model. Use another --out.\n")


def test_what_cannot_be_done_is_refused_with_advice(cnn):
    with pytest.raises(sa.ModelError, match=r"sa\.perturb.*--export"):
        sa.harden(sentiment, ROWS, out="new")
    swapped = [(text, "positive" if label == "negative" else "negative") for text, label in ROWS]
    for data, options, message in [
        (ROWS, {"out": cnn}, "finished model"),
        (ROWS, {"method": "best"}, "consistency, paper, clean"),
        ([text for text, _ in ROWS], {}, "needs labels"),
        (ROWS[:4], {}, "too few"),
        (swapped, {}, "look swapped"),
    ]:
        with pytest.raises(sa.InputError, match=message):
            sa.harden(cnn, data, **{"out": "new", "budget": 2} | options)
    assert not [path for path in Path("new").iterdir() if path.name != ".lock"]


def test_the_second_stage_learns_and_keeps_to_the_candidates(tiny_bert):
    tokenizer = hf.AutoTokenizer.from_pretrained(
        tiny_bert, model_input_names=["input_ids", "attention_mask"]
    )
    sizes = {"d_model": 32, "d_kv": 8, "d_ff": 32, "num_layers": 1, "num_heads": 2}
    config = hf.T5Config(len(tokenizer), decoder_start_token_id=0, **sizes)
    hf.set_seed(0)
    hf.T5ForConditionalGeneration(config).save_pretrained("t5")
    tokenizer.save_pretrained("t5")
    texts = [f"a doll day {n}" for n in range(400)]
    train_rewriter(texts, "second", base="t5", epochs=30, learning_rate=0.01)
    assert sa.normalize("Ann had a dll day") != "Ann had a doll day"
    assert sa.Normalizer(rewriter="second").transform(["Ann had a dll day"]) == [
        "Ann had a doll day"
    ]
