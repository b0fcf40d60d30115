"""The two levels of spelling, the tricks, and fitting the model further."""

import json
import pickle
import re
import subprocess
import sys
import unicodedata
from importlib import resources

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rank_common_words import common_words

import socattack as sa
from socattack.attacks.respelling import drawn
from socattack.cli.parser import build_parser
from socattack.cli.spelling import train_spelling
from socattack.constraints import protected_spans
from socattack.fingerprint import fingerprint
from socattack.spelling.lexicon import is_common, word_counts
from socattack.spelling.model import shipped_model
from socattack.spelling.rewrites import rewrites, rewritten
from socattack.spelling.sounds import SHORTHAND
from socattack.text import Word, apply_edits, tagged_words
from socattack.transforms.catalog import BY_LEVEL, TRANSFORMS
from socattack.transforms.evasive import TRICKS, glued, is_trick
from socattack.transforms.everyday import everyday, everyday_from, rank_spellings, stored_rankings
from socattack.transforms.kinds import MEANINGS, level_of, spell

WORDS = list(word_counts())[50:6000:60]


def texts(word, level, seed=0):
    return [spelling.text for spelling in sa.spellings(word, level=level, seed=seed)]


@given(st.text("abc'", max_size=8), st.text("abc1'", max_size=8))
def test_the_rewrites_of_a_pair_give_its_spelling(word, spelt):
    assert rewritten(word, rewrites(word, spelt)) == spelt


@pytest.mark.parametrize(
    ("level", "pairs"),
    [
        ("everyday", "terrible terible, excellent excelent, charming charmin, great gr8"),
        ("everyday", "so sooo, please plz, stupid stuppid, Love Luv, NIGHT NITE, their there"),
        ("evasive", "free fr33, money m0n3y, stupid $tupid"),
    ],
)
def test_what_people_write_is_among_the_first_fifty(level, pairs):
    for word, spelt in map(str.split, pairs.split(",")):
        assert spelt in texts(word, level)[:50]


def test_what_would_mislead_a_reader_stays_out():
    pairs = (
        "film fetlm, good god, good godd, good goob, shoot shot, tedious tds, best ebst, bad bed"
    )
    for word, spelt in map(str.split, pairs.split(",")):
        assert spelt not in texts(word, "everyday")
    assert not any("hope less" in texts("hopeless", "evasive", seed) for seed in range(40))
    landed = {kind for word in WORDS for text, kind in everyday(Word(word)) if is_common(text)}
    assert landed <= {"attested", "soundalike"}


@pytest.mark.parametrize("level", BY_LEVEL)
@given(text=st.text(max_size=12) | st.sampled_from([*WORDS, "Café", "DON’T", "x" * 500]))
def test_a_level_gives_distinct_spellings_of_its_own_kinds(level, text):
    found = list(BY_LEVEL[level](Word(text)))
    assert len({spelt for spelt, _ in found} - {text, ""}) == len(found) <= 100
    assert {level_of(kind) for _, kind in found} <= {level}


def test_evasive_spellings_keep_the_letters_and_vary_with_the_seed():
    found = {
        one for seed in range(30) for one in sa.spellings("stupid", level="evasive", seed=seed)
    }
    assert len(found) > 600
    for text, kind in found:
        if kind in ("separator", "emoji", "invisible", "wrapped", "case"):
            assert re.sub("[^a-z]", "", text.lower()) == "stupid"
        else:
            assert sum(not unicodedata.combining(c) for c in text) == 6


def test_every_kind_has_a_meaning():
    transforms = [one for family in TRANSFORMS.values() for one in family]
    kinds = {kind for one in transforms for _, kind in spell(Word("wonderful", "JJ"), [one])}
    assert len(kinds) > 15 and kinds <= MEANINGS.keys()


def test_an_unknown_level_is_refused():
    with pytest.raises(sa.InputError, match="everyday, evasive"):
        sa.spellings("good", level="hard")
    assert drawn(Word("42")) is None


@given(st.lists(st.sampled_from(["so", "DULL", "é", "@sam", "x.org/a", "4", ",", "", "\n"])))
def test_tricks_leave_protected_spans_whole(pieces):
    protected = protected_spans(text := " ".join(pieces))
    made = [trick(text, protected, 3) for trick in TRICKS]
    assert all(is_trick(text, protected, edits) for edits in made)
    made += [[edit] for word in tagged_words(text) for edit in glued(text, word, protected)]
    for edits in made:
        after = apply_edits(text, edits)
        assert [after[a:b] for a, b in protected_spans(after)] == [text[a:b] for a, b in protected]


def test_the_shipped_table_is_small_and_credits_its_three_sources():
    content = resources.files("socattack").joinpath("assets", "spellings.json").read_bytes()
    assert len(content) < 2_000_000
    assert set(json.loads(content)["fitted on"]) == {
        "emnlp_dict",
        "natural_typos",
        "surge_profanity",
    }


def fit(folder, rows, *flags):
    (folder / "pairs.csv").write_text(f"raw,normal\n{rows}\n")
    words = ["train", "spelling", str(folder / "pairs.csv"), "--out", str(folder / "ours.json")]
    train_spelling(build_parser().parse_args([*words, *flags]))
    return everyday_from(folder / "ours.json")


def test_a_fitted_table_is_known_by_its_content(tmp_path):
    first = fit(tmp_path, "n00b,newbie")
    assert next(pickle.loads(pickle.dumps(first))(Word("Newbie"))).text == "N00b"
    assert fingerprint(fit(tmp_path, "n00b,newbie", "--overwrite")) == fingerprint(first)
    assert fingerprint(fit(tmp_path, "nub,newbie", "--overwrite")) != fingerprint(first)


@pytest.mark.parametrize(
    ("rows", "flags", "message"),
    [
        ("nub,newbie", [], "--overwrite"),
        ("same,same", ["--overwrite"], "No pair"),
        ("nub,newbie", ["--overwrite", "--epochs", "2"], "--epochs"),
    ],
)
def test_a_refused_fit_keeps_the_old_table(tmp_path, rows, flags, message):
    before = fingerprint(fit(tmp_path, "n00b,newbie"))
    with pytest.raises(sa.InputError, match=message):
        fit(tmp_path, rows, *flags)
    assert fingerprint(everyday_from(tmp_path / "ours.json")) == before


@pytest.mark.parametrize(
    "content",
    ["", "[]", "{}", '{"format": 1, "seen": {"_a_": "x"}, "written": {}, "attested": {}}'],
)
def test_a_file_that_is_no_table_is_refused(tmp_path, content):
    (tmp_path / "bad.json").write_text(content)
    with pytest.raises(sa.InputError, match="socattack train spelling"):
        everyday_from(tmp_path / "bad.json")


def test_the_stored_rankings_are_what_the_model_gives():
    """If this fails after a change to the spellings, run `python tests/rank_common_words.py`."""
    words = common_words()
    assert list(stored_rankings()) == words
    for word in [*words[::40], *filter(is_common, SHORTHAND)]:
        assert list(everyday(Word(word))) == rank_spellings(word, shipped_model()), word


def test_the_tagger_agrees_with_textblob():
    """We load one file of TextBlob, so a release that rearranged the package would show here."""
    from textblob.en import parser

    words = [*list(word_counts())[::200], "zorbling", "zorbly", "zorbled", "1999", "x7", "it's"]
    assert [[word.text, word.pos] for word in tagged_words(" ".join(words))] == parser.find_tags(
        words
    )


def test_tagging_does_not_import_nltk():
    code = "import sys, socattack.text as t; t.tagged_words('a'); sys.exit('nltk' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
