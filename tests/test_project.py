"""The project's own promises: the direction of imports, a light start, and the README."""

import ast
import graphlib
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
README = (ROOT / "README.md").read_text(encoding="utf-8")
LAYERS = ["model", "display", "oracle", "learners", "checker", "cli"]


def imported_by(path, for_annotations=True):
    tree = ast.parse(path.read_bytes())
    if not for_annotations:
        tree.body = [n for n in tree.body if not ast.unparse(n).startswith("if TYPE_CHECKING:")]
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


@pytest.mark.parametrize("layer", LAYERS[:-1])
def test_imports_go_one_way(layer):
    above = tuple(f"refq.{name}" for name in LAYERS[LAYERS.index(layer) + 1 :])
    names = {name for path in (ROOT / "refq" / layer).rglob("*.py") for name in imported_by(path)}
    assert any(name.startswith("refq.") for name in names)
    assert not [name for name in names if name.startswith(above)]


@pytest.mark.parametrize("layer", LAYERS)
def test_no_module_imports_itself_through_others(layer):
    """Imports inside functions count too, and outside the checker those only for annotations."""
    paths = [p for p in (ROOT / "refq" / layer).rglob("*.py") if p.stem != "__init__"]
    modules = {".".join(p.relative_to(ROOT).with_suffix("").parts): p for p in paths}
    imports = {
        module: modules.keys() & {*names, *(name.rpartition(".")[0] for name in names)}
        for module, path in modules.items()
        for names in [list(imported_by(path, for_annotations=layer != "checker"))]
    }
    assert any(imports.values())
    graphlib.TopologicalSorter(imports).prepare()


def test_a_small_solve_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "refq", "solve", "line", "--gamma", "0.9"]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = set(re.findall(r"\| +(\w+)$", log, re.MULTILINE))
    assert "numpy" in loaded
    assert not loaded & {"numba", "scipy", "sympy", "matplotlib", "gymnasium", "hypothesis"}


@pytest.mark.parametrize("command", re.findall(r"^\| `refq (.*?)` \|", README, re.MULTILINE))
def test_the_readmes_commands_run(command):
    if "node" in command and not shutil.which("node"):
        pytest.skip("needs Node.js")
    arguments = [sys.executable, "-m", "refq", *shlex.split(command)]
    result = subprocess.run(arguments, cwd=ROOT, capture_output=True, encoding="utf-8")
    finds_a_bug = command.startswith("check docs")
    assert (result.returncode, bool(result.stdout)) == (finds_a_bug, True), result.stderr


def test_the_readmes_python_runs(tmp_path):
    [code] = re.findall(r"```python\n(.*?)```", README, re.DOTALL)
    assert "assert_correct" in code
    (tmp_path / "readme.py").write_text(code)
    subprocess.run([sys.executable, "readme.py"], cwd=tmp_path, check=True)


def test_ci_sets_up_and_tests_as_the_readme_says():
    set_up, _, test = re.search(r"^(python3.*)( && .venv/bin/)(pytest.*)$", README, re.M).groups()
    script = (ROOT / ".ci/run").read_text()
    assert set_up in script
    assert test in script
