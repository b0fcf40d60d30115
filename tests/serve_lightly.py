"""What the install without torch must be able to do."""

import pickle
import sys

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import socattack as sa

spelt, labels = ["a 5tuuupid idea", "a cl3ver idea"], ["rude", "fine"]
assert sa.normalize(spelt) == (texts := ["a stupid idea", "a clever idea"])
own = sa.Normalizer(vocabulary=["stupid"], pairs=[("ur gr8", "you are great")])
pipeline = make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(texts, labels)
served = sa.defend(pipeline, pickle.loads(pickle.dumps(own)))
assert list(served.predict(spelt)) == labels and served.predict_proba(spelt).shape == (2, 2)
assert list(sa.defend(lambda texts: ["stupid" in t for t in texts]).predict(spelt)) == [True, False]
assert "torch" not in sys.modules
print("The normalizer serves without torch.")
