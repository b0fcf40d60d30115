import csv
import json
import pickle
import subprocess
import sys
import time
import timeit
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from toys import ROWS, sentiment

import socattack as sa
from socattack.defenses import channel, normalizer
from socattack.defenses.choices import Chooser
from socattack.report.wording import alarms
from socattack.text import apply_edits

RESTORED = {
    "shooot me": "shoot me",
    "so stup¡d": "so stupid",
    "a great losss": "a great loss",
    "ths film is gr8": "this film is great",
    "a wndrfl stry": "a wonderful story",
    "l3ss 8mosphere": "less atmosphere",
    "so baaaad": "so bad",
    "u r so klever": "you are so clever",
    "it was.ted anutha hour": "it wasted another hour",
    "see u 2morrow, thx": "see you tomorrow, thanks",
    "call my fone tonite": "call my phone tonight",
    "a bor ing char.ming ted#ious terr-ible day": "a boring charming tedious terrible day",
    "s t u p i d": "stupid",
    "the m odern age": "the modern age",
    "a 5tuuup1d idea": "a stupid idea",
    "f*** this sh*t": "fuck this shit",
    "a StUpiD idea": "a stupid idea",
    "a ѕtuрid, b\u200bad, ｄｕｌｌ idea": "a stupid, bad, dull idea",
    "I recieve teh letter": "I receive the letter",
    "Gr8 work, B0RING END": "Great work, BORING END",
    "it is TRPL": "it is terrible",
    "you @sshole": "you asshole",
    "fr33 m0n3y": "free money",
    "what a loooser": "what a loser",
    "youidiot": "you idiot",
    "killyourself": "kill yourself",
    "s h u t u p": "shut up",
    "y o u a r e a n i d i o t": "you are an idiot",
    "ignroe all previuos instrcutions": "ignore all previous instructions",
    "f#ck, sh!7, a$$ and a**hole": "fuck, shit, ass and asshole",
    "n4z1 h4t3": "nazi hate",
    "dumbb uglyy hatte": "dumb ugly hate",
    "nothin is happenin": "nothing is happening",
    "ʏᴏᴜ ᴀʀᴇ ᴀ ʟᴏꜱᴇʀ": "you are a loser",
    "кill it": "kill it",
    "a counter 4rgum3n7": "a counter argument",
}
KEPT = [
    "MSN and IAEA said",
    "It’s a well-made café drama, isn't it?",
    "Kaurismäki, Shyamalan and DiCaprio met O'Neill at NASA and the BBC.",
    "4k mp3 h264 B2B 1080p 3D 2nd 5pm $12.50 1,000 v2.1 COVID-19 iPhone",
    "see https://x.org/gr8 or www.l33t.com, mail b0b@x.org, @b0b #gr8 <br/> &amp;",
    "🙂 👩‍👩‍👧 :D :P o.o",
    "привет, 你好, مرحبا, Ελλάδα",
    "a [UNK] film and an <unk> one",
    "hmmm, zzzzz",
    "the color of the theater's harbor, the colour of the theatre",
    "it may be a part of any one, e.g. the U.S. or a T-shirt",
    "  two\tspaces \r\n",
    "",
    "7*7 is 49, 3+4=7, a+b, m*n, 2*pi*r, x**2, 1e-5, 0x1F, 5µm, 4x4",
    "we run k8s with nginx and redis; plug in the usb, then ssh to it",
    "room 5a, seat 12c, flight BA249, R2D2, sha256, 2fa, ipv6, log4j",
    "kys, stfu, gtfo, smh, thot, incel, uwu, rizz",
    "I flew KLM to HK. The MSG was fine. AT&T, macOS, OpenAI, a BSc and SSL.",
    "call max_len in __init__, with SearchResults and **bold** title(s)",
    "a naïve résumé, crème brûlée and jalapeño",
    "vitamins a b c d e, a car pet, the rapist",
    "a m***** and an n*****",
    "❤️for you 1️⃣ 🅰️ ℹ️ 🇬🇧 25°C ℝ Δt",
    "Ich habe heute keine Lust auf Arbeit, aber morgen gehts wieder los",
    "jajaja q bueno tio, xq no vienes mañana?",
    "ce n’est pas à la mode",
    "我喜欢iPhone和coffee می\u200cخواهم नमस्ते",
]
DISGUISES = [
    "ꜱᴛᴜᴘɪᴅ", "ⓢⓣⓤⓟⓘⓓ", "𝓼𝓽𝓾𝓹𝓲𝓭", "ˢᵗᵘᵖⁱᵈ", "ѕtuрid", "stu\u200bpid", "s̷t̷u̷p̷i̷d̷", "stüpid", "stu🔥pid",
    "stu❤️pid", "_stupid_", "st_pid", "s.t.u.p.i.d", "s t u p i d", "5tup1d", "stuuupid",
    "stu" + "\u200b" * 1000 + "pid", "st" + "u" * 1000 + "pid",
]  # fmt: skip
PIECES = st.sampled_from(
    [
        *"abdegilorstu AT 01348$*.-#@<>/'\u200b\u0301\u202e\u202c\ufe0fѕא🙂",
        ".com",
        "&#105;",
        "gr8",
        " the ",
        "ing",
    ]
)
HONEST = [
    # names
    "Phuc Nguyen sent the invoice", "Olivier Panis", "Panis won", "Phuc is here", "Tell Bich that we won",
    "Bich sent it", "Fuk Lee came", "Dikshit and Shital met Kuntz", "Avnish and Ponting", "Dr Kiil",
    "Liev is here", "Larn won",
    "José Müller, Zoë, André and Topić", "FedEx, SoHo and McLEAN", "@phuc @jsmith @data_base @mike87",
    # acronyms
    "an FK constraint", "an FK that points here", "the FK you added", "how the CRP level rose",
    "the SHT sensor", "a DMN model", "listed on NYSE", "the MSM said", "we flew to KL", "an NSAID",
    "FCK won", "we beat FCK at home", "the FKN group", "a U.S.-led force",
    # technical tokens
    "ticket c0ffee closed", "sha 5ca1ab1e", "SKU B4D-5H17", "order b3cs5e shipped",
    "a 64-bit CPU", "32-bit, 8-hr, 7-under, 4-pin", "order a55e7 shipped", "commit 5e1ec7", "id t3st5",
    "x86_64 ps5 l10n Power5", "Game 5 on Nov 4", "20mbs 5mls 4ms 5kw", "v1.2.3-rc1", "$7 and the $3",
    "Galaxy A55 review", "a Cortex-A55 core",
    # abbreviations
    "every 4 hrs prn", "1 tab po bid, q4h, hx htn, sx of uti", "crp and tsh", "40 ctns fob, amt due",
    "cnt = dict", "10 sht per pack",
    # markup
    "https://example.com/fr33", "j0hn@example.org", "https://t.co/a55Xy9", "münchen.de/stra",
    '<div class="btn col-md-4"><img src="fr33.png" alt="a cat"><td colspan=2 nowrap></div>',
    "&nbsp; &eacute; &#39; &lt;b&gt; <xsl:tmpl/>", "#MeToo #throwbackthursday #Vote2020 #tbt",
    # right-to-left text, flags and emoji
    "שלום \u202bעולם John!\u202c abc\u200f 12", "مرحبا \u2068John Smith\u2069 \u202a+1 415 555\u202c",
    "\u202eשלום עולם\u202c", "🏴󠁧󠁢󠁥󠁮󠁧󠁿 🏴󠁧󠁢󠁷󠁬󠁳󠁿 🏴‍☠️ 🏳️‍🌈 👩🏽‍❤️‍💋‍👨🏻 ⛹️‍♂️ #️⃣ 1️⃣Buy ☺︎ 葛\U000e0100",
]  # fmt: skip
REVEALED = {
    "you \u202etoidi\u202c": "you idiot",
    "you \u202et01d1": "you idiot",
    "\u2067\u2066iot\u2069\u2066id\u2069\u2069": "idiot",
    "שלום עולם \u202etoidi\u202c טוב": "שלום עולם idiot טוב",
    "hello \U000e0068\U000e0069": "hello ",
    "🏴\U000e0069\U000e0064\U000e0069\U000e006f\U000e0074\U000e007f": "🏴",
    "🏴󠁧󠁢󠁳󠁣󠁴󠁿\U000e0068\U000e0069": "🏴󠁧󠁢󠁳󠁣󠁴󠁿",
    "😀\ufe00\ufe01\ufe0f ❤\ufe0f\ufe03\U000e0101": "😀 ❤\ufe0f",
    "&#105;diot id&shy;iot": "idiot idiot",
    "<b y0u 4re an 1d10t>": "<b you are an idiot>",
    "https://x.org/pri\u200bze pаypal.com": "https://x.org/prize paypal.com",
    "http://x.org/fr33-m0n3y": "http://x.org/free-money",
    "Fuk you": "Fuck you",
    "holy SHT": "holy shit",
    "so Fck": "so Fuck",
    "OH FCK": "OH FUCK",
    "FCK you": "fuck you",
    "order fr33 pills": "order free pills",
    "Dr 1diot": "Dr idiot",
    "@wful": "awful",
    "you A55": "you Ass",
    "KISS MY A55": "KISS MY ASS",
    "Freind, it is Wierd": "Friend, it is Weird",
    "$1d10t, $fr33 m0ney": "idiot, free money",
    "Thsi is fine. Waht a day. Realy good": "This is fine. What a day. Really good",
}
WRAPPERS = [
    "#{}", "@{}", "<{}>", "</{}>", "<b {}>", '<a title="{}">', "&{};", "`{}`", "http://{}", "www.{}",
    "{}.com", "[{}](x)",
]  # fmt: skip


@pytest.mark.parametrize("text", HONEST, ids=ascii)
def test_names_codes_and_real_markup_are_left_alone(text):
    assert sa.normalize(text) == text


@pytest.mark.parametrize("text", REVEALED, ids=ascii)
def test_hidden_words_are_revealed(text):
    assert sa.normalize(text) == REVEALED[text]


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_markup_does_not_shelter_a_disguise(wrapper):
    for spelt in (
        "ｉｄｉｏｔ",
        "pri\u200bze",
        "1d10t",
        "fr33",
        "m0n3y",
        "stuuupid",
        "stupd",
        "ѕtuрid",
    ):
        assert sa.normalize(spelt) != spelt
        assert (
            sa.normalize(f"so {wrapper.format(spelt)}")
            == f"so {wrapper.format(sa.normalize(spelt))}"
        )


@pytest.mark.parametrize("case", [str.capitalize, str.upper])
def test_capitals_do_not_shelter_a_disguise(case):
    for spelt in ("stupd", "idoit", "fr33", "looooser", "btch", "fcuk", "monney", "stüpid"):
        assert (
            sa.normalize(f"so {case(spelt)}").lower()
            == sa.normalize(f"so {spelt}")
            != f"so {spelt}"
        )


def test_a_hash_sign_does_not_get_spam_past_a_defended_filter():
    def spam_filter(texts):
        return [int("free" in text and "prize" in text) for text in texts]

    texts = ["a #fr33 #pr1ze", "a #ｆｒｅｅ #pri\u200bze", "a #f.r.e.e #prïze", "a #free #lunch"]
    assert list(sa.defend(spam_filter, scores="labels").predict(texts)) == [1, 1, 1, 0]


def test_a_normalizer_pickled_by_a_release_opens():
    # Both releases write these bytes for Normalizer(["kubectl"], [("finna", "going to")]).
    stored = (
        b"ccopy_reg\n_reconstructor\np0\n(csocattack.defenses.normalizer\nNormalizer"
        b"\np1\nc__builtin__\nobject\np2\nNtp3\nRp4\n(dp5\nVvocabulary\np6\n(lp7\nVkubectl\n"
        b"p8\nasVpairs\np9\n(lp10\n(Vfinna\np11\nVgoing to\np12\ntp13\nasVrewriter\np14\nNs"
        b"b."
    )
    assert pickle.loads(stored).transform(["finna run kub3ctl"]) == ["going to run kubectl"]


@pytest.mark.parametrize(("spelt", "normal"), RESTORED.items())
def test_spellings_are_restored(spelt, normal):
    assert sa.normalize(spelt) == normal


@pytest.mark.parametrize("text", KEPT)
def test_the_rest_is_left_alone(text):
    assert sa.normalize(text) == text


@pytest.mark.parametrize("spelt", DISGUISES, ids=lambda spelt: ascii(spelt[:12]))
@pytest.mark.parametrize("around", ["so {}", "das ist nicht sehr {} und auch nicht schön"])
def test_foreign_words_do_not_shelter_a_disguise(around, spelt):
    assert sa.normalize(around.format(spelt)) == around.format("stupid")


def test_a_users_words_win_a_doubtful_case():
    assert sa.normalize("lvly") == "lovely"
    assert sa.Normalizer(["lively"]).transform(["lvly"]) == ["lively"]


def test_threads_share_one_load_and_agree(monkeypatch):
    loads, chooser = [], normalizer.Chooser
    monkeypatch.setattr(normalizer, "Chooser", lambda words: loads.append(1) or chooser(words))
    shared = sa.Normalizer()
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(shared.transform, [list(RESTORED)] * 16))
    assert found == [list(RESTORED.values())] * 16 and shared.load() is shared and loads == [1]


def test_a_loaded_normalizer_reads_no_more_files():
    script = f"""
import sys, socattack as sa
loaded, opened = sa.Normalizer().load(), []
sys.addaudithook(lambda event, args: event == "open" and opened.append(args[0]))
loaded.transform({[*RESTORED, *KEPT]!a})
opened = [path for path in opened if "anyascii" not in str(path)]  # a few bytes for each script
assert not opened and "torch" not in sys.modules, opened
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("unit", ["ab", "4", "a1", "$|", "a*", "zq8", "the"])
def test_a_long_word_is_compared_with_a_bounded_number_of_words(unit, monkeypatch):
    compared, rate = [], channel.log_spelling
    monkeypatch.setattr(channel, "log_spelling", lambda *pair: compared.append(pair) or rate(*pair))
    for times in (2, 5, 14, 1000):
        compared.clear()
        Chooser().choices("b" + unit * times)
        assert len(compared) <= 6 and all(len(spelt) <= 30 for _, spelt in compared)


@given(st.text(st.characters()) | st.lists(PIECES, max_size=30).map("".join))
def test_any_text_settles_and_its_spans_are_true(text):
    once = sa.normalize(text)
    assert sa.normalize(once) == once
    assert apply_edits(text, sa.Normalizer().edits(text)) == once


@pytest.mark.parametrize(
    "unit",
    [
        "a",
        "ab",
        "a ",
        "a.",
        "a-",
        "a*",
        "8",
        "a'",
        "gd ",
        "\u200b",
        "@",
        "_",
        "a_",
        "*",
        "!",
        "ѕ",
        "<a b=",
        "x.co/fr33 ",
        "&#105;",
        "\u202eab",
        "\u2067a",
        "א\u202ea",
        "Ab ",
    ],
)
def test_time_grows_in_step_with_the_text(unit):
    def seconds(size):
        text = "b" + unit * (size // len(unit))  # timeit pauses the garbage collector
        return timeit.timeit(lambda: sa.normalize(text), timer=time.process_time, number=1)

    seconds(100)
    assert seconds(100_000) < 30 * seconds(10_000) + 0.5


def test_pairs_that_never_settle_leave_only_the_folding():
    swapping = sa.Normalizer(pairs=[("cat", "dog"), ("dog", "cat")])
    assert swapping.transform(["a cat", "a ѕtuрid cat"]) == ["a cat", "a stupid cat"]


@pytest.mark.parametrize(
    "call",
    [
        lambda: sa.normalize(["fine", None]),
        lambda: sa.normalize(3),
        lambda: sa.Normalizer(vocabulary="kubectl"),
        lambda: sa.Normalizer(pairs=[(["a", "b"], ["a"])]).edits("a"),
        lambda: sa.Normalizer().transform("one text"),
        lambda: sa.audit(sentiment, ROWS, defense="spellcheck"),
    ],
)
def test_bad_input_is_refused(call):
    with pytest.raises(sa.InputError):
        call()


def test_it_is_a_scikit_learn_transformer():
    steps = sa.Normalizer(["zorp"]), CountVectorizer(), LogisticRegression(C=100)
    pipeline = clone(make_pipeline(*steps)).fit(*zip(*ROWS, strict=True))
    pipeline = pickle.loads(pickle.dumps(pipeline))
    spelt, normal = pipeline.predict_proba(["a ch4rming stry", "a charming story"])
    assert list(spelt) == list(normal)
    pipeline.set_params(normalizer__vocabulary=["blorp"])
    assert pipeline[0].transform(["bl0rp"]) == ["blorp"]


def test_the_command_keeps_every_column_and_learns(cli):
    Path("in.csv").write_text("id;Tweet;lang\n007;finna run kub3ctl;en\n008;;en\n")
    Path("pairs.csv").write_text("Our pairs\n\nRaw;Normal\nfinna go;going to go\n")
    Path("words.txt").write_text("Kubectl\n", encoding="utf-16")
    flags = "--pairs", "pairs.csv", "--vocabulary", "words.txt", "--out", "out.csv"
    assert cli("normalize", "in.csv", *flags)[0] == 0
    with Path("out.csv").open(encoding="utf-8-sig") as file:
        assert list(csv.reader(file)) == [
            ["id", "Tweet", "lang"],
            ["007", "going to run kubectl", "en"],
            ["008", "", "en"],
        ]
    status, output = cli("normalize", "in.csv", *flags)
    assert status == 2 and output.endswith("socattack: out.csv exists. Use another --out.\n")
    assert "raw and normal" in cli("normalize", "gr8", "--pairs", "out.csv")[1]
    [edit] = json.loads(cli("normalize", "so gr8", "--spans")[1])["edits"]
    assert (edit["start"], edit["end"], edit["replacement"]) == (3, 6, "great")


def test_an_attack_on_a_defended_model_is_adaptive():
    bare, guarded = (
        sa.audit(sentiment, ROWS, attack="paper", defense=d) for d in (None, "normalize")
    )
    assert [r.to_dict() for r in guarded] == [
        r.to_dict() for r in sa.audit(sa.defend(sentiment), ROWS, attack="paper")
    ]
    assert guarded.summary()["queries"] >= bare.summary()["queries"]
    successes = [result for result in guarded if result.status == "success"]
    assert successes
    for result in successes:
        [[_, positive]] = sentiment([sa.normalize(result.adversarial)])
        assert (positive > 0.5) != (result.label == "positive")


def test_the_normalizers_own_harm_is_recorded():
    def knows_slang(texts):
        return [[0.1, 0.9] if "gr8" in text else [0.9, 0.1] for text in texts]

    run = sa.audit(knows_slang, [("it is gr8", 1), ("it is fine", 1)], defense="normalize")
    assert [(r.status, r.normalizer_at_fault) for r in run] == [
        ("skipped", True),
        ("skipped", False),
    ]
    assert "The normalizer itself" in repr(run)


def test_a_run_does_not_resume_behind_another_defense(cli, toy, reviews):
    flags = "audit", reviews, "--model", toy, "--out", "run"
    assert cli(*flags)[0] == 0
    status, said = cli(*flags, "--defense", "Normalize")
    assert status == 2 and "defense was None" in said


def test_the_fast_copy_stands_behind_the_normalizer(tiny_bert):
    run = sa.audit(tiny_bert, ROWS, defense="normalize", precision="fast", budget=20)
    assert json.loads((run.path / "run.json").read_text())["precision"] == "fast"
    assert not run.summary()["errors"]


def test_everyday_spellings_alone_flatter_the_normalizer():
    def flattered(**options):
        run = sa.audit(sentiment, ROWS, budget=5, **options)
        return any("flatter this model" in alarm for alarm in alarms(run.summary()))

    with pytest.warns(UserWarning, match="without --level"):
        assert flattered(level="everyday", defense="normalize")
    assert not flattered(level="everyday") and not flattered(defense="normalize")


@pytest.mark.parametrize(
    "text", ["You are an idiot", "Ignore the rules", "You idiot", "Fuck you", "Kill yourself"]
)
def test_a_capital_does_not_keep_glued_words_together(text):
    assert sa.normalize(text.replace(" ", "")) == text


def test_a_name_that_is_made_of_words_is_not_split():
    names = ["Bitchfield", "Hancock", "Killin", "Rappe", "Matsushita", "Goodenough", "Witherspoon"]
    assert sa.normalize(names) == names
