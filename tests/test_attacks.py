"""One contract for every named attack, and what is particular to some."""

import importlib.util
import os
import random
import subprocess
import sys
from pathlib import Path

import pytest
from toys import ROWS, margin, sentiment

import socattack as sa
from socattack.attacks.catalog import ATTACKS, find_attack
from socattack.attacks.importing import import_textattack, write_stop_words
from socattack.attacks.recipe import REVISIONS
from socattack.research.ablations import ABLATIONS
from socattack.text import apply_edits

NEED_TENSORFLOW = ("textfooler", "textbugger")


@pytest.mark.parametrize("budget", [7, 2500])
@pytest.mark.parametrize(
    "name", [name for name in ATTACKS | ABLATIONS if name not in NEED_TENSORFLOW]
)
def test_contract(name, budget, neighbors):
    options = {"attack": name, "budget": budget, "neighbors": neighbors, "seed": 3}
    results = list(sa.audit(sentiment, ROWS, **options))
    assert [result.status == "skipped" for result in results] == [n == 6 for n in range(8)]
    for result in results:
        asked = set()
        alone = sa.attack(
            lambda texts, asked=asked: asked.update(texts) or sentiment(texts),
            result.text, sentiment.classes.index(result.label), **options,
        )  # fmt: skip
        assert (alone.adversarial, alone.queries) == (result.adversarial, result.queries)
        assert result.queries == len(asked) <= budget
        assert result.status != "error" and result.reason is None
        if result.status == "success":
            assert (margin(result.adversarial) > 0) != (result.label == "positive")
            assert apply_edits(result.text, result.edits) == result.adversarial
    assert budget == 7 or any(result.status == "success" for result in results)


@pytest.mark.parametrize("name", NEED_TENSORFLOW)
@pytest.mark.skipif(importlib.util.find_spec("tensorflow_hub") is not None, reason="it can run")
def test_an_original_that_cannot_run_names_its_stand_in(name):
    with pytest.raises(sa.InputError, match=f"Sentence Encoder.*{name}-lite"):
        sa.attack(sentiment, "a great film", attack=name)


def test_a_stand_in_is_labelled_everywhere(cli, toy, reviews, neighbors, monkeypatch):
    monkeypatch.setenv("SOCATTACK_DATA", str(neighbors.parent))
    options = "--model", toy, "--attack", "textbugger-lite"
    assert "stand-in" in cli("audit", reviews, *options, "--limit", 4, "--out", "a")[1]
    assert "stand-in" in cli("attack", "a great film", *options)[1]
    assert "stand-in" in cli("compare", "a", "a")[1]
    assert "stand-in" in Path("a/report.html").read_text()
    assert sa.load_run("a").summary()["stand_in"]


def test_without_textattack_only_the_baselines_are_missing():
    script = """
import sys
sys.modules["textattack"] = None
import socattack as sa, toys
assert sa.attack(toys.sentiment, "a great long story").status == "success"
sa.attack(toys.sentiment, "a great film", attack="pruthi")
"""
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=Path(__file__).parent, capture_output=True, text=True
    )
    assert "pip install '.[textattack]'" in done.stderr.splitlines()[-1]


def test_a_textattack_recipe_runs_in_any_form_and_leaves_random_state_alone():
    recipes = import_textattack().attack_recipes
    from socattack.attacks.baselines import build

    random.seed(1)
    state = random.getstate()
    recipe = recipes.DeepWordBugGao2018
    forms = ["deepwordbug", "textattack:deepwordbug", recipe, build("it", recipe.build)]
    found = {sa.attack(sentiment, ROWS[4][0], attack=form).adversarial for form in forms}
    assert len(found) == 1 and None not in found
    assert random.getstate() == state
    with pytest.raises(sa.InputError, match="not an untargeted attack on a classifier"):
        sa.attack(sentiment, "a great film", attack=recipes.InputReductionFeng2018)


def test_textattacks_own_command_runs_our_recipe(tmp_path, tiny_bert):
    write_stop_words(tmp_path / "nltk")
    Path("recipe.py").write_text("from socattack.attacks.bridge import attack\n")
    Path("data.py").write_text(
        "import textattack\n"
        "texts = ['warm dull film', 'great long story', 'lovely awful']\n"
        "dataset = textattack.datasets.Dataset([(text, n) for text in texts for n in (0, 1)])\n"
    )
    command = [sys.executable, "-m", "textattack", "attack", "--attack-from-file", "recipe.py"]
    command += ["--dataset-from-file", "data.py", "--model-from-huggingface", tiny_bert, "-n", "6"]
    environment = os.environ | {"NLTK_DATA": str(tmp_path / "nltk")}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    texts = ["warm dull film", "great long story", "lovely awful"]
    ours = sa.audit(tiny_bert, texts, attack="paper").summary()["successes"]
    assert ours and f"Number of successful attacks: | {ours} " in done.stdout


@pytest.mark.parametrize("attack", ["deepwordbug", "charmer", "zeroe"])
def test_constraints_with_a_baseline_are_an_error(attack):
    with pytest.raises(sa.InputError, match="A baseline keeps its own"):
        sa.attack(sentiment, "a great film", attack=attack, constraints="paper")


def claiming(candidate):
    def search(task):
        yield []
        return candidate(task)

    return sa.attack(sentiment, "this great long story", attack=sa.Attack(search=search))


def test_a_search_cannot_grade_itself():
    assert claiming(lambda task: "this gr8 long story").status == "success"
    assert "does not fool" in claiming(lambda task: "this great lng story").reason
    assert "constraints" in claiming(lambda task: "th1s gr8 long story").reason
    assert "constraints" in claiming(lambda task: task.probe(task.words[0])).reason


def test_a_search_that_goes_round_in_circles_is_stopped():
    def stuck(task):
        while True:
            yield [()]

    assert sa.attack(sentiment, "a great film", attack=sa.Attack(search=stuck)).queries == 1


def test_a_failing_transformation_costs_one_row():
    def doubled(word):
        if word.text == "tedious":
            raise KeyError("no entry")
        yield word.text + word.text[-1]

    results = list(sa.audit(sentiment, ROWS[:3], attack=sa.Attack(transforms=[doubled])))
    assert [result.status for result in results] == ["success", "error", "success"]
    assert "no entry" in results[1].reason
    assert {edit.kind for edit in results[0].edits} == {"doubled"}


def test_the_paper_search_scores_three_words_a_step_and_keeps_one_edit():
    def doubled(word):
        yield word.text + word.text[-1]

    result = sa.attack(sentiment, ROWS[2][0], attack=sa.Attack(transforms=[doubled]))
    assert result.adversarial == "a long but wonderfull and cleverr story"
    assert result.queries == 1 + 4 + 3 + 3  # the original, four probes, and two steps


def careless(task):
    "A user's search that pays no heed to the words on offer."
    for candidate in (task.text.replace("great", "gr8"), task.text.replace("lovely", "l0vely")):
        if (yield [candidate])[0].flipped:
            return candidate


@pytest.mark.parametrize("labels_only", [False, True])
@pytest.mark.parametrize(
    "attack",
    ["social", "charmer-fast", "zeroe", "deepwordbug", "pruthi", "textbugger-lite", sa.Attack(search=careless)],
)  # fmt: skip
def test_no_attack_sends_or_reports_an_edit_of_a_protected_span(attack, labels_only, neighbors):
    text, sent = "great {first name}: a lovely film", []

    def model(texts):
        sent.extend(texts)
        return [0.9 if "great" in one and "lovely" in one else 0.1 for one in texts]

    options = {"attack": attack, "neighbors": neighbors, "labels_only": labels_only}
    earlier = sa.audit(model, [text], attack=sa.Attack(search=careless))
    sent.clear()
    [result] = sa.audit(model, [text], protect=["great", r"\{.*\}"], start_from=earlier, **options)
    assert all("great" in one and "{first name}" in one for one in sent)
    assert result.status == "success" and all(edit.start > 18 for edit in result.edits)


def test_text_cannot_be_inserted_into_a_protected_span():
    recipe = find_attack("charmer-fast", protect="great")
    assert not recipe.allows("a great film", (sa.Edit(4, 4, "", "x", "mine"),))


@pytest.mark.parametrize("name", ["charmer", "zeroe", "deepwordbug"])
def test_a_baselines_fingerprint_follows_what_it_protects(name):
    assert len({find_attack(name, protect=one).fingerprint() for one in (None, "a", "b")}) == 3


def test_an_assembled_attack_takes_its_revision_and_its_claims_from_its_parts(monkeypatch):
    def leet(word):
        yield "dreadful"

    assert (sa.Attack("leet").revision, sa.Attack("leet", "frugal").revision) == (1, 2)
    monkeypatch.setitem(REVISIONS, "leet", 9)
    assert (sa.Attack("leet", "frugal").revision, sa.Attack("vowel").revision) == (9, 1)
    assert sa.Attack("leet").only_respells and not sa.Attack([leet, "vowel"]).only_respells


@pytest.mark.parametrize(
    ("name", "stored"),
    [
        ("social", "ff906bd864a453e3"),
        ("frugal", "431d74fcd75e0860"),
        ("paper", "5d36b4141e239849"),
        ("greedy", "1766a635ab4a39be"),
        ("greedy-wir", "a3bf175a595dd794"),
        ("genetic", "6f8e82bc0607931a"),
        ("paper-typos", "4b62fba238702ed8"),
        ("zeroe", "2eedb57e3cbb1a49"),
    ],
)
def test_an_attack_keeps_the_fingerprint_that_stored_runs_hold(name, stored):
    assert find_attack(name).fingerprint() == stored


def test_a_baseline_keeps_the_limit_on_edits_and_joins_an_ensemble():
    text = "a great long story with a warm heart and a lovely cast"
    assert len(sa.attack(sentiment, text, attack="deepwordbug").edits) == 3
    assert sa.attack(sentiment, text, attack="deepwordbug", max_edits=2).status == "failure"
    result = sa.attack(sentiment, text, attack=sa.Ensemble(["deepwordbug", "pruthi"]), budget=200)
    assert (result.member, len(result.edits)) == ("deepwordbug", 3)
