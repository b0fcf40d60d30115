"""The social attack: its levels, its tricks, and the spans that it must leave alone."""

import json
import re
from pathlib import Path

import pytest
from toys import ROWS, sentiment

import socattack as sa
from socattack.attacks.catalog import ATTACKS, find_attack
from socattack.attacks.recipe import Attack
from socattack.attacks.respelling import respelt
from socattack.attacks.social import Social
from socattack.research.ablations import ABLATIONS
from socattack.search.core import Case, Score
from socattack.spelling.readable import is_readable
from socattack.spelling.rewrites import FORMAT
from socattack.text import Edit, apply_edits
from socattack.transforms.kinds import WHOLE_TEXT, level_of

OURS = [name for name, recipe in (ATTACKS | ABLATIONS).items() if isinstance(recipe, Attack)]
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
        ("charmer", {"protect": "a"}, "--protect"),
        ("deepwordbug", {"protect": "a"}, "--protect"),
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
