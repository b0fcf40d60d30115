"""Labels are tied to the right classes, or the user is asked."""

import unicodedata

import pytest
from datasets import ClassLabel, Dataset, Features, Value
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

import socattack as sa
from socattack.data.labels import match_labels

TEXTS = ["awful film", "plain film", "great film"]


def fitted(labels):
    return make_pipeline(CountVectorizer(), MultinomialNB()).fit(TEXTS[: len(labels)], labels)


def accuracy(model, data, **options):
    return sa.audit(model, data, budget=1, attack="paper", **options).summary()["clean_accuracy"]


@pytest.mark.parametrize("labels", [[1, 2], [1, 1], ["1.0", "2.0"]])
def test_labels_that_may_count_from_one_need_a_map(labels):
    model, rows = fitted(["a", "b", "c"]), list(zip(TEXTS, labels, strict=False))
    with pytest.raises(sa.InputError, match="--label-map=1=a.* or --label-map=1=b"):
        accuracy(model, rows)
    assert accuracy(model, [(TEXTS[0], 1), (TEXTS[1], 2)], label_map="1=0,2=1") == 1


def test_labels_from_one_are_refused_for_a_model_that_answers_from_zero():
    with pytest.raises(sa.InputError, match="--label-map"):
        accuracy(fitted([0, 1, 2]).predict, list(zip(TEXTS, [1, 2, 3], strict=True)))


def test_numbers_with_one_reading_need_no_map():
    assert accuracy(fitted([0, 1]), [(TEXTS[1], 1)] * 2) == 1
    assert accuracy(fitted([1, 2, 3]), [(TEXTS[0], 1), (TEXTS[1], 2)]) == 1
    assert accuracy(fitted(["a", "b", "c"]), [(TEXTS[0], 0), (TEXTS[2], 2)]) == 1
    assert sa.attack(fitted(["a", "b", "c"]), TEXTS[2], 2, budget=1).label == "c"


@pytest.mark.parametrize(
    "classes", [[1.0, 2.0, 3.0], [1.0, 2.0], [-1.0, 1.0], [0.0, 1.0], [0.0, 2.0]]
)
@pytest.mark.parametrize("form", [int, float, str])
def test_float_classes_are_matched_by_value(classes, form):
    model, rows = fitted(classes), list(zip(TEXTS, map(form, classes), strict=False))
    assert accuracy(model, rows) == accuracy(model.predict, rows) == 1
    run = sa.audit(model, rows, positive=form(classes[1]), budget=1)
    assert list(run)[1].label == str(classes[1]) and run.summary()["clean_accuracy"] == 1


@pytest.mark.parametrize("own", ["NFC", "NFD"])
def test_a_label_is_the_same_in_every_unicode_form(own):
    forms = {form: unicodedata.normalize(form, "blöd") for form in ("NFC", "NFD")}
    model = fitted([forms[own], "gut"])
    rows = [*((TEXTS[0], label) for label in forms.values()), (TEXTS[1], "gut")]
    assert accuracy(model, rows, positive=forms["NFD"]) == accuracy(model.predict, rows) == 1


@pytest.mark.parametrize("names", [["spam", "ham"], ["Spammy", "HAM"]])
@pytest.mark.parametrize("saved", [False, True])
def test_class_label_names_say_what_the_numbers_mean(names, saved):
    features = Features({"text": Value("string"), "label": ClassLabel(names=names)})
    data = Dataset.from_dict({"text": TEXTS[:2], "label": [1, 0]}, features)
    data.to_parquet("a.parquet")
    run = sa.audit(
        fitted(["ham", "spam"]), "a.parquet" if saved else data, positive=names[0], budget=1
    )
    assert [result.label for result in run] == ["ham", "spam"]
    assert run.summary()["clean_accuracy"] == 1


@pytest.mark.parametrize(
    ("names", "classes", "places"),
    [
        ("pos neg", "NEGATIVE POSITIVE", [1, 0]),
        ("negative positive", "neg neutral pos", [0, 2]),
        ("ham spam", "LABEL_0 LABEL_1", [0, 1]),
        ("ham spam", "legit spam", [0, 1]),
        ("1 2", "NEGATIVE POSITIVE", [0, 1]),
        ("1 2 3", "1 2 3", [0, 1]),
        ("spam ham", "legit spam", None),
        ("good bad", "NEGATIVE POSITIVE", None),
        ("negative neutral positive", "NEGATIVE POSITIVE", None),
    ],
)
def test_declared_names_are_matched_or_refused(names, classes, places):
    arguments = ["0", "1"], classes.split(), names.split(), {}
    if places is None:
        with pytest.raises(sa.InputError, match="--label-map"):
            match_labels(*arguments)
    else:
        assert list(match_labels(*arguments).values()) == places
