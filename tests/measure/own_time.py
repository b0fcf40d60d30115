"""Our own CPU time in an audit, as a multiple of a TF-IDF model's: `social` on 200 rows of MR.

SOCATTACK_DATA=FOLDER python tests/measure/own_time.py

The first audit loads the word lists and the tagger. The second has 200 other rows, so it shows the
cost once those are loaded. Neither writes a report.
"""

import gzip
import json
import os
import random
import time
from pathlib import Path

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from socattack import audit


def rows_of(split):
    with gzip.open(Path(os.environ["SOCATTACK_DATA"], "mr", f"{split}.jsonl.gz")) as lines:
        return [{"text": row["text"], "label": int(row["label"])} for row in map(json.loads, lines)]


def model(texts):
    start = time.process_time()
    scores = pipeline.predict_proba(texts)
    calls.append(time.process_time() - start)
    return scores


train, test = rows_of("train"), rows_of("test")
pipeline = make_pipeline(TfidfVectorizer(), LogisticRegression(C=4, max_iter=1000))
pipeline.fit([row["text"] for row in train], [row["label"] for row in train])
random.Random(0).shuffle(test)
for name, rows in [("with loading", test[:200]), ("once loaded", test[200:400])]:
    calls, start = [], time.process_time()
    run = audit(model, rows, attack="social", progress=False)
    own = time.process_time() - start - sum(calls)
    print(
        f"{name}: {sum(row.queries for row in run):,} queries, {sum(calls):.2f} s in the model, "
        f"{own:.2f} s of our own, which is {own / sum(calls):.1f} times as much"
    )
