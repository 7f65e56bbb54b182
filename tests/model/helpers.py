import numpy as np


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
