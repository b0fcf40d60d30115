import html
import json
import re
import shlex
import shutil
from dataclasses import replace
from pathlib import Path

import joblib
import pytest
import transformers as hf
from safetensors.torch import load_file
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from toys import sentiment

import socattack as sa
from socattack.engine.decision import DecisionRule
from socattack.fingerprint import fingerprint
from socattack.records import Record
from socattack.report.change import compare_models, judge
from socattack.research.training.rewriter import train_rewriter
from socattack.research.training.train import train
from socattack.runs.store import read_header
from socattack.training import hardening, loop
from socattack.victims.load import load_victim

WORDS = {"tedious": "negative", "boring": "negative", "charming": "positive", "great": "positive"}
ROWS = [(f"{word} film {n}", label) for n in range(30) for word, label in WORDS.items()]
QUICK = {"limit": 48, "batch_size": 16, "budget": 10, "test_limit": 8, "method": "training"}


@pytest.fixture(scope="module")
def cnn(tmp_path_factory):
    train("cnn", ROWS, folder := tmp_path_factory.mktemp("cnn"), batch_size=8)
    return str(folder)


def bag_of_words(labels):
    steps = TfidfVectorizer(), LogisticRegression(C=20)
    return make_pipeline(*steps).fit([text for text, _ in ROWS], labels)


@pytest.mark.parametrize("method", ["consistency", "paper", "clean"])
def test_a_transformer_is_copied_trained_and_saved(tiny_bert, method):
    victim = load_victim(tiny_bert)
    before = victim.fingerprint()
    done = sa.harden(
        (victim.model, victim.tokenizer), ROWS, out="new", **QUICK | {"method": method}
    )
    assert victim.fingerprint() == before
    assert load_victim("new").fingerprint() == done.model.fingerprint() != before
    assert Path("new/rounds").exists() == (method == "paper")
    assert "held-out rows" in Path("new/report.html").read_text()


def test_no_held_out_text_is_trained_on(cnn, monkeypatch):
    taught, twins = [], hardening.Augmentation.twins
    monkeypatch.setattr(
        hardening.Augmentation,
        "twins",
        lambda self, rows, *a: taught.extend(rows) or twins(self, rows, *a),
    )
    doubled = ROWS + [(f"{text.upper()}!", label) for text, label in ROWS]
    done = sa.harden(cnn, doubled, out="new", **QUICK | {"limit": 1000, "epochs": 1})
    held = {result.text.lower().strip("!") for result in done.after}
    assert held and taught and not held & {text.lower().strip("!") for text, _ in taught}


@pytest.mark.parametrize("stop", [2, 6, 9])
def test_a_stopped_job_resumes_to_the_same_weights(cnn, monkeypatch, stop):
    sa.harden(cnn, ROWS, out="whole", **QUICK)
    monkeypatch.setattr(loop, "_CHECKPOINT_SECONDS", 0)
    calls, loss = [], hardening.twin_loss

    def failing(*arguments):
        calls.append(1)
        if len(calls) == stop + 1:
            raise KeyboardInterrupt
        return loss(*arguments)

    monkeypatch.setattr(hardening, "twin_loss", failing)
    with pytest.raises(KeyboardInterrupt):
        sa.harden(cnn, ROWS, out="cut", **QUICK)
    with pytest.raises(sa.ModelError, match="not finished"):
        sa.audit("cut", ROWS)
    with pytest.raises(sa.InputError, match="epochs was 3"):
        sa.harden(cnn, ROWS, out="cut", epochs=2, **QUICK)
    sa.harden(cnn, ROWS, out="cut", **QUICK)
    whole, cut = (load_file(f"{name}/model.safetensors") for name in ("whole", "cut"))
    assert len(calls) == 3 * 6 + 1 and all(whole[key].equal(cut[key]) for key in whole)


def test_a_pipeline_gains_and_keeps_its_classes():
    labels = [2 if label == "positive" else 1 for _, label in ROWS]
    before = fingerprint(pipeline := bag_of_words(labels))
    rows = [(text, label) for (text, _), label in zip(ROWS, labels, strict=True)]
    done = sa.harden(pipeline, rows, out="new", budget=30, method="training")
    card = done.summary()
    assert fingerprint(pipeline) == before and list(done.model.classes_) == [1, 2]
    assert card["after"]["clean_accuracy"] == 1
    assert card["replayed"]["successes"] < card["before"]["successes"]
    with pytest.raises(sa.ModelError, match="allow-pickle"):
        sa.audit("new", rows)
    assert sa.audit("new", rows, limit=4, allow_pickle=True).summary()["clean_accuracy"] == 1


def test_the_command_hardens_behind_the_normalizer(cli, cnn):
    Path("rows.json").write_text(json.dumps([{"text": t, "label": y} for t, y in ROWS]))
    flags = "harden", "rows.json", "--model", cnn, "--out", "new", "--limit", 24, "--budget", 5
    status, said = cli(*flags, "--defense", "normalize", "--method", "training")
    assert status == 0 and "DATA --model new\n" in said and "Old attack" in said
    before, after = (read_header(Path("new", name)) for name in ("before", "after"))
    assert before["model_revision"] == 1 < after["model_revision"]
    assert len(load_victim("new").defenses) == len(sa.defend("new").defenses) == 1
    assert cli(*flags) == (2, "socattack: new holds a finished model. Use another --out.\n")


def filter_that_knows_more_than_its_file():
    """Each spam row has a word of its own, and the file for hardening holds few of them."""
    words = [f"offer{a}{b}" for a in "bcdfgh" for b in "aeiou"]
    spam, ham = (
        [(f"the {w} today", 1) for w in words],
        [(f"the lunch today {n}", 0) for n in range(90)],
    )
    texts, labels = zip(*spam * 3, *ham, strict=True)
    model = make_pipeline(TfidfVectorizer(), LogisticRegression(C=20)).fit(texts, labels)
    few = [(f"the {words[0]} {n}", 1) for n in range(3)] + [(f"the {w}x today", 0) for w in words]
    return model, few + ham[20:], spam[1:] + ham[:20]


def test_a_refit_that_loses_recall_is_worse():
    model, rows, test = filter_that_knows_more_than_its_file()
    for out, positive in [("plain", None), ("named", [1])]:
        how = {"positive": positive, "budget": 5, "epochs": 1, "method": "consistency"}
        done = sa.harden(model, rows, test=test, out=out, **how)
        assert done.summary()["verdict"] == "worse" and "refitted from nothing" in repr(done)
    assert repr(done).startswith(
        "Worse. On clean text, recall of “1” went from 100.0% to 0.0% (29 rows)"
    )
    assert done.summary()["command"].startswith("sa.harden(model=model, data=data, test=test, out=")


def test_each_repeat_command_runs(cli):
    joblib.dump(bag_of_words([int(label == "positive") for _, label in ROWS]), "my model.joblib")
    Path("rows.csv").write_text("".join(f"{label},{text}\n" for text, label in ROWS))
    status, said = cli(
        *shlex.split("harden rows.csv --model 'my model.joblib' --allow-pickle --out new"),
        *shlex.split("--no-header --text-column 2 --label-column 1 --budget 5 --method ngrams"),
        *shlex.split("--label-map negative=0,positive=1 --positive negative --defense normalize"),
    )
    assert status == 0 and "Recall of “negative”" in said
    page = html.unescape(Path("new/report.html").read_text())
    assert cli(*shlex.split(re.search("<pre>socattack (.*)</pre>", page)[1]))[0] == 0
    first, again = (json.loads(Path(f, "card.json").read_text()) for f in ("new", "new-again"))
    assert first["changes"] == again["changes"]
    for name in ("before", "after"):
        assert (
            cli(*shlex.split(read_header(Path("new", name))["command"])[1:], "--out", name)[0] == 0
        )
        assert list(sa.load_run(name)) == list(sa.load_run(f"new/{name}"))


def test_a_twin_respells_the_one_word_that_the_model_rests_on():
    model = load_victim(lambda texts: [0.9 if "charming" in t.split() else 0.1 for t in texts])
    rule = DecisionRule("positive", ("0", "1"), ("0", "1"))
    rows = [(f"slow start, charming ending {n}", 1) for n in range(10)]
    twins = hardening.Augmentation("consistency", model, rule, 0, {}).twins(rows, 0, model)
    assert all(re.fullmatch(r"slow start, (?!charming ).+ ending \d", twin) for twin in twins)


def outcomes(**classes):
    """For each class, its rows and how many are right as written and under attack."""
    return [
        Record(
            1000 * at + n, "text", name, "failure", clean=given, random=given, predicted=attacked
        )
        for at, (name, (rows, clean, held)) in enumerate(classes.items())
        for n in range(rows)
        for given, attacked in [[name if n < k else "ham" if at else "spam" for k in (clean, held)]]
    ]


OLD = {"ham": (100, 100, 50), "spam": (40, 30, 10), "scam": (20, 20, 10)}


@pytest.mark.parametrize(
    ("new", "positive", "verdict"),
    [
        ({}, (), "too few rows to tell"),
        ({"ham": (100, 100, 55)}, (), "too few rows to tell"),
        ({"ham": (100, 100, 90)}, (), "better"),
        ({"ham": (100, 100, 90)}, ("spam",), "too few rows to tell"),
        ({"ham": (100, 100, 90), "spam": (40, 26, 10)}, (), "too few rows to tell"),
        ({"ham": (100, 100, 90), "spam": (40, 20, 10)}, (), "worse"),
        ({"spam": (40, 30, 25)}, ("spam",), "better"),
        ({"spam": (40, 29, 25)}, ("spam",), "too few rows to tell"),
        ({"spam": (40, 40, 40), "ham": (100, 90, 50)}, ("spam",), "worse"),
        ({"spam": (40, 40, 40), "scam": (20, 19, 10)}, ("spam", "scam"), "too few rows to tell"),
        ({"spam": (40, 40, 40), "scam": (20, 20, 2)}, ("spam", "scam"), "worse"),
    ],
)
def test_a_loss_is_never_reported_as_a_gain(new, positive, verdict):
    before, after = outcomes(**OLD), outcomes(**OLD | new)
    changes = compare_models(before, after, after, {name: name for name in OLD}, positive)
    assert judge(changes)[0] == verdict


def test_what_was_not_measured_is_no_gain():
    names = {name: name for name in OLD}
    before, after = outcomes(**OLD), outcomes(**OLD | {"ham": (100, 100, 90)})
    assert judge(compare_models(before, before, after, names))[0] == "too few rows to tell"
    assert judge(compare_models(before[:140], after, after, names))[0] == "too few rows to tell"
    failing = [replace(r, status="error") if r.label == "scam" else r for r in after]
    assert judge(compare_models(before, failing, failing, names))[0] == "worse"


def test_a_gain_on_rows_that_ran_out_of_a_low_budget_is_not_better():
    names = {name: name for name in OLD}
    before, after = outcomes(**OLD), outcomes(**OLD | {"ham": (100, 100, 90)})
    ran_out = [replace(r, exhausted=r.predicted == r.label) for r in after]
    untried = [replace(r, untried=r.predicted == r.label) for r in after]
    for new, low_budget, verdict in [
        (ran_out, True, "too few queries to tell"),
        (ran_out, False, "better"),
        (after, True, "better"),
        (untried, False, "too few rows to tell"),
    ]:
        assert judge(compare_models(before, new, new, names, (), low_budget))[0] == verdict


def test_both_models_are_judged_as_an_audit_would_judge_them():
    model = bag_of_words([y for _, y in ROWS])
    done = sa.harden(model, ROWS, out="new", test_limit=4, method="clean")
    audited = sa.audit(done.model, "new/held_out.jsonl")
    assert list(audited) == list(done.after)
    budgets = {
        read_header(run.path)["settings"]["budget"] for run in (done.before, done.after, audited)
    }
    assert budgets == {done.summary()["settings"]["budget"]}


def test_a_hardening_that_the_release_left_half_done_resumes():
    released = Path(__file__).parent / "released/format-1"
    shutil.copytree(released / "unfinished/hardening", "new")
    options = {"limit": 16, "batch_size": 16, "test_limit": 4, "epochs": 2}
    first_round = Path("new/rounds/1/results.jsonl").read_text()
    rows = released / "unfinished/hardening-rows.csv"
    done = sa.harden(released / "cnn", rows, out="new", **options)
    assert done.summary()["settings"]["attack"] == "frugal"
    assert read_header(done.before.path)["settings"]["budget"] == 1000  # it was begun with 5
    assert Path("new/rounds/1/results.jsonl").read_text() == first_round
    assert done.summary()["verdict"] == "too few rows to tell" and len(done.after) == 4


def test_what_cannot_be_done_is_refused_with_advice(cnn):
    with pytest.raises(sa.InputError, match="training needs a network"):
        sa.harden(sentiment, ROWS, out="new", method="training")
    three = bag_of_words(["neutral", *(label for _, label in ROWS[1:])])
    with pytest.raises(sa.InputError, match="rows of each of its classes"):
        sa.harden(three, ROWS, out="new", method="training")
    swapped = [(text, "positive" if label == "negative" else "negative") for text, label in ROWS]
    for data, options, message in [
        (ROWS, {"out": cnn}, "finished model"),
        (ROWS, {"method": "best"}, "consistency, one-sided, paper, clean"),
        (ROWS, {"method": "backstop"}, "needs --positive"),
        (ROWS, {"max_false_positives": 0.1}, "needs --positive"),
        ([text for text, _ in ROWS], {}, "needs labels"),
        (ROWS[:4], {}, "too few"),
        (swapped, {}, "look swapped"),
        (ROWS, {"positive": "spam"}, "--positive 'spam'"),
        (ROWS, {"positive": "negative,positive"}, "every class"),
    ]:
        with pytest.raises(sa.InputError, match=message):
            sa.harden(cnn, data, **{"out": "new", "budget": 2} | options)
    assert not [path for path in Path("new").iterdir() if path.name != ".lock"]


def test_the_second_stage_learns_and_keeps_to_the_candidates(tiny_bert):
    tokenizer = hf.AutoTokenizer.from_pretrained(
        tiny_bert, model_input_names=["input_ids", "attention_mask"]
    )
    sizes = {"d_model": 32, "d_kv": 8, "d_ff": 32, "num_layers": 1, "num_heads": 2}
    config = hf.T5Config(len(tokenizer), decoder_start_token_id=0, **sizes)
    hf.set_seed(0)
    hf.T5ForConditionalGeneration(config).save_pretrained("t5")
    tokenizer.save_pretrained("t5")
    texts = [f"a bull day {n}" for n in range(400)]
    train_rewriter(texts, "second", base="t5", epochs=30, learning_rate=0.01)
    assert sa.normalize("Ann had a bll day") != "Ann had a bull day"
    assert sa.Normalizer(rewriter="second").transform(["Ann had a bll day"]) == [
        "Ann had a bull day"
    ]


def test_one_sided_training_needs_a_class_to_be_caught():
    model, options = bag_of_words([label for _, label in ROWS]), QUICK | {"method": "one-sided"}
    with pytest.raises(sa.InputError, match="needs --positive"):
        sa.harden(model, ROWS, out="new", **options)
    done = sa.harden(model, ROWS, out="new", positive="negative", epochs=1, **options)
    assert len(done.model[0].vocabulary_) > len(model[0].vocabulary_)


@pytest.mark.parametrize("heads", [["rude"], ["rude", "threat"]])
def test_a_multi_label_transformer_learns_the_scores_that_are_named(tiny_bert, heads):
    hf.set_seed(0)
    config = hf.AutoConfig.from_pretrained(
        tiny_bert, id2label=dict(enumerate(["spam", "rude", "threat"])),
        problem_type="multi_label_classification", initializer_range=0.02,
    )  # fmt: skip
    model = hf.AutoModelForSequenceClassification.from_config(config)
    model.classifier.bias.data.fill_(-1)
    rows = [(text, int(label == "negative")) for text, label in ROWS]
    done = sa.harden(
        (model, hf.AutoTokenizer.from_pretrained(tiny_bert)), rows, out="new", positive=heads,
        learning_rate=0.005, epochs=4, **QUICK | {"limit": 100, "budget": 2},
    )  # fmt: skip
    before, after = (done.summary()[when]["positive"] for when in ("before", "after"))
    assert before["recall"]["clean"] < 1 and after["recall"]["clean"] == 1
    assert after["false_positive_rate"]["clean"] == 0 and "other scores have moved" in repr(done)
    assert list(sa.defend("new").classes_) == ["spam", "rude", "threat"]
