"""Files as people save them."""

import csv
import gzip
import io
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet
from toys import ROWS, many_rows, sentiment

import socattack as sa
from socattack.data.named import DATA_SETS
from socattack.data.source import open_data

TABLE = [
    ("a naïve, “warm” film; café’s best", "1"),
    ('two\nlines and a "quote"', "0"),
    ("NA", "1"),
    ("007", "0"),
    ("no label here", None),
]
FRAME = pd.DataFrame(TABLE, columns=["Review", "SENTIMENT"])


def read(data, **options):
    return [(row.text, row.label) for row in open_data(data, **options).rows()]


def delimited(rows, delimiter):
    csv.writer(buffer := io.StringIO(), delimiter=delimiter).writerows(rows)
    return buffer.getvalue()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize("above", [[], [["Reviews"], []], [["Export of May, final", ""], ["", ""]]])
def test_a_messy_csv_reads_as_a_clean_one(encoding, delimiter, above):
    rows = [*above, ["Review", "SENTIMENT"], *TABLE[:2], [], ["", ""], *TABLE[2:], []]
    Path("a.CSV").write_bytes(delimited(rows, delimiter).encode(encoding))
    assert read("a.CSV") == TABLE


SAVERS = {
    "a.tsv": lambda path: FRAME.to_csv(path, sep="\t", index=False),
    "indexed.csv": FRAME.to_csv,
    "a.csv.gz": lambda path: FRAME.to_csv(path, index=False),
    "a.parquet": FRAME.to_parquet,
    "a.xlsx": lambda path: FRAME.to_excel(path, index=False, startrow=2, startcol=1),
    "columns.json": FRAME.to_json,
    "records.json": lambda path: FRAME.to_json(path, orient="records", indent=2),
    "a.jsonl": lambda path: FRAME.to_json(path, orient="records", lines=True),
    "a.jsonl.gz": lambda path: FRAME.to_json(path, orient="records", lines=True),
}


@pytest.mark.parametrize("name", SAVERS)
def test_every_format_gives_the_same_rows(name):
    SAVERS[name](name)
    assert read(name) == TABLE


def test_data_in_memory_gives_the_same_rows():
    from datasets import Dataset

    dataset, lower = Dataset.from_pandas(FRAME), FRAME.set_axis(["text", "label"], axis=1)
    for data in (
        *(FRAME, FRAME.convert_dtypes(), FRAME.to_dict("records"), FRAME.to_dict("list")),
        *(dataset, dataset.to_iterable_dataset(), dataset[:], pa.table(FRAME)),
        *(TABLE, iter(TABLE), FRAME.to_numpy(), lower.itertuples()),
    ):
        assert read(data) == TABLE


def test_one_column_of_anything_is_a_list_of_texts():
    from datasets import Dataset

    texts = ["great", "NA", None]
    dataset = Dataset.from_dict({"text": texts})
    for data in (
        *(dataset["text"], dataset.to_iterable_dataset()["text"], pa.chunked_array([texts])),
        *(pd.Series(texts, dtype="string"), pd.Index(texts), np.array(texts), iter(texts)),
    ):
        rows = [row.problem or row.text for row in open_data(data).rows()]
        assert rows == ["great", "NA", "the row has no text"]


def test_a_value_that_python_cannot_hold_in_an_unused_column_does_no_harm():
    from datasets import Dataset

    far = pa.array([2**62] * len(TABLE)).cast(pa.timestamp("us"))
    days = pa.array([[2**30]] * len(TABLE), pa.list_(pa.date32()))
    table = pa.table(FRAME).append_column("sent", far).append_column("days", days)
    parquet.write_table(table, "a.parquet")
    frame = FRAME.assign(sent=far.to_pandas())
    assert read("a.parquet") == read(Dataset(table)) == read(frame) == TABLE


def test_labels_may_be_names_indices_or_absent():
    rows = [("great", "POSITIVE"), ("great", 1.0), ("great", "1"), ("great", -1), ("great", "")]
    results = list(sa.audit(sentiment, rows))
    assert {result.label for result in results} == {"positive"}
    assert [result.labelled for result in results] == [True, True, True, False, False]


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("review,comment\nfine,dull\n", "'review', 'comment'. Pass --text-column"),
        ("a,b\nfine,1\n", "--text-column"),
        ("text,label,class\nfine,1,0\n", "--label-column"),
        ("text,label\nfine,good\n", "--label-map"),
        ('text,label\n"fine,1\ndull,0\n', "stray quote"),
        ("text,label\n", "no usable row"),
        ("", "no usable row"),
    ],
)
def test_an_unclear_file_is_refused_with_its_cause(cli, toy, content, said):
    Path("a.csv").write_text(content)
    status, output = cli("audit", "a.csv", "--model", toy)
    assert status == 2 and said in output
    assert not Path("runs").exists()


def test_swapped_labels_are_warned_of_and_a_map_mends_them():
    rows = [(text, int(label == "negative")) for text, label in many_rows(40)]
    with pytest.warns(UserWarning, match="look swapped"):
        sa.audit(sentiment, rows, budget=1)
    mended = sa.audit(sentiment, rows, budget=1, label_map={0: "positive", 1: "negative"})
    assert mended.summary()["clean_accuracy"] == 7 / 8


def test_bad_rows_become_errors_and_keep_their_numbers():
    lines = ['{"text": "great"}', '{"text": "cut', "[" * 5000, json.dumps({"text": "a" * 100_001})]
    Path("a.jsonl").write_text("\n".join([*lines, '{"text": null}', '{"text": "dull \\ud83d"}']))
    run = sa.audit(sentiment, "a.jsonl", out="a")
    assert [result.status == "error" for result in run] == [False, True, True, True, True, False]
    assert "limit" in list(run)[2].reason and "limit" in list(run)[3].reason


def test_deep_json_is_refused():
    Path("a.json").write_text("[" * 1_000_000)
    with pytest.raises(sa.InputError, match="nested past the limit"):
        read("a.json")


def test_limit_takes_a_seeded_sample_of_the_whole_file():
    def sample(seed):
        return [r.row for r in sa.audit(sentiment, many_rows(200), limit=10, seed=seed, budget=1)]

    assert sample(0) == sample(0) != sample(1)
    assert len(sample(0)) == 10 and max(sample(0)) > 100


def test_a_named_data_set_comes_from_the_data_folder(monkeypatch):
    Path("data/mr").mkdir(parents=True)
    lines = "\n".join(json.dumps({"text": t, "label": int(y == "positive")}) for t, y in ROWS)
    Path("data/mr/test.jsonl.gz").write_bytes(gzip.compress(lines.encode()))
    monkeypatch.setenv("SOCATTACK_DATA", "data")
    assert list(sa.audit(sentiment, "mr")) == list(sa.audit(sentiment, ROWS))
    with pytest.raises(sa.InputError, match="known ones are: test"):
        sa.audit(sentiment, "mr", split="dev")
    with pytest.raises(sa.InputError, match="mr, ag_news, imdb"):
        sa.audit(sentiment, "rotten")


def test_a_named_data_set_comes_through_datasets(monkeypatch, tmp_path):
    import datasets

    Path("hub").mkdir()
    for split, rows in (("train", ROWS[:2]), ("validation", ROWS)):  # in SST-2's own columns
        table = [(n, text, int(label == "positive")) for n, (text, label) in enumerate(rows)]
        pd.DataFrame(table, columns=["idx", "sentence", "label"]).to_parquet(f"hub/{split}.parquet")
    monkeypatch.setitem(DATA_SETS, "sst2", replace(DATA_SETS["sst2"], hub=str(tmp_path / "hub")))
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    monkeypatch.setattr(datasets.config, "HF_UPDATE_DOWNLOAD_COUNTS", False)
    assert list(sa.audit(sentiment, "sst2")) == list(sa.audit(sentiment, ROWS))
    assert len(sa.audit(sentiment, "sst2", split="train")) == 2
