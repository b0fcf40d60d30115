"""Cheap models and texts of our own. A test can also name one as toys.py:sentiment."""

import math
import re
import zlib

WEIGHTS = {
    "charming": 2.0, "warm": 1.5, "wonderful": 2.5, "clever": 1.2, "lovely": 1.8, "great": 2.2,
    "tedious": -2.4, "dull": -1.9, "awful": -2.8, "lazy": -1.3, "boring": -2.1, "long": -0.5,
    "film": 0.1, "story": -0.2,
}  # fmt: skip
ROWS = [
    ("a charming story with a warm heart", "positive"),
    ("a tedious film from start to finish", "negative"),
    ("a long but wonderful and clever story", "positive"),
    ("the lovely cast cannot save an awful film", "negative"),
    ("great music in a long story", "positive"),
    ("this dull film wastes a clever idea", "negative"),
    ("a boring evening", "positive"),
    ("it is what it is", "negative"),
]


def margin(text):
    return sum(WEIGHTS.get(word, 0) for word in re.findall(r"\w+", text.lower())) - 0.05


def sentiment(texts):
    return [[1 - (p := 1 / (1 + math.exp(-max(margin(text), -50)))), p] for text in texts]


sentiment.classes = ["negative", "positive"]


def chaotic(texts):
    """Reacts to every character of any text, and changes its answer about one time in twelve."""
    return [zlib.crc32(text.encode(errors="replace")) % 1200 / 100 - 0.995 for text in texts]


def many_rows(count):
    return [(f"{ROWS[n % 8][0]}, take {n}", ROWS[n % 8][1]) for n in range(count)]
