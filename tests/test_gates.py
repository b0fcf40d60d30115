"""A gate passes only on evidence, and a regression is caught."""

import json
import sys
from pathlib import Path

import pytest

import socattack as sa
from socattack.research.stopping import simulate
from socattack.runs.measures import wilson

SPAM = [(f"win free cash {n}", "spam") for n in range(20)]
HAM = [(f"lunch at noon {n}", "ham") for n in range(80)]
FILTER = {"positive": "spam", "attack": "paper", "budget": 60, "progress": False}


def weak(texts):
    return [0.9 if "free" in text else 0.1 for text in texts]


def listed(*numbers, words="win free cash"):
    """A filter that no spelling gets past, except on the spam rows with these numbers."""

    def model(texts):
        fragile = [int(text.split()[-1]) in numbers for text in texts]
        held = ["lunch" not in text and "noon" not in text for text in texts]
        return [
            0.9 if (words in text if easy else safe) else 0.1
            for text, easy, safe in zip(texts, fragile, held, strict=True)
        ]

    return model


@pytest.fixture
def audit(cli):
    Path("rows.csv").write_text("text,label\n" + "".join(f"{t},{y}\n" for t, y in SPAM + HAM))

    def run(body, *flags):
        Path("model.py").write_text(f"import sys\ndef score(texts):\n    return {body}\n")
        return cli("audit", "rows.csv", "--model", "model.py:score", "--positive", "spam", *flags)

    return run


WEAK = "[0.9 if 'free' in t else 0.1 for t in texts]"


def test_a_filter_that_catches_nothing_misses_the_recall_gate(audit):
    status, said = audit(WEAK, "--fail-above", 0.3, "--budget", 20)
    assert status == 0 and "use --min-recall" in said
    status, said = audit(WEAK, "--min-recall", 0.5, "--out", "a")
    assert status == 1 and "Recall under attack is 0.0% (0 of 20)" in said
    run = sa.load_run("a")
    assert {r.queries for r in run if r.label == "ham"} == {1}
    assert run.summary()["positive"]["false_positive_rate"]["attack"] is None
    assert "--min-recall 0.5" in json.loads(Path("a/run.json").read_text())["command"]


def test_a_filter_that_flags_everything_misses_the_other_gate(audit):
    flags = "--min-recall", 0.9, "--budget", 5
    assert audit("[0.9 for t in texts]", *flags)[0] == 0
    status, said = audit("[0.9 for t in texts]", *flags, "--max-false-positives", 0.05)
    assert status == 1 and "false-positive rate is 100.0% (80 of 80)" in said


@pytest.mark.parametrize(
    ("flag", "limit", "status", "said"),
    [
        ("--max-false-positives", 0.001, 2, "at least 1,000 labelled rows of other classes"),
        ("--max-false-positives", 0.0125, 0, "within the limit of 1.25%"),
        ("--max-false-positives", 0, 0, "on these rows. Its 95% interval is 0.0% to 4.6%"),
        ("--min-recall", 0.99, 2, "at least 100 labelled rows of the positive class"),
        ("--min-recall", 0.95, 0, "(20 of 20), which meets the minimum of 95%"),
        ("--min-recall", 1, 0, "on these rows. Its 95% interval is 83.9% to 100.0%"),
        ("--fail-above", 0.003, 2, "at least 334 attacked rows"),
    ],
)
def test_a_limit_needs_enough_rows_to_show_one_miss(audit, flag, limit, status, said):
    unbreakable = "[0.9 if ' at ' not in t else 0.1 for t in texts]"
    found = audit(unbreakable, flag, limit, "--attack", "only-leet", "--budget", 8)
    assert found[0] == status and said in found[1]


def test_a_limit_that_is_met_exactly_passes():
    model = listed(0, 1, 2, 3, 4, 5)
    sa.audit(model, SPAM + HAM, min_recall=0.7, max_false_positives=0, **FILTER)
    with pytest.raises(AssertionError, match="below the limit"):
        sa.audit(model, SPAM + HAM, min_recall=0.71, **FILTER)


@pytest.mark.parametrize("gate", [{"fail_above": 0.5}, {"min_recall": 0.5}])
def test_rows_that_end_in_an_error_leave_a_gate_undecided(gate):
    def model(texts):
        return [0.9 if text.endswith(" 0") else float("nan") for text in texts]

    with pytest.raises(sa.InputError, match="19 more were not measured"):
        sa.audit(model, SPAM, **FILTER, **gate)


def test_a_few_errors_do_not_hide_a_verdict():
    rows = [*SPAM, ("x" * 100_001, "spam")]
    sa.audit(listed(), rows, min_recall=0.9, **FILTER)
    with pytest.raises(AssertionError):
        sa.audit(weak, rows, min_recall=0.9, **FILTER)


@pytest.mark.parametrize("body", ["sys.exit(0)", f"{WEAK} if len(texts) < 17 else sys.exit(0)"])
def test_a_model_that_exits_does_not_pass(audit, body):
    status, said = audit(body, "--min-recall", 0.5)
    assert status == 2 and "sys.exit(0)" in said


def test_an_attack_that_exits_does_not_pass():
    with pytest.raises(sa.InputError, match="SystemExit"):
        sa.audit(
            weak, SPAM, fail_above=0.5, **FILTER | {"attack": sa.Attack(lambda word: sys.exit(0))}
        )


@pytest.mark.parametrize(
    ("rows", "options", "said"),
    [
        (SPAM, {"budget": 1}, "nothing to judge"),
        ([text for text, _ in SPAM], {}, "labelled as the positive class"),
        (SPAM, {"positive": None, "label_map": "spam=1"}, "needs --positive"),
        (SPAM, {"max_false_positives": 0.1}, "labelled as another class"),
        (SPAM + HAM, {"target": "ham"}, "no --target"),
    ],
)
def test_a_gate_with_nothing_to_judge_is_refused(rows, options, said):
    with pytest.raises(sa.InputError, match=said):
        sa.audit(weak, rows, min_recall=0.5, **FILTER | options)


def test_a_finished_run_is_judged_again():
    sa.audit(weak, SPAM + HAM[:4], out="a", **FILTER)
    before = Path("a/results.jsonl").read_text()
    with pytest.raises(AssertionError):
        sa.audit(weak, SPAM + HAM[:4], out="a", min_recall=0.5, **FILTER)
    assert Path("a/results.jsonl").read_text() == before
    sa.audit(weak, SPAM + HAM[:4], out="b", min_recall=0, **FILTER)
    with pytest.raises(sa.InputError, match="attacked only the positive rows"):
        sa.audit(weak, SPAM + HAM[:4], out="b", fail_above=1, **FILTER)


def test_any_positive_class_counts_as_caught():
    def model(texts):
        names = ["scam" if "free" in t else "spam" if t[-1].isdigit() else "ham" for t in texts]
        return [{n: 0.8 if n == name else 0.1 for n in ("ham", "scam", "spam")} for name in names]

    rows = [("free cash 1", "scam"), ("free cash 2", "spam"), ("free cash", "scam"), ("hi", "ham")]
    for positive in ("scam,spam", ["spam", "scam"]):
        run = sa.audit(model, rows, positive=positive, protect=r"\d")
        assert [r.status for r in run][:3] == ["failure", "failure", "success"]
        assert run.summary()["positive"]["recall"]["attack"] == 2 / 3


def test_several_heads_of_a_multi_label_model_are_one_class():
    def model(texts):
        return [{"rude": 0.9 * ("idiot" in t), "threat": 0.9 * ("!" in t), "x": 0.3} for t in texts]

    rows = [("an idiot", "rude"), ("an idiot!", "threat"), ("a friend", "fine")]
    run = sa.audit(model, rows, positive="rude,threat")
    assert [(r.label, r.status) for r in run][:2] == [
        ("rude or threat", "success"),
        ("rude or threat", "failure"),
    ]


def test_rows_in_the_target_class_get_no_rate_under_attack():
    run = sa.audit(weak, SPAM[:3] + HAM[:3], target="ham", both_ways=True, **FILTER)
    summary = run.summary()
    assert summary["by_class"]["ham"]["accuracy_under_attack"] is None
    assert summary["by_class"]["spam"]["accuracy_under_attack"] == 0
    assert "Not tried: 3 rows" in repr(run)


def graded(texts):
    words = ("win", "free", "cash", "prize")
    return [0.02 + 0.23 * sum(w in t.split() for w in words) + 0.2 * ("!" in t) for t in texts]


def test_each_point_of_the_threshold_table_is_what_an_audit_there_finds():
    rows = [("free cash", "spam"), ("win free prize !", "spam"), ("free lunch", "ham")]
    points = sa.audit(graded, rows, threshold=0.05, **FILTER)._findings.points
    assert points[0].threshold == 0.05 and {p.caught_under_attack[0] for p in points} == {0, 1}
    for point in points:
        rates = sa.audit(graded, rows, threshold=point.threshold, **FILTER).summary()["positive"]
        assert rates["recall"]["attack"] == point.caught_under_attack[0] / 2
        assert rates["recall"]["clean"] == point.caught[0] / 2
        assert rates["false_positive_rate"]["clean"] == point.false_alarms[0]
    assert sa.audit(graded, rows, **FILTER)._findings.points[0].threshold == 0.5


def test_a_clear_verdict_stops_early_and_the_run_can_go_on():
    rows = [(f"win free cash {n}", "spam") for n in range(200)]
    model = listed(*(n for n in range(200) if n >= 20))
    with pytest.raises(AssertionError, match="below the limit"):
        sa.audit(model, rows, out="a", min_recall=0.5, stop_when_decided=True, **FILTER)
    run = sa.load_run("a")
    assert len(run) <= 40 and max(r.row for r in run) > 100 and "were settled" in repr(run)
    assert len(sa.audit(listed(), rows, min_recall=0.5, stop_when_decided=True, **FILTER)) <= 40
    run = sa.audit(model, rows, out="a", min_recall=0.1, **FILTER)
    assert len(run) == 200 and not run.summary()["stopped_early"]


def test_a_close_verdict_takes_every_row():
    model = listed(*range(10))
    assert len(sa.audit(model, SPAM, min_recall=0.5, stop_when_decided=True, **FILTER)) == 20


@pytest.mark.parametrize(("rate", "limit"), [(0.5, 0.5), (0.502, 0.5), (0.1, 0.1), (0.102, 0.1)])
def test_stopping_early_is_seldom_wrong_at_the_limit(rate, limit):
    assert simulate(rate, limit, rows=1000, runs=1000).wrong < 50


def test_an_earlier_run_is_tried_first_and_counted():
    old = sa.audit(weak, SPAM, out="a", **FILTER)
    again = sa.audit(weak, SPAM, start_from="a", **FILTER)
    assert [r.adversarial for r in again] == [r.adversarial for r in old]
    assert {r.queries for r in again} == {2} and min(r.queries for r in old) > 2

    def other(texts):
        return [0.9 if "cash" in text else 0.1 for text in texts]

    fresh, started = (sa.audit(other, SPAM, start_from=s, **FILTER) for s in (None, old))
    assert started.summary()["successes"] == 20
    assert started.summary()["queries"] <= fresh.summary()["queries"] + 1
    with pytest.raises(sa.InputError, match="is not a run"):
        sa.audit(weak, SPAM, start_from="nowhere", **FILTER)


def test_an_earlier_example_must_keep_todays_constraints():
    rows = [("it is", "spam")]

    def model(texts):
        return [0.9 if text == "it is" else 0.1 for text in texts]

    old = sa.audit(model, rows, constraints="loose", **FILTER)
    new = sa.audit(model, rows, start_from=old, **FILTER)
    assert [r.status for run in (old, new) for r in run] == ["success", "failure"]


def regress(cli, old, new, rows=SPAM, new_rows=None, **options):
    sa.audit(old, rows, out="old", **FILTER)
    sa.audit(new, new_rows or rows, out="new", **FILTER | options)
    return cli("compare", "old", "new", "--fail-on-regression")


def test_a_regression_is_caught_in_a_file_that_was_sorted(cli):
    status, said = regress(cli, listed(), listed(*range(8)), new_rows=SPAM[::-1])
    assert status == 1 and said.count("Newly broken in B") == 8
    assert (
        cli("compare", "old", "new")[0]
        == cli("compare", "new", "old", "--fail-on-regression")[0]
        == 0
    )
    assert len(json.loads(cli("compare", "old", "new", "--json")[1])["newly_broken"]) == 8
    table = sa.compare("old", sa.load_run("new"))
    assert table.to_pandas().set_index("Measure").B["Newly broken, since A"] == 8
    assert all("Recall under attack" in text for text in (table.to_csv(), table.to_latex(), said))


def test_a_gain_on_harmless_rows_does_not_hide_lost_spam(cli):
    status, said = regress(cli, lambda t: [0.9] * len(t), lambda t: [0.1] * len(t), SPAM + HAM[:30])
    assert status == 1 and "“spam”" in said


def test_a_model_that_agrees_with_itself_on_unlabelled_rows_has_regressed(cli):
    assert regress(cli, listed(), lambda t: [0.1] * len(t), [text for text, _ in SPAM])[0] == 1


@pytest.mark.parametrize(
    ("new", "options", "said"),
    [
        (listed(0, 1, 2, 3), {}, "4 are newly broken"),
        (listed(), {"limit": 5}, "15 were not measured"),
        (listed(), {"budget": 3}, "different attacks (budget 60 against 3)"),
    ],
)
def test_a_regression_that_cannot_be_ruled_out_does_not_pass(cli, new, options, said):
    status, output = regress(cli, listed(), new, **options)
    assert status == 2 and said in output


@pytest.mark.parametrize(
    "options",
    [
        {"budget": 8},
        {"protect": "win"},
        {"labels_only": True},
        {"constraints": "loose"},
        {"attack": "frugal"},
    ],
)
def test_runs_under_unequal_conditions_show_no_real_difference(cli, options):
    status, said = regress(cli, listed(), weak, **options)
    assert status == 2 and "not comparable" in said and "real difference" not in said


def test_one_change_at_a_time_shows_a_real_difference():
    unchanged = sa.audit(weak, SPAM, **FILTER)
    other_model = sa.audit(listed(), SPAM, **FILTER)
    other_attack = sa.audit(weak, SPAM, **FILTER | {"attack": sa.Attack(lambda w: [w.text + "s"])})
    assert all(
        "a real difference" in str(sa.compare(unchanged, b)) for b in (other_model, other_attack)
    )


def test_an_unedited_text_is_not_newly_broken(cli):
    status, said = regress(cli, listed(), dead, budget=30)
    assert status == 1 and said.count("Newly wrong with no edit in B") == 20
    assert "newly broken" not in said and "Newly broken in" not in said
    assert json.loads(cli("compare", "old", "new", "--json")[1])["newly_broken"] == []


def dead(texts):
    return [0.1] * len(texts)


@pytest.mark.parametrize(
    ("new", "status"), [(dead, 1), (lambda t: [None if "win" in x else 0.1 for x in t], 2)]
)
def test_a_weak_filter_can_still_regress(cli, new, status):
    assert regress(cli, weak, new, SPAM + HAM[:5], both_ways=True)[0] == status


def test_runs_that_tried_nothing_show_no_threshold_and_pass_no_comparison(cli):
    for out, model in {"old": listed(), "new": weak}.items():
        assert not sa.audit(model, SPAM, out=out, **FILTER | {"budget": 1})._findings.points
    assert cli("compare", "old", "new", "--fail-on-regression")[0] == 2


def needs_the_word(texts):
    return [0.9 if "idiot" in text or "lunch" not in text else 0.1 for text in texts]


@pytest.mark.parametrize("attack", ["social", "frugal", "paper"])
def test_a_row_with_nothing_to_edit_is_not_measured(attack):
    rows = [*SPAM[:6], *((f"idiot{n}", "spam") for n in range(4))]
    options = FILTER | {"attack": attack, "protect": r"idiot\d"}
    with pytest.raises(sa.InputError, match=r"\(6 of 6\), but 4 more were not measured"):
        sa.audit(needs_the_word, rows, min_recall=0.9, out="a", **options)
    summary = (run := sa.load_run("a")).summary()
    assert (summary["failures"], summary["untried"], summary["scored"]) == (6, 4, 10)
    assert summary["positive"]["recall"]["attack_interval"] == wilson(6, 6)
    assert summary["accuracy_under_attack_interval"] == wilson(6, 6)
    assert "That leaves out 4 rows" in repr(run) and "not measured" in str(list(run)[-1])
    assert run.report().read_text().count('data-status="untried"') == 4


@pytest.mark.parametrize(
    ("attack", "budget"),
    [("social", 1), ("paper", 4), ("deepwordbug", 4), (sa.Attack("leet", search="greedy-wir"), 3)],
)
def test_a_budget_that_ends_among_the_probes_measures_nothing(attack, budget):
    summary = sa.audit(weak, SPAM[:3], **FILTER | {"attack": attack, "budget": budget}).summary()
    assert (summary["untried"], summary["failures"]) == (3, 0)
    assert summary["success_rate"] is summary["positive"]["recall"]["attack"] is None


def test_an_earlier_release_s_row_of_one_query_is_not_measured():
    sa.audit(weak, SPAM[:3], out="a", **FILTER | {"budget": 1})
    results = Path("a/results.jsonl")
    results.write_text(results.read_text().replace(', "untried": true', ""))
    assert "untried" not in results.read_text() and sa.load_run("a").summary()["untried"] == 3


def test_a_row_that_fell_to_random_spelling_is_no_evidence():
    rows = [
        ("lovely charming wonderful clever amusing pleasant delightful " * 3 + str(n), "spam")
        for n in range(6)
    ]

    def model(texts):
        return [
            0.9 if text.count("ful ") + text.count("ing ") + text.count("ly ") > 13 else 0.1
            for text in texts
        ]

    with pytest.raises(sa.InputError, match="not measured|nothing to judge"):
        sa.audit(model, rows, min_recall=0.9, **FILTER | {"budget": 2})


@pytest.mark.parametrize("rows", [SPAM, SPAM + HAM[:2]])
def test_a_dead_filter_is_not_offered_a_label_map(rows):
    assert sa.audit(dead, rows, **FILTER).summary()["label_map"] is None


def test_a_gate_does_not_pass_on_the_rows_of_a_model_that_has_since_changed():
    models = [listed()]
    options = {"out": "a", "min_recall": 0.9, **FILTER}

    def model(texts):
        return models[-1](texts)

    sa.audit(model, SPAM, **options)
    with pytest.warns(UserWarning, match="stored before"):
        sa.audit(model, SPAM, **options)
    models.append(weak)
    with pytest.raises(sa.InputError, match="can now be broken"):
        sa.audit(model, SPAM, **options)


@pytest.mark.parametrize(
    ("model", "options", "said"),
    [
        (
            lambda t: ["spam"] * len(t),
            {"positive": "spma", "max_false_positives": 0},
            "Check --positive",
        ),
        (
            lambda t: [95.0 if "free" in x else 3.0 for x in t],
            {"fail_above": 0.1},
            "needs --scores",
        ),
        (
            lambda t: [{"spam": 0.9, "ham": 0.7}] * len(t),
            {"positive": None, "fail_above": 0.1},
            "needs --scores",
        ),
    ],
)
def test_a_gate_does_not_rest_on_a_guess(model, options, said):
    with pytest.raises(sa.InputError, match=said):
        sa.audit(model, SPAM + HAM, **FILTER | options)


def test_a_target_among_three_classes_gives_no_recall_under_attack():
    def model(texts):
        return [{"ham": 0.5, "promo": -9.0, "spam": 2.0 * ("free" in text)} for text in texts]

    run = sa.audit(model, SPAM[:3], target="promo", **FILTER)
    assert run.summary()["positive"]["recall"]["attack"] is None and "aimed at one class" in repr(
        run
    )


def test_a_run_that_starts_from_another_does_not_split_its_levels():
    old = sa.audit(weak, SPAM[:2], positive="spam")
    assert old.summary()["levels"]["everyday"] == 2
    assert sa.audit(weak, SPAM[:2], positive="spam", start_from=old).summary()["levels"] is None
