"""A slippery corridor, for programs that learn from several steps at once."""

import refq

WORLD = """
import random
from collections import defaultdict
import numpy as np

START, alpha, gamma, epsilon = 2, 0.1, 0.9, 0.3

def move(s, a):
    return s + (1 if (a == 1) == (random.random() < 0.7) else -1)

def step(s, a):
    t = move(s, a)
    return t, t - 3, t in (0, 5)

def choose(s):
    return random.randrange(2) if random.random() < epsilon else int(Q[s].argmax())
"""


def checked(folder, source, changes, **options):
    for old, new in changes.items():
        assert old in source
        source = source.replace(old, new)
    (folder / "train.py").write_text(source)
    return refq.check(str(folder / "train.py"), **options)
