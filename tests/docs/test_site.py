"""Every page of the built site, in a real browser. Set REFQ_SITE to use a site already built."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from functools import partial
from html.parser import HTMLParser
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread
from urllib.parse import unquote, urljoin, urlsplit

import pytest
from playwright.sync_api import sync_playwright

from refq.checker.catalogue import CATALOGUE
from refq.checker.output.page import render_page
from refq.checker.report import Finding, Report

ROOT = Path(__file__).parents[2]
PHONE = {"width": 390, "height": 800}
RAW_LATEX = re.compile(r"\\[A-Za-z(\[]|\$\$|\$\S[^$\n]*\$|[_^]\{")
INSPECT = """async () => {
    await document.fonts.ready;
    const prose = document.body.cloneNode(true);
    prose.querySelectorAll("code, script, style, svg").forEach(element => element.remove());
    const shown = [...document.querySelectorAll("article math")].filter(m => m.checkVisibility());
    const isCut = e => e.scrollWidth > e.clientWidth + 1 && getComputedStyle(e).overflowX == "auto";
    const cut = [...document.querySelectorAll("article *")].filter(isCut);
    return {
        unmarked: cut.filter(e => getComputedStyle(e).backgroundImage == "none").length,
        prompts: [...document.querySelectorAll("article :not(.no-copy) > pre > code")]
            .filter(code => code.textContent.startsWith("$ ")).length,
        prose: prose.textContent,
        formulas: shown.length,
        drawn: shown.filter(m => m.getBoundingClientRect().width > 0).length,
        font: [...document.fonts].some(f => f.family.includes("STIX") && f.status == "loaded"),
        overflow: document.documentElement.scrollWidth - document.documentElement.clientWidth,
    };
}"""


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    if not chromium and not os.environ.get("CI"):
        pytest.skip("chromium is not on the PATH")
    assert chromium, "CI needs chromium on the PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    if built := os.environ.get("REFQ_SITE"):
        return Path(built)
    folder = tmp_path_factory.mktemp("site")
    subprocess.run([sys.executable, "-m", "mkdocs", "build", "-d", folder], cwd=ROOT, check=True)
    return folder


@contextmanager
def opened(browser, folder):
    """A phone's page, and the address at which the folder is served."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(QuietHandler, directory=folder))
    Thread(target=server.serve_forever, daemon=True).start()
    clipboard = ["clipboard-read", "clipboard-write"]
    with server, browser.new_context(viewport=PHONE, permissions=clipboard) as context:
        context.set_default_timeout(120_000)  # A busy machine is no fault of a page.
        try:
            yield context.new_page(), f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()


def visit(browser, folder):
    """Each page's count of formulas, and everything that is wrong on any page."""
    formulas, problems = {}, []

    def block(route):
        problems.append(f"{name}: outside request to {route.request.url}")
        route.abort()

    def note(response):
        if response.status >= 400 and not response.url.endswith("favicon.ico"):
            problems.append(f"{name}: missing {response.url}")

    with opened(browser, folder) as (page, origin):
        page.context.route(re.compile(f"^(?!{re.escape(origin)})"), block)
        page.on("response", note)
        for path in sorted(folder.rglob("index.html")):
            name = path.parent.relative_to(folder).as_posix()
            page.goto(f"{origin}{name}/")
            found = page.evaluate(INSPECT)
            formulas[name] = found["formulas"]
            problems += [f"{name}: {problem}" for problem in judge(found)]
    return formulas, problems


def judge(found):
    if raw := RAW_LATEX.search(found["prose"]):
        yield f"raw LaTeX in {found['prose'][max(raw.start() - 30, 0) : raw.end() + 30]!r}"
    if found["formulas"] and not (found["font"] and found["drawn"] == found["formulas"]):
        yield "mathematics is not drawn in its font"
    if found["overflow"] > 0:
        yield "wider than a phone"
    if found["unmarked"]:
        yield "something is cut, with no sign that it scrolls"
    if found["prompts"]:
        yield "a copy would hold the prompt"


def test_every_page_renders_offline(browser, site):
    formulas, problems = visit(browser, site)
    assert problems == []
    for source in [*ROOT.glob("docs/derivations/*.md"), *ROOT.glob("docs/algorithms/*.md")]:
        assert formulas[f"{source.parent.name}/{source.stem}"] > 0


def test_a_broken_page_is_noticed(browser, tmp_path):
    # The outside request names the test's own server by another name, and is never sent.
    (tmp_path / "index.html").write_text(
        r"""<article style="width: 900px">$\gamma$ <math><mi>x</mi></math><img src="lost.png">
        <div><pre style="width: 9px; overflow: auto"><code>$ refq check</code></pre></div>
        <script>document.write(`<img src="http://localhost:${location.port}/x.png">`)</script>"""
    )
    _, problems = visit(browser, tmp_path)
    for expected in (
        "raw LaTeX",
        "outside request",
        "missing",
        "not drawn",
        "wider",
        "cut",
        "prompt",
    ):
        assert any(expected in problem for problem in problems), expected


def links_and_anchors(path):
    attributes, parser = [], HTMLParser()
    parser.handle_starttag = lambda _, pairs: attributes.extend(pairs)
    parser.feed(path.read_text(encoding="utf-8"))
    links = {value for key, value in attributes if key in ("href", "src", "xlink:href")}
    return links, {value for key, value in attributes if key == "id"}


def dead_links(folder):
    """MkDocs checks the links in a page's text, and not those that its examples print."""
    pages = {path: links_and_anchors(path) for path in folder.rglob("*.html")}
    for path, (links, _) in pages.items():
        name = path.relative_to(folder).as_posix()
        for link in links:
            url = urlsplit(urljoin(f"/{name}", link))
            if url.scheme or url.netloc:
                continue
            target = folder / unquote(url.path).lstrip("/")
            target = target / "index.html" if target.is_dir() else target
            anchors = pages[target][1] if target in pages else set()
            if not target.exists() or unquote(url.fragment) not in {"", *anchors}:
                yield f"{name}: {link}"


def test_every_link_and_anchor_leads_somewhere(site):
    assert sorted(dead_links(site)) == []
    assert set(CATALOGUE) <= links_and_anchors(site / "faults" / "index.html")[1]


def test_a_dead_link_is_noticed(tmp_path):
    (tmp_path / "faults").mkdir()
    (tmp_path / "faults" / "index.html").write_text('<h3 id="here"><a href="../#top">')
    links = ["faults/#here", "faults/#gone", "faults.md#here", "#here", "lost/"]
    (tmp_path / "index.html").write_text("".join(f'<a id="top" href="{to}">' for to in links))
    assert set(dead_links(tmp_path)) == {f"index.html: {link}" for link in links[1:]}


def test_the_tutorials_buttons_copy_a_command_or_a_script_and_nothing_else(browser, site):
    copies = []
    with opened(browser, site) as (page, origin):
        page.goto(f"{origin}tutorial/")
        buttons = page.locator("article [data-clipboard-target]")
        buttons.first.wait_for()
        for button in buttons.all():
            button.click()
            copies.append(page.evaluate("navigator.clipboard.readText()").rstrip())
    source = (ROOT / "docs" / "tutorial.md").read_text(encoding="utf-8")
    commands = re.findall(r"^\$ (.*)", source, re.MULTILINE)
    lake, maze = (
        (ROOT / "docs" / "examples" / name).read_text().rstrip()
        for name in ("frozen_lake.py", "maze.py")
    )
    fixes = [
        "        target = reward if terminated else reward + gamma * Q[next_state].max()",
        "        epsilon -= 0.9 / episodes",
    ]
    assert sorted(copies) == sorted([*commands, lake, maze, *fixes])


def test_a_printed_class_report_shows_what_is_folded_or_hidden(browser, tmp_path):
    failed = Report("fail", "a.py", findings=[Finding.of("wrong-sign")], facts=["Of the first."])
    reports = [failed, Report("pass", "b.py", facts=["Of the second."])]
    (tmp_path / "index.html").write_text(render_page(reports, {}), encoding="utf-8")
    with opened(browser, tmp_path) as (page, origin):
        page.goto(origin)
        page.check("#problems")
        facts = page.locator("li")
        are_shown = "items => items.map(item => item.checkVisibility())"
        assert facts.evaluate_all(are_shown) == [False, False]
        page.emulate_media(media="print")
        assert facts.evaluate_all(are_shown) == [True, True]
