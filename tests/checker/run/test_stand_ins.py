"""What is missing is stood in for if it only shows things, and never if it computes."""

import importlib.util

import pytest


def without(name):
    return pytest.mark.skipif(importlib.util.find_spec(name) is not None, reason=f"has {name}")


@without("gym")
def test_gym_021(project):
    ending = project.script("""
        import gym
        from gym.envs.toy_text.frozen_lake import FrozenLakeEnv
        from gym.wrappers.time_limit import TimeLimit

        class Shifted(gym.ObservationWrapper):
            def observation(self, s): return s + 100

        env = gym.make("FrozenLake-v0", is_slippery=False)
        env.seed(1)
        env._max_episode_steps = 2
        env = gym.wrappers.RecordEpisodeStatistics(Shifted(env), deque_size=5)
        print(env.reset(), env.nS, env.env.nA, env.P[0][1], env.spec.max_episode_steps)
        for action in (2, 2):
            s, r, done, info = env.step(action)
            env.render()
        print(s, done, info["TimeLimit.truncated"], info["episode"]["l"])
        env.unwrapped.s = 14
        print(env.unwrapped.step(2)[:3], TimeLimit(FrozenLakeEnv(), 5).reset())
        print(gym.make("Taxi-v2").env.s in range(500), "S" in env.render(mode="ansi"))
    """)
    assert ending.output.splitlines() == [
        "100 16 4 [(1.0, 4, 0, False)] 100",
        "102 True True 2",
        "(15, 1, True) 0",
        "True True",
    ], ending
    assert "FrozenLake-v0 is retired, so FrozenLake-v1 stood in for it." in ending.stand_ins
    assert any("Gymnasium stood in for gym 0.25" in note for note in ending.stand_ins)


@without("gym")
@pytest.mark.parametrize(
    ("options", "loop", "printed"),
    [
        ("new_step_api=True", "s = env.reset(); t, r, end, cut, _ = env.step(0)", "36 24"),
        ("", "s, _ = env.reset(return_info=True); t, r, end, _ = env.step(0)", "36 24"),
        (
            "render_mode='human'",
            "s, _ = env.reset(seed=1); t, r, end, cut, _ = env.step(0)",
            "36 24",
        ),
        ("", "s = env.reset()[0]; t = env.step(0)[0]", "36 24"),
        ("", "s = env.reset(); s = s[0]; t, *_ = env.step(0)", "36 24"),
        ("", "o = env.reset(); s = int(o[0]); t = len(env.step(0))", "36 5"),
        (
            "",
            "s = env.reset(); r = env.step(0)\nif r[4:]: t, _, _, _, _ = r\n"
            "t, _, _, _ = env.step(0)",
            "36 12",
        ),
        ("", "s = env.reset(); t = len(env.step(0))", "36 4"),
        ("", "s = env.reset(); t = env.action_space.np_random.seed(1)", "36 None"),
        ("new_step_api=True", "s = env.reset(); t = len(gym.Wrapper(env).step(0))", "36 4"),
    ],
)
def test_each_gyms_conventions(project, options, loop, printed):
    source = f"import gym\nenv = gym.make('CliffWalking-v0', {options})\n{loop}\nprint(s, t)"
    assert project.printed(source) == printed


@without("gym")
def test_an_own_world_registered_with_gym(project):
    project.write(
        "worlds.py",
        """
        from gym.envs.toy_text import discrete
        class Line(discrete.DiscreteEnv):
            def __init__(self, pay):
                super().__init__(2, 1, {s: {0: [(1, 1, pay, False)]} for s in (0, 1)}, [1, 0])
        """,
    )
    source = """
        import gym
        from gym.envs.registration import register
        register(id="Line-v0", entry_point="worlds:Line", max_episode_steps=1, kwargs={"pay": 5})
        env = gym.make("Line-v0")
        print(env.reset(), env.step(0)[:3], isinstance(env.action_space, gym.spaces.Discrete))
    """
    assert project.printed(source) == "0 (1, 5, True) True"
    assert not project.script("import gym; gym.make('Taxi-v3').monitor.start()").users_fault


def test_an_installed_gym_is_used(project):
    (project.root.parent / "tasks" / "gym.py").write_text("__version__ = 'real'")
    ending = project.script("import gym; print(gym.__version__)")
    assert (ending.output, ending.stand_ins) == ("real", [])


def test_gymnasium_draws_nothing_and_keeps_its_old_ways(project):
    source = """
        import gymnasium as gym
        env = gym.wrappers.RecordVideo(gym.make("Taxi-v3", render_mode="human"), "videos")
        env.reset(); env.step(0); env.render()
        film = gym.make("CartPole-v1", render_mode="rgb_array")
        film.reset()
        print(len(env.P), film.render().ndim, hasattr(env, "typo"))
    """
    assert project.printed(source) == "500 3 False"
    assert project.script("import gymnasium; gymnasium.make('Taxi-v3').typo").users_fault


def test_removed_names_work_and_are_named(project):
    ending = project.script("""
        import numpy as np, pandas as pd
        table = pd.DataFrame(columns=[0, 1], dtype=np.float)
        table = table.append(pd.Series([0, 0], name="start"))
        table.loc["start", 1] += 0.5
        print(np.product([2, 3]), -np.Inf, table.loc["start"].tolist())
        np.typo
    """)
    assert (ending.output, ending.users_fault) == ("6 -inf [0.0, 0.5]", True)
    assert len(ending.stand_ins) == 4 and "np.float" in ending.stand_ins[0]
    assert project.printed("from numpy import *\nprint(max(0.1, 0.5), zeros(1))") == "0.5 [0.]"


def test_an_installed_package_with_no_init_file_is_used(project):
    assert project.printed("import mpl_toolkits.mplot3d as m\nprint(m.Axes3D.name)") == "3d"


def test_nothing_waits_or_needs_a_screen(project, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    source = """
        import time, os, matplotlib
        print(any(name.startswith("fontlist") for name in os.listdir(matplotlib.get_cachedir())))
        matplotlib.use("TkAgg")
        import matplotlib.pyplot as plt
        plt.style.use("seaborn")
        plt.plot([1]); plt.pause(1000); plt.waitforbuttonpress(); plt.show(); time.sleep(1000)
    """
    # The second run finds the list of fonts that the first one made.
    assert [project.printed(source).split()[0] for _ in range(2)] == ["False", "True"]


def test_a_world_in_a_canvas_moves_and_its_callbacks_run(project):
    source = """
        import tkinter as tk
        from tkinter import *

        class Maze(tk.Tk):
            def __init__(self):
                super().__init__()
                self.title("maze")
                self.canvas = Canvas(self, bg="white")
                self.canvas.pack(side=LEFT)
                self.agent = self.canvas.create_rectangle(5, 5, 35, 35, fill="red")
                self.steps = Entry(self)
                self.steps.insert(END, "2")

            def train(self, left):
                self.canvas.move(self.agent, 40, 0)
                self.update()
                self.after(100_000, self.train, left - 1) if left > 1 else self.destroy()

        maze = Maze()
        maze.after(100, maze.train, int(maze.steps.get()))
        maze.mainloop()
        print(maze.canvas.coords(maze.agent), hasattr(maze, "grid_world"))
    """
    assert project.printed(source) == "[85.0, 5.0, 115.0, 35.0] False"


def test_a_window_that_waits_for_a_click_says_so(project):
    ending = project.script("import tkinter as tk\ntk.Button(command=print)\ntk.mainloop()")
    assert any("button" in note for note in ending.stand_ins)


def test_what_only_shows_is_inert_and_named(project, bare_python):
    source = """
        import matplotlib.pyplot as plt, pygame, seaborn as sns, turtle
        from colorama import Fore
        from pygame.locals import *
        from tqdm import trange
        pygame.init()
        pygame.time.set_timer(USEREVENT, 60_000)
        assert USEREVENT in [event.type for event in pygame.event.get()]
        screen = pygame.display.set_mode((40, 40))
        for step in trange(3):
            assert not [event for event in pygame.event.get() if event.type == QUIT]
            pygame.draw.rect(screen, "red", Rect(step, 0, screen.get_width() // 2, 1))
            pygame.time.Clock().tick(0.001)
            turtle.Turtle().goto(step, 0)
        figure, (left, right) = plt.subplots(1, 2)
        sns.heatmap([[1]], ax=left).set_title("values")
        print(f"{Fore.RED}{step}")
    """
    ending = project.script(source, python=bare_python)
    assert (ending.status, ending.output) == ("finished", "2"), ending
    for name in ("matplotlib", "pygame", "seaborn", "turtle", "colorama", "tqdm"):
        assert sum(name in note for note in ending.stand_ins) == 1


@pytest.mark.parametrize(
    "source",
    [
        "import pygame\nif pygame.Rect(0, 0, 1, 1).colliderect(None): pass",
        "import pygame\npygame.sprite.Group().update()",
        "import turtle\nQ = {turtle.Turtle().xcor() // 20: 0}",
        "import turtle\ntry: int(turtle.xcor())\nexcept Exception: pass",
        "from turtle import *\nforward(1)",
        "import tkinter\nstr(tkinter.Canvas().bbox(1))",
        "import scipy",
        "import gym",
        "import google.protobuf",
    ],
)
def test_nothing_that_computes_is_stood_in_for(project, bare_python, source):
    ending = project.script(source, python=bare_python)
    assert (ending.status, ending.users_fault) == ("missing module", False), ending
    assert "--python" in ending.reason


def test_nothing_is_installed(project):
    source = """
        import os, subprocess
        subprocess.check_call(["no-such-folder/pip", "install", "gym"])
        print(os.system("no-such-folder/pip install gym"))
    """
    ending = project.script(source)
    assert ending.output == "0" and "nothing was installed" in ending.stand_ins[0]
