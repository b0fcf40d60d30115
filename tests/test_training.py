"""Training the paper's victims."""

import json
from pathlib import Path

import numpy as np
import pytest
from toys import ROWS, many_rows

import socattack as sa
from socattack.research.training.train import train
from socattack.training import loop
from socattack.victims.load import load_victim


@pytest.mark.parametrize("architecture", ["cnn", "lstm", "a tiny encoder"])
def test_a_trained_folder_is_a_model(cli, reviews, tiny_bert, architecture):
    name = architecture if len(architecture) < 5 else tiny_bert
    flags = "--epochs", 12, "--batch-size", 4, "--learning-rate", 0.003, "--max-length", 24
    status, said = cli("train", name, reviews, "--out", "m", *flags)
    card = json.loads(Path("m/card.json").read_text())
    assert status == 0 and "Validation accuracy: 100.0% of 4 rows" in said
    assert card["training_rows"] == 36 and card["classes"] == ["negative", "positive"]
    assert {path.suffix for path in Path("m").iterdir()} <= {".json", ".safetensors", ".txt", ""}
    summary = sa.audit("m", reviews, attack="zeroe").summary()
    assert summary["clean_accuracy"] > 0.8 and summary["successes"]


@pytest.mark.parametrize("architecture", ["cnn", "lstm"])
def test_a_text_scores_the_same_in_any_batch(architecture):
    train(architecture, many_rows(40), "m", epochs=1)
    victim, texts = load_victim("m"), ["", "dull", *(text for text, _ in ROWS), "warm " * 900]
    assert np.allclose(victim(texts), [victim([text])[0] for text in texts], atol=1e-5)


def test_interrupted_training_resumes_to_the_same_weights(monkeypatch):
    monkeypatch.setattr(loop, "_CHECKPOINT_SECONDS", 0)
    options, steps = {"epochs": 2, "batch_size": 4}, []

    def interrupt(done, total):
        if done == 12:
            raise KeyboardInterrupt

    train("lstm", many_rows(40), "whole", **options)
    with pytest.raises(KeyboardInterrupt):
        train("lstm", many_rows(40), "m", on_step=interrupt, **options)
    with pytest.raises(sa.ModelError, match="not finished"):
        sa.attack("m", "a dull film")
    with pytest.raises(sa.InputError, match="seed was 0"):
        train("lstm", many_rows(40), "m", seed=1, **options)
    train("lstm", many_rows(40), "m", on_step=lambda done, total: steps.append(done), **options)
    assert steps == list(range(13, 19))
    assert Path("m/model.safetensors").read_bytes() == Path("whole/model.safetensors").read_bytes()


def test_a_finished_model_is_not_overwritten_unasked(cli, reviews):
    assert cli("train", "cnn", reviews)[0] == 0
    weights = Path("models/cnn-reviews/model.safetensors")
    before = weights.read_bytes()
    status, said = cli("train", "cnn", reviews, "--seed", 1)
    assert status == 2 and "--overwrite" in said and weights.read_bytes() == before
    assert cli("train", "cnn", reviews, "--seed", 1, "--overwrite")[0] == 0
    assert weights.read_bytes() != before


@pytest.mark.parametrize(
    ("label", "said"),
    [
        (lambda n: "spam", "two classes"),
        (lambda n: None, "no labels"),
        (lambda n: n / 7, "not classes"),
        (lambda n: n, "too few"),
    ],
)
def test_unusable_labels_are_refused_before_training(label, said):
    with pytest.raises(sa.InputError, match=said):
        train("cnn", [(f"text {n}", label(n)) for n in range(30)], "m")
    assert not Path("m").exists()


def test_glove_vectors_start_the_embeddings():
    Path("glove.txt").write_text("dull 5 5 5\nwarm -5 -5 -5\nunseen 1 1 1\n")
    train("cnn", many_rows(40), "m", glove="glove.txt", epochs=1)
    victim = load_victim("m")
    vector = victim.model.embedding.weight[victim.index["dull"]]
    assert vector.tolist() == pytest.approx([5, 5, 5], abs=0.1)
