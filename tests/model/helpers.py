import numpy as np

from refq import load
from refq.model.readers.any_table import read_table


def assert_same_model(first, second):
    assert list(first.states) == list(second.states)
    assert list(first.actions) == list(second.actions)
    for name in ("offsets", "probability", "next_state", "reward", "terminated", "start"):
        np.testing.assert_array_equal(getattr(first, name), getattr(second, name), name)
    assert first.exact == second.exact
    assert (first.max_episode_steps, first.layout) == (second.max_episode_steps, second.layout)


def written(folder, name, content):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def small_world(name):
    """Comparing the two million outcomes of the full car rental as fractions takes a minute."""
    return load(name, max_cars=4) if name == "car-rental" else load(name)


def read_q_table(mdp, source):
    return read_table(mdp, source, "q", np.asarray)
