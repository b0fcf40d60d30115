"""The backstop's certificate is attacked here, and must never break."""

import json
import pickle
import random
import re
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import cross_val_score

import socattack as sa
from socattack.defenses.backstop import Rules, Trigger
from socattack.defenses.triggers import fold, whole_words

SPAM = ["claim your jackpot", "urgent: claim the voucher", "jackpot winner, call 87121"]
HAM = ["see you at lunch", "the train is late", "call me about the parcel", "your turn to cook"]
TEXTS = [f"{text} ({n})" for n in range(40) for text in SPAM + HAM]
LABELS = (["spam"] * 3 + ["ham"] * 4) * 40
AWKWARD = " \t\n\x1c\x85\xa0\u2028\0ßİﬁﷺ㎒½²ǅæ\u0301\u0903\u20e3\u200b\u200d\u202e\ufe0f\xad\ud800"
AWKWARD += "\U000e0061🇦🍞🅰ⓐаІµ*!|@$€#'’-_.07aeisZ"


@pytest.fixture(scope="module")
def backstop():
    return sa.Backstop("spam").fit(TEXTS, LABELS)


def changes(word, characters):
    for at in range(len(word) + 1):
        head, rest = word[:at], word[at + 1 :]
        yield from (head + rest, head + rest[:1] + word[at : at + 1] + rest[1:])
        yield from (head + c + tail for c in characters for tail in (rest, word[at:]))


def test_each_character_folds_to_at_most_one_and_white_space_to_a_space():
    blocks = [*range(0x3400), *range(0xD7F0, 0xE010), *range(0xFB00, 0x10000)]
    blocks += [*range(0x1D400, 0x1D800), *range(0x1F100, 0x1F400), *range(0xE0000, 0xE01F0)]
    for code in blocks + random.Random(0).sample(range(sys.maxunicode + 1), 5000):
        assert re.fullmatch(" " if chr(code).isspace() else "[a-z# ]?", fold(chr(code))), hex(code)


@pytest.mark.parametrize(
    "piece", ["win", "Prize!", "(ass)", "a-prize,b", "87121", "150p/msg", "grüße", "ѕtupid", "ﬁne"]
)
def test_no_single_change_hides_a_whole_word(piece):
    words = [word for word in whole_words(piece) if len(word) > 2]
    rules = Rules(tuple(Trigger(word, 1, 0) for word in words), 1)
    assert rules.floor(piece) == len(words) > 0
    assert [text for text in changes(piece, AWKWARD) if rules.points(text) < len(words)] == []


@pytest.mark.parametrize("word", [r"\S+", r"[^\W_]+"])
def test_no_attack_within_the_guarantee_gets_below_the_floor(word):
    "Every whole word is a trigger, so the loss of any one of them shows."
    rng, floors = random.Random(0), 0

    def character():
        return rng.choice(AWKWARD) if rng.random() < 0.8 else chr(rng.randrange(sys.maxunicode))

    def noise():
        return "".join(character() if rng.random() < 0.2 else rng.choice("abs1") for _ in range(7))

    def changed(match):
        return rng.choice([*changes(match[0], character())])

    for _ in range(150):
        text = " ".join(noise() for _ in range(5))
        words = sorted(one for one in whole_words(text) if len(one) > 2)
        rules = Rules(tuple(Trigger(one, 1, 0) for one in words), 1)
        floors += (floor := rules.floor(text))
        for _ in range(12):
            parts = [re.sub(word, changed, piece) for piece in text.split()]
            added = [f"{part} {noise()}" if rng.random() < 0.3 else part for part in parts]
            assert rules.points(attacked := " ".join([noise(), *added])) >= floor, (text, attacked)
    assert floors > 400


def test_padding_never_lowers_the_score(backstop):
    texts = ["c l a i m", "j4ckp0t", "\u202etopkcaj", "vou cher", "8 seven l21", "ɯᴉɐlɔ"]
    alone = backstop.decision_function(texts)
    assert all(backstop.explain(texts))
    for padding in ("x", "\u202e", "o n e", "the lunch " * 5000, "z" * 5000):
        padded = [f"{padding} {text} {padding}" for text in texts]
        assert (backstop.decision_function(padded) >= alone).all()


@pytest.mark.parametrize(
    "text",
    ["CLДIM", "匚ㄥ卂丨爪", "ƈლaꙇm", "CxLxAxIxM", "cIalrn", "ɯᴉɐʅɔ", "EightSevenOneTwoOne"],
)
def test_tricks_beyond_the_guarantee_leave_a_trigger_clear(text):
    rules = Rules((Trigger("claim", 0, 1), Trigger("#####", 0, 1)), 1)
    assert rules.points(text) == 1 and rules.points("我的iPhone很好用 привет, как дела") == 0


def edited(backstop, change):
    backstop.save("backstop.json")
    stored = json.loads(Path("backstop.json").read_text())
    Path("backstop.json").write_text(json.dumps(stored | change))
    return sa.Backstop.load("backstop.json")


def test_a_floor_that_just_reaches_the_threshold_is_flagged(backstop):
    triggers = [{"word": word, "near": 10, "clear": 5} for word in ("Größe", "bonus", "###")]
    own = edited(backstop, {"triggers": triggers, "threshold": 30})
    assert list(own.certify(["größe bonus 100", "größe bonus", ""])) == [True, False, False]
    assert list(own.predict(["grove bones 10", "grove bones"])) == ["spam", "ham"]


@pytest.mark.parametrize(
    "change",
    [
        *(
            {"triggers": [{"word": "prize", "near": 9, "clear": points}]}
            for points in (-1, 0.1, float("nan"), "3", None, True, 10**30)
        ),
        *({"triggers": [{"word": word, "near": 9, "clear": 0}]} for word in ("a b c", "ab", "", 3)),
        {"triggers": [{"word": word, "near": 9, "clear": 0} for word in ("prize", "PRIZE")]},
        {"triggers": [{"word": "prize"}]},
        *({"threshold": threshold} for threshold in (0, -5, 2.5, None)),
        {"classes": ["spam"]},
        {"format": 2},
    ],
)
def test_a_file_that_the_proof_does_not_cover_is_refused(backstop, change):
    with pytest.raises(sa.InputError, match="Cannot read backstop.json"):
        edited(backstop, change)


def test_it_follows_scikit_learn(backstop):
    scores = backstop.decision_function(TEXTS)
    for copy in (pickle.loads(pickle.dumps(backstop)), edited(backstop, {})):
        assert (copy.decision_function(TEXTS) == scores).all()
        assert list(copy.predict(TEXTS)) == LABELS
    flags = np.array(LABELS) == "spam"
    assert cross_val_score(sa.Backstop(1, 0.1), TEXTS, flags, cv=2, scoring="recall").min() == 1
    assert backstop.predict([]).shape == backstop.certify([]).shape == (0,)
    with pytest.raises(sa.ModelError, match="not fitted"):
        clone(backstop).predict(TEXTS)
    run = sa.audit(backstop, list(zip(TEXTS, LABELS, strict=True))[:7], positive="spam", budget=20)
    assert run.summary()["positive"]["recall"]["clean"] == 1


def test_the_threshold_holds_on_new_texts_when_words_mark_nothing():
    rng = random.Random(0)
    words = ["".join(rng.choices("bcdfgklmnprst", k=7)) for _ in range(400)]
    texts = [" ".join(rng.sample(words, 8)) for _ in range(1600)]
    fitted = sa.Backstop(1, 0.05).fit(texts[:600], [rng.random() < 0.3 for _ in range(600)])
    assert fitted.predict(texts[600:]).mean() <= 0.05


@pytest.mark.parametrize(
    ("arguments", "texts", "labels", "message"),
    [
        ({"positive": "scam"}, TEXTS, LABELS, "labels are 'ham'"),
        ({"positive": "spam"}, TEXTS, LABELS[1:], "279 labels"),
        ({"positive": "spam"}, "one text", LABELS, "list of texts"),
        ({"positive": "spam"}, TEXTS, [None, *LABELS[1:]], "no label"),
        ({"positive": "spam"}, ["?"] * len(LABELS), LABELS, "No word marks"),
        ({"positive": "spam", "max_false_positives": 5}, TEXTS, LABELS, "from 0 to 1"),
    ],
)
def test_bad_input_is_refused(arguments, texts, labels, message):
    with pytest.raises(sa.InputError, match=message):
        sa.Backstop(**arguments).fit(texts, labels)
