"""The study's sheets. Every answer here is synthetic: code wrote it from the key."""

import csv
import json
import random
from pathlib import Path

import openpyxl
import pytest

import socattack as sa
from socattack.errors import InputError
from socattack.research.study.measures import alpha, measures
from socattack.research.study.sheet import COLUMNS, make_study


def keywords(texts):
    return [0.9 if "great" in text else 0.1 for text in texts]


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    rows = [(f"=a great film, part {n}", 1) for n in range(260)]
    rows += [(f"a dull film, part {n}", 0) for n in range(90)]
    folder = tmp_path_factory.mktemp("runs")
    return [
        sa.audit(keywords, rows, attack=name, budget=30, out=folder / name, progress=False).path
        for name in ("only-leet", "only-vowels")
    ]


@pytest.fixture
def key(runs):
    return make_study(runs, Path("study"), items=10, adversarial=0.6)[1]


def perfect(key):
    return [
        [
            name,
            item["text"],
            4,
            "yes" if item["attack"] else "no",
            ", ".join(item["originals"]),
            item["label"],
        ]
        for name, item in json.loads(key.read_text())["items"].items()
    ]


def saved(name, rows, header=COLUMNS, **dialect):
    with (path := Path(f"synthetic-{name}.csv")).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, **dialect).writerows([header, *rows])
    return path


def test_the_sheet_is_blind(runs, cli):
    assert cli("study", "make", *runs)[0] == 0
    items = json.loads(Path("study/key.json").read_text())["items"]
    attacks = [item["attack"] for item in items.values()]
    assert [attacks.count(name) for name in (None, "only-leet", "only-vowels")] == [84, 58, 58]
    assert len(set(attacks[:20])) == 3
    book = openpyxl.load_workbook("study/sheet.xlsx")
    assert book.sheetnames == ["Instructions", "Answers"]
    rows = list(book["Answers"].iter_rows(min_row=2))
    assert [(row[0].value, row[1].value) for row in rows] == [
        (k, v["text"]) for k, v in items.items()
    ]
    assert {row[1].data_type for row in rows} == {"s"}
    assert {cell.value for row in rows for cell in row[2:]} == {None}
    assert len({("dull" in v["text"], v["text"].split()[-1]) for v in items.values()}) == 200
    status, text = cli("study", "make", *runs, "--seed", "1")
    assert status == 2 and json.loads(Path("study/key.json").read_text())["items"] == items
    status, text = cli("study", "make", *runs, "--items", "999", "--out", "large")
    assert status == 2 and "lower --items" in text


def test_measures_by_hand(key):
    right = perfect(key)
    first = next(at for at, row in enumerate(right) if row[3] == "yes")
    wrong = [[name, text, 1, "no", "", "1"] for name, text, *_ in right]
    guesser = [list(row) for row in right]
    guesser[first][4:] = ["grate/greet", "0"]
    table = measures(key, [saved("a", right), saved("b", guesser), saved("c", wrong)])
    found = {panel.title: {k: v.value for k, v in panel.rows} for panel in table.panels[:3]}
    assert found["all texts"]["naturalness, 1 to 5"] == 3
    assert found["original texts"]["told rightly, by a rater"] == 1
    assert found["adversarial texts"] == pytest.approx(
        {
            "naturalness, 1 to 5": 3,
            "told rightly, by a rater": 2 / 3,
            "told rightly, by a majority": 1,
            "labelled rightly, by a majority": 1,
            "changed words restored": 11 / 12,
            "suggestions that were right": 11 / 12,
        }
    )
    assert table.title.startswith("Synthetic")


def test_untidy_sheets_score_like_a_clean_one(key):
    rows = perfect(key)
    clean = measures(key, [saved("clean", rows)]).to_csv()
    untidy = [
        [r[5], f" {r[0].upper()}", "4,0/5", r[3][0].upper(), r[4].title() or "-", "hm"]
        for r in rows
    ]
    random.Random(0).shuffle(untidy)
    header = ["Label", "Item", "Natural (1-5)", "Altered?", "Original_words", "my notes"]
    text = saved("untidy", [[], header, *untidy, [], untidy[0]], ["My answers"], delimiter=";")
    assert measures(key, [text]).to_csv() == clean
    assert measures(key, [saved("commas", [[*row, "", ""] for row in rows])]).to_csv() == clean
    book = openpyxl.load_workbook("study/sheet.xlsx")
    for at, row in enumerate(rows, 2):
        for column, answer in enumerate([4.0, row[3] == "yes", row[4], int(row[5])], 3):
            book["Answers"].cell(at, column, answer)
    book["Answers"].insert_rows(1, 2)
    book.save("synthetic.xlsx")
    assert measures(key, ["synthetic.xlsx"]).to_csv() == clean


def test_an_unclear_answer_is_named_and_left_out(key, cli):
    rows = perfect(key)
    rows[0][2] = "3-4"
    status, text = cli("study", "score", saved("a", rows), "--out", "scores.csv")
    assert status == 0 and f"{rows[0][0]}: natural is '3-4'" in text
    assert "4.00 (n = 9)" in text and Path("scores.csv").exists()


def test_sheets_that_cannot_be_scored(key):
    rows = perfect(key)
    Path("broken.xlsx").write_text("not a workbook")
    for sheets, cause in [
        (["study/sheet.xlsx"], "no answers"),
        ([saved("twice", rows)] * 2, "counts once"),
        ([saved("other", [["zzzz-001", *rows[0][1:]]])], "another study"),
        ([saved("clash", [*rows, [*rows[0][:2], 1, *rows[0][3:]]])], "twice"),
        ([saved("short", [row[:5] for row in rows], COLUMNS[:5])], "'label'"),
        (["broken.xlsx"], "Cannot read"),
        (["absent.csv"], "absent.csv"),
    ]:
        with pytest.raises(InputError, match=cause):
            measures(key, sheets)
    with pytest.raises(InputError, match="utf-9"):
        measures(key, [saved("fine", rows)], "utf-9")


def test_alpha_on_krippendorffs_worked_example():
    units = [
        "111",
        "2232",
        "3333",
        "3333",
        "2222",
        "1234",
        "4444",
        "1121",
        "2222",
        "555",
        "11",
        "3",
    ]
    scores = [[int(score) for score in unit] for unit in units]
    assert alpha(scores) == pytest.approx(0.743, abs=1e-3)
    assert alpha(scores, scores=True) == pytest.approx(0.849, abs=1e-3)
    assert alpha([[1, 1], [1, 1]]) is None


def test_the_suffix_picks_the_format_of_the_scores(key, cli):
    score = ["study", "score", saved("a", perfect(key)), "--key", key, "--out"]
    assert cli(*score, "scores.MD")[0] == 0 and Path("scores.MD").read_text().startswith("**")
    status, said = cli(*score, "scores.doc")
    assert status == 2 and ".csv, .md or .tex" in said
