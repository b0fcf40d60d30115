"""Entity detectors. The real Presidio and a real BERT are audited in the guide."""

import json
import re
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
from stand_in import StandIn

import socattack as sa
from socattack.text import Traced, apply_edits
from socattack.victims.base import Pair
from socattack.victims.coverage import CoverageVictim, asked_about, moved, question
from socattack.victims.detectors import Span
from socattack.victims.function import FunctionVictim

pytestmark = [
    pytest.mark.usefixtures("no_reports"),
    pytest.mark.filterwarnings("ignore:The entities of"),
]
PATTERNS = {"EMAIL": r"[a-z.]+@[a-z]+\.[a-z]+", "PHONE": r"\d{3}-\d{4}"}
TEXTS = ["Please write to ada@example.com or phone 555-0187 today", "555-0112 is mine", "Hello"]
QUICK = {"budget": 60, "progress": False}


def spans(text):
    return [(*m.span(), kind) for kind, p in PATTERNS.items() for m in re.finditer(p, text)]


def detector(texts):
    return list(map(spans, texts))


def presidios(text, language="en"):
    return [SimpleNamespace(start=a, end=b, entity_type=k, score=0.4) for a, b, k in spans(text)]


def entity(result):
    span, text = asked_about(result.context)
    return text[span.start : span.end]


def test_each_entity_is_a_row_and_each_kind_has_its_curve():
    with pytest.warns(match="leaves out whatever it misses"):
        run = sa.audit(detector, TEXTS, **QUICK)
    assert list(map(entity, run)) == ["ada@example.com", "555-0187", "555-0112"]
    assert all(r.status == "success" and entity(r) not in r.adversarial for r in run)
    curves = {kind: one["by_edits"] for kind, one in run.summary()["by_class"].items()}
    assert {kind: (c["0"], c["1"]) for kind, c in curves.items()} == dict.fromkeys(PATTERNS, (1, 0))
    assert "context" in run.to_frame() and run.to_frame().confidence.isna().all()


def test_a_detector_that_marks_everything_is_never_beaten():
    rows = [{"text": text, "entities": spans(text)} for text in TEXTS[:2]]
    for _ in range(2):  # the second audit attacks the stored rows again
        run = sa.audit(lambda x: [[(0, len(t))] for t in x], rows, min_recall=1, out="run", **QUICK)
    assert [r.status for r in run] == ["failure"] * 3


def test_an_edit_that_only_moves_an_entity_wins_nothing():
    run = sa.audit(detector, TEXTS[:1], protect=list(PATTERNS.values()), attack="social", **QUICK)
    assert [r.outcome for r in run] == ["failure"] * 2 and min(r.queries for r in run) > 20


def test_the_word_that_a_detector_leans_on_is_attacked_too():
    def after_password(texts):
        return [[m.span(1) for m in re.finditer(r"password is (.+)", text)] for text in texts]

    won = sa.attack(after_password, "my password is tulip", budget=60)
    assert won.status == "success" and "password is" not in won.adversarial


@pytest.mark.parametrize(("marked", "covered"), [("Ada Lovelac", True), ("Ada L", False)])
def test_an_entity_is_covered_if_most_of_it_is_hidden(marked, covered):
    text = "Ask Ada Lovelace"
    model = FunctionVictim(lambda _: [[(4, 4 + len(marked), "OTHER", 0.2)]])
    pair = Pair(question(Span(4, 16, "PER"), text), text)
    assert (CoverageVictim(model, ["PER"])([pair])[0][1] > 0.5) == covered
    for narrower in ({"only": ["per"]}, {"least": 0.3}):
        assert CoverageVictim(model, ["PER"], **narrower)([pair])[0][1] < 0.5


def test_presidio_and_a_server_give_the_records_of_a_function():
    def served(_, body):
        return 200, {}, [vars(span) for span in presidios(body["text"])]

    own = list(sa.audit(lambda texts: list(map(presidios, texts)), TEXTS, **QUICK))
    analyzer = SimpleNamespace(analyze=presidios, supported_languages=["en"])
    assert list(sa.audit(analyzer, TEXTS, **QUICK)) == own
    with StandIn(fault=served) as server:
        assert list(sa.audit(server.url, TEXTS, request='{"text": {text}}', **QUICK)) == own
        assert sa.attack(server.url, TEXTS[1], request='{"text": {text}}').status == "success"


def test_a_token_classifier_by_folder_and_as_a_pipeline(tiny_bert):
    import torch
    import transformers as hf

    torch.manual_seed(0)
    names = dict(enumerate(["O", "B-PER", "I-PER"]))
    model = hf.AutoModelForTokenClassification.from_pretrained(
        tiny_bert, id2label=names, ignore_mismatched_sizes=True
    )
    model.save_pretrained("ner")
    hf.AutoTokenizer.from_pretrained(tiny_bert).save_pretrained("ner")
    rows = [
        {"text": "a charming story with a warm heart", "spans": [[2, 10, "PER"], [11, 16, "PER"]]}
    ]
    given = (
        "ner",
        hf.pipeline("ner", "ner"),
        hf.pipeline("ner", "ner", aggregation_strategy="simple"),
    )
    runs = [list(sa.audit(one, rows, budget=20, attack="social")) for one in given]
    assert runs[0] == runs[1] and [r.clean for r in runs[0] + runs[2]] == ["PER"] * 4


def test_labels_in_a_csv_file_gate_recall_and_false_alarms_and_resume(cli):
    rows = [
        (f"{n} call 555-01{n}", [{"start": 8, "end": 16, "label": "tel"}]) for n in range(10, 15)
    ]
    rows += [("call five five five", [[5, 19, "tel"]]), ("part 123-4567", []), ("lunch?", [])]
    pd.DataFrame([(t, json.dumps(s)) for t, s in rows], columns=["text", "label"]).to_csv("pii.csv")
    command = ["audit", "pii.csv", "--model", f"{__file__}:detector", "--out", "run"]
    command += ["--label-map", "tel=PHONE", "--positive", "phone", "--max-edits", 1]
    assert cli(*command, "--max-false-positives", 0.5)[0] == 0
    status, said = cli(*command, "--min-recall", 0.5)
    assert status == 1 and "(0 of 6)" in said and "leaves out whatever" not in said
    assert "Of 6 entities" in said and re.search(r"PHONE \(6\) +83.3% +0.0%", said)
    assert "five words from an entity" in said and "socattack harden" not in said
    rates = sa.load_run("run").summary()["positive"]
    assert (rates["recall"]["clean"], rates["false_positive_rate"]["clean"]) == (5 / 6, 0.5)


def test_offsets_follow_a_defense_that_rewrites_the_text():
    def defense(texts):
        return ["Note: " + text.replace("O", "0") for text in texts]

    run = sa.audit(sa.defend(detector, defense), TEXTS, **QUICK)
    assert {r.clean for r in run} == set(PATTERNS)
    assert all(entity(r) not in defense([r.adversarial])[0] for r in run)


@pytest.mark.parametrize(
    ("data", "settings", "words"),
    [
        (["Hello"], {}, "marks any entity"),
        (TEXTS, {"positive": "EMAIL,PHOEN"}, "of the kind 'phoen'"),
        (TEXTS, {"classes": "a,b"}, "no use for --classes"),
        (TEXTS, {"threshold": 1.5}, "marks any entity"),
        (TEXTS, {"max_queries": 4}, "too few"),
        ([{"text": "555-0112", "spans": [[0, 9]]}], {}, "label of row 0"),
        ([{"text": "555-0112", "y": "pii"}], {"label_column": "y"}, "no list of spans"),
    ],
)
def test_bad_input_is_refused(data, settings, words):
    with pytest.raises(sa.InputError, match=words):
        sa.audit(detector, data, **settings)


def test_a_span_past_the_end_of_its_text_stops_the_run():
    with pytest.raises(sa.ModelError, match="wrong shape.*99"):
        sa.audit(lambda texts: [[(0, 99)] for _ in texts], TEXTS)


def test_offsets_carry_over_a_disguise_that_is_far_longer_than_its_entity():
    text, named = "phone 555-0187 today", "five five five - zero one eight seven"
    edits = [sa.Edit(0, 5, "phone", "enohp", "a"), sa.Edit(6, 14, "555-0187", named, "b")]
    edited = apply_edits(Traced(text), [*edits, sa.Edit(15, 20, "today", "yadot", "a")])
    assert moved(range(6, 14), text, edited) == range(6, 6 + len(named))
    assert moved(range(6, 14), text, "fone: #555-0187!") == range(7, 15)


def test_a_code_that_has_lost_a_letter_is_no_success():
    def banks(texts):
        return [[(0, len(text))] * ("WEST" in text) for text in texts]

    assert sa.attack(banks, "WEST side", level="everyday").status == "success"
    assert sa.attack(banks, "WEST 1234", level="everyday").status == "failure"
    assert sa.attack(banks, "WEST 1234").status == "success"


def test_a_worker_loads_the_detector_from_its_file_and_follows_the_same_offsets():
    Path("mine.py").write_text(
        "def find(texts): return [[(0, len(t))] * ('5' in t) for t in texts]"
    )
    far, near = (sa.audit("mine.py:find", TEXTS, workers=n, **QUICK) for n in (1, None))
    assert list(far) == list(near)
