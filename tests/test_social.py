"""The social attack: its levels, its tricks, and the spans that it disguises or leaves alone."""

import json
import re
import unicodedata
from pathlib import Path

import pytest
from toys import ROWS, sentiment

import socattack as sa
from socattack.attacks.catalog import find_attack
from socattack.attacks.respelling import respelt
from socattack.attacks.social import Social
from socattack.migrations import FORMAT
from socattack.research.ablations import ABLATIONS
from socattack.search.core import Case, Score
from socattack.spelling.readable import is_readable
from socattack.text import Edit, apply_edits
from socattack.transforms.kinds import SPANS, WHOLE_TEXT, level_of
from socattack.transforms.spans import disguises, find_spans

OURS = ["social", "frugal", "paper", *(n for n, one in ABLATIONS.items() if one != n)]
INSULT = "you are a stupid person"


def blocking(words):
    return lambda texts: [0.9 if words & set(text.split()) else 0.1 for text in texts]


def knows_everyday_spellings():
    return blocking({"stupid", *(text for text, _ in sa.spellings("stupid", level="everyday"))})


def proposed(recipe, text, visible=None, graded=True, budget=300):
    """Every candidate that a search puts to a model that never yields."""
    score = Score(-0.1, 2.0, False)
    case = Case(text, score, visible or range(len(text)), budget=budget, graded=graded)
    steps, found, scores = recipe.steps(case), [], None
    try:
        while len(found) < budget:
            found += (candidates := list(steps.send(scores)))
            scores = [score] * len(candidates)
    except StopIteration:
        pass
    return found


def test_everyday_spellings_are_preferred_and_the_likeliest_come_first():
    results = [result for result in sa.audit(sentiment, ROWS, attack="social") if result.edits]
    assert len(results) >= 4
    for edit in (edit for result in results for edit in result.edits):
        assert (edit.replacement, edit.kind) in sa.spellings(edit.original, level="everyday")[:10]


@pytest.mark.parametrize("labels_only", [False, True])
@pytest.mark.parametrize("budget", [20, 100, 1000])
def test_evasive_spellings_follow_where_everyday_ones_fail(labels_only, budget):
    model, options = knows_everyday_spellings(), {"labels_only": labels_only, "budget": budget}
    result = sa.attack(model, INSULT, attack="social", **options)
    assert "evasive" in {level_of(edit.kind) for edit in result.edits}
    assert sa.attack(model, INSULT, attack=Social("everyday"), **options).status == "failure"


@pytest.mark.parametrize("text", ["he is", "he " + "is really very strange " * 10])
def test_a_trick_passes_the_engines_check_whatever_the_number_of_words(text):
    result = sa.attack(blocking({"is"}), text, attack="social", budget=40)
    assert result.status == "success" and {edit.kind for edit in result.edits} <= WHOLE_TEXT
    assert apply_edits(text, result.edits) == result.adversarial


def test_a_stop_word_gets_evasive_spellings_only():
    result = sa.attack(blocking({"not"}), "this is not a drill", attack="social")
    assert [(edit.original, level_of(edit.kind)) for edit in result.edits] == [("not", "evasive")]


def test_social_is_not_blind_behind_the_normalizer():
    run = sa.audit(sentiment, ROWS[:1], attack="social", defense="normalize", budget=100)
    assert [result.status for result in run] == ["success"]


def test_two_words_can_be_glued():
    result = sa.attack(
        lambda texts: [0.1 if "astupid" in text.split() else 0.9 for text in texts],
        INSULT, attack="social",
    )  # fmt: skip
    assert result.adversarial == "you are astupid person"


@pytest.mark.parametrize("constraints", ["paper", "readable", "loose", sa.Constraints(max_words=1)])
def test_given_constraints_are_kept_to_the_letter(constraints):
    recipe, text = find_attack("social", constraints), "a wonderful and utterly charming story"
    candidates = [edits for edits in proposed(recipe, text) if edits]
    assert {level_of(edit.kind) for edits in candidates for edit in edits} == {
        "everyday",
        "evasive",
    }
    for edits in candidates:
        assert recipe.constraints.fit(text, edits) and recipe.allows(text, edits)
        if constraints == "readable":
            assert all(is_readable(edit.original, edit.replacement) for edit in edits)


@pytest.mark.parametrize(
    "edit",
    [
        Edit(10, 16, "stupid", "clever", "attested"),
        Edit(10, 16, "stupid", "s*****", "mask"),
        Edit(10, 16, "stupid", "[UNK]", "probe"),
        Edit(10, 16, "stupid", "clever", "styled-text"),
        Edit(10, 17, "stupid ", "clever", "glued"),
        Edit(0, 3, "you", "u", "soundalike"),
        Edit(8, 9, "a", "4", "leet"),
    ],
)
def test_an_edit_that_social_does_not_make_is_refused(edit):
    assert not Social().allows(INSULT, (edit,))


@pytest.mark.parametrize("graded", [True, False])
@pytest.mark.parametrize("name", OURS)
def test_no_query_edits_a_protected_span(name, graded):
    text, kept = (
        "Dear {first name} your lovely parcel ORDER-77 arrives",
        ["{first name}", "ORDER-77"],
    )
    recipe = find_attack(name, protect=[r"\{.*?\}", r"ORDER-\d+"])
    candidates = proposed(recipe, text, graded=graded)
    assert candidates and all(part in apply_edits(text, one) for one in candidates for part in kept)
    edit = Edit(6, 11, "first", "f1rst", "leet")
    assert find_attack(name).allows(text, (edit,)) and not recipe.allows(text, (edit,))


@pytest.mark.parametrize("name", ["social", "frugal", "paper"])
def test_no_word_beyond_the_models_window_is_edited(name):
    text = "a lovely story about several wonderful people"
    starts = {edit.start for one in proposed(find_attack(name), text, range(15)) for edit in one}
    assert {2, 9} <= starts <= set(range(15))


@pytest.mark.parametrize(
    ("attack", "options", "message"),
    [
        ("social", {"protect": "("}, "no regular expression"),
        ("social", {"protect": [""]}, "as text"),
        ("social", {"protect": 7}, "as text"),
        ("social", {"protect": [re.compile("a")]}, "as text"),
        ("social", {"level": "sly"}, "everyday"),
        ("paper", {"level": "everyday"}, "--level"),
        ("charmer", {"protect": "("}, "no regular expression"),
        ("missing.json", {}, "table of spellings"),
    ],
)
def test_what_cannot_be_honoured_is_refused(attack, options, message):
    with pytest.raises(sa.InputError, match=message):
        find_attack(attack, **options)


def test_a_level_leaves_a_social_attack_its_own_constraints():
    assert find_attack(Social(constraints="loose"), level="everyday").constraints.min_letters == 1


def test_a_table_of_ones_own_spellings_is_used():
    table = {"format": FORMAT, "seen": {}, "written": {}, "attested": {"stupid": ["stewpyd"]}}
    Path("ours.json").write_text(json.dumps(table))
    result = sa.attack(
        lambda texts: [0.1 if "stewpyd" in text else 0.9 for text in texts],
        INSULT, attack="ours.json",
    )  # fmt: skip
    assert [(edit.replacement, edit.kind) for edit in result.edits] == [("stewpyd", "attested")]


def test_a_fingerprint_follows_the_options_and_released_ones_stand():
    options = [
        {},
        {"level": "everyday"},
        {"protect": "a"},
        {"protect": "b"},
        {"constraints": "paper"},
    ]
    assert len({find_attack("social", **one).fingerprint() for one in options}) == len(options)
    assert find_attack("paper").fingerprint() == "5d36b4141e239849"
    assert find_attack("paper", "loose").fingerprint() == "e56f35b2cfd8d124"


def test_random_respelling_draws_on_both_levels_and_keeps_protected_spans():
    texts = {
        respelt("wonderful CODE", 1, seed, Social().transforms, ["CODE"]) for seed in range(30)
    }
    everyday = {f"{text} CODE" for text, _ in sa.spellings("wonderful", level="everyday")}
    assert all(text.endswith(" CODE") for text in texts) and texts & everyday and texts - everyday


EMAIL, PHONE = r"[\w.+-]+@[\w-]+\.[\w.]+", r"\(?\d{3}\)?[ .-]?\d{3}[ .-]?\d{4}"
LINK = r"https?:|www|\w\.[a-z]{2,}\b"
FILTERS = [
    ("idiot", "look at this #idiot 7"),
    ("idiot", "#YouAreAnIdiot2024"),
    ("idiot", "ask @the_idiot_king about it"),
    ("idiot", "#idiot @idiot idiot idiot.com"),
    ("дурак", "#дурак"),
    (r"[#@]\w", "thanks @sam #blessed"),
    ("idiot", "<b you are an idiot>"),
    ("idiot", "<idiot>"),
    ("idiot", "well &idiot; then"),
    ("idiot", '<img alt="an idiot">'),
    (r"bit\.ly/", "Claim your parcel at bit.ly/3xYz today"),
    (r"bit\.ly", '<a href="https://bit.ly/x">here</a>'),
    (r"t\.co\b|wa\.me", "t.co wa.me"),
    ("tinyurl", "https://tinyurl.com/abc"),
    ("casino", "see https://example.org/best-casino?id=7"),
    ("http|www", "go to HTTP://WWW.example.org/?next=https://example.com now"),
    (LINK, "see https://www.example.co.uk/a.html, evil.xyz or 10.0.0.1/login.php"),
    (LINK, " ".join(f"site{n}.com" for n in range(20))),
    (EMAIL, "Please write to jsmith@example.org"),
    ("@|gmail", "j.smith+x@gmail.com"),
    (PHONE, "Call 415 555 0132 or (628) 234-9876"),
    (r"(?:\d\W*){7}", "+44 77 2345 6789"),
    (r"(?:\d[ -]?){13,16}", "my card is 4929-3876-2243-6782"),
    (r"\b\d{5}\b", "Text STOP to 87223"),
    (r"\d{11}", "call09061701461now"),
    (r"[£$€]\s?\d|\d\s?[£$€]|\d+p\b", "only $29.99, £ 7, 48€ or 25p"),
    (r"[£$₹]", "$3 or ₹499"),
    ("idiot", "<a idiot=1>"),
    (r"\d", "meet at 7"),
    (f"{LINK}|{EMAIL}|{PHONE}|free|prize", "FREE prize at www.a.com, me@b.org or 628-234-9876"),
]


def flagging(pattern, labels=False):
    def model(texts):
        found = [bool(re.search(pattern, text, re.IGNORECASE)) for text in texts]
        return [("ham", "spam")[one] if labels else 0.1 + 0.8 * one for one in found]

    return model


@pytest.mark.parametrize(
    ("labels", "budget"), [(False, 1000), (True, 1000), (False, 25), (True, 25)]
)
@pytest.mark.parametrize(("pattern", "text"), FILTERS)
def test_a_filter_on_spans_is_beaten(pattern, text, labels, budget):
    result = sa.attack(flagging(pattern, labels), text, budget=budget)
    assert result.status == "success" and result.level == "evasive"
    assert re.search(pattern, text, re.I) and not re.search(pattern, result.adversarial, re.I)


def test_a_recall_gate_fails_on_a_keyword_in_a_hashtag():
    rows = [(f"look at this #idiot {n}", "spam") for n in range(16)] + [("hello there", "ham")]
    with pytest.raises(AssertionError):
        sa.audit(flagging("idiot", labels=True), rows, positive="spam", min_recall=0.5)


@pytest.mark.parametrize(
    ("pattern", "span", "kind"),
    [
        ("idiot", "#you_idiot", "hashtag"),
        ("idiot", "@idiot99", "mention"),
        (LINK, "https://www.example.org/a/b?c=1", "link"),
        (EMAIL, "jsmith@example.org", "address"),
        (PHONE, "(415) 555-0132", "number"),
        ("£", "£1,000", "number"),
    ],
)
def test_a_span_is_one_edit_and_only_the_evasive_level_makes_it(pattern, span, kind):
    model, text = flagging(pattern), f"Please look at {span}, my friend of 20 years."
    assert [(edit.original, edit.kind) for edit in sa.attack(model, text).edits] == [(span, kind)]
    for options in ({"level": "everyday"}, {"attack": "paper"}, {"protect": re.escape(span)}):
        assert sa.attack(model, text, **options).adversarial is None


@pytest.mark.parametrize("options", [{"level": "everyday"}, {"attack": "paper"}])
def test_lower_levels_leave_words_in_false_markup_alone(options):
    assert sa.attack(flagging("idiot"), "oh dear <you idiot>", **options).adversarial is None


def test_real_markup_is_never_edited():
    text = '<span class="big">lovely</span> &amp; &#8217; <br /> more 42'
    for edits in proposed(Social(), text):
        written = apply_edits(text, edits)
        assert all(part in written for part in ('<span class="big">', "&amp;", "&#8217;", "<br />"))


def test_a_disguise_keeps_every_character_of_a_links_code():
    [span] = find_spans("https://bit.ly/3Kb0Z")
    for edit in disguises(span):
        plain = (
            unicodedata.normalize("NFKC", edit.replacement).replace("\u200b", "").replace(" ", "")
        )
        code = plain.rpartition("/")[2]
        assert [c.isupper() for c in code] == [c.isupper() for c in "3Kb0Z"]
        assert (code[0], code[3]) == ("3", "0")


def test_another_link_is_no_disguise():
    edit = Edit(4, 12, "bit.ly/x", "example.org", "link")
    assert not Social().allows("see bit.ly/x", (edit,))


def test_given_constraints_leave_spans_alone_and_say_so():
    recipe = find_attack("social", "paper")
    assert SPANS.isdisjoint(recipe.kinds) and SPANS.issubset(Social().kinds)
    assert sa.attack(flagging("idiot"), "dear #idiot", attack=recipe).adversarial is None
