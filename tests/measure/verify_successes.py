"""Confirm every success of a run with plain transformers, one text at a time, and no socattack.

python tests/measure/verify_successes.py RUN
"""

import json
import sys
from pathlib import Path

from transformers import pipeline

folder = Path(sys.argv[1])
classify = pipeline("text-classification", json.loads((folder / "run.json").read_text())["model"])
records = map(json.loads, (folder / "results.jsonl").read_text().splitlines())
successes = [record for record in records if record["status"] == "success"]
false = []
for record in successes:
    text = record["text"]
    for edit in reversed(record["edits"]):
        text = text[: edit["start"]] + edit["replacement"] + text[edit["end"] :]
    before, after = (classify(one, truncation=True)[0]["label"] for one in (record["text"], text))
    if not (text == record["adversarial"] and before == record["label"] != after):
        false.append(record["row"])
print(f"Confirmed {len(successes) - len(false)} of {len(successes)} successes. False rows: {false}")
sys.exit(1 if false or not successes else 0)
