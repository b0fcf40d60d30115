"""A defended model as a server uses it."""

import configparser
import pickle
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers as hf
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import socattack as sa

TEXTS = ["a stupid idea", "a clever idea", "a stupid plan", "a clever plan", "some plan"]
SPELT = ["a 5tuuupid idea", "a clever idea", "a stüpid plan", "a cl3ver plan", "some plan"]
LABELS = [7, 3, 7, 3, 3]


def fitted(*steps):
    return make_pipeline(*steps[:-1], TfidfVectorizer(), steps[-1]).fit(TEXTS, LABELS)


def test_a_pipeline_keeps_its_labels_its_threshold_and_its_probabilities():
    wary = fitted(FixedThresholdClassifier(LogisticRegression(), threshold=0.01))
    served = pickle.loads(pickle.dumps(sa.defend(wary)))
    assert served.predict(SPELT).tolist() == [7] * 5 and served.classes_.tolist() == [3, 7]
    assert np.array_equal(served.predict_proba(np.array(SPELT)), wary.predict_proba(TEXTS))
    assert served.predict([]).shape == (0,) and served.predict_proba([]).shape == (0, 2)


def test_no_probability_is_made_up():
    served = sa.defend(fitted(LinearSVC()))
    assert served.predict(SPELT).tolist() == LABELS
    for model in (served, sa.defend(lambda texts: ["fine"] * len(texts))):
        with pytest.raises(sa.ModelError, match="no probabilities"):
            model.predict_proba(SPELT)


@pytest.mark.parametrize(
    ("rude", "fine", "decisions"),
    [
        ("rude", "fine", ["rude", "fine"]),
        (0.9, 0.2, [1, 0]),
        (0.3, -2.0, [1, 0]),
        ([0.1, 0.9], [0.8, 0.2], [1, 0]),
        ([-1.0, 4.0], [2.0, 0.0], [1, 0]),
        ({"rude": 0.9, "fine": 0.1}, {"fine": 0.6, "rude": 0.4}, ["rude", "fine"]),
    ],
)
def test_a_function_is_read_alike_for_one_text_and_for_many(rude, fine, decisions):
    served = sa.defend(lambda texts: [rude if "stupid" in text else fine for text in texts])
    assert [served.predict([text])[0] for text in SPELT[:2]] == decisions
    assert served.predict(SPELT[:2]).tolist() == decisions


def test_what_cannot_be_read_is_refused():
    def separate(texts):
        return [[0.9, 0.7] if text else [0.1, np.nan] for text in texts]

    with pytest.raises(sa.ModelError, match="scores="):
        sa.defend(separate).predict(SPELT)
    served = sa.defend(separate, scores="multi-label")
    assert served.predict(["a"]).tolist() == [[1, 1]]
    with pytest.raises(sa.ModelError, match="NaN"):
        served.predict([""])
    for bad in ("one text", ["a", None]):
        with pytest.raises(sa.InputError):
            served.predict(bad)


@pytest.mark.parametrize("separate", [False, True])
def test_a_transformer_gives_many_threads_its_own_answers(tiny_bert, separate):
    kind = "multi_label_classification" if separate else None
    model = hf.AutoModelForSequenceClassification.from_pretrained(tiny_bert, problem_type=kind)
    tokenizer = hf.AutoTokenizer.from_pretrained(tiny_bert)
    with torch.no_grad():
        logits = model(**tokenizer(TEXTS, padding=True, return_tensors="pt")).logits
    wanted = (logits.sigmoid() if separate else logits.softmax(-1)).numpy()
    served = sa.defend((model, tokenizer))
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(lambda text: served.predict_proba([text])[0], SPELT * 20))
    assert np.allclose(found, np.tile(wanted, (20, 1)), atol=1e-5)
    names = [model.config.id2label[at] for at in wanted.argmax(axis=1)]
    assert served.predict(SPELT).tolist() == ((wanted >= 0.5).tolist() if separate else names)


def test_the_verdict_behind_our_normalizer_gives_the_command_of_the_standard_audit(cli):
    Path("rude.py").write_text(
        "score = lambda texts: [0.9 if 'stupid' in t else 0.1 for t in texts]"
    )
    Path("my rows.txt").write_text("\n".join(TEXTS))
    command = "audit", "my rows.txt", "--model", "rude.py:score", "--level", "everyday"
    assert "proves little" not in cli(*command, "--budget", 5)[1]
    said = cli(*command, "--budget", 5, "--defense", "normalize", "--out", "first")[1]
    [standard] = sa.load_run("first").summary()["other_attacks"]
    assert "This attack proves little here" in said and "--level" not in standard
    assert cli(*shlex.split(standard)[1:], "--out", "second")[0] == 0
    second = sa.load_run("second").summary()
    assert second["attack"] == "standard" and second["successes"] >= 2
    assert second["other_attacks"] == []


def test_the_normalizer_is_noticed_as_a_step_of_a_pipeline_and_another_defense_is_not():
    def others(model):
        return sa.audit(model, TEXTS, attack="social", budget=2).summary()["other_attacks"]

    assert len(others(fitted(sa.Normalizer(), LogisticRegression()))) == 1
    assert others(sa.defend(fitted(LogisticRegression()), list)) == []


def test_only_the_text_of_a_pair_is_normalized(tiny_bert):
    seen = []

    def model(pairs):
        seen.extend(pairs)
        return [0.9 if "stupid" in text else 0.1 for _, text in pairs]

    rows = [{"question": "a cl3ver question", "text": "a 5tuuupid idea"}]
    for victim in (model, tiny_bert):
        run = sa.audit(victim, rows, context_column="question", defense="normalize", budget=5)
        assert run.summary()["errors"] == 0
    assert ("a cl3ver question", "a stupid idea") in seen


def needed_by(requirements):
    "The installed distributions that `requirements` bring with them."
    found = set()
    while requirements:
        name = re.sub(r"[-_.]+", "-", re.match(r"[\w.-]+", requirements.pop())[0]).lower()
        if name not in found:
            found.add(name)
            try:
                requirements += [r for r in metadata.requires(name) or () if "extra ==" not in r]
            except metadata.PackageNotFoundError:  # for another platform
                continue
    return found


def test_the_light_install_is_all_that_serving_imports():
    root = Path(__file__).parent.parent
    light = (root / "requirements-serve.txt").read_text().splitlines()
    light = [line for line in light if line and not line.startswith("#")]
    (settings := configparser.ConfigParser()).read(root / "settings.ini")
    assert set(light) <= set(settings["package"]["requirements"].split())
    allowed = needed_by([*light, "scikit-learn"]) | {"socattack"}
    assert "torch" not in allowed
    absent = {
        module
        for module, homes in metadata.packages_distributions().items()
        if not {re.sub(r"[-_.]+", "-", home).lower() for home in homes} & allowed
    } - sys.stdlib_module_names
    script = f"""
import runpy, sys

class Absent:
    def find_spec(self, name, path=None, target=None):
        if name in {absent!r}:
            raise ModuleNotFoundError(name, name=name)

sys.meta_path.insert(0, Absent())
runpy.run_path({str(root / "tests/serve_lightly.py")!r})
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "torch" in absent and done.returncode == 0, done.stderr
