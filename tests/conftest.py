import csv
import gzip
import json
import string

import pytest
from hypothesis import HealthCheck, settings
from toys import WEIGHTS, many_rows

from socattack.cli.main import main

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("SOCATTACK_DATA", raising=False)
    monkeypatch.setenv("SOCATTACK_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("COLUMNS", "200")


@pytest.fixture
def toy(request):
    return f"{request.config.rootpath}/tests/toys.py:sentiment"


@pytest.fixture
def cli(capsys):
    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        assert "Traceback" not in err
        return status, out + err

    return run


@pytest.fixture
def reviews(tmp_path):
    with (tmp_path / "reviews.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("text", "label"), *many_rows(40)])
    return "reviews.csv"


@pytest.fixture(scope="session")
def neighbors(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "counterfitted_neighbors.json.gz"
    table = {"charming": ["delightful"], "tedious": ["tiresome"], "great": ["grand", "superb"]}
    path.write_bytes(gzip.compress(json.dumps(table).encode()))
    return path


@pytest.fixture(scope="session")
def tiny_bert(tmp_path_factory):
    """The folder of a BERT with random weights and a window of 32 tokens."""
    import torch
    import transformers as hf

    folder = tmp_path_factory.mktemp("bert")
    letters = string.ascii_lowercase + string.digits
    special = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    tokens = [*special, *WEIGHTS, *letters, *(f"##{letter}" for letter in letters)]
    (folder / "vocab.txt").write_text("\n".join(tokens))
    config = hf.BertConfig(
        vocab_size=len(tokens), hidden_size=32, num_hidden_layers=2, num_attention_heads=2,
        intermediate_size=64, max_position_embeddings=32, initializer_range=0.3,
        id2label={0: "negative", 1: "positive"},
    )  # fmt: skip
    torch.manual_seed(0)
    hf.BertForSequenceClassification(config).save_pretrained(folder)
    hf.BertTokenizerFast.from_pretrained(folder, model_max_length=32).save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="module")
def no_reports():
    """Audits write no report.html, whose charts take most of a tiny audit's time."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("socattack.Run.report", lambda run, path=None: None)
        yield
