"""What must hold for any text at all."""

from contextlib import suppress

from hypothesis import given
from hypothesis import strategies as st
from rapidfuzz.distance import Levenshtein
from toys import WEIGHTS, chaotic

import socattack as sa
from socattack.attacks.catalog import find_attack
from socattack.constraints import STOP_WORDS
from socattack.search.core import PROBE, Case, Score
from socattack.text import apply_edits, derive_edits, word_spans

PIECES = [*WEIGHTS, "THE", "Don’t", "cafe\u0301", "well-made", "[SEP]", "🙂", "Привет", "İß"]
GUARDED = ["https://example.org/lovely", "@charming", "#wonderful", "<span>", "&hellip;"]
texts = st.one_of(
    st.text(),
    st.lists(st.sampled_from(PIECES + GUARDED) | st.text(max_size=6), max_size=12).map(" ".join),
)


def rebuilt(result):
    text = result.text
    for edit in reversed(result.edits):
        assert text[edit.start : edit.end] == edit.original
        text = text[: edit.start] + edit.replacement + text[edit.end :]
    return text


@given(texts, st.integers(1, 60), st.sampled_from(["frugal", "paper", "genetic", "classical-beam"]))
def test_a_result_is_true_within_the_constraints_and_the_budget(text, budget, attack):
    asked = set()

    def model(batch):
        asked.update(batch)
        return chaotic(batch)

    result = sa.attack(model, text, attack=attack, budget=budget, scores="decision")
    assert result.status in ("success", "failure")
    assert result.queries == len(asked) <= budget
    if result.status == "success":
        assert rebuilt(result) == result.adversarial
        before, after = chaotic([text, result.adversarial])
        assert (before > 0) != (after > 0)
        assert Levenshtein.distance(text, result.adversarial) <= 30
        assert len({edit.start for edit in result.edits}) == len(result.edits) <= 15
        for edit in result.edits:
            assert sum(map(str.isalpha, edit.original)) >= 3
            assert edit.original.lower().replace("’", "'") not in STOP_WORDS
        for piece in GUARDED:
            assert result.adversarial.split(" ").count(piece) >= text.split(" ").count(piece)


@given(st.lists(texts, min_size=1, max_size=5), st.integers(1, 9))
def test_a_row_depends_on_neither_its_neighbours_nor_the_batch_size(rows, batch_size):
    options = {"budget": 40, "scores": "decision"}
    together = list(sa.audit(chaotic, rows, batch_size=batch_size, **options))
    alone = [next(iter(sa.audit(chaotic, [text], **options))) for text in rows]
    assert [vars(r) | {"row": 0} for r in together] == [vars(r) for r in alone]


@given(texts, texts)
def test_derived_edits_rebuild_any_text(text, changed):
    edits = derive_edits(text, changed, "typo")
    assert apply_edits(text, edits) == changed
    assert len(edits) <= max(len(word_spans(text)), 1)


@given(st.text(max_size=12) | st.sampled_from(PIECES))
def test_spellings_are_distinct_and_never_the_word_itself(word):
    found = [spelling.text for spelling in sa.spellings(word)]
    assert len(set(found)) == len(found)
    assert word not in found and "" not in found


@given(texts, st.integers(0, 9))
def test_perturb_is_seeded_and_spares_links(text, seed):
    text += " https://example.org/lovely"
    assert sa.perturb(text, 1, seed) == sa.perturb(["other", text], 1, seed)[1]
    assert sa.perturb(text, 1, seed).endswith(" https://example.org/lovely")
    assert sa.perturb(text, 0, seed) == text


SPANS = [
    *GUARDED,
    "bit.ly/x7",
    "a@b.org",
    "£1,000",
    "(415) 555-0132",
    "win100",
    "<b you>",
    "&dull;",
]
joined = st.lists(
    st.sampled_from([*SPANS, "dull", "so", " ", " ", ".", "-"]) | st.text(max_size=3), max_size=12
)


@given(joined.map("".join), st.booleans(), st.sampled_from([None, "dull", r"\d{3}", "[./]"]))
def test_every_text_that_social_proposes_is_one_that_it_allows(text, graded, protect):
    recipe, score, scores = find_attack("social", protect=protect), Score(-0.1, 2.0, False), None
    steps = recipe.steps(Case(text, score, range(len(text)), budget=60, graded=graded))
    with suppress(StopIteration):
        while True:
            candidates = list(steps.send(scores))
            scores = [score] * len(candidates)
            for edits in candidates:
                apply_edits(text, edits)  # raises if two edits overlap
                assert any(edit.kind == PROBE for edit in edits) or recipe.allows(text, edits)
