"""A file is read rightly, or refused with the cause."""

import csv
import io
import json
import re
import shlex
import sys
from pathlib import Path

import openpyxl
import pytest

from socattack.data.columns import Columns
from socattack.data.labels import find_class, match_labels, parse_label_map
from socattack.data.source import open_data
from socattack.data.survey import survey
from socattack.decoding import decode, read_lines
from socattack.errors import InputError

TWO = [("win, now", "1"), ("lunch?", "0")]
OBJECTS = [{"text": text, "label": int(label)} for text, label in TWO]


def read(name, content=None, columns=None):
    if content is not None:
        Path(name).write_text(content, encoding="utf-8", newline="")
    return [row.problem or (row.text, row.label) for row in open_data(name, None, columns).rows()]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", 'prompt,label\n"win, now",1\nlunch?,0\n'),
        ("a.csv", 'label, text\n1, "win, now"\n0, lunch?\n'),
        ("a.csv", '"id", "label", "text"\n7, 1, "win, now"\n8, 0, "lunch?"\n'),
        ("a.csv", 'Exported,today\ntext,label\n"win, now",1\nlunch?,0\n'),
        ("a.txt", "__label__1 win, now\n\nlunch? __label__0\n"),
        ("a.txt", "text\tlabel\nwin, now\t1\nlunch?\t0\n"),
        ("a.jsonl", json.dumps(OBJECTS)),
        ("a.jsonl", json.dumps(OBJECTS, indent=2)),
        ("a.jsonl", json.dumps(TWO)),
        ("a.jsonl", "\n".join(json.dumps(row, indent=2) for row in OBJECTS)),
        ("a.jsonl", "\n".join(map(json.dumps, TWO))),
        ("a.json", "\n".join(map(json.dumps, TWO))),
    ],
)
def test_these_are_read(name, content):
    assert read(name, content) == TWO


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("a.tsv", 'text\tlabel\nhi\t0\n"free\t1\nlunch\t0\na 12"\t1\n', "starts on line 3"),
        ("a.tsv", 'id\ttext\n1\t"free\n2\ta 12"\n', "starts on line 2"),
        ("a.csv", 'text,label\nhi,0\n"free,1\nlunch,0\na 12",1\n', "starts on line 3"),
        ("a.tsv", 'text\tlabel\n"two\nlines"\t0\n"so" good\t1\n', "starts on line 4"),
        ("a.txt", "win now\tspam\nlunch?\tham\n", "--no-header --text-column 1"),
        ("a.txt", "i feel fine;joy\ni feel low;sadness\n", "--no-header --text-column 1"),
        ("a.txt", "spam,win now\nham,lunch?\n", "--no-header --text-column 1"),
        ("a.txt", "1 a warm film\n0 a dull film\n1 fine\n", "columns label and text"),
        ("a.txt", '{"text": "win now"}\n', ".jsonl"),
        ("a.csv", "win now,1\nlunch?,0\n", "--no-header"),
        ("a.csv", "msg,kind\nwin,spam\nComment,ham\nhi,ham\n", "are: 'msg', 'kind'"),
        ("a.csv", "msg,toxic\nwin,n\nComment,y\nhi,n\n", "are: 'msg', 'toxic'"),
        ("a.csv", ",msg\n0,Comment\n1,hi\n", "are: '', 'msg'"),
        ("a.csv", "feedback\nfine\nComment\ndull\n", "are: 'feedback'"),
        ("a.csv", "premise,hypothesis,label\na,b,1\n", "make a pair.*--text-column"),
        ("a.csv", "question,sentence,label\na,b,1\n", "make a pair.*--text-column"),
        ("a.jsonl", '{"context": "a", "text": "b"}', "make a pair.*--text-column"),
        ("a.jsonl", '{"Text": "a", "text": "b"}', "More than one column"),
        ("a.xlsx", "text,label\n", "not an xlsx workbook"),
    ],
)
def test_these_are_refused(name, content, said):
    with pytest.raises(InputError, match=said):
        read(name, content)


def test_what_only_resembles_a_fault_is_read():
    assert read("a.csv", 'text,label\n"slow,\nbut sweet",1\n') == [("slow,\nbut sweet", "1")]
    assert read("a.csv", "label,text\n1, spaced \n") == [(" spaced ", "1")]
    assert read("a.tsv", 'text\tlabel\n"so" good\t1\n12"\t0\n') == [
        ('"so" good', "1"),
        ('12"', "0"),
    ]
    assert read("a.csv", "text,toxic\nhi,n\nComment,y\n") == [("hi", None), ("Comment", None)]
    assert read("a.csv", "question,sentence\na,b\n", Columns("sentence")) == [("b", None)]
    lines = ["hi, you", "well,no", "a\ttab", "2 for 1"]
    assert read("a.txt", "\n".join(lines)) == [(line, None) for line in lines]
    assert read("a.jsonl", '["a", "b", "c"]') == [(text, None) for text in "abc"]


def test_a_row_that_is_no_example_is_an_error():
    rows = read("a.csv", "id,text,label\n1,fine,1\n\n2,slow, but sweet,1\nA note,,\n")
    assert rows[1:] == ["line 4 has 4 cells, and the table has 3", "the row has no text"]
    assert read("a.csv", "id,text,label\n#,,-\n1,fine,1\n")[0] == "the row has no text"
    assert "2 labels" in read("a.txt", "__label__a __label__b fine\n")[0]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", '1,"win, now"\n0,lunch?\n'),
        ("a.csv", '1, "win, now"\n0, lunch?\n'),
        ("a.csv", "1;win, now\n0;lunch?\n"),
        ("a.txt", "1\twin, now\n0\tlunch?\n"),
        ("a.jsonl", '[1, "win, now", 7]\n[0, "lunch?", 8]\n'),
    ],
)
def test_with_no_header_columns_go_by_number(name, content):
    assert read(name, content, Columns(2, "1", header=False)) == TWO
    with pytest.raises(InputError, match="--text-column"):
        read(name, content, Columns(header=False))


def test_a_cell_that_reads_1_is_no_header():
    with pytest.raises(InputError, match="only with --no-header"):
        read("a.csv", "win now,1\nlunch?,1\n", Columns("1"))
    assert read("a.csv", ",0,1\n7,x,lunch?\n", Columns("1")) == [("lunch?", None)]


def test_empty_texts_alone_pass_no_gate(cli, toy):
    Path("a.csv").write_text("text,label\n,0\n ,1\n")
    assert cli("audit", "a.csv", "--model", toy, "--fail-above", 0.5)[0] == 2


def test_a_lone_column_needs_no_number():
    rows = read("a.csv", "Comment\nwin, now\nhi\n", Columns(header=False))
    assert rows == [("Comment", None), ("win, now", None), ("hi", None)]


def test_a_workbook_gives_values_or_causes():
    book = openpyxl.Workbook()
    rows = [["a_x000D_\nb", 1, "=1+1"], ["=A2", 1], ["fine", "=B2"], ["#NAME?", 0]]
    for row in [["text", "label", "other"], *rows]:
        book.active.append(row)
    book.save("a.xlsx")
    first, text, label, error = read("a.xlsx")
    assert first == ("a\r\nb", "1")
    assert "A3 is a formula with no saved value" in text and "B4 is a formula" in label
    assert error == "cell A5 holds the error #NAME?"
    assert read("a.xlsx", columns=Columns(1, 2, header=False))[0] == ("text", "label")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("text", ["é", "ѕtüpíd ꜱᴛᴜᴘɪᴅ s̷t̷u̷p̷i̷d̷", "Ã© ™\x1b\x00", "charset=cp1252 é"])
def test_evasive_spelling_does_not_sway_the_encoding(text, encoding):
    Path("a.txt").write_text(text, encoding=encoding)
    assert list(read_lines(Path("a.txt"))) == [text]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("shift", range(3))
def test_a_long_file_may_be_read_in_blocks_that_split_a_character(encoding, shift):
    text = "a" * shift + ("🔥" * 200 + "ok!\n") * 1400
    Path("a.txt").write_text(text, encoding=encoding)
    assert "".join(read_lines(Path("a.txt"))) == text


ENGLISH = b"a plain and harmless line of text.\n"


@pytest.mark.parametrize("lines", [0, 3, 40_000])
@pytest.mark.parametrize(
    "content",
    [
        "so blöd.\n".encode() + b"caf\xe9.\n",
        "it’s fine 🔥.\n".encode() + "blöd".encode()[:3],
        *(f"{word}.\n".encode() + b"caf\xe9.\n" for word in ("مرحبا", "việt", "नमस्ते")),
        "你好世界.\n".encode("big5"),
        "ты полный дурак.\n".encode("cp1251"),
        "είσαι χαζός.\n".encode("cp1253"),
        "byłem tam, może później.\n".encode("cp1250"),
        "nagyon jó az idő.\n".encode("cp1250"),
        "to jest głupie, są tu.\n".encode("cp1250"),
        "ačiū, labai gerai.\n".encode("cp1257"),
        "sen çok aptalsın, yazık.\n".encode("cp1254"),
        "das ist blöd, it’s schön.\n".encode("mac_roman"),
        "。こんにちは、".encode("shift_jis"),
    ],
)
def test_damage_or_another_code_page_is_refused_wherever_it_stands(content, lines):
    Path("a.txt").write_bytes(ENGLISH * lines + content + ENGLISH * (lines // 3))
    with pytest.raises(InputError, match="--encoding"):
        read("a.txt")


@pytest.mark.parametrize(("encoding", "name"), [("cp1252", "Windows-1252"), ("utf-16", "UTF-16")])
def test_any_encoding_but_utf8_is_named(encoding, name):
    text = "Das ist doch blöd, und der „Spaß“ kostet im Café 5 €."
    Path("a.txt").write_text(ENGLISH.decode() * 500 + text, encoding=encoding)
    with pytest.warns(UserWarning, match=f"a.txt is not UTF-8. It was read as {name}"):
        assert read("a.txt")[-1] == (text, None)


@pytest.mark.filterwarnings("ignore:.*Windows-1252")
@pytest.mark.parametrize(
    "text", ["Orbán és Škoda", "São João", "it costs £5 at 25°C", "così è", "blåbær"]
)
def test_a_short_western_file_is_read(text):
    assert decode(text.encode("cp1252"), "a.txt") == text


def test_standard_input_is_decoded_as_a_file_is(cli, monkeypatch):
    def piped(content, *flags):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
        return cli("normalize", *flags)

    for encoding in ("utf-8-sig", "utf-16", "cp1252"):
        status, output = piped("a gr8 café\r\nfine".encode(encoding))
        assert status == 0 and "a great café\nfine\n" in output and "\ufeff" not in output
    assert piped("so blöd".encode() + b"\xe9")[0] == piped("ты дурак".encode("cp1251"))[0] == 2
    assert piped("ты дурак".encode("cp1251"), "--encoding", "cp1251") == (0, "ты дурак\n")


def test_utf16_without_its_mark_or_cut_short_is_refused():
    for content in ("you fool\n".encode("utf-16-le"), "you fool\n".encode("utf-16")[:-1]):
        with pytest.raises(InputError, match="--encoding"):
            decode(content, "the input")
    assert decode("дурак".encode("cp1251"), "the input", "cp1251") == "дурак"


BODY = "win now,1\nlunch?,0\nfree cash,1\nsee you,0\nact now,1\n"
NAMED = BODY.replace(",1", ",spam").replace(",0", ",ham")


@pytest.mark.parametrize(
    "total",
    [
        *("Total,3", "TOTAL:,5", "Grand Total,", "Total (5 rows),", "Sum,3.0", "Summe,3", ",3"),
        *("Total,3\nAverage,0.6", "Total messages,5", "5 rows,", "Итого,3", "Total,60%", "5,3"),
    ],
)
def test_totals_are_left_out(total):
    with pytest.warns(UserWarning, match="rows of totals"):
        assert read("a.csv", f"text,label\n{BODY}\n{total}\n") == read(
            "b.csv", f"text,label\n{BODY}"
        )


@pytest.mark.parametrize(
    "content",
    [
        f"text,label\nTotal,3\n{BODY}",
        f"text,label\n{NAMED}Total,5",
        f"text,label\n{NAMED}Total,3 spam / 2 ham",
        "text,label\n" + NAMED.replace("see", "Subtotal,3\nsee"),
        "label,text\n1,a\n0,b\n1,c\n0,d\n1,e\nTotal,5",
        "id,text,label\n1,a,1\n2,b,0\n3,c,1\n4,d,0\n5,e,1\nTotal,,3",
        "id,text,label\n1,a,1\n2,b,0\n3,c,0\n4,d,0\n5,e,0\n,Total,1",
        "text,likes\na,1\nb,2\nc,3\nd,4\ne,5\nTotal,15",
        "text\na\nb\nc\nd\ne\nTotal: 5",
    ],
)
def test_totals_are_found_in_other_layouts(content):
    assert len(read("a.csv", content)) == 5


@pytest.mark.parametrize(
    "content",
    [
        *(f"text,label\n{BODY}{row}" for row in ("total,1", "Total,0", "total idiot,", "42,1")),
        *(f"text,label\n{NAMED}{row}" for row in ("Total,ham", "total,other", "total mess,ham")),
        "text,label\n" + NAMED.replace("see", "total,\nsee"),
        "text,label\na,0\nb,0\nc,0\nd,0\ne,0\ntotal,1",
        "text\na\nb\nc\nd\ne\ntotal",
        "id,text\n0,a\n1,b\n2,c\n3,d\n4,e\n5,total",
    ],
)
def test_a_text_that_says_total_is_data(content):
    assert len(read("a.csv", content)) == 6


def test_a_row_that_could_be_a_total_or_data_is_refused():
    with pytest.raises(InputError, match="could be data or a total"):
        read("a.csv", "text,label\nwin,1\nlunch,0\nTotal,1\n")


def test_a_total_that_is_a_formula_is_left_out():
    book = openpyxl.Workbook()
    for row in [["text", "label"], *TWO, ["Total", "=SUM(B2:B3)"]]:
        book.active.append(row)
    book.save("a.xlsx")
    assert read("a.xlsx") == TWO


@pytest.mark.parametrize("name", ["a.json", "a.jsonl"])
@pytest.mark.parametrize(
    "value",
    ["NaN", "-Infinity", str(2**63), "9" * 5000, "1e999", '"\\ud83d"', '"\t"'],
    ids=range(7),
)
def test_an_odd_value_in_an_unused_field_does_no_harm(name, value):
    rows = [json.dumps(row)[:-1] + f', "other": {value}}}' for row in OBJECTS]
    assert read(name, f"[{','.join(rows)}]") == read(name, "\n".join(rows)) == TWO


WORDS = ["win", "lunch", "free", "see", "act", "call", "meet", "buy", "claim", "come"]


@pytest.mark.parametrize(
    "lines",
    [
        ["spam win now", "ham lunch?"],
        [f"{word} now {label}" for word in WORDS[:2] for label in ("positive", "negative")],
        [f"{('sport', 'news')[at % 2]} {word} now" for at, word in enumerate(WORDS)],
    ],
)
def test_a_label_set_off_by_a_space_is_refused(lines):
    with pytest.raises(InputError, match="columns label and text"):
        read("a.txt", "\n".join(lines))


def test_lines_that_begin_alike_are_texts():
    lines = [f"{('I', 'You')[at % 2]} {word} now" for at, word in enumerate(WORDS)]
    assert read("a.txt", "\n".join(lines)) == [(line, None) for line in lines]


def test_the_fingerprint_is_the_released_one():
    released = Path(__file__).parent / "released/format-1/unfinished"
    header = json.loads((released / "paper/run.json").read_text())
    assert survey(open_data(released / "rows.csv")).fingerprint == header["fingerprints"]["data"]


POLAR, THREE = ["NEG", "POS"], ["neg", "neutral", "pos"]
STARS = ["1 star", "2 stars", "3 stars", "4 stars", "5 stars"]


@pytest.mark.parametrize(
    ("labels", "classes", "places"),
    [
        ("1 2 3 4 5", STARS, [0, 1, 2, 3, 4]),
        ("1 5", STARS[::-1], [4, 0]),
        ("0 1 4", STARS, [0, 1, 4]),
        ("1 2", ["tier_1", "tier_2"], [0, 1]),
        ("1", ["LABEL_0", "LABEL_1"], [1]),
        ("0 1", ["covid19", "top10"], [0, 1]),
        ("-1 1", ["-1", "1"], [0, 1]),
        ("-1 0 1", POLAR, [None, 0, 1]),
        ("-1", POLAR, [None]),
    ],
)
def test_numbers_are_matched_to_classes(labels, classes, places):
    assert list(match_labels(labels.split(), classes, (), {}).values()) == places


@pytest.mark.parametrize(
    ("labels", "classes", "places"),
    [
        ("-1 1", POLAR, [0, 1]),
        ("-1 1", ["0", "1"], [0, 1]),
        ("-1 0 1", THREE, [0, 1, 2]),
        ("1 2 3", THREE, [0, 1, 2]),
        ("1 2", ["LABEL_0", "LABEL_1"], [0, 1]),
        ("1 2 4", STARS, [0, 1, 3]),
    ],
)
def test_unclear_numbers_are_refused_with_a_map_that_mends_them(labels, classes, places):
    with pytest.raises(InputError) as refusal:
        match_labels(labels.split(), classes, (), {})
    hint = shlex.split(re.search(r"--label-map=(.*?)( or |\.$)", str(refusal.value))[1])[0]
    matched = match_labels(labels.split(), classes, (), parse_label_map(hint))
    assert list(matched.values()) == places


def test_a_number_that_could_be_two_classes_is_neither():
    assert find_class("2", STARS) is None
    with pytest.raises(InputError, match="--label-map"):
        match_labels(["0", "5"], STARS, (), {})
    assert match_labels(["-1", "1"], POLAR, (), parse_label_map("-1=")) == {"-1": None, "1": 1}


def cells_of(name):
    with Path(name).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def test_normalize_changes_only_the_text_of_a_table(cli):
    Path("a.csv").write_text("text,=1+1,n,n\nso gr8,-5,+1.5e3,007\n\n=gr8,-2+3,-,\n")
    status, output = cli("normalize", "a.csv", "--out", "b.csv")
    header, first, blank, last = cells_of("b.csv")
    assert status == 0 and "3 in all" in output
    assert header == ["text", "'=1+1", "n", "n"]
    assert first == ["so great", "-5", "+1.5e3", "007"] and not any(blank)
    assert last[0].startswith("'=") and last[1:] == ["'-2+3", "-", ""]


def test_normalize_keeps_blank_lines(cli):
    Path("a.txt").write_text("so gr8\n\n  \nfine\n")
    assert cli("normalize", "a.txt") == (0, "so great\n\n  \nfine\n")


def test_normalize_reports_a_bad_line_and_keeps_each_object(cli):
    rows = [{"text": "so gr8", "n": -5}, {"text": None}, *[{"text": "a"}] * 1000]
    rows.append({"Text": "so gr8", "late": {"a": [1]}})
    lines = [json.dumps(row) for row in rows]
    Path("a.jsonl").write_text("\n".join([lines[0], '{"text": "cut', *lines[1:]]))
    status, output = cli("normalize", "a.jsonl", "--out", "b.jsonl")
    assert status == 0 and "line 2 is not valid JSON" in output
    assert Path("b.jsonl").read_text().splitlines() == [x.replace("gr8", "great") for x in lines]
