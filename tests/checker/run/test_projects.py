"""A project runs as its author ran it."""

import os

import pytest

from refq.checker.run.child.scratch import FIRST_FILES, MAX_BYTES
from refq.checker.run.keeper import landlock_version


def test_data_is_found_however_much_lies_beside_it(project):
    for number in range(FIRST_FILES + 50):
        project.write(f"a{number}.txt")
    project.write("zoo/maps/lake.txt", "SFFG")
    project.write("zoo/maps/pond.txt")
    project.write("zoo/world.py", "size = 4")
    with open("huge.bin", "wb") as huge:
        huge.truncate(2 * MAX_BYTES)
    source = """
        import glob, os
        from zoo.world import size
        print(size, os.path.exists("zoo/maps/pond.txt"), open("zoo/maps/lake.txt").read())
        os.remove("zoo/maps/pond.txt")
        print(glob.glob("zoo/*/*.txt"), os.path.exists("zoo/maps/pond.txt"))
    """
    assert project.printed(source) == "4 True SFFG\n['zoo/maps/lake.txt'] False"
    too_large = project.script("try: open('huge.bin')\nexcept OSError: pass")
    assert (too_large.status, too_large.users_fault) == ("limit passed", False)
    assert "huge.bin" in too_large.reason


def test_listing_a_folder_with_a_huge_file_is_no_obstacle(project):
    with open("huge.bin", "wb") as huge:
        huge.truncate(2 * MAX_BYTES)
    assert project.printed("import os; print(sorted(os.listdir()))") == "['huge.bin', 'main.py']"
    assert project.script("import os; os.listdir(); open('huge.bin')").status == "limit passed"


@pytest.mark.parametrize(
    "source",
    [
        "import sys; sys.path.append('..')\nfrom lib.world import n; open('../data/map.txt')",
        "from lib.world import n; open('data/map.txt')",
        "import sys; sys.path.insert(0, {root!r})\nfrom lib.world import n",
        "from installed import n",
        "from settings import MAP, n; open(MAP)",
        "import ctypes; n = 4 + ctypes.CDLL(None).access(b'../data/map.txt', 0)",
    ],
)
def test_a_script_in_a_subfolder_reaches_its_project(project, source):
    project.write("lib/world.py", "n = 4; open(__file__ + '.log', 'w')")
    project.write("src/installed/__init__.py", "n = 4")
    project.write("data/map.txt")
    project.write("scripts/settings.py", "MAP, n = 'data/map.txt', 4")
    project.write("scripts/train.py", source.format(root=str(project.root)) + "\nprint(n)")
    assert project.run("scripts/train.py").output == "4"


@pytest.mark.parametrize("mark", ["__init__.py", "README"])
def test_a_script_in_a_package_may_import_relatively(project, mark):
    project.write(f"pkg/{mark}")
    project.write("pkg/world.py", "n = 4")
    project.write("pkg/agents/train.py", "from ..world import n\nprint(n, __name__)")
    assert project.run("pkg/agents/train.py").output == "4 __main__"


def test_arguments_are_read_from_where_the_command_was_given(project):
    project.write("map.txt", "SFFG")
    project.write(
        "src/train.py",
        """
        import argparse
        parser = argparse.ArgumentParser()
        parser.add_argument("--map", required=True)
        print(open(parser.parse_args().map).read())
        """,
    )
    for path in ("map.txt", os.path.abspath("map.txt")):
        assert project.run("src/train.py", args=[f"--map={path}"]).output == "SFFG"
    assert "after `--`" in project.run("src/train.py").reason


def test_an_argument_that_names_an_output_in_the_project_leads_to_the_copy(project):
    source = "import sys; open(sys.argv[1], 'w')"
    assert project.script(source, args=[os.path.abspath("q.npy")]).status == "finished"
    assert not os.path.exists("q.npy")


def test_a_neighbour_hides_a_library_only_from_code_that_means_it(project):
    for name in ("numbers", "colorsys", "random", "symtable", "traceback"):
        project.write(f"{name}.py", "Q = 1 / 0")
    project.write("statistics.py", "def plot(): return 'own'")
    source = "import colorsys, numpy, random, statistics as s\nprint(s.plot(), colorsys.ONE_THIRD)"
    assert project.printed(source).startswith("own 0.333")
    assert project.script("[][0]").reason.startswith("It raised IndexError")


@pytest.mark.skipif(not landlock_version(), reason="elsewhere no other program is started")
def test_a_program_that_it_starts_finds_the_code_beside_it(project):
    project.write("tools/other.py", "print('found')")
    source = "import subprocess, sys; subprocess.run([sys.executable, 'tools/other.py'])"
    assert project.printed(source) == "found"


def test_threads_and_pools_run_to_their_end(project):
    source = """
        import concurrent.futures, multiprocessing, threading
        def square(x): return x * x
        if __name__ == "__main__":
            with multiprocessing.Pool(2) as pool:
                print(pool.map(square, [2, 3]))
            concurrent.futures.ThreadPoolExecutor().submit(square, 1)
            threading.Timer(0.2, print, ["late"]).start()
    """
    assert project.printed(source) == "[4, 9]\nlate"


def test_a_crash_in_a_thread_is_the_users(project):
    ending = project.script("import threading\nthreading.Thread(target=lambda: 1 / 0).start()")
    assert (ending.status, ending.users_fault, ending.place[1]) == ("crashed", True, 2)


def test_a_notebook_as_people_save_it(project, bare_python):
    project.write("setup_world.py", "import sys; size = int(sys.argv[1])")
    project.write("map.txt", "SFFG")
    notebook = project.notebook(
        "pip install gym",
        "%matplotlib inline\n!apt-get install \\\n  xvfb\nfiles = !ls\nlen?",
        "%%writefile agent.py\nalpha = 0.5",
        "%run setup_world.py 4\nimport agent",
        "%%time\nrest = (7\n% 4)\nfor _ in [1]:\n    !echo it's\n    %time text = '''!a'''",
        "import asyncio\nawaited = await asyncio.sleep(100, 'awaited')",
        "from google.colab import drive\ndrive.mount('/content/drive')\n!mkdir -p out",
        "open('/content/drive/MyDrive/rl/q.txt', 'w'); open('out/q.txt', 'w')",
        "%cd /content/drive/MyDrive/rl\nlake = open('map.txt').read()",
        "from tqdm.notebook import tqdm\nfrom IPython.display import clear_output\nclear_output()",
        "  display(1)\n  print(agent.alpha, size, rest, text, awaited, lake, list(tqdm(range(2))))",
    )
    before = project.contents()
    for python in (None, bare_python):
        ending = project.run(notebook, python=python)
        assert ending.output.endswith("0.5 4 3 !a awaited SFFG [0, 1]"), ending
    assert project.contents() == before


def test_a_notebooks_crash_names_the_cell(project):
    notebook = project.notebook("def f():\n    %time x = 1\n    return 1 / 0", "f()")
    ending = project.run(notebook)
    assert (ending.users_fault, ending.place) == (True, (f"{notebook}, cell 1", 3))
    assert "return 1 / 0" in ending.traceback


def test_a_file_that_was_not_downloaded_is_not_the_users_crash(project):
    ending = project.run(project.notebook("!fetch-the map.txt", "open('map.txt')"))
    assert not ending.users_fault and "fetch-the map.txt" in ending.reason
    assert project.run(project.notebook("!pip install x", "open('map.txt')")).users_fault


def test_an_export_runs_its_magics(project):
    source = """
        from IPython import get_ipython
        get_ipython().system('pip install gym')
        get_ipython().run_cell_magic('time', '', 'n = 4\\n')
        print(n, 'IPKernelApp' in get_ipython().config)
    """
    assert project.printed(source) == "4 False"


def test_a_broken_notebook_is_a_bad_target(project):
    assert project.run(project.write("nb.ipynb", "[]")).status == "bad target"


def test_built_in_modules_are_no_files_of_the_project(project):
    source = """
        import importlib, sys
        names = [name for name in sys.builtin_module_names if not name.startswith("_")]
        for name in ("atexit", "faulthandler"):
            sys.modules.pop(name, None)
        print(all(importlib.import_module(name) for name in names))
    """
    assert project.printed(source) == "True"
