"""Languages other than English: spellings, the normalizer, detection, audits and hardening."""

import json
import pickle
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone

import socattack as sa
from socattack.spelling.detection import detect, language_in
from socattack.spelling.language import language_of

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
THINGS = ["Nachbar", "Lehrer", "Fahrer", "Kollege", "Bruder", "Trainer"]
GERMAN = [f"Dein {who} ist wirklich ein blöder Mensch und das weißt du auch" for who in THINGS]
ENGLISH = [
    f"Your {who} is a really stupid person and you know it" for who in ("boss", "son", "pal")
]
SLANG = ["ok lar joking wif u oni", "k", "wat u doin 2nite lol", "da car park la", "omg sooo gr8"]
QUICK = {"scores": "positive", "budget": 40, "progress": False}


def rude(texts):
    words = ("blöder", "stupid", "дурак", "傻瓜")
    return [0.9 if any(word in text for word in words) else 0.1 for text in texts]


def spelt(word, code, level="everyday"):
    return dict(sa.spellings(word, level=level, language=code))


@pytest.mark.parametrize(
    ("code", "word", "everyday", "evasive"),
    [
        ("de", "Schön", ["Schon", "Schoen", "Schööön"], ["Sch0n", "S c h ö n"]),
        ("de", "VERLETZEN", ["VERLETUEN"], ["V3RL3TZ3N"]),
        ("el", "βλάκας", ["βλακας"], ["β λ ά κ α ς"]),
        ("tr", "İĞRENÇ", ["İGRENC"], ["İĞR3NÇ"]),
        ("hi", "बेवकूफ", ["बेवकफ"], []),
    ],
)
def test_people_s_spellings_are_among_ours(code, word, everyday, evasive):
    assert set(everyday) <= spelt(word, code).keys()
    assert set(evasive) <= spelt(word, code, "evasive").keys()


def test_only_a_dropped_accent_or_a_stretch_writes_a_common_word():
    german = language_of("de")
    for word in ("leiden", "schön", "machen", "Kinder", "Wetter"):
        common = {kind for text, kind in spelt(word, "de").items() if german.is_common(text)}
        assert common <= {"diacritic", "stretch"}


def test_an_english_word_keeps_its_english_spellings_in_any_row():
    assert "terible" in spelt("terrible", "zh") and "gr8" in spelt("great", "de")


@pytest.mark.parametrize("code", ["german", "", "d", "xx", "../de", 5, [], "de,"])
def test_a_wrong_code_is_refused(code):
    for call in (sa.normalize, sa.spellings, sa.perturb):
        with pytest.raises(sa.InputError, match="language code"):
            call("schön", language=code)


def test_perturb_uses_the_language():
    changed = sa.perturb("Это был очень скучный фильм", rate=1, language="ru")
    assert "скучный" not in changed.split() and changed.startswith("Это был ")


@pytest.mark.parametrize(
    ("code", "text", "normal"),
    [
        ("de", "So eine Shceiße, du I d i o t", "So eine Scheiße, du Idiot"),
        ("de", "DU V0LLIDIOT", "DU VOLLIDIOT"),
        ("de", "Ichhasse ꜱᴘɪɴᴀᴛ und Kа\u200brotten", "Ich hasse spinat und Karotten"),
        ("el", "Είσαι βλ@κας", "Είσαι βλάκας"),
        ("tr", "APT4L ve sal4k", "APTAL ve salak"),
    ],
)
def test_the_normalizer_restores(code, text, normal):
    assert sa.normalize(text, code) == normal


def test_the_normalizer_keeps_honest_german():
    text = (
        "Liebe Grüße vom Trainerprogramm, z.B. am 3.5. um 20h für 5€ (B12, mp3), echt nice! "
        "E-Mail an b0b@example.org, https://t.co/x1diotz #wirsindmehr @us3r 🙂 你好"
    )
    assert sa.normalize(text, "de") == text


@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.text(st.sampled_from("aeinsStß ö134@*.-_'İσд\u200b\u0301🔥#"), max_size=30))
def test_a_second_call_changes_nothing(text):
    once = sa.normalize(text, "de")
    assert sa.normalize(once, "de") == once


def test_no_text_steers_the_normalizer():
    assert sa.normalize("1diota " + "qué tal estás hoy amigo " * 5, "de").split()[0] != "idiot"
    assert sa.normalize("this is all in English, and yet Shceiße", "de").endswith("Scheiße")


def test_the_languages_are_stored_with_a_normalizer():
    own = sa.Normalizer(["Zwurbelfix"], [("vllt", "vielleicht")], language="de")
    for copy in (clone(own), pickle.loads(pickle.dumps(own))):
        assert copy.languages == ("de",) and copy.fingerprint() == own.fingerprint()
    assert own.transform(["vllt Zwurb3lfix"]) == ["vielleicht Zwurbelfix"]
    assert sa.Normalizer(language="de").fingerprint() != sa.Normalizer().fingerprint()
    with pytest.raises(sa.InputError, match="Chinese"):
        sa.Normalizer(language="zh")


def test_slang_and_one_odd_row_make_no_language():
    assert detect(SLANG * 4) == detect([*SLANG * 4, GERMAN[0]]) == detect([]) == ("en",)
    assert {detect([text]) for text in [*SLANG, "\0\ud800"]} == {("en",)}
    assert language_in("wat u doin 2nite lol", ["de", "en"]) == "en"
    assert detect(["sehr gut", "schlecht", "nicht gut", "toller Film", "echt super"]) == ("de",)


def test_an_english_audit_loads_no_other_language():
    code = f"import sys, socattack as sa; sa.audit(lambda ts: [0.9] * len(ts), {SLANG}, budget=5)"
    loaded = subprocess.check_output([sys.executable, "-c", f"{code}; print(*sys.modules)"])
    assert b"pycld2" in loaded.split() and b"wordfreq" not in loaded.split()


def test_a_mixed_file_is_reported_by_language():
    run = sa.audit(rude, [*GERMAN, *ENGLISH], level="everyday", **QUICK)
    assert [r.language for r in run] == ["de"] * 6 + ["en"] * 3
    assert {edit.kind for r in list(run)[:6] for edit in r.edits} >= {"diacritic"}
    by_language = run.summary()["by_language"]
    assert {code: one["successes"] for code, one in by_language.items()} == {"de": 6, "en": 3}
    assert "read as German and English" in repr(run)
    assert "Accuracy by language" in run.report().read_text("utf-8")


def test_an_odd_row_in_another_script_is_attacked_and_gets_no_section():
    rows = [*ENGLISH, "Ты полный дурак"]
    run = sa.audit(rude, rows, attack="social", **QUICK)
    assert (list(run)[-1].language, list(run)[-1].status) == ("ru", "success")
    assert run.summary()["by_language"] == {} and run.summary()["languages"] == ["en"]
    assert {r.language for r in sa.audit(rude, rows, language="en", **QUICK)} == {"en"}


def test_chinese_is_edited_by_character_and_says_what_was_not_tested():
    with pytest.warns(UserWarning, match="Everyday spelling was not tested in Chinese"):
        run = sa.audit(rude, ["你真是个傻瓜", "他是傻瓜吗", "这个傻瓜又来了"], **QUICK)
    assert [[len(edit.original) for edit in r.edits] for r in run] == [[1]] * 3
    assert run.summary()["levels"] is None


def test_a_run_names_its_normalizer_and_keeps_the_deployed_one():
    run = sa.audit(rude, GERMAN, defense="normalize", **QUICK)
    assert 'sa.Normalizer(language="de")' in repr(run)
    with pytest.warns(UserWarning, match="restores English, and not German"):
        run = sa.audit(sa.defend(rude), GERMAN[:3], defense="normalize", **QUICK)
    assert run.summary()["normalizer_languages"] == ["en"]


def test_runs_in_other_languages_neither_resume_nor_compare():
    old = sa.audit(rude, GERMAN[:3], language="en", out="run", **QUICK)
    with pytest.raises(sa.InputError, match="languages"):
        sa.audit(rude, GERMAN[:3], out="run", **QUICK)
    new = sa.audit(rude, GERMAN[:3], **QUICK)
    assert "language en against de" in " ".join(sa.compare(old, new).notes)


def test_own_pairs_are_fitted_on_top_of_a_language(cli):
    pairs = "kiero,quiero kieres,quieres aki,aquí kien,quien porke,porque keso,queso kedar,quedar"
    Path("pairs.csv").write_text(
        "\n".join(["raw,normal", *pairs.split(), "pekeño,pequeño"]), "utf-8"
    )
    assert cli("train", "spelling", "pairs.csv", "--language", "es", "--out", "es.json")[0] == 0
    assert json.loads(Path("es.json").read_text())["language"] == "es"

    def model(texts):
        return [0.1 if "trankilo" in text else 0.9 for text in texts]

    how = {"language": "es", "level": "everyday", "scores": "positive"}
    assert sa.attack(model, "muy tranquilo", **how).status == "failure"
    assert sa.attack(model, "muy tranquilo", attack="es.json", **how).status == "success"


def test_the_commands_take_a_language(cli):
    assert cli("normalize", "Du 1diot, Gruß", "--language", "de") == (0, "Du idiot, Gruß\n")
    assert cli("perturb", "schön", "--language", "de,fr")[0] == 2


def test_a_backstop_takes_and_stores_its_language(tmp_path):
    names = ["Иван", "Пётр", "сосед", "водитель", "учитель", "брат"]
    texts = [f"{name} просто {word}" for word in ("придурок", "молодец") for name in names]
    backstop = sa.Backstop(1, 0, language="ru").fit(texts, [1] * 6 + [0] * 6)
    backstop.save(tmp_path / "backstop.json")
    loaded = sa.Backstop.load(tmp_path / "backstop.json")
    assert loaded.language == clone(backstop).language == "ru"
    assert list(loaded.predict(["ты ПРИДУРОК", "ты пpидyp0к", "ты молодец"])) == [1, 1, 0]


def test_harden_detects_the_language_and_stores_it():
    names = [f"Der {age} {who}" for who in THINGS for age in ("alte", "junge", "neue", "kleine")]
    words = ["blöder Mensch", "netter Mensch"]
    rows = [
        (f"{name} ist wirklich ein {one}", int(one == words[0])) for name in names for one in words
    ]
    how = {"method": "normalizer", "positive": 1, "test_limit": 4} | QUICK
    done = sa.harden(rude, rows, out="hardened", **how)
    assert "read as German" in repr(done) and done.after.summary()["normalizer_languages"] == ["de"]
    loaded = sa.load_model("hardened", model=rude)
    assert list(loaded.predict(["so ein blödre Gruß", "so ein Gruß"])) == [1, 0]
