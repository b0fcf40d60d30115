"""Write socattack/assets/everyday.tsv.gz, the everyday spellings of the common words.

Run it after any change to what `rank_spellings` gives: python tests/rank_common_words.py
"""

import gzip
import re
from pathlib import Path

from rapidfuzz.distance import Postfix, Prefix

from socattack.spelling.lexicon import is_common, word_counts
from socattack.spelling.model import shipped_model
from socattack.transforms.everyday import PLACES, STORED_KINDS, rank_spellings


def common_words():
    return sorted(w for w in word_counts() if is_common(w) and re.fullmatch("[a-z][a-z']+", w))


def stored_spelling(word, text, kind):
    start = Prefix.similarity(word, text)
    kept = Postfix.similarity(word[start:], text[start:])
    code = next(code for code, name in STORED_KINDS.items() if name == kind)
    return code + [*PLACES][start] + [*PLACES][len(word) - kept] + text[start : len(text) - kept]


def stored_form(word):
    return " ".join(stored_spelling(word, *one) for one in rank_spellings(word, shipped_model()))


if __name__ == "__main__":
    table = "\n".join(f"{word}\t{stored_form(word)}" for word in common_words())
    path = Path(__file__).parents[1] / "socattack" / "assets" / "everyday.tsv.gz"
    path.write_bytes(gzip.compress(table.encode(), mtime=0))
