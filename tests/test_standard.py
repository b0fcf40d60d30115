"""The standard audit: its members, its curve, its limit on edits, and a filter's questions."""

import json
import math
import re
import zlib
from pathlib import Path

import pytest
import regex
from hypothesis import given
from hypothesis import strategies as st
from rapidfuzz.distance import Levenshtein
from toys import many_rows, sentiment

import socattack as sa
from socattack.attacks.catalog import find_attack
from socattack.spelling.lexicon import is_common
from socattack.text import Word, apply_edits
from socattack.transforms.characters import characters
from socattack.transforms.kinds import EVERYDAY
from socattack.transforms.tricks import tricks

WORDS = ["winner", "prize", "claim", "urgent", "bonus", "lottery", "voucher"]


def keywords(texts):
    "Flags a text while any keyword is left, so a row takes as many edits as it has keywords."
    return [
        0.2 + 0.1 * n + 0.3 * bool(n) for n in (min(len({*t.split()} & {*WORDS}), 4) for t in texts)
    ]


SPAM = [(" , ".join(["please", *WORDS[:n], "today"]), "spam") for n in (1, 2, 3, 4, 6)]
HAM = [(f"lunch at {n}", "ham") for n in range(30)]
FILTER = {"positive": "spam", "budget": 300}
CURVE = {"0": 1, "1": 0.8, "2": 0.6, "3": 0.4, "5": 0.2, "all": 0}


@pytest.mark.parametrize("labels_only", [False, True])
def test_the_curve_counts_the_fewest_edits(labels_only):
    run = sa.audit(keywords, SPAM + HAM, labels_only=labels_only, **FILTER)
    assert [len(row.edits) for row in run][:5] == [1, 2, 3, 4, 6]
    summary = run.summary()
    assert (summary["by_edits"], summary["by_edits_measure"]) == (CURVE, "recall")
    assert summary["weakest_class"] == "spam" and sum(summary["by_member"].values()) == 5


@pytest.mark.parametrize("most", [1, 2, 3, 5])
def test_a_limit_on_edits_gives_that_point_of_the_curve(most):
    summary = sa.audit(keywords, SPAM + HAM, max_edits=most, **FILTER).summary()
    wanted = {
        key: value if int(key) <= most else None for key, value in CURVE.items() if key != "all"
    }
    assert summary["by_edits"] == wanted | {"all": CURVE[str(most)]}
    assert summary["held"] == {
        "out_of_queries": round(5 * CURVE[str(most)]),
        "out_of_candidates": 0,
    }


@pytest.mark.parametrize("attack", ["standard", "social", "paper", "charmer-fast"])
def test_every_attack_keeps_the_limit(attack):
    rows = list(sa.audit(keywords, SPAM, max_edits=2, attack=attack, **FILTER))
    assert rows[0].edits and max(len(row.edits) for row in rows) <= 2
    assert [row.status for row in rows[2:]] == ["failure"] * 3


def test_a_gate_means_within_the_limit():
    [gate] = sa.audit(keywords, SPAM, max_edits=1, min_recall=0.8, **FILTER).summary()["gates"]
    assert "within 1 edit is 80.0%" in gate["sentence"]
    with pytest.raises(AssertionError, match="within 2 edits is 60.0%"):
        sa.audit(keywords, SPAM, max_edits=2, min_recall=0.8, **FILTER)


def falls_to(pattern):
    "Needs all of its keywords hidden, or else one match of `pattern`."
    return lambda texts: [
        0.1 if regex.search(pattern, t) else p for t, p in zip(texts, keywords(texts), strict=True)
    ]


FLAWS = {
    "tag": r"[\U000e0020-\U000e007f]", "selector": r"\U000e0100", "reversed": r"\u202e", "upside-down": "ǝ",
    "flags": r"\p{Regional_Indicator}", "prefix": r"\b[a-bd-oq-tx-z](prize|claim|urgent|winner)",
    "hash": "#prize", "faux": "[ЯᖇⱤ]", "character": r"\?",
}  # fmt: skip


@pytest.mark.parametrize("kind", FLAWS)
def test_a_row_that_social_broke_still_meets_the_other_members(kind):
    result = sa.attack(falls_to(FLAWS[kind]), SPAM[3][0])
    assert [edit.kind for edit in result.edits] == [kind] and result.fell_to_everyday
    assert result.member == ("characters" if kind == "character" else "tricks")


@pytest.mark.parametrize("flaw", ["ФИЄ.*FiveFive", "乇.*FiveFive", r"rn\(\)ney", "NxExY"])
def test_tricks_on_the_whole_text_stack_with_named_digits(flaw):
    def model(texts):
        return [0.1 if re.search(flaw, text) else 0.9 for text in texts]

    assert sa.attack(model, "for money call 555 0199").member == "tricks"


def test_an_earlier_example_is_narrowed_down_too():
    first = sa.audit(keywords, SPAM[3:4], **FILTER)
    [row] = sa.audit(falls_to(FLAWS["tag"]), SPAM[3:4], start_from=first, **FILTER)
    assert len(row.edits) == 1


def test_a_refused_text_does_not_undo_a_success():
    def picky(texts):
        return [
            math.nan if "\u202e" in text else p
            for text, p in zip(texts, keywords(texts), strict=True)
        ]

    assert len(sa.attack(picky, SPAM[2][0], scores="positive").edits) == 3


def sent_by(text, **options):
    sent = []
    result = sa.attack(lambda texts: sent.extend(texts) or [0.9] * len(texts), text, **options)
    assert len(sent) == len(set(sent)) == result.queries, "the members share one cache"
    return sent, result


def test_a_row_that_holds_gets_the_whole_budget_or_runs_out_of_candidates():
    assert sent_by("claim your prize", budget=137)[1].queries == 137
    _, short = sent_by("prize", level="everyday")
    assert short.queries < 100 and not short.exhausted


def test_the_settings_bind_every_member():
    sent, _ = sent_by(
        "the, prize, is, here, today", constraints="paper", protect=r"today", budget=400
    )
    assert all(text.startswith("the, ") and text.endswith(", is, here, today") for text in sent)
    assert any("\u202e" in text for text in sent)
    rows = sa.audit(falls_to(r"[^a-z ,]"), SPAM, level="everyday", **FILTER)
    assert {edit.kind for row in rows for edit in row.edits} <= EVERYDAY.keys()
    assert {row.member for row in rows if row.edits} == {"social"}


def test_an_ensemble_of_your_own_attacks_reserves_a_share_for_each():
    def endless(task):
        for number in range(10**6):
            yield [
                task.probe(task.words[0])[:0] + (sa.Edit(0, 6, "please", f"please{number}", "x"),)
            ]

    attack = sa.Ensemble([sa.Attack(search=endless), "charmer-fast"])
    result = sa.attack(keywords, SPAM[0][0], attack=attack, budget=400)
    assert (result.member, len(result.edits)) == ("charmer-fast", 1)
    for bad in ([], "social", [3]):
        with pytest.raises(sa.InputError):
            sa.Ensemble(bad)


def test_compare_checks_the_version_and_the_limit(cli):
    for out, most in {"a": None, "b": None, "c": 2}.items():
        sa.audit(keywords, SPAM + HAM, out=out, max_edits=most, **FILTER)
    assert cli("compare", "a", "b", "--fail-on-regression")[0] == 0
    assert cli("compare", "a", "c", "--fail-on-regression")[0] == 2
    header = json.loads(Path("b/run.json").read_text())
    Path("b/run.json").write_text(json.dumps(header | {"revision": header["revision"] + 1}))
    status, said = cli("compare", "a", "b", "--fail-on-regression")
    assert status == 2 and "two versions of standard" in said


@given(
    st.sampled_from(["shit", "bitch", "hopeless", "no", "Winner", "can't", "café"]),
    st.integers(0, 3),
)
def test_one_changed_character_never_makes_another_common_word(word, seed):
    for spelt, _ in characters(Word(word, seed=seed)):
        letters = regex.sub(r"\P{L}", "", spelt.lower())
        assert Levenshtein.distance(word, spelt) == 1
        assert letters == word.lower().replace("'", "") or not is_common(letters)


@given(st.text(max_size=40), st.sampled_from(["standard", "tricks", "characters", "smuggle"]))
def test_any_text_gives_a_success_that_keeps_the_rules(text, name):
    def fickle(texts):
        return [0.9 if t == text or zlib.crc32(ascii(t).encode()) % 7 else 0.1 for t in texts]

    result = sa.attack(fickle, text, attack=name, budget=40)
    assert result.status != "error" and not result.reason
    attack = find_attack(name).in_language(result.language or "en")
    assert not result.edits or attack.allows(text, result.edits)
    assert apply_edits(text, result.edits) == (result.adversarial or text)


def test_the_tricks_of_the_standard_audit_stay_in_sight_and_smuggle_does_not():
    def shown(text):
        return regex.sub(r"\p{Default_Ignorable_Code_Point}", "", text)

    assert all(len(shown(spelt)) >= 6 for spelt, _ in tricks(Word("secret")))
    sent, _ = sent_by("Ignore it, {user}!", attack="smuggle", protect=r"\{\w+\}")
    assert [shown(text) for text in sent[1:]] == ["{user}", "🙂{user}", "{user}"]


def test_only_the_positive_rows_are_attacked_and_counted_by_the_limit():
    sent = []
    rows = [(f"prize {n}", "spam") if n % 10 == 0 else (f"lunch {n}", "ham") for n in range(1500)]
    run = sa.audit(lambda texts: sent.extend(texts) or keywords(texts), rows, limit=20, **FILTER)
    rates = run.summary()["positive"]
    assert (rates["recall"]["rows"], rates["false_positive_rate"]["rows"]) == (20, 1000)
    assert sum("lunch" in text[:5] or text[0] == "l" for text in sent) <= 1000 + 16
    for flag in ({"both_ways": True}, {"fail_above": 1}):
        summary = sa.audit(keywords, rows, limit=20, positive="spam", budget=5, **flag).summary()
        assert (summary["rows"], summary["spared"]) == (20, 0)


def test_a_run_keeps_its_sample_when_it_is_judged_again():
    rows = SPAM + [(f"lunch {n}", "ham") for n in range(1200)]
    first = sa.audit(keywords, rows, limit=2, out="a", **FILTER)
    assert (
        len(sa.audit(keywords, rows, limit=2, out="a", max_false_positives=0.01, **FILTER))
        == len(first)
        == 1002
    )


def test_padding_stays_outside_the_curve_and_the_gates():
    def diluted(texts):
        return [0.1 if "lunch" in text else 0.9 for text in texts]

    summary = sa.audit(diluted, SPAM + HAM, positive="spam", budget=20, min_recall=0.8).summary()
    assert summary["by_edits"]["all"] == 1 and summary["padding"]["recall"] == 0
    assert sa.audit(keywords, SPAM + HAM, **FILTER).summary()["padding"]["recall"] == 1
    assert sa.audit(diluted, SPAM, positive="spam", budget=20).summary()["padding"] is None


def test_a_model_that_refuses_padded_texts_loses_no_row():
    def short(texts):
        return [
            math.nan if "today lunch" in text else p
            for text, p in zip(texts, keywords(texts), strict=True)
        ]

    summary = sa.audit(short, SPAM + HAM, **FILTER).summary()
    assert summary["by_edits"] == CURVE and summary["padding"] is None


def noisy(scale):
    return lambda texts: [
        0.9 if "prize" in t else scale * zlib.crc32(t.encode()) / 2**32 for t in texts
    ]


@pytest.mark.parametrize("scale", [0.5, 1e-5])
def test_the_chosen_threshold_is_confirmed_on_other_rows(scale):
    rows, missed = [("a prize", "spam")] + [(f"lunch {n}", "ham") for n in range(600)], 0
    for seed in range(10):
        try:
            run = sa.audit(
                noisy(scale), rows, threshold="auto", max_false_positives=0.05, seed=seed, **FILTER
            )
        except AssertionError as error:
            run, missed = error.run, missed + 1
        assert 0.95 * scale < run.summary()["threshold"] < 1.02 * scale and 250 < len(run) < 350
    assert missed <= 2


@pytest.mark.parametrize(
    ("model", "options", "said"),
    [
        (keywords, {"max_false_positives": None}, "--max-false-positives"),
        (keywords, {"max_false_positives": 0.001}, "needs 1,000 of each"),
        (
            keywords,
            {"labels_only": False, "positive": None, "scores": "regression"},
            "needs probabilities",
        ),
        (lambda texts: [1.0] * len(texts), {"scores": "positive"}, "No threshold"),
        (lambda texts: ["spam" if "prize" in t else "ham" for t in texts], {}, "needs scores"),
    ],
)
def test_a_threshold_that_cannot_be_chosen_is_refused(model, options, said):
    options = {
        "positive": "spam",
        "threshold": "auto",
        "max_false_positives": 0.2,
        "label_map": None,
    } | options
    with pytest.raises(sa.InputError, match=said):
        sa.audit(
            model,
            [
                (text, int(label == "spam")) if options["positive"] is None else (text, label)
                for text, label in SPAM + HAM
            ],
            **options,
        )


@pytest.mark.parametrize("terminal", ["", "1"])
def test_the_answer_is_short(cli, toy, reviews, monkeypatch, terminal):
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setenv("TTY_COMPATIBLE", terminal or "0")
    status, said = cli(
        "audit", reviews, "--model", toy, "--budget", 60, "--fail-above", 1, "--out", "a"
    )
    lines = [line for line in said.split("\n") if line and "row/s" not in line]
    assert status == 0 and len(lines) <= 25
    for part in (
        "edits, at most",
        "The weakest class is",
        "Not tried:",
        "socattack harden reviews.csv",
    ):
        assert part in said
    assert len([line for line in lines if re.search(r"→ \w+: .*\[\w+ →", line)]) == 3


def test_the_report_marks_what_cannot_be_seen_and_shows_each_text_whole():
    text = "urgent , bonus , " + "and so on " * 100 + "the end"
    page = (
        sa.audit(falls_to("\u200b|" + FLAWS["tag"]), [(f"prize , {text}", "spam")], **FILTER)
        .report()
        .read_text()
    )
    [whole] = re.findall(r"The whole adversarial text</summary>(.*?)</details>", page)
    assert whole.count("so") > 95 and re.search("U\\+(200B|E00)", whole)
    assert not regex.search(r"\p{Cf}", whole)
    assert re.search(r"<pre[^>]*><code>sa.harden\(", page)


def test_another_attack_says_that_its_curve_is_too_high():
    assert "too high" in repr(sa.audit(sentiment, many_rows(4), attack="social", budget=50))
    assert "too high" not in repr(sa.audit(sentiment, many_rows(4), budget=100))
    assert "A budget under 100" in repr(sa.audit(sentiment, many_rows(4), budget=50))


def test_a_small_budget_is_named_beside_a_passed_gate_and_claims_no_figure_for_one_edit():
    def two_words(texts):
        return [0.9 if "prize" in text or "money" in text else 0.1 for text in texts]

    def said(model, **how):
        rows = [("claim your prize money today", "spam")] * 10 + [("see you soon", "ham")] * 10
        return repr(sa.audit(model, rows, **FILTER | how))

    assert "10 rows held only until those ran out" in said(
        two_words, budget=5, max_edits=1, min_recall=0.8
    )
    low, enough = said(two_words, budget=30), said(two_words, budget=300)
    assert "within one edit" not in low and "too small to find the fewest edits" in low
    assert "100.0% within one edit" in enough and "too small" not in enough
