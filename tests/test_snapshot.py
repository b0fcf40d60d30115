"""What each attack sends and finds on a tiny model, compared with snapshot.json.

A run resumes only under the revision of the attack that began it. So after a change of behaviour,
raise the revision (see nbs/attacks/recipe.ipynb) and run `python tests/test_snapshot.py`.
"""

import hashlib
import json
import sys
import tempfile
import zlib
from itertools import pairwise
from pathlib import Path

import pytest

import socattack as sa
from socattack.attacks.catalog import find_attack

SNAPSHOT = Path(__file__).with_name("snapshot.json")
WEIGHTS = {
    "charming": 4, "wonderful": 5, "clever": 3, "lovely": 4, "great": 4, "photography": 2,
    "tedious": -5, "dull": -4, "awful": -5, "lazy": -3, "boring": -4, "winner": -6, "0800": -4,
}  # fmt: skip
TEXTS = [
    "A charming story, with GREAT music and a tedious end.",
    "the lovely cast cannot save an awful, boring film",
    "Wonderful photography, clever jokes, a lovely café and a great, charming crew: it's not dull!",
    "tedious, dull, lazy and awful",
    "You are a #winner @sam! Call 0800 555 0199 or see www.example.org/dull for a <b>great</b> £50",
    "Nobody expected much when the little studio announced another winter picture about two "
    "brothers who repair boats, because their earlier work was boring and often lazy, yet people "
    "queued through the night and came out saying that the whole thing was awful, though clever.",
]
NEIGHBORS = {"charming": ["delightful"], "tedious": ["tiresome"], "awful": ["dreadful", "bad"]}


def model(texts):
    """Counts a keyword by the share of its letter pairs in the text, so most edits help a little.

    It uses no function whose last digit could differ between machines.
    """
    answers = []
    for text in texts:
        pairs = set(pairwise(text.lower()))
        points = zlib.crc32(text.encode()) % 16
        for word, weight in WEIGHTS.items():
            found = sum(pair in pairs for pair in pairwise(word))
            points += 200 * weight * found**2 // (len(word) - 1) ** 2
        answers.append([0.5 + side * points / (2 * abs(points) + 1000) for side in (-1, 1)])
    return answers


NAMES = """standard tricks characters smuggle
social frugal paper greedy greedy-wir beam classical-beam genetic paper-typos only-vowels
only-phonetic only-leet only-insertion only-vowel only-schwa only-soundalike only-metaphone
only-separator only-mask only-stretch charmer charmer-fast zeroe deepwordbug pruthi textfooler-lite
textbugger-lite"""
CASES = {name: {"attack": name} for name in NAMES.split()} | {
    "standard, one edit": {"attack": "standard", "max_edits": 1},
    "standard, everyday": {"attack": "standard", "level": "everyday"},
    "standard, labels only": {"attack": "standard", "labels_only": True},
    "social, everyday": {"attack": "social", "level": "everyday"},
    "social, labels only": {"attack": "social", "labels_only": True},
    "social, everyday, labels only": {"attack": "social", "level": "everyday", "labels_only": True},
    "social, 12 queries": {"attack": "social", "budget": 12},
    "social, the paper's constraints": {"attack": "social", "constraints": "paper"},
    "social, protected": {"attack": "social", "protect": "awful|great"},
    "frugal, labels only": {"attack": "frugal", "labels_only": True},
    "frugal, 12 queries": {"attack": "frugal", "budget": 12},
    "frugal, loose": {"attack": "frugal", "constraints": "loose"},
    "paper, labels only": {"attack": "paper", "labels_only": True},
    "paper, readable": {"attack": "paper", "constraints": "readable"},
    "charmer, 3000 queries": {"attack": "charmer", "budget": 3000},
    "charmer-fast, 1000 queries": {"attack": "charmer-fast", "budget": 1000},
    "own: anywhere": {"attack": sa.Attack("anywhere")},
    "own: everyday": {"attack": sa.Attack("everyday")},
    "own: evasive": {"attack": sa.Attack("evasive")},
    "own: leet, frugal search": {"attack": sa.Attack("leet", "frugal")},
}


def outcome(text, options):
    "One line: the count and a digest of the texts that were sent, and what the attack found."
    sent = set()
    result = sa.attack(lambda texts: sent.update(texts) or model(texts), text, **options)
    edits = [(edit.start, edit.end, edit.replacement, edit.kind) for edit in result.edits]
    digest = hashlib.sha256(ascii([sorted(sent), edits]).encode()).hexdigest()[:10]
    found = [f"{edit.kind}:{edit.replacement}" for edit in result.edits]
    return " ".join([str(result.queries), digest, *filter(None, [result.level]), *found])


def observe(name, folder):
    neighbors = folder / "neighbors.json"
    neighbors.write_text(json.dumps(NEIGHBORS))
    options = {"budget": 200, "seed": 1, "neighbors": neighbors} | CASES[name]
    recipe = find_attack(
        options["attack"], options.get("constraints"), neighbors, options.get("level")
    )
    return {"revision": recipe.revision, "rows": [outcome(text, options) for text in TEXTS]}


def unrevised(stored, seen):
    "The cases whose behaviour has changed without a revision that is higher than any stored."
    latest = max((case["revision"] for case in stored.values()), default=0)
    return [
        name
        for name, case in seen.items()
        if name in stored and case["rows"] != stored[name]["rows"] and case["revision"] <= latest
    ]


@pytest.mark.parametrize("name", CASES)
def test_an_attack_behaves_as_its_revision_did(name, tmp_path):
    assert observe(name, tmp_path) == json.loads(SNAPSHOT.read_text())[name], __doc__


@pytest.mark.parametrize("name", ["social", "social, labels only", "paper"])
def test_an_audit_finds_what_single_attacks_do(name):
    options = {"budget": 200, "seed": 1} | CASES[name]
    alone = [sa.attack(model, text, **options) for text in TEXTS]
    audited = list(sa.audit(model, TEXTS, **options))
    assert [(r.queries, r.edits) for r in audited] == [(r.queries, r.edits) for r in alone]


@pytest.mark.parametrize("name", ["social", "frugal", "frugal, labels only"])
def test_the_snapshot_notices_a_disabled_search(name, tmp_path, monkeypatch):
    monkeypatch.setattr("socattack.search.frugal.Frugal.advance", lambda *arguments: iter(()))
    assert unrevised(json.loads(SNAPSHOT.read_text()), {name: observe(name, tmp_path)}) == [name]


@pytest.mark.parametrize(("revision", "refused"), [(1, ["a"]), (2, ["a"]), (3, [])])
def test_changed_behaviour_needs_a_new_revision(revision, refused):
    stored = {"a": {"revision": 1, "rows": ["old"]}, "b": {"revision": 2, "rows": ["old"]}}
    assert unrevised(stored, stored | {"a": {"revision": revision, "rows": ["new"]}}) == refused


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        observed = {name: observe(name, Path(scratch)) for name in CASES}
    if changed := unrevised(json.loads(SNAPSHOT.read_text()), observed):
        sys.exit(f"Nothing was stored. These need a revision higher than any so far: {changed}")
    SNAPSHOT.write_text(json.dumps(observed, indent=1) + "\n")
