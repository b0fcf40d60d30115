"""Audit a transformer on a GPU at both precisions, and time plain fp16 torch beside it.

python tests/measure/gpu.py DATA_FOLDER [--toy]

It needs no network and no model files: the victim is a stand-in with DistilBERT's shape, trained
here on sst2/train. Its speeds should carry over to DistilBERT, and its success rates do not.
It prints JSON, and exits with 1 if a success is false or a precision could not be had.
With --toy it tries itself out in seconds, on a CPU too.
"""

import argparse
import copy
import gzip
import json
import random
import sys
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import tokenizers
import torch
import transformers as hf

import socattack as sa
from socattack.victims.huggingface import TransformerVictim

CLASSES = ["negative", "positive"]
SPECIAL = {f"{name}_token": f"[{name.upper()}]" for name in ("pad", "unk", "cls", "sep")}
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def read(path):
    with gzip.open(path, "rt", encoding="utf-8") as file:
        return [(row["text"], row["label"]) for row in map(json.loads, file)]


def wordpiece(texts, size):
    core = tokenizers.Tokenizer(tokenizers.models.WordPiece(unk_token="[UNK]"))
    core.normalizer = tokenizers.normalizers.BertNormalizer()
    core.pre_tokenizer = tokenizers.pre_tokenizers.BertPreTokenizer()
    trainer = tokenizers.trainers.WordPieceTrainer(
        vocab_size=size, special_tokens=list(SPECIAL.values()), show_progress=False
    )
    core.train_from_iterator(texts, trainer)
    marks = [(token, core.token_to_id(token)) for token in ("[CLS]", "[SEP]")]
    core.post_processor = tokenizers.processors.TemplateProcessing("[CLS] $A [SEP]", None, marks)
    return hf.PreTrainedTokenizerFast(
        tokenizer_object=core, model_max_length=512,
        model_input_names=["input_ids", "attention_mask"], **SPECIAL,
    )  # fmt: skip


def encoded(tokenizer, texts):
    return tokenizer(list(texts), padding=True, truncation=True, return_tensors="pt").to(DEVICE)


def train(model, tokenizer, rows, rate, batch, seconds):
    """Three epochs, or as much of them as `seconds` allow. Returns the rows that it saw."""
    optimizer, draw = torch.optim.AdamW(model.parameters()), random.Random(0)
    steps, start, seen = 3 * len(rows) // batch, time.perf_counter(), 0
    model.train()
    for step in range(steps):
        if (done := max(step / steps, (time.perf_counter() - start) / seconds)) >= 1:
            break
        optimizer.param_groups[0]["lr"] = rate * min(done / 0.1, (1 - done) / 0.9)
        texts, labels = zip(*draw.sample(rows, batch), strict=True)
        with torch.autocast(DEVICE, torch.bfloat16, enabled=DEVICE == "cuda"):
            logits = model(**encoded(tokenizer, texts)).logits
        loss = torch.nn.functional.cross_entropy(logits.float(), torch.tensor(labels).to(DEVICE))
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimizer.step()
        seen += batch
    model.eval()
    return seen


@torch.inference_mode()
def plain_classes(model, tokenizer, texts, batch):
    found = []
    for start in range(0, len(texts), batch):
        found.append(model(**encoded(tokenizer, texts[start : start + batch])).logits.argmax(-1))
    return [CLASSES[at] for answers in found for at in answers.tolist()]


def plain_speed(model, tokenizer, texts):
    """Texts a second in fp16, tokenizing included, in batches of 256 of about one length."""
    half, texts = copy.deepcopy(model).half(), sorted(texts, key=len)
    plain_classes(half, tokenizer, texts, 256)  # so that no shape is new when the clock runs
    start = time.perf_counter()
    plain_classes(half, tokenizer, texts, 256)
    return len(texts) / (time.perf_counter() - start)


def measure(model, tokenizer, rows, precision, budget):
    asked, call = [], TransformerVictim.__call__

    def noting(victim, texts):
        asked.extend(texts)
        return call(victim, texts)

    with tempfile.TemporaryDirectory() as out, patch.object(TransformerVictim, "__call__", noting):
        start = time.perf_counter()
        run = sa.audit((model, tokenizer), rows, out=out, precision=precision, budget=budget)
        seconds, results = time.perf_counter() - start, list(run)
        header = json.loads(Path(out, "run.json").read_text())
    won = [result for result in results if result.status == "success"]
    before = plain_classes(model, tokenizer, [result.text for result in won], 1)
    after = plain_classes(model, tokenizer, [result.adversarial for result in won], 1)
    confirmed = sum(a == r.label != b for r, a, b in zip(won, before, after, strict=True))
    queries = sum(result.queries for result in results)
    plain = plain_speed(model, tokenizer, asked)
    return {
        **{name: header[name] for name in ("precision", "device", "attack", "notes")},
        "rows": len(results),
        "attacked": sum(result.status in ("success", "failure") for result in results),
        "errors": sum(result.status == "error" for result in results),
        "successes": len(won),
        "false_successes": len(won) - confirmed,
        "queries": queries,
        "seconds": {"whole": round(seconds, 2), **header["seconds"]},
        "queries_a_second": round(queries / seconds),
        "plain_fp16_texts": len(asked),
        "plain_fp16_texts_a_second": round(plain),
        "ratio_to_plain_fp16": round(queries / seconds / plain, 3),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder that holds sst2/")
    parser.add_argument("--budget", type=int, default=100)
    parser.add_argument("--toy", action="store_true", help="a tiny model and 12 rows")
    given = parser.parse_args()
    if DEVICE != "cuda" and not given.toy:
        parser.error("there is no CUDA device here; --toy runs without one")
    training = read(given.data / "sst2/train.jsonl.gz")[: 4000 if given.toy else None]
    rows = read(given.data / "sst2/validation.jsonl.gz")[: 12 if given.toy else None]
    tokenizer = wordpiece([text for text, _ in training], 2000 if given.toy else 30_522)
    sizes = {"dim": 32, "hidden_dim": 64, "n_layers": 2, "n_heads": 2} if given.toy else {}
    config = hf.DistilBertConfig(
        vocab_size=len(tokenizer), id2label=dict(enumerate(CLASSES)), **sizes
    )
    torch.manual_seed(0)
    model = hf.DistilBertForSequenceClassification(config).to(DEVICE)
    seen = train(model, tokenizer, training, *((5e-3, 32, 10) if given.toy else (1e-4, 128, 45)))
    rows = [(text, CLASSES[label]) for text, label in rows]
    sa.attack((model, tokenizer), rows[0][0])  # so that neither timed audit pays for the imports
    order = {
        "first": "fast",
        "fast": "fast",
        "exact": "exact",
    }  # the first finds each word's spellings
    runs = {name: measure(model, tokenizer, rows, p, given.budget) for name, p in order.items()}
    report = {
        "stand_in": True,
        "model": f"a {'toy' if given.toy else 'DistilBERT-shaped'} stand-in, trained from nothing",
        "weights": model.num_parameters(),
        "training_rows_seen": seen,
        "data": "sst2/validation",
        "budget": given.budget,
        "machine": torch.cuda.get_device_name() if DEVICE == "cuda" else "cpu",
        "versions": {"torch": torch.__version__, "transformers": hf.__version__},
        **runs,
    }
    print(json.dumps(report, indent=2))
    sound = all(
        run["precision"] == order[name]
        and run["successes"]
        and not run["false_successes"] + run["errors"]
        for name, run in runs.items()
    )
    return 0 if sound else 1


if __name__ == "__main__":
    sys.exit(main())
