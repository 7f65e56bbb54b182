"""The build fails when a page is wrong."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import refq
from refq.learners.examples import EXAMPLES

ROOT = Path(__file__).parents[2]


def build(folder, markdown):
    """Build a site with the real settings and this one page."""
    for part in ("machinery", "assets"):
        shutil.copytree(ROOT / "docs" / part, folder / "docs" / part)
    (folder / "docs" / "examples").mkdir()
    (folder / "docs" / "examples" / "given.txt").write_text("from the examples")
    (folder / "docs" / "index.md").write_text(markdown)
    (folder / "mkdocs.yml").write_text(f"INHERIT: {ROOT / 'mkdocs.yml'}\nnav: null\nwatch: []")
    command = [sys.executable, "-m", "mkdocs", "build"]
    return subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8")


def test_examples_run_in_a_scratch_copy_and_may_expect_a_status(tmp_path):
    block = '```console exec="on" source="console" returncode="3"\n{}\n```'
    result = build(tmp_path, block.format("$ cat given.txt\n$ rm given.txt\n$ exit 3"))
    assert result.returncode == 0, result.stderr
    assert "from the examples" in (tmp_path / "site" / "index.html").read_text(encoding="utf-8")
    assert (tmp_path / "docs" / "examples" / "given.txt").exists()


@pytest.mark.parametrize(
    ("markdown", "cause"),
    [
        ('```console exec="on"\n$ false\n$ true\n```', "`false` exited 1, not 0"),
        ("```console\nrefq check\n```", "needs `$ ` before each command"),
        ('```python exec="on"\n1 / 0\n```', "ZeroDivisionError"),
        (r"$\gamme$", "gamme"),
        ("[test](test:tests/test_nothing.py::test_it)", "does not exist"),
    ],
)
def test_a_wrong_page_fails_the_build(tmp_path, markdown, cause):
    result = build(tmp_path, markdown)
    assert result.returncode != 0
    assert cause in result.stderr + result.stdout


def test_the_api_page_names_everything_public():
    page = (ROOT / "docs" / "reference" / "api.md").read_text(encoding="utf-8")
    packages = {"checker", "learners", "model", "oracle"}
    assert [name for name in set(refq.__all__) - packages if f"::: refq.{name}" not in page] == []


def test_the_page_of_examples_lists_them_all():
    page = (ROOT / "docs" / "reference" / "examples.md").read_text(encoding="utf-8")
    assert [name for name in EXAMPLES if f"| `{name}` |" not in page] == []
