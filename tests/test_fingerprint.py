"""A fingerprint follows what a model has learnt, and nothing else."""

import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import BaseEstimator
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeClassifier

from socattack.fingerprint import fingerprint


class Private(BaseEstimator):
    def fit(self, rows, labels):
        self._cut = float(rows.mean())
        return self

    def predict(self, rows):
        return rows[:, 0] > self._cut


MODELS = [
    lambda: DecisionTreeClassifier(random_state=0),
    lambda: RandomForestClassifier(2, random_state=0),
    lambda: HistGradientBoostingClassifier(max_iter=2),
    lambda: CalibratedClassifierCV(DecisionTreeClassifier(random_state=0), cv=2),
    lambda: GridSearchCV(make_pipeline(RandomForestClassifier(2, random_state=0)), {}, cv=2),
    KNeighborsClassifier,
    Private,
]
ROWS, LABELS = np.random.default_rng(0).random((60, 3)), np.arange(60) % 2


def all_fingerprints():
    words = TfidfVectorizer(stop_words="english").fit(["free cash", "free lunch"])
    return [fingerprint(words), *(fingerprint(make().fit(ROWS, LABELS)) for make in MODELS)]


@pytest.mark.parametrize("make", MODELS)
def test_fitted_state_counts_and_use_or_pickling_does_not(make):
    model = make().fit(ROWS, LABELS)
    before = fingerprint(model)
    model.predict(ROWS)
    assert before == fingerprint(model) == fingerprint(pickle.loads(pickle.dumps(model)))
    assert before != fingerprint(make().fit(ROWS * 2, LABELS))


def test_idf_and_a_step_that_is_a_ufunc_count():
    texts = [["aa bb", "aa"], ["aa bb", "bb"]]
    assert len({fingerprint(TfidfVectorizer().fit(pair)) for pair in texts}) == 2
    assert fingerprint(FunctionTransformer(np.sqrt)) != fingerprint(FunctionTransformer(np.log1p))
    assert len({fingerprint(CountVectorizer(preprocessor=f)) for f in (str.lower, str.upper)}) == 2


def test_a_function_counts_the_estimator_that_it_calls():
    def wrapped(model):
        return fingerprint(lambda rows: model.predict(rows), data=False)

    assert wrapped(MODELS[0]().fit(ROWS, LABELS)) != wrapped(MODELS[0]().fit(ROWS * 2, LABELS))


def test_another_process_gets_the_same_fingerprints():
    code = "import test_fingerprint as t; print(*t.all_fingerprints())"
    here = Path(__file__).parent
    output = subprocess.check_output([sys.executable, "-c", code], cwd=here, text=True)
    assert output.split() == all_fingerprints()
