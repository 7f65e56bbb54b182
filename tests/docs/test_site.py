"""Every page of the built site, in a real browser. Set REFQ_SITE to use a site already built."""

import os
import re
import shutil
import subprocess
import sys
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import pytest
from playwright.sync_api import sync_playwright

ROOT = Path(__file__).parents[2]
PHONE = {"width": 390, "height": 800}
RAW_LATEX = re.compile(r"\\[A-Za-z(\[]|\$\$|\$\S[^$\n]*\$|[_^]\{")
INSPECT = """async () => {
    await document.fonts.ready;
    const prose = document.body.cloneNode(true);
    prose.querySelectorAll("code, script, style, svg").forEach(element => element.remove());
    const shown = [...document.querySelectorAll("article math")].filter(m => m.checkVisibility());
    return {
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


@pytest.fixture
def site(browser, tmp_path):
    if built := os.environ.get("REFQ_SITE"):
        return Path(built)
    subprocess.run([sys.executable, "-m", "mkdocs", "build", "-d", tmp_path], cwd=ROOT, check=True)
    return tmp_path


def visit(browser, folder):
    """Each page's count of formulas, and everything that is wrong on any page."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(QuietHandler, directory=folder))
    Thread(target=server.serve_forever, daemon=True).start()
    origin = f"http://127.0.0.1:{server.server_port}/"
    formulas, problems = {}, []

    def block(route):
        problems.append(f"{name}: outside request to {route.request.url}")
        route.abort()

    def note(response):
        if response.status >= 400 and not response.url.endswith("favicon.ico"):
            problems.append(f"{name}: missing {response.url}")

    with server, browser.new_context(viewport=PHONE) as context:
        context.route(re.compile(f"^(?!{re.escape(origin)})"), block)
        context.set_default_timeout(120_000)  # A busy machine is no fault of a page.
        page = context.new_page()
        page.on("response", note)
        for path in sorted(folder.rglob("index.html")):
            name = path.parent.relative_to(folder).as_posix()
            page.goto(f"{origin}{name}/")
            found = page.evaluate(INSPECT)
            formulas[name] = found["formulas"]
            problems += [f"{name}: {problem}" for problem in judge(found)]
        server.shutdown()
    return formulas, problems


def judge(found):
    if raw := RAW_LATEX.search(found["prose"]):
        yield f"raw LaTeX in {found['prose'][max(raw.start() - 30, 0) : raw.end() + 30]!r}"
    if found["formulas"] and not (found["font"] and found["drawn"] == found["formulas"]):
        yield "mathematics is not drawn in its font"
    if found["overflow"] > 0:
        yield "wider than a phone"


def test_every_page_renders_offline(browser, site):
    formulas, problems = visit(browser, site)
    assert problems == []
    for source in [*ROOT.glob("docs/derivations/*.md"), *ROOT.glob("docs/algorithms/*.md")]:
        assert formulas[f"{source.parent.name}/{source.stem}"] > 0


def test_a_broken_page_is_noticed(browser, tmp_path):
    # The outside request names the test's own server by another name, and is never sent.
    (tmp_path / "index.html").write_text(
        r"""<article style="width: 900px">$\gamma$ <math><mi>x</mi></math><img src="lost.png">
        <script>document.write(`<img src="http://localhost:${location.port}/x.png">`)</script>"""
    )
    _, problems = visit(browser, tmp_path)
    for expected in ("raw LaTeX", "outside request", "missing", "not drawn", "wider"):
        assert any(expected in problem for problem in problems), expected
