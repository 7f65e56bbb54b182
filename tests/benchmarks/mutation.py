"""Do the tests notice a small change to the code? Run on demand, where mutmut 3.10 is installed.

    python -m tests.benchmarks.mutation rules
    python -m tests.benchmarks.mutation oracle --match verifier

The code and its tests are copied to a temporary folder, and only the copy is changed. The status
is 1 if a mutant survives that `survivors.toml` does not explain.
"""

import argparse
import ast
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from collections import Counter, defaultdict
from contextlib import chdir
from pathlib import Path

ROOT = Path(__file__).parents[2]
#: For each part: the files to mutate, and the tests that must notice.
PARTS = {
    "rules": (["refq/learners/rules.py"], ["tests/learners/test_rules.py"]),
    "oracle": (
        ["refq/oracle/bellman.py", "refq/oracle/verifier.py"],
        [f"tests/oracle/test_{name}.py" for name in ("bellman", "verifier", "verifier_margins")],
    ),
}
CONFIGURATION = """
[tool.mutmut]
source_paths = ["refq"]
only_mutate = {sources}
pytest_add_cli_args_test_selection = {tests}
pytest_add_cli_args = ["--assert=plain", "--tb=no", "--capture=no", "-p", "no:cacheprovider",
    "-p", "no:unraisableexception", "-p", "no:faulthandler", "--import-mode=importlib"]
# Each string is already mutated once, by wrapping it in XX.
disable_mutation_types = ["string.lower", "string.upper"]
track_dependencies = false
use_git_change_detection = false
timeout_constant = 6.0
timeout_multiplier = 10.0
"""
#: A mutant of a string that holds a space only rewords a message for people.
REWORDING = re.compile(r"""^\+.*["']XX[^"]* [^"]*XX["']""", re.MULTILINE)
ENVIRONMENT = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "OPENBLAS_NUM_THREADS": "1"}


def expose_properties(path):
    """mutmut skips decorated functions, so write each property as `name = property(name)`."""
    lines = path.read_text(encoding="utf-8").splitlines()
    for node in ast.walk(ast.parse("\n".join(lines))):
        if isinstance(node, ast.FunctionDef) and len(node.decorator_list) == 1:
            decorator = ast.unparse(node.decorator_list[0])
            if decorator in ("property", "cached_property"):
                lines[node.decorator_list[0].lineno - 1] = ""
                lines[node.end_lineno - 1] += f"\n    {node.name} = {decorator}({node.name})"
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")


def prepare(folder, part):
    sources, tests = PARTS[part]
    for name in ("refq", "tests"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    configuration = CONFIGURATION.format(sources=json.dumps(sources), tests=json.dumps(tests))
    (folder / "pyproject.toml").write_text(configuration, encoding="utf-8")
    for pattern in sources:
        for path in folder.glob(pattern):
            expose_properties(path)


def mutmut(*arguments, check=True):
    command = [sys.executable, "-m", "mutmut", *arguments]
    run = subprocess.run(command, env=os.environ | ENVIRONMENT, capture_output=True, text=True)
    if check and run.returncode:
        sys.exit(run.stdout[-3000:] + run.stderr)
    return run.stdout


def statuses():
    return dict(line.strip().split(": ") for line in mutmut("results", "--all=true").splitlines())


def changes():
    """Generate the mutants, and return the changed lines of each by its name."""
    from mutmut.mutation.diff_apply import get_diff_for_mutant

    mutmut("run", "none", check=False)  # It has no command that only generates.
    found = {}
    for meta in sorted(Path("mutants").rglob("*.py.meta")):
        path = meta.relative_to("mutants").with_suffix("")
        for name in json.loads(meta.read_bytes())["exit_code_by_key"]:
            lines = get_diff_for_mutant(name, path=path).splitlines()[2:]
            found[name] = "\n".join(line for line in lines if line.startswith(("+", "-")))
    return found


def is_explained(name, change):
    """Does `survivors.toml` list this function with a part of the line that the mutant has?"""
    module, _, function = name.rpartition("__mutmut_")[0].rpartition(".")
    function = function.removeprefix("x_").removeprefix("x\u01c1").replace("\u01c1", ".")
    new = "".join("".join(re.findall(r"^\+(.*)", change, re.MULTILINE)).split())
    listed = tomllib.loads(Path(__file__).with_name("survivors.toml").read_text(encoding="utf-8"))
    return any(
        where == f"{module.rpartition('.')[2]}.{function}" and "".join(part.split()) in new
        for kind in listed.values()
        for where, part, _ in kind
    )


def report(chosen, changed):
    """Print the unexplained survivors and the counts. A mutant that hangs a test is killed."""
    status, counts = statuses(), defaultdict(Counter)
    for name in chosen:
        if status[name] in ("killed", "timeout"):
            outcome = "killed"
        elif is_explained(name, changed[name]):
            outcome = "explained"
        else:
            outcome = "unexplained"
            print(f"{name}: {status[name]}\n{changed[name]}")
        counts[name.rpartition(".")[0]][outcome] += 1
    counts["all"] = sum(counts.values(), Counter())
    print("\n| module | mutants | killed | explained | unexplained |\n|---|--:|--:|--:|--:|")
    for module, count in counts.items():
        cells = [module, count.total(), count["killed"], count["explained"], count["unexplained"]]
        print(f"| {' | '.join(map(str, cells))} |")
    return counts["all"]["unexplained"]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("--match", default="", help="only mutants whose name has this pattern")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        prepare(Path(folder), options.part)
        changed = changes()
        names = [name for name, change in changed.items() if not REWORDING.search(change)]
        print(f"{len(changed)} mutants, less {len(changed) - len(names)} that reword a message")
        names = [name for name in names if re.search(options.match, name)]
        mutmut("run", *names)
        return bool(report(names, changed))


if __name__ == "__main__":
    sys.exit(main())
