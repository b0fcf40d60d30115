"""Our verdict is the model's own, alone or in a batch. Where it cannot be, we refuse and say why.

To hold a new adapter to this, add a case: the model, and its owner's way to classify one text.
"""

import random
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from tempfile import mkdtemp
from typing import Any, NamedTuple

import numpy as np
import peft
import pytest
import tokenizers
import torch
import transformers as hf
from sklearn import ensemble, linear_model, model_selection, multiclass, multioutput, svm
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import Normalizer
from stand_in import CLASSES, PROMPT, StandIn, review
from toys import WEIGHTS, margin, sentiment

import socattack as sa
from socattack.victims.fast import fast_copy
from socattack.victims.load import load_victim
from socattack.victims.words import WordVictim

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning:sklearn")


def some_texts(count, seed):
    draw = random.Random(seed)
    return [" ".join(draw.choices(list(WEIGHTS), k=draw.randint(1, 12))) for _ in range(count)]


TEXTS, TRAINING = some_texts(40, seed=0), some_texts(90, seed=1)


class Case(NamedTuple):
    model: Any
    own: Callable[[str], str]
    options: dict = {}


def fitted(classifier, classes=2, around=lambda pipeline: pipeline):
    noise = np.random.default_rng(0).normal(0, 3, len(TRAINING))
    ranks = (np.array(list(map(margin, TRAINING))) + noise).argsort().argsort()
    labels = np.array(["bad", "good", "great", "superb"])[(ranks**2 * classes) // len(ranks) ** 2]
    model = around(make_pipeline(TfidfVectorizer(), classifier)).fit(TRAINING, labels)
    return Case(model, lambda text: str(model.predict([text])[0]))


def many_labels(classifier):
    labels = np.array([["dull" in text, "awful" in text, margin(text) > 0] for text in TRAINING])
    model = make_pipeline(TfidfVectorizer(), classifier).fit(TRAINING, labels.astype(int))
    names = ["not class 1", "class 1"]
    return Case(model, lambda text: names[int(model.predict([text])[0, 1])], {"positive": 1})


class OwnPredict(Pipeline):
    def predict(self, texts):
        return np.where(["dull" in text for text in texts], "good", super().predict(texts))


def overridden_threshold():
    model = fitted(wary(logistic())).model
    own = lambda text: "good" if model.predict_proba([text])[0, 1] >= 0.4 else "bad"  # noqa: E731
    return Case(model, own, {"positive": "good", "threshold": 0.4})


def tokenizer(side="right", pad="[PAD]", types=False, marks=True, window=24, mask=True):
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[END]", *WEIGHTS, "so", "good", "not", "a"]
    core = tokenizers.Tokenizer(
        tokenizers.models.WordLevel({word: at for at, word in enumerate(words)}, "[UNK]")
    )
    core.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    if marks:
        template = f"[CLS] $A [SEP]:{int(types)}"
        core.post_processor = tokenizers.processors.TemplateProcessing(
            template, f"{template} $B [SEP]", [("[CLS]", 2), ("[SEP]", 3)]
        )
    inputs = ["input_ids", *["attention_mask"] * mask, *["token_type_ids"] * types]
    return hf.PreTrainedTokenizerFast(
        tokenizer_object=core, unk_token="[UNK]", pad_token=pad, padding_side=side,
        model_max_length=window, model_input_names=inputs,
    )  # fmt: skip


SIZES = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
OWN_SIZES = {
    "xlnet": {"d_model": 16, "n_head": 2, "d_inner": 32},
    "t5": {"d_kv": 8, "d_ff": 32, "num_decoder_layers": 2},
    "distilbert": {"hidden_dim": 32, "max_position_embeddings": 32},
    "albert": {"embedding_size": 8, "intermediate_size": 32, "max_position_embeddings": 32},
}


def network(family="bert", **config):
    sizes = OWN_SIZES.get(family, {"intermediate_size": 32, "max_position_embeddings": 32})
    settings = {"vocab_size": 30, "initializer_range": 0.5, "pad_token_id": 0} | SIZES | sizes
    settings |= dict.fromkeys(("bos_token_id", "eos_token_id"), 4)
    torch.manual_seed(0)
    config = hf.AutoConfig.for_model(family, **settings | config)
    return hf.AutoModelForSequenceClassification.from_config(config).eval()


def balanced(model, logits):
    """Move the head, so that random weights give each class its share of the texts."""
    head = [part for part in model.modules() if isinstance(part, torch.nn.Linear)][-1]
    middle = torch.stack([logits(text) for text in TEXTS[:15]]).quantile(0.46, dim=0)
    head.bias = torch.nn.Parameter((0 if head.bias is None else head.bias.detach()) - middle)


def pair(family="bert", config=(), **reading):
    model, reader = network(family, **dict(config)), tokenizer(**reading)

    def logits(text):
        with torch.no_grad():
            return model(**reader(text, truncation=True, return_tensors="pt")).logits[0]

    balanced(model, logits)
    return Case((model, reader), lambda text: f"LABEL_{int(logits(text).argmax())}")


def pipeline(config=(), window=24, decide=None, options=None, family="bert", **settings):
    model = network(family, **dict(config))
    made = partial(hf.pipeline, "text-classification", model, tokenizer=tokenizer(window=window))
    pipe = made(device="cpu", **settings)
    every = partial(pipe, top_k=None)

    def logits(text):
        scores = sorted(every(text, function_to_apply="none"), key=lambda each: each["label"])
        return torch.tensor([each["score"] for each in scores])

    def own(text):
        scores = {each["label"]: each["score"] for each in every(text)}
        return decide(scores) if decide else max(scores, key=scores.get)

    balanced(model, logits)
    return Case(pipe, own, options or {})


def above(name, threshold, options=None, **settings):
    """A pipeline whose owner compares one of its scores with a threshold."""
    names = [f"not {name}", name]
    options = options or {"positive": name, "threshold": threshold}
    return pipeline(decide=lambda s: names[s[name] >= threshold], options=options, **settings)


def replaced_step():
    pipe = pipeline().model
    pipe.postprocess = lambda output, **_: {"label": str(int(output["logits"][0, 0] > 0.2))}
    return Case(pipe, lambda text: pipe(text)[0]["label"])


def word_model(architecture):
    torch.manual_seed(0)
    victim = WordVictim(architecture, list(WEIGHTS), ["bad", "good"], 400, 16)

    def logits(text):
        with torch.no_grad():
            return victim.model.eval()(torch.tensor([victim.encode(text)], device=victim.device))[0]

    balanced(victim.model, logits)
    return Case(victim, lambda text: victim.classes[logits(text).argmax()])


def language(family="llama", template=None, classes=("good", "so good"), given=lambda *both: both):
    """Its owner sums the log-probabilities of each class's tokens after the whole prompt."""
    sizes = OWN_SIZES.get(family, {"intermediate_size": 32}) | {"max_position_embeddings": 48}
    settings = SIZES | sizes | {"vocab_size": 30, "initializer_range": 0.5, "pad_token_id": 0}
    settings |= {"bos_token_id": 4, "eos_token_id": 4, "decoder_start_token_id": 0}
    config, reader = hf.AutoConfig.for_model(family, **settings), tokenizer(marks=False, window=48)
    kind = hf.AutoModelForSeq2SeqLM if config.is_encoder_decoder else hf.AutoModelForCausalLM
    torch.manual_seed(0)
    model, reader.chat_template = kind.from_config(config).eval(), template

    def scores(text):
        asked = f"[CLS] a not a {text} a [SEP]" if template else f"a not a {text} a"
        prompt, found = reader(asked)["input_ids"], []
        for answer in reader(list(classes))["input_ids"]:
            with torch.no_grad():
                if config.is_encoder_decoder:
                    logits = model(torch.tensor([prompt]), labels=torch.tensor([answer])).logits[0]
                else:
                    logits = model(torch.tensor([prompt + answer])).logits[0, len(prompt) - 1 : -1]
            found.append(logits.log_softmax(-1)[range(len(answer)), answer].sum())
        return torch.stack(found)

    model.lm_head.bias = torch.nn.Parameter(torch.zeros(30))
    gap = torch.stack([scores(text).diff() for text in TEXTS[:15]]).quantile(0.46)
    model.lm_head.bias.data[reader.convert_tokens_to_ids(classes[1].split()[0])] -= gap
    victim = sa.prompted(given(model, reader), "a not a {text} a", classes)
    return Case(victim, lambda text: classes[scores(text).argmax()])


def zero_shot(given=None, multi_label=False, **made):
    model = network(id2label={0: "contradiction", 1: "neutral", 2: "entailment"})
    model.config.label2id = {name: at for at, name in model.config.id2label.items()}
    made |= {"tokenizer": tokenizer(window=32), "device": "cpu", "multi_label": multi_label}
    pipe = hf.pipeline("zero-shot-classification", model, **made)
    ask = partial(pipe, **{"candidate_labels": given} if given else {})
    if not multi_label:
        return Case(pipe, lambda text: ask(text)["labels"][0], {"classes": given} if given else {})
    score = lambda text: dict(zip(*map(ask(text).get, ("labels", "scores")), strict=True))["dull"]  # noqa: E731
    middle = float(np.quantile(list(map(score, TEXTS[:15])), 0.46))
    options = {"positive": "dull", "threshold": middle}
    return Case(pipe, lambda text: ["not dull", "dull"][score(text) >= middle], options)


def adapter(head):
    """A LoRA adapter with three classes. Its base has a head for two, or none."""
    folder, reader, base = Path(mkdtemp(dir=".")).resolve(), tokenizer(), network()
    for part in (base if head else base.base_model, reader):
        part.save_pretrained(folder / "base")
    model = hf.AutoModelForSequenceClassification.from_pretrained(
        folder / "base", num_labels=3, ignore_mismatched_sizes=True
    )
    lora = peft.LoraConfig(task_type="SEQ_CLS", target_modules=["query"], init_lora_weights=False)

    def logits(text):
        with torch.no_grad():
            return model(**reader(text, truncation=True, return_tensors="pt")).logits[0]

    balanced(model.eval(), logits)
    model = peft.get_peft_model(model, lora).eval()
    model.save_pretrained(folder / "adapter")
    return Case(str(folder / "adapter"), lambda text: f"LABEL_{int(logits(text).argmax())}")


def endpoint(logprobs):
    server = StandIn(logprobs=logprobs).__enter__()  # its thread ends with the tests
    return Case(sa.prompted("toy", PROMPT, CLASSES, server.url), lambda text: review(text)[0])


CHAT = "[CLS] {{ messages[0].content }} [SEP]"
logistic = partial(linear_model.LogisticRegression, C=10)
wary = partial(model_selection.FixedThresholdClassifier, threshold=0.15)
pairwise = partial(svm.SVC, decision_function_shape="ovo", C=10)
SPAM = {"num_labels": 1, "id2label": {0: "spam"}}
REGRESSION = SPAM | {"problem_type": "regression"}
SEPARATE = {"num_labels": 3, "problem_type": "multi_label_classification"}

CASES = {
    "function": lambda: Case(sentiment, lambda text: sentiment.classes[margin(text) > 0]),
    "cnn": lambda: word_model("cnn"),
    "lstm": lambda: word_model("lstm"),
    "probabilities": lambda: fitted(logistic(), 3),
    "decision values": lambda: fitted(svm.LinearSVC(random_state=0)),
    "labels alone": lambda: fitted(ensemble.VotingClassifier([("a", logistic())])),
    "ovo, three classes": lambda: fitted(pairwise(), 3),
    "ovo, four classes": lambda: fitted(pairwise(), 4),
    "ovo, searched": lambda: fitted(
        pairwise(), 3, lambda inner: model_selection.GridSearchCV(inner, {"svc__C": [10]}, cv=2)
    ),
    "ovo, wrapped": lambda: fitted(
        ensemble.StackingClassifier([("a", logistic())], pairwise(), cv=2), 4
    ),
    "SVC's probabilities": lambda: fitted(svm.SVC(probability=True, random_state=0, C=10)),
    "fixed threshold": lambda: fitted(wary(logistic())),
    "fixed threshold, outermost": lambda: fitted(logistic(), around=wary),
    "fixed threshold, frozen": lambda: fitted(
        logistic(), around=lambda _: FrozenEstimator(fitted(wary(logistic())).model)
    ),
    "fixed threshold, overridden": overridden_threshold,
    "tuned threshold": lambda: fitted(
        model_selection.TunedThresholdClassifierCV(logistic(), cv=2, thresholds=10)
    ),
    "nested pipelines": lambda: fitted(
        make_pipeline("passthrough", Normalizer("l1"), make_pipeline(wary(svm.LinearSVC())))
    ),
    "a predict of its own": lambda: fitted(logistic(), around=lambda p: OwnPredict(p.steps)),
    "multi-label, with ties": lambda: many_labels(
        multiclass.OneVsRestClassifier(KNeighborsClassifier(2))
    ),
    "multi-label, a table a head": lambda: many_labels(
        multioutput.MultiOutputClassifier(wary(logistic(), threshold=0.3))
    ),
    "multi-label, decision values": lambda: many_labels(linear_model.RidgeClassifier(0.1)),
    "encoder": pair,
    "encoder, padded on the left": lambda: pair(side="left"),
    "encoder, with token types": lambda: pair(types=True),
    "encoder, with shared layers": lambda: pair("albert"),
    "encoder, with no mask": lambda: pair("fnet", mask=False),
    "encoder that reads its last token": lambda: pair("xlnet", side="left"),
    "encoder that pads by itself": lambda: pair("longformer", {"attention_window": 4}),
    "decoder, padded on the left": lambda: pair("gpt2", side="left", marks=False),
    "decoder, with another pad id": lambda: pair("gpt2", pad="[END]", marks=False),
    "decoder, with no pad id": lambda: pair("gpt2", {"pad_token_id": None}, marks=False),
    "decoder, with no pad token": lambda: pair("llama", pad=None, marks=False),
    "pipeline": lambda: pipeline(family="distilbert"),
    "pipeline, top_k": lambda: pipeline({"num_labels": 3}, top_k=1),
    "pipeline, max_length": lambda: pipeline(truncation=True, max_length=6),
    "pipeline, max_length alone": lambda: pipeline(max_length=6),
    "pipeline that does not truncate": lambda: pipeline(window=6),
    "pipeline, padding": lambda: pipeline(padding="max_length", truncation=True),
    "pipeline, no special tokens": lambda: pipeline(add_special_tokens=False),
    "pipeline, sigmoid": lambda: above("LABEL_1", 0.6, function_to_apply="sigmoid"),
    "pipeline, multi-label": lambda: above("LABEL_2", 0.5, {"positive": 2}, config=SEPARATE),
    "pipeline, softmax of a multi-label model": lambda: pipeline(
        SEPARATE, function_to_apply="softmax"
    ),
    "pipeline, one logit": lambda: above("spam", 0.5, {"positive": "spam"}, config=SPAM),
    "pipeline, one raw score": lambda: above("spam", 0.2, config=SPAM, function_to_apply="none"),
    "pipeline, a replaced step": replaced_step,
    "prompted": language,
    "prompted, with a chat template": lambda: language(template=CHAT),
    "prompted, with learnt positions": lambda: language("gpt2", classes=("good", "awful")),
    "prompted, a pipeline": lambda: language(
        given=lambda model, reader: hf.pipeline(
            "text-generation", model, tokenizer=reader, device="cpu"
        )
    ),
    "prompted, sequence to sequence": lambda: language("t5", classes=("good", "awful")),
    "endpoint": lambda: endpoint(True),
    "endpoint, labels alone": lambda: endpoint(False),
    "zero-shot": lambda: zero_shot(["dull", "great", "awful"], hypothesis_template="so {}"),
    "zero-shot, its own classes": lambda: zero_shot(
        candidate_labels=["dull", "great"], hypothesis_template="so {}"
    ),
    "zero-shot, multi-label": lambda: zero_shot(
        multi_label=True, candidate_labels=["dull", "great"], hypothesis_template="so {}"
    ),
    "adapter": lambda: adapter(head=True),
    "adapter, on a base with no head": lambda: adapter(head=False),
    "regression": lambda: above("spam", -0.2, config=REGRESSION),
    "regression, at 0": lambda: above("spam", 0, config=REGRESSION),
    "regression, sigmoid": lambda: above(
        "spam", 0.6, config=REGRESSION, function_to_apply="sigmoid"
    ),
}


@cache
def built(name):
    return CASES[name]()


def swap(word):
    yield from ("zzz", "awful", "great")


@pytest.mark.parametrize("name", CASES)
def test_our_verdict_is_the_models_own(name):
    model, own, options = built(name)
    expected = list(map(own, TEXTS))
    assert len(set(expected)) > 1, "a model with one answer would prove nothing"
    options = options | {"attack": sa.Attack(transforms=[swap], search="greedy-wir")}
    together = list(sa.audit(model, TEXTS, budget=12, **options))
    assert [result.clean for result in together] == expected
    won = [result for result in together if result.status == "success"]
    assert won and all(own(r.adversarial) == r.predicted != own(r.text) for r in won)
    for result in together[:4]:
        alone = sa.attack(model, result.text, budget=1, **options)
        assert alone.clean == result.clean
        assert alone.confidence == pytest.approx(result.confidence, abs=0.002)


def test_labels_from_1_to_5_are_matched_to_their_stars():
    stars = dict(enumerate(["1 star", "2 stars", "3 stars", "4 stars", "5 stars"]))
    model, own, _ = pipeline({"id2label": stars})
    rows = [(text, int(own(text)[0])) for text in TEXTS]
    assert sa.audit(model, rows, budget=1).summary()["clean_accuracy"] == 1


@pytest.mark.parametrize("precision", ["exact", "fast"])
@pytest.mark.filterwarnings("ignore:The search uses the model at exact precision")
def test_a_score_of_nan_costs_its_row_alone(precision):
    (model, reader), own, _ = pair()
    with torch.no_grad():
        model.get_input_embeddings().weight[reader.convert_tokens_to_ids("lazy")] = torch.nan
    results = list(sa.audit((model, reader), TEXTS, budget=1, precision=precision))
    assert [r.status == "error" for r in results] == ["lazy" in text for text in TEXTS]
    assert all(r.clean == own(r.text) for r in results if r.status != "error")


def other_pipeline(task, model):
    return hf.pipeline(task, model, tokenizer=tokenizer(), device="cpu")


def left_padded():
    reader = tokenizer(side="left")
    return hf.pipeline("text-classification", network(), tokenizer=reader, padding="max_length")


def two_answers():
    labels = [["bad" if margin(text) < 0 else "good", str(len(text) % 3)] for text in TRAINING]
    return make_pipeline(TfidfVectorizer(), KNeighborsClassifier()).fit(TRAINING, labels)


REFUSED = {
    "regression head": (lambda: pair(config=REGRESSION).model, "--threshold"),
    "regression pipeline": (lambda: built("regression").model, "--threshold"),
    "one raw score": (lambda: built("pipeline, one raw score").model, "--threshold"),
    "separate scores": (lambda: built("pipeline, sigmoid").model, "--positive"),
    "softmax of one": (lambda: pipeline(SPAM, function_to_apply="softmax").model, "always 1"),
    "zero-shot": (lambda: other_pipeline("zero-shot-classification", network()), "zero-shot"),
    "a language model with no prompt": (
        lambda: (built("prompted").model.model, tokenizer()),
        "--prompt",
    ),
    "features": (lambda: other_pipeline("feature-extraction", network()), "feature-extraction"),
    "no head": (lambda: (network().base_model, tokenizer()), "not a sequence classifier"),
    "a second text": (lambda: pipeline(text_pair="a dull film").model, "text_pair"),
    "padding that counts": (left_padded, "padding"),
    "no vectorizer": (lambda: built("probabilities").model[-1], "vectorizer"),
    "two answers": (two_answers, "2 answers"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_model_that_we_cannot_follow_is_refused_with_the_cause(name):
    build, cause = REFUSED[name]
    model = build()
    for ask in (partial(sa.audit, model, TEXTS), partial(sa.attack, model, TEXTS[0])):
        with pytest.raises((sa.ModelError, sa.InputError), match=cause):
            ask()


@pytest.mark.parametrize(
    "name",
    [
        "encoder, with token types",
        "pipeline, max_length",
        "pipeline, no special tokens",
    ],
)
def test_a_fast_copy_reads_a_text_as_its_model_does(name):
    victim = load_victim(built(name).model)
    copies, exact = (fast_copy(victim, TRAINING[:30]), victim.halved()), victim(TEXTS)
    assert all(np.abs(copy(TEXTS) - exact).mean() < exact.std() / 4 for copy in copies)
    assert victim.model.dtype == torch.float32


@pytest.mark.filterwarnings("ignore:The search uses the model at exact precision")
def test_a_decoder_at_fast_precision_gives_its_own_verdicts():
    """Under transformers 4, its graph takes one size of batch only, and must be turned down."""
    model, own, _ = built("decoder, with another pad id")
    attack = sa.Attack(transforms=[swap], search="greedy-wir")
    results = list(sa.audit(model, TEXTS, attack=attack, budget=12, precision="fast"))
    assert [result.clean for result in results] == list(map(own, TEXTS))
    assert {result.status for result in results} == {"success", "failure"}
    assert all(own(r.adversarial) != r.clean for r in results if r.status == "success")


RELATIVE = {"relative_attention": True, "position_biased_input": False, "pos_att_type": ["c2p"]}
RELATIVE |= {"pooler_hidden_size": 16}
ANY_LENGTH = {
    "deberta": RELATIVE,
    "deberta-v2": RELATIVE | {"position_buckets": 16},
    "modernbert": {"local_attention": 24, "cls_token_id": 2, "sep_token_id": 3},
    "llama": {},
    "xlnet": {},
}
LONG = [" ".join(TEXTS[at : at + 12]) for at in range(8)]  # all past the stated 32 positions


def own_logits(pipe, texts):
    with torch.no_grad():
        inputs = [pipe.preprocess(text, **pipe._preprocess_params) for text in texts]
        return torch.cat([pipe.forward(each)["logits"] for each in inputs]).numpy()


@pytest.mark.parametrize("family", ANY_LENGTH)
def test_a_model_with_no_table_of_positions_is_read_as_far_as_its_pipeline_reads(family):
    model = network(family, **ANY_LENGTH[family])
    for window, settings in [
        (32, {}),
        (int(1e30), {"truncation": True}),
        (32, {"truncation": True}),
        (32, {"truncation": True, "max_length": 40}),
    ]:
        reader = tokenizer(window=window)
        pipe = hf.pipeline("text-classification", model, tokenizer=reader, device="cpu", **settings)
        victim = load_victim(pipe)
        assert np.allclose(victim(LONG), own_logits(pipe, LONG), atol=1e-3)
    whole = load_victim((model, tokenizer(window=int(1e30))))
    assert whole.visible(text := "dull " * 9000) == range(len(text))


@pytest.mark.parametrize("family", ["deberta", "deberta-v2", "modernbert"])
def test_a_fast_copy_reads_as_far_as_its_model(family):
    model = network(family, **ANY_LENGTH[family])
    victim = load_victim((model, tokenizer(window=int(1e30))))
    cut, exact = load_victim((model, tokenizer(window=32))), victim(LONG)
    rounding = np.abs(fast_copy(victim, TRAINING[:30])(LONG) - exact).mean()
    assert rounding < np.abs(cut(LONG) - exact).mean() / 3


@pytest.mark.parametrize(
    ("family", "config", "window"),
    [
        ("roberta", {}, 31),
        ("gptj", {"rotary_dim": 4}, 32),
        ("deberta-v2", {"pooler_hidden_size": 16}, 32),
    ],
)
def test_a_model_with_a_table_of_positions_is_read_to_the_tables_end(family, config, window):
    victim = load_victim((network(family, **config), tokenizer(window=int(1e30))))
    assert victim.window == window and np.isfinite(victim(LONG)).all()
