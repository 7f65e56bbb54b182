"""What a task can rely on."""

import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pytest

from refq.errors import InputError

CALL = "plain_tasks:call"
DOUBLING = """
    import ast

    class Doubler(ast.NodeTransformer):
        def visit_Constant(self, node):
            return ast.Constant(42) if node.value == 21 else node

    def task(session, arguments=()):
        session.rewrite = lambda tree, filename: Doubler().visit(tree)
        is_script = session.name is None and arguments == ()
        session.send(session.execute().result if is_script else session.load()(*arguments))
"""


def test_messages_arrive_in_order_though_the_process_dies(project):
    project.write("main.py")
    ending = project.task("""
        import os
        def task(session):
            session.send({"a": [1, 2j]})
            session.send(bytes(30_000_000))
            os.abort()
    """)
    assert ending.messages == [{"a": [1, 2j]}, bytes(30_000_000)]
    assert ending.status == "crashed" and "signal 6" in ending.reason


def test_a_message_with_a_class_in_it_is_refqs_failure(project):
    project.write("main.py", "import fractions\ndef f(): return fractions.Fraction(1)")
    ending = project.run("main.py:f", CALL)
    assert (ending.status, ending.users_fault) == ("crashed", False)
    assert "Fraction" in ending.reason


def test_scripts_their_modules_and_cells_are_rewritten(project):
    project.write("parts/numbers.py", "n = 21")
    project.write("main.py", "from parts.numbers import n\nresult = [n, 21]")
    project.notebook("from parts.numbers import n", "result = [n, 21]")
    for target in ("main.py", "nb.ipynb"):
        assert project.task(DOUBLING, target).messages == [[42, 42]]


def test_a_broken_rewrite_is_not_the_users_crash(project):
    project.write("main.py", "import other")
    project.write("other.py")
    ending = project.task("""
        def task(session):
            session.rewrite = lambda tree, name: 1 / 0 if "other" in name else tree
            session.execute()
    """)
    assert (ending.status, ending.users_fault) == ("crashed", False)


def test_a_crash_shows_only_the_users_frames_under_their_own_paths(project):
    helper = project.write("helper.py", "import json\ndef f():\n    json.loads('{')")
    ending = project.script("import helper\nhelper.f()")
    assert (ending.status, ending.users_fault, ending.place) == ("crashed", True, (str(helper), 3))
    files = [line.split('"')[1] for line in ending.traceback.splitlines() if "File" in line]
    assert files == [str(project.root / "main.py"), str(helper)]
    assert "json.loads('{')" in ending.traceback


@pytest.mark.parametrize(
    ("source", "status", "users_fault", "words"),
    [
        ("import sys; sys.exit(0)", "finished", False, ""),
        ("exit()", "finished", False, ""),
        ("import os; os._exit(0)", "finished", False, ""),
        ("import sys; sys.exit('no map')", "crashed", True, "no map"),
        ("x = (", "crashed", True, "SyntaxError"),
        ("import not_installed", "missing module", False, "--python"),
        ("input()", "needs input", False, "asked for input"),
    ],
)
def test_endings(project, source, status, users_fault, words):
    ending = project.script(source)
    assert (ending.status, ending.users_fault) == (status, users_fault)
    assert words in ending.reason


def test_at_the_timeout_the_task_can_still_send(project):
    main = project.write("main.py", "n = 1\nwhile True: pass")
    task = """
        def task(session):
            try:
                session.execute()
            except session.stop:
                session.send(session.module.n)
    """
    ending = project.task(task, timeout=1.5)
    assert (ending.status, ending.messages, ending.place) == ("timed out", [1], (str(main), 2))


def test_finish_ends_it_even_under_a_bare_except(project):
    project.write("main.py", "def f(g):\n  while True:\n    try: g()\n    except: pass")
    ending = project.task("def task(s): s.load()(s.finish)", "main.py:f")
    assert ending.status == "finished"


def test_a_name_is_loaded_with_the_main_guard_shut(project):
    project.write("pkg/__init__.py")
    project.write("pkg/two.py", "n = 2")
    project.write(
        "pkg/a.py", "from .two import n\ndef f(): return n\nif __name__ == '__main__': 1/0"
    )
    for target in ("pkg/a.py:f", "pkg.a:f"):
        assert (ending := project.run(target, CALL)).messages == [2], ending.traceback
    missing = project.run("pkg/a.py:g", CALL)
    assert (missing.status, missing.reason) == ("bad target", "there is no g. The file defines: f")
    assert project.run("other.a:f", CALL).status == "bad target"


def test_runs_agree_for_a_seed_even_side_by_side_and_its_own_seeds_win(project):
    project.write(
        "main.py",
        """
        import random, numpy as np, gymnasium
        def f():
            env = gymnasium.make("CartPole-v1")
            return [random.random(), random.Random().random(), np.random.rand(), hash("a"),
                    np.random.default_rng().random(), float(env.reset()[0][0]),
                    float(env.observation_space.sample()[0]), random.Random(5).random()]
        """,
    )
    with ThreadPoolExecutor() as pool:
        a, b, c = pool.map(lambda s: project.run("main.py:f", CALL, seed=s).messages[0], [1, 1, 2])
    assert a == b
    assert [x == y for x, y in zip(a, c, strict=True)] == [False] * 7 + [True]


def test_another_interpreter_sees_none_of_refqs_packages(project, bare_python):
    ending = project.script(
        "import sys; print(sys.argv[1:])\nimport psutil", python=bare_python, args=["-n", "3"]
    )
    assert (ending.status, ending.output) == ("missing module", "['-n', '3']")


@pytest.mark.parametrize("python", ["nowhere/python", "true"])
def test_a_wrong_interpreter_is_named(project, python):
    with pytest.raises(InputError, match=python):
        project.script("", python=python)


def test_with_refqs_interpreter_a_subject_can_import_refq(project):
    assert project.printed("import refq; print(refq.MDP.__name__)") == "MDP"


def test_live_closures_lambdas_and_instances_are_rewritten(project):
    (project.root.parent / "tasks" / "the_task.py").write_text("if 1:" + DOUBLING)
    more = 100

    @dataclass
    class Agent:
        def __call__(self, x):
            assert x
            return 21 + x + more

    pair = (lambda x: 21 - x, lambda x: 21 + x + more)
    for value in (Agent(), pair[1]):
        ending = project.call(value, 1, task="the_task:task")
        assert (ending.messages, ending.stand_ins) == ([143], []), ending


def test_a_live_function_is_imported_from_the_copy_with_its_current_settings(project, monkeypatch):
    project.write("live_agent.py", "ALPHA = 1\ndef f(): return ALPHA, __file__")
    monkeypatch.syspath_prepend(project.root)
    import live_agent

    live_agent.ALPHA = 2
    [(alpha, file)] = project.call(live_agent.f).messages
    del sys.modules["live_agent"]
    assert alpha == 2
    assert file != live_agent.__file__ and file.endswith(live_agent.__file__)


def test_an_object_that_cannot_be_sent_gets_a_clear_error(project):
    numbers = (n for n in range(3))
    with pytest.raises(InputError, match=r"cannot be sent.*generator"):
        project.call(lambda: next(numbers))


def test_a_broken_library_is_not_the_users_crash(project):
    library = project.root.parent / "tasks" / "site-packages"
    library.mkdir()
    (library / "broken.py").write_text("1 / 0")
    ending = project.script(f"import sys; sys.path.append({str(library)!r}); import broken")
    assert (ending.status, ending.users_fault) == ("missing module", False)


def test_an_installed_module_that_is_named_is_the_subjects_own(project, monkeypatch):
    library = project.root.parent / "site-packages"
    (library / "agents").mkdir(parents=True)
    (library / "agents/__init__.py").write_text("def f(): return 21")
    monkeypatch.syspath_prepend(library)
    assert project.task(DOUBLING, "agents:f").messages == [42]
