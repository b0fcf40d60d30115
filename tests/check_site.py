"""Fail if the built site has a broken link, or if its search puts internals before guides."""

import json
import shutil
import sys
from pathlib import Path
from urllib.parse import unquote, urlsplit

from bs4 import BeautifulSoup
from playwright.sync_api import sync_playwright


def read_page(path):
    "The addresses that a page points to, and the anchors that it offers."
    tags = BeautifulSoup(path.read_text("utf-8"), "html.parser").find_all()
    addresses = {tag.get("href") or tag.get("src") for tag in tags if tag.name in ("a", "img")}
    return sorted(filter(None, addresses)), {tag.get("id") for tag in tags}


def broken_links(site):
    pages = {path.resolve(): read_page(path) for path in site.rglob("*.html")}
    if not pages:
        yield f"{site} holds no pages"
    for path, (addresses, _) in pages.items():
        for address in addresses:
            link = urlsplit(address)
            if link.scheme or link.netloc:
                continue
            target = (path.parent / unquote(link.path)).resolve() if link.path else path
            anchor = unquote(link.fragment)
            if not target.exists() or target.suffix == ".ipynb":
                yield f"{path.relative_to(site.resolve())}: no file for {address}"
            elif anchor and target in pages and anchor not in pages[target][1]:
                yield f"{path.relative_to(site.resolve())}: no anchor for {address}"


def search_hits(site, queries):
    "The pages that the site's own search lists for each query, in order."
    browsers = map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])
    if (program := next(filter(None, browsers), None)) is None:
        sys.exit("The check of the site's search needs Chromium or Chrome.")

    def answer(route):  # from the folder, so that the browser needs no server and no network
        path = site / unquote(urlsplit(route.request.url).path).lstrip("/")
        return route.fulfill(path=path) if path.is_file() else route.abort()

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=program).new_page(offline=True)
        page.route("**/*", answer)
        for query in queries:
            page.goto("http://localhost/index.html")
            page.locator(".aa-Input").fill(query)
            (links := page.locator(".aa-Item a[href]")).first.wait_for()
            paths = links.evaluate_all("links => links.map(link => link.pathname.slice(1))")
            yield query, list(dict.fromkeys(paths))


def misplaced_hits(site):
    index = json.loads((site / "search.json").read_text("utf-8"))
    sections = {entry["href"].split("#")[0]: entry.get("crumbs", [""])[0] for entry in index}
    for query, pages in search_hits(site, ["CI", "threshold", "resume"]):
        order = [sections[page] for page in pages if sections[page] in ("Guides", "Internals")]
        if order[:1] != ["Guides"] or order != sorted(order):
            yield f"a search for {query} does not list guides before internals: {pages}"
        if query == "CI" and pages[0] != "guides/gate.html":
            yield f"a search for CI does not begin with the guide to CI: {pages}"


if __name__ == "__main__":
    site = Path(sys.argv[1])
    sys.exit("\n".join([*broken_links(site), *misplaced_hits(site)]) or 0)
