"""Write a folder for SOCATTACK_DATA from sentences of our own, so that the guides run anywhere.

python tests/toy_data.py FOLDER
"""

import gzip
import json
import sys
from itertools import product
from pathlib import Path

from toys import ROWS

INSULTS = ["stupid clown", "useless idiot", "pathetic liar", "garbage person"]
PRAISE = ["kind friend", "patient teacher", "good neighbour", "fine cook"]
OFFERS = ["claim your prize", "free ringtones", "urgent winner"]
FRAMES = ["you are a {}", "what a {} he is", "my boss is a {}", "only a {} would say that"]


def write(folder):
    tweets = [
        {"text": frame.format(words), "label": int(words in INSULTS)}
        for frame, words in product(FRAMES, INSULTS + PRAISE)
    ]
    reviews = [{"text": text, "label": int(label == "positive")} for text, label in ROWS]
    messages = [
        {"text": f"{words} $$$ {n % 10}!!!", "label": 1} for n, words in enumerate(OFFERS * 8)
    ]
    messages += [tweet | {"label": 0} for tweet in tweets * 25]
    sets = {"tweeteval_offensive": tweets, "sst2": reviews, "sms_spam": messages}
    for name, rows in sets.items():
        (folder / name).mkdir(parents=True, exist_ok=True)
        # Hardening does not train on a text that it is judged on.
        others = [row | {"text": f"well, {row['text']}"} for row in rows]
        for split, part in {"train": others, "validation": rows, "test": rows}.items():
            content = gzip.compress("\n".join(map(json.dumps, part)).encode())
            (folder / name / f"{split}.jsonl.gz").write_bytes(content)


if __name__ == "__main__":
    write(Path(sys.argv[1]))
