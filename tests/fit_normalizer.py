"""Print the `WEIGHTS` of nbs/defenses/multilingual.ipynb. Run: python tests/fit_normalizer.py

It needs the training tweets of five languages under SOCATTACK_DATA. Each rare word in them should
stay, and each copy of a word that is disguised here at random should be restored. Every language
is used twice, once with its list cut short, as the lists of half of all languages are.
"""

import random
from collections import Counter

import numpy as np
import regex
from scipy import optimize, sparse

from socattack.defenses.candidates import Lexicon, evidence
from socattack.defenses.multilingual import _CODE, _PIECE, SETTLED
from socattack.research.lab.normalizing import token_pairs
from socattack.spelling.language import Language, base_of, language_of

DISGUISED = 0.035  # the share of words that are taken to be disguised, which sets the caution
KINDS = {"swap": 8, "drop": 10, "glue": 12, "leet": 6, "double": 3, "stretch": 1, "add": 1}
KINDS |= {"change": 1, "accent": 1, "mask": 0.5, "glue all": 0.5}


def disguised(words, at, alphabet, rng):
    word, [kind] = words[at], rng.choices([*KINDS], [*KINDS.values()])
    place = rng.randrange(kind != "leet" and rng.random() < 0.97, len(word))
    place -= kind in ("drop", "change") and place == len(word) - 1 and rng.random() < 0.6
    head, here, tail = word[:place], word[place], word[place + 1 :]
    if kind.startswith("glue"):
        start = max(at - rng.randrange(2), 0)
        parts = words[start : start + (2 if kind == "glue" else rng.randrange(3, 9))]
        return "".join(parts), " ".join(parts)
    accented = [c for c in alphabet if c != here == base_of(c)] or [here]
    new = {"drop": "", "double": here * 2, "stretch": here * 3, "mask": "*"}
    new |= {"add": here + rng.choice(alphabet), "change": rng.choice(alphabet)}
    new |= {"accent": rng.choice(accented)}
    if kind == "leet":
        place = rng.choice([k for k, c in enumerate(word) if c in "aeios"] or [0])
        sign = word[place].translate(str.maketrans("aeios", "43105"))
        return word[:place] + sign + word[place + 1 :], word
    return head + (tail[:1] + here + tail[1:] if kind == "swap" else new[kind] + tail), word


def examples(code, lexicon, rng):
    """Tokens, each with what it should become and its weight."""
    texts = [
        regex.sub(r"http\S*|[@#]\w+", "", row["text"])
        for row in token_pairs(f"sentiment_{code}", "train")
    ]
    tweets = [[match[0] for match in _PIECE.finditer(text)] for text in texts]
    counts = Counter(word for words in tweets for word in words)
    for token, count in counts.items():
        if not regex.search(r"(.)\1\1", token):  # a stretch is a fair catch
            yield token, token, min(count, 3) / counts.total()
    spots = [
        (words, at)
        for words in tweets
        for at, word in enumerate(words)
        if word.isalpha() and len(word) > 2 and lexicon.zipf(word.lower()) < 5.3
    ]
    for words, at in rng.sample(spots, 1500):
        token, word = disguised(words, at, lexicon.alphabet, rng)
        yield token, word.lower(), DISGUISED / 1500


def cases():
    for code in ("de", "es", "fr", "it", "pt"):
        cut = Language(code)
        vars(cut)["zipfs"] = {w: z for w, z in language_of(code).zipfs.items() if z >= 3}
        for lexicon in (Lexicon([language_of(code)]), Lexicon([cut])):
            for token, meant, weight in examples(code, lexicon, random.Random(0)):
                if len(token) < 2 or _CODE.fullmatch(token):
                    continue
                found = [*evidence(token, lexicon)] if lexicon.zipf(token.lower()) < SETTLED else []
                if len(found) > 1 and meant in dict(found):
                    yield [one for _, one in found], [word == meant for word, _ in found], weight


def fit(found, right, weights):
    names = sorted({name for case in found for one in case for name in one})
    x = sparse.csr_array([[one.get(name, 0) for name in names] for case in found for one in case])
    case = np.repeat(range(len(found)), [len(one) for one in found])
    right, weights = np.concatenate(right), np.array(weights) / sum(weights)

    def loss(w):
        odds = np.exp(np.clip(x @ w, -60, 60))
        every, good = np.bincount(case, odds), np.bincount(case, odds * right)
        slope = x.T @ (weights[case] * odds * (1 / every[case] - right / good[case]))
        return weights @ np.log(every / good) + 1e-5 * w @ w, slope + 2e-5 * w

    best = optimize.minimize(loss, np.zeros(len(names)), jac=True, method="BFGS").x
    return {name: round(float(weight), 1) for name, weight in zip(names, best, strict=True)}


if __name__ == "__main__":
    print(fit(*zip(*cases(), strict=True)))
