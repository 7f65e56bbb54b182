"""Do the tests notice when the checker's reader or judge loses a clause? Needs Linux.

    python -m tests.benchmarks.clauses --sample 100

A mutant puts a constant in the place of one condition, in a temporary copy of the project. The
tests first run once with every condition watched, which tells the tests that could kill each
mutant. Then a sample of the mutants is applied, and each meets only those tests.
"""

import argparse
import ast
import json
import os
import py_compile
import random
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

import pytest

ROOT = Path(__file__).parents[2]
SOURCES = ["refq/checker/read", "refq/checker/judge"]
LEARNERS = """api catalogue conventions doubts multi_step_parts no_source parts reinforce returns
    inline_worlds scripts shapes traces variations worlds"""
#: Each suite adds to those before it.
SUITES = {
    "learners, logs, ports and lessons": [
        *(f"tests/checker/test_{name}.py" for name in LEARNERS.split()),
        "tests/checker/logs",
        "tests/checker/programs/test_methods.py",
        "tests/checker/programs/test_ports.py",
        "tests/checker/output/test_lessons.py",
    ],
    "and corner cases": [
        "tests/checker/test_corner_cases.py",
        "tests/checker/test_rare_programs.py",
    ],
}
#: The copy's `sitecustomize`. A condition has two flags: it was not true, and it was not false.
HOOKS = """
import builtins, mmap

with open({flags!r}, "r+b") as file:
    flags = mmap.mmap(file.fileno(), 0)

def passed_on(value, number):
    flags[2 * number + (1 if value else 0)] = 1
    return value

def last(value, number):
    flags[2 * number] |= value is not True
    flags[2 * number + 1] |= value is not False
    return value

vars(builtins).update(_flags=flags, _passed_on=passed_on, _last=last)
"""
#: How a condition is watched. Where only its truth counts, a call is made once, to save time.
TESTED = (
    "(True if _flags[2 * {0} + 1] else _passed_on(True, {0})) if CONDITION"
    " else (False if _flags[2 * {0}] else _passed_on(False, {0}))"
)
PASSED_ON, LAST = "_passed_on(CONDITION, {0})", "_last(CONDITION, {0})"


class Mutant(NamedTuple):
    file: str
    line: int
    text: str
    constant: bool
    #: The condition's place in `ast.walk`, its number among all conditions, and its hook.
    node: int
    number: int
    hook: str

    def __str__(self):
        return f"{self.file}:{self.line}: {self.text} -> {self.constant}"


def conditions(tree):
    """Yield each condition, the constants that may replace it, and how to watch it."""
    tested = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.If | ast.IfExp):
            tested.add(node.test)
            yield node.test, (True, False), TESTED
        elif isinstance(node, ast.comprehension):
            tested.update(node.ifs)
            yield from ((test, (True,), TESTED) for test in node.ifs)
        elif isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            tested.add(node.operand)
        elif isinstance(node, ast.BoolOp):
            tested.update(node.values if node in tested else ())
            for value in node.values:
                hook = LAST if value is node.values[-1] else PASSED_ON
                yield value, (isinstance(node.op, ast.And),), TESTED if value in tested else hook


def all_mutants():
    found, number = [], 0
    for path in sorted(path for source in SOURCES for path in (ROOT / source).rglob("*.py")):
        tree, file = ast.parse(path.read_bytes()), str(path.relative_to(ROOT))
        places = {node: at for at, node in enumerate(ast.walk(tree))}
        for node, constants, hook in conditions(tree):
            text = ast.unparse(node)
            # Without its assignment, the code would only crash.
            if ":=" not in text and text != "TYPE_CHECKING":
                found += [
                    Mutant(file, node.lineno, text, constant, places[node], number, hook)
                    for constant in constants
                ]
                number += 1
    return found


def rewrite(copy, file, mutants, change):
    """Write the copy of a file, with `change(mutant, node)` for each mutant's condition."""
    tree = ast.parse((ROOT / file).read_bytes())
    nodes = list(ast.walk(tree))
    chosen = {nodes[mutant.node]: mutant for mutant in mutants if mutant.file == file}

    class Changer(ast.NodeTransformer):
        def visit(self, node):
            self.generic_visit(node)
            return change(chosen[node], node) if node in chosen else node

    (copy / file).write_text(ast.unparse(Changer().visit(tree)), encoding="utf-8")
    py_compile.compile(copy / file, doraise=True)


def watched(mutant, node):
    source = mutant.hook.format(mutant.number).replace("CONDITION", f"({ast.unparse(node)})")
    return ast.parse(source, mode="eval").body


def run_tests(copy, *arguments, **environment):
    command = [sys.executable, "-m", "pytest", "-q", "--tb=no", *arguments]
    environment |= {"PYTHONPATH": str(copy), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    return subprocess.run(command, cwd=copy, env=os.environ | environment, capture_output=True)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """In the watched run: note the CPU time of each test that passes, and the flags that it set."""
    with open(os.environ["CLAUSE_FLAGS"], "r+b", buffering=0) as flags:
        size, start = len(flags.read()), sum(os.times()[:4])
        os.pwrite(flags.fileno(), bytes(size), 0)
        result = yield
        raised = [at for at, flag in enumerate(os.pread(flags.fileno(), size, 0)) if flag]
    with open(ROOT / "watched.jsonl", "a") as log:
        print(json.dumps([sum(os.times()[:4]) - start, item.nodeid, raised]), file=log)
    return result


def possible_killers(copy, mutants, suite):
    """For each mutant, the tests in which its condition differs from its constant."""
    files, log = {mutant.file for mutant in mutants}, copy / "watched.jsonl"
    log.write_text("")
    for file in files:
        rewrite(copy, file, mutants, watched)
    # The one folder outside its own scratch where the checker's child may share memory.
    with tempfile.NamedTemporaryFile(dir="/dev/shm") as flags:
        flags.truncate(2 * len(mutants))
        (copy / "sitecustomize.py").write_text(HOOKS.format(flags=flags.name))
        run = run_tests(copy, "-p", "tests.benchmarks.clauses", *suite, CLAUSE_FLAGS=flags.name)
        (copy / "sitecustomize.py").unlink()
    if run.returncode:
        print("Tests that fail with no mutant are left out.", run.stdout.decode()[-2000:])
    for file in files:
        rewrite(copy, file, [], None)
    tests = defaultdict(list)
    for _, test, raised in sorted(map(json.loads, log.read_text().splitlines())):
        for flag in raised:
            tests[flag].append(test)
    return {mutant: tests[2 * mutant.number + (not mutant.constant)] for mutant in mutants}


def is_killed(copy, mutant, tests, cap):
    """The cheapest test of each file runs first, then the second cheapest, and so on."""
    by_file = defaultdict(list)
    for test in tests:
        by_file[test.partition("::")[0]].append(test)
    chosen = [test for turn in zip_longest(*by_file.values()) for test in turn if test][:cap]
    rewrite(copy, mutant.file, [mutant], lambda mutant, _: ast.Constant(mutant.constant))
    status = run_tests(copy, "-x", *chosen).returncode
    rewrite(copy, mutant.file, [], None)
    return status != pytest.ExitCode.OK


def measure(copy, mutants, sample, cap):
    """Print a row for each suite, and return the mutants that are known to survive."""
    idle, killed, capped = set(mutants), set(), set()
    print("| tests | mutants | never decisive | sample | killed | survived | left at the cap |")
    for name, suite in SUITES.items():
        killers = possible_killers(copy, mutants, suite)
        idle -= {mutant for mutant in mutants if killers[mutant]}
        for mutant in sample:
            if mutant not in killed and (tests := killers[mutant]):
                if is_killed(copy, mutant, tests, cap):
                    killed.add(mutant)
                elif len(tests) > cap:
                    capped.add(mutant)
        capped -= killed
        survivors = set(sample) - killed - capped
        counts = map(len, (mutants, idle, sample, killed, survivors, capped))
        print(f"| {name} | {' | '.join(map(str, counts))} |", flush=True)
    return idle | survivors


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--sample", type=int, default=100, help="mutants to apply")
    parser.add_argument("--cap", type=int, default=6, help="most tests of a suite for a mutant")
    options, mutants = parser.parse_args(), all_mutants()
    sample = random.Random(0).sample(mutants, options.sample)
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(ROOT, folder, ignore=shutil.ignore_patterns(".*"), dirs_exist_ok=True)
        survivors = measure(Path(folder), mutants, sample, options.cap)
    print("\nSurvivors:", *sorted(survivors), sep="\n")


if __name__ == "__main__":
    main()
