"""The report in a real browser, and the displays in a notebook."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright
from toys import ROWS, many_rows, sentiment

import socattack as sa
from socattack.records import Record
from socattack.report.findings import Findings

HOSTILE = (
    "great </li><script>window.hacked = 1</script><img src=x onerror='window.hacked = 1'> $x^{$"
)


@pytest.fixture(scope="module")
def browser():
    program = next(
        filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
    )
    if program is None and not os.environ.get("SOCATTACK_NEEDS_BROWSER"):
        pytest.skip("Chromium is not installed")
    flags = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=program, args=flags, chromium_sandbox=not is_root
        )


def opened(browser, run, width=1200):
    page = browser.new_page(viewport={"width": width, "height": 800}, offline=True)
    faults = []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: faults.append(message.text))
    page.on(
        "request",
        lambda request: request.url.startswith(("file:", "data:")) or faults.append(request),
    )
    page.goto(run.report().as_uri())
    assert not faults
    return page


def test_the_page_leads_with_the_verdict_and_draws_its_figures(browser):
    page = opened(browser, sa.audit(sentiment, many_rows(40), out="a", positive="negative"))
    assert page.inner_text("#verdict").startswith("Of 20 rows of the class “negative”")
    assert page.evaluate("[...document.images].filter(image => image.naturalWidth).length") == 5
    assert page.inner_text("#command").startswith("sa.audit(model=model, data=data")


def test_examples_can_be_searched_and_filtered(browser):
    run = sa.audit(sentiment, many_rows(40), out="a")
    page, results = opened(browser, run), list(run)
    shown = page.locator("#examples > li:visible")
    assert shown.count() == 40
    page.fill("[name=search]", "CHARMING story")
    assert shown.count() == 5
    page.fill("[name=search]", "")
    page.select_option("[name=status]", "failure")
    page.select_option("[name=label]", label="negative")
    assert shown.count() == sum((r.status, r.label) == ("failure", "negative") for r in results) > 0
    page.select_option("[name=status]", "")
    page.select_option("[name=label]", "")
    kind = results[0].edits[0].kind
    page.select_option("[name=kind]", label=kind)
    assert shown.count() == sum(kind in {edit.kind for edit in r.edits} for r in results)


def fragile(texts):
    """Flags the word STOP, in a text or in the second text of a pair."""
    return [
        0.9 if "STOP" in (text if isinstance(text, str) else text[1]) else 0.1 for text in texts
    ]


@pytest.mark.parametrize("context", [None, "asked"])
def test_search_finds_the_rows_that_the_stored_results_hold(browser, context):
    long = f"STOP {'and so on ' * 30}a hidden needle{' and so on' * 30}"
    texts = [
        "Reply STOP. Thanks",
        long,
        'it\'s "STOP"\n<b>now</b>',
        "ΟΔΟΣ café & tea",
        "bell\x07 rings",
    ]
    rows = [{"text": text, "asked": f"question {n}"} for n, text in enumerate(texts)]
    run = sa.audit(fragile, rows, context_column=context, budget=40, out="a")
    stored = [json.loads(line) for line in (run.path / "results.jsonl").read_text().splitlines()]
    edited = [row["adversarial"][:12].strip() for row in stored if row["adversarial"]]
    assert len(edited) == 3
    page = opened(browser, run)
    for words in [
        *edited,
        "STOP.",
        "needle",
        '"stop" <b>',
        "it's",
        "Σ",
        "CAFÉ &",
        "rings",
        "question 3",
        "queries",
    ]:
        page.fill("[name=search]", words)
        shown = page.locator("#examples > li:visible > small.quiet").all_inner_texts()
        assert {int(re.search(r"\d+", text)[0]) for text in shown} == {
            row["row"]
            for row in stored
            for key in ("text", "adversarial", "context")
            if " ".join(words.casefold().split())
            in " ".join((row.get(key) or "").casefold().split())
        }, words


@pytest.mark.parametrize("positive", [["spam"], []])
@pytest.mark.parametrize(
    ("status", "reason"), [("skipped", "spared"), ("skipped", None), ("success", None)]
)
def test_a_common_class_does_not_crowd_a_rare_one_out_of_the_examples(positive, status, reason):
    common = [Record(n, "hi", "ham", status, reason=reason) for n in range(3000)]
    rare = [Record(n, "win", "spam", status) for n in range(3000, 3025)]
    header = {"attack": "paper", "stand_in": False, "rows": 3025, "positive": positive}
    examples = Findings(header, common + rare).examples
    assert set(rare) < set(examples) and len(examples) <= 1025


def synonyms(word):
    return ["halt"] if word.text == "STOP" else []


def leet(word):  # the user's own, although it has the name of one of ours
    return synonyms(word)


@pytest.mark.parametrize("attack", [sa.Attack([synonyms, "leet"]), sa.Attack([leet], name="paper")])
def test_the_report_claims_nothing_about_parts_that_it_does_not_know(attack):
    run = sa.audit(fragile, ["Reply STOP"], attack=attack)
    assert (
        "Not tried: other attacks" in repr(run) and "other wording" not in run.report().read_text()
    )


@pytest.mark.parametrize("options", [{"attack": "paper"}, {"level": "everyday"}, None])
def test_the_report_says_when_links_and_hashtags_were_left_alone(options):
    released = Path(__file__).parent / "released/format-1/pairs"
    run = sa.audit(fragile, ["Reply STOP"], **options) if options else sa.load_run(released)
    assert "hashtags, mentions, links, e-mail addresses, numbers; other wording" in repr(run)


def test_the_report_of_a_published_attack_says_only_that_it_has_no_disguises_for_links():
    not_tried = repr(sa.audit(fragile, ["Reply STOP"], attack="charmer-fast")).split("Not tried:")[
        1
    ]
    assert "disguises made for hashtags, mentions, links" in not_tried
    assert "look-alike" not in not_tried and "other wording" not in not_tried


def test_the_report_says_that_the_default_attack_disguises_links_and_hashtags():
    tried, not_tried = repr(sa.audit(fragile, ["Reply STOP"])).split("Not tried:")
    assert "could disguise hashtags, mentions, links" in tried and "hashtags" not in not_tried


def test_the_list_follows_the_filters_after_back(browser):
    page = opened(browser, sa.audit(sentiment, many_rows(16), out="a"))
    page.select_option("[name=status]", "skipped")
    page.goto("about:blank")
    page.go_back()
    expect(page.locator("[name=status]")).to_have_value("skipped")
    expect(page.locator("#examples > li:visible")).to_have_count(2)


def test_the_page_has_a_dark_theme_and_a_threshold_chart(browser):
    run = sa.audit(sentiment, many_rows(16), out="a", positive="negative", threshold=0.05)
    page, paper = opened(browser, run), "getComputedStyle(document.body).backgroundColor"
    assert page.evaluate("document.getElementById('trade').naturalWidth")
    assert page.evaluate(paper) == "rgb(255, 255, 255)"
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(paper) == "rgb(26, 26, 26)"


def test_the_charts_of_words_and_kinds_are_of_the_positive_rows():
    run = sa.audit(sentiment, many_rows(16), positive="positive", both_ways=True, budget=50)
    words = {e.original for r in run if r.label == "positive" for e in r.edits}
    [chart] = [ax for ax in run.plot().axes if "Which words" in ax.get_title()]
    assert {name.get_text() for name in chart.get_yticklabels()} == words
    assert words < {edit.original for result in run for edit in result.edits}


def test_hostile_texts_and_labels_stay_text_and_fit_a_phone(browser):
    def model(texts):
        return [{"<b>bad</b>": a, "$\\frac{$ \x07": b} for a, b in sentiment(texts)]

    page = opened(
        browser, sa.audit(model, [HOSTILE, "great " + "x" * 300, "dull"], out="a"), width=360
    )
    assert page.evaluate("window.hacked") is None
    assert "<script>window.hacked = 1</script>" in page.inner_text("#examples")
    assert page.evaluate("[...document.images].every(image => image.naturalWidth)")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_run_with_no_success_still_has_a_page(browser):
    page = opened(browser, sa.audit(sentiment, [("great", "negative")], out="a"))
    assert "No row could be attacked" in page.inner_text("#verdict")


def test_notebook_displays_escape_text():
    run = sa.audit(sentiment, [HOSTILE])
    for shown in (run, next(iter(run))):
        assert "&lt;script&gt;" in shown._repr_html_() and "<script" not in shown._repr_html_()
    assert run.plot()._repr_png_().startswith(b"\x89PNG")


def test_the_panel_follows_the_user():
    panel = sa.explore(sentiment, ROWS[4][0])
    assert panel._words.value.text == "great" and "says <b>positive</b>" in panel._view.value
    panel._spellings.index = 1
    assert "says <b>negative</b>" in panel._view.value
    panel._spellings.index = 0
    assert "says <b>positive</b>" in panel._view.value
    panel._text.value = HOSTILE
    panel._button.click()
    assert (
        "<ins" in panel._outcome.value and "<script" not in panel._outcome.value + panel._view.value
    )
    panel._text.value = ""
    assert not panel._words.options and not panel._outcome.value
    panel._text.value = "long " * 1000
    assert "takes up to" in panel._outcome.value


def test_the_panel_offers_the_spellings_of_its_attack():
    panel = sa.explore(sentiment, "it is great", attack="only-leet", constraints="loose")
    assert {edit.kind for _, edit in panel._spellings.options[1:]} <= {"leet"}
    assert {word.text for _, word in panel._words.options} == {"it", "is", "great"}
    panel = sa.explore(sentiment, "it is", level="everyday")
    panel._button.click()
    assert "not measured" in panel._outcome.value


def test_the_page_and_the_panel_show_both_levels(browser):
    def model(texts):  # reads any word that is written in plain letters
        return [0.9 if "free" in t or (t.isascii() and "!" in t) else 0.1 for t in texts]

    run = sa.audit(model, ["cash prize!", "free cash"], budget=100, out="a")
    assert [result.level for result in run] == ["evasive", "everyday"]
    page = opened(browser, run)
    assert "Everyday spellings alone broke 1 of the 2 rows" in page.inner_text("body")
    assert "everyday" in page.locator("#examples > li").first.inner_text()
    page.select_option("[name=level]", "evasive")
    expect(page.locator("#examples > li:visible")).to_have_count(1)
    offered = " ".join(name for name, _ in sa.explore(model, "free cash")._spellings.options)
    assert "(everyday, " in offered and "(evasive, " in offered
