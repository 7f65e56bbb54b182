"""Other ways to run the same learning job. Each returns a function that runs it once."""

import ctypes
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np

GAMMA, ALPHA, EPSILON = 0.99, 0.1, 0.1
OUTCOME = np.dtype(
    [("cumulative", "f8"), ("reward", "f8"), ("next_state", "i4"), ("terminated", "i4")]
)

os.environ["XLA_FLAGS"] = (
    "--xla_backend_extra_options=xla_cpu_small_while_loop_byte_threshold=1000000000"
)


def padded(mdp):
    """The model as a dense (states, actions, 3) array of outcomes."""
    counts = np.diff(mdp.offsets)
    assert mdp.n_actions == 4 and counts.max() <= 3
    real = np.arange(3) < counts[:, None]
    outcomes = np.zeros(real.shape, OUTCOME)
    outcomes["cumulative"][real] = mdp.probability
    outcomes["cumulative"] = outcomes["cumulative"].cumsum(axis=1)
    for name in OUTCOME.names[1:]:
        outcomes[name][real] = getattr(mdp, name)
    return outcomes.reshape(mdp.n_states, 4, 3)


def single_purpose(mdp, steps, limit):
    """One seed of Q-learning in C, compiled for this processor."""
    with tempfile.TemporaryDirectory() as folder:
        source, library = Path(__file__).with_name("single_purpose.c"), f"{folder}/loop.so"
        flags = ["-O3", "-march=native", "-shared", "-fPIC"]
        subprocess.run(["cc", *flags, source, "-o", library], check=True)
        loop = ctypes.CDLL(library).q_learning
    pointer, whole, real = ctypes.c_void_p, ctypes.c_int, ctypes.c_double
    loop.argtypes = [pointer, pointer, whole, ctypes.c_int64, whole, real, real, real]
    outcomes, start = padded(mdp), int(mdp.start.argmax())

    def run():
        q = np.zeros(mdp.available.shape)
        loop(outcomes.ctypes.data, q.ctypes.data, start, steps, limit, GAMMA, ALPHA, EPSILON)
        return q

    return run


def tuned_jax(mdp, algorithm, steps, limit, seeds, batch):
    """rlax's rules in float32, with a hashed counter for random bits and `lax.map` over seeds."""
    import jax
    import jax.numpy as jnp
    import rlax

    outcomes, start = padded(mdp), int(mdp.start.argmax())
    cumulative, rewards, next_states, ends = (jnp.asarray(outcomes[n]) for n in OUTCOME.names)
    tables = 2 if algorithm == "double-q" else 1

    def uniform(counter):
        x = counter * jnp.uint32(0x9E3779B9)
        x = (x ^ (x >> 16)) * jnp.uint32(0x85EBCA6B)
        x = (x ^ (x >> 13)) * jnp.uint32(0xC2B2AE35)
        return ((x ^ (x >> 16)) >> 8) * jnp.float32(2**-24)

    def act(row, counter):
        allowed = (row == row.max()) | (uniform(counter) < EPSILON)
        return jnp.argmax(jnp.where(allowed, uniform(counter + jnp.arange(1, 5, dtype="u4")), -1))

    def step(_, carry):
        q, state, action, age, counter = carry
        if algorithm != "sarsa":
            action = act(q[:, state].sum(0), counter)
        k = (uniform(counter + 5) >= cumulative[state, action, :2]).sum()
        following, ended = next_states[state, action, k], ends[state, action, k] > 0
        table = (uniform(counter + 6) * tables).astype(int) if tables == 2 else 0
        seen = q[table, state], action, rewards[state, action, k], GAMMA * ~ended
        row, over, next_action = q[table, following], ended | (age + 1 == limit), action
        if algorithm == "q-learning":
            error = rlax.q_learning(*seen, row)
        elif algorithm == "sarsa":
            next_action = act(row, counter)
            error = rlax.sarsa(*seen, row, next_action)
        elif algorithm == "expected-sarsa":
            best = row == row.max()
            error = rlax.expected_sarsa(*seen, row, (1 - EPSILON) * best / best.sum() + EPSILON / 4)
        else:
            error = rlax.double_q_learning(*seen, q[1 - table, following], row)
        q = q.at[table, state, action].add(ALPHA * error)
        if algorithm == "sarsa":  # Reading the old table here would make XLA copy it every step.
            next_action = jnp.where(over, act(q[0, start], counter + 6), next_action)
        state, age = jnp.where(over, start, following), jnp.where(over, 0, age + 1)
        return q, state, next_action, age, counter + 11

    def one(counter):
        carry = jnp.zeros((tables, *mdp.available.shape)), start, 0, 0, counter
        return jax.lax.fori_loop(0, steps, step, carry)[0].mean(0)

    def many(counters):
        return jax.lax.map(one, counters, batch_size=batch)

    counters = np.random.default_rng(0).integers(2**32, size=seeds, dtype=np.uint32)
    compiled = jax.jit(many)
    return lambda: np.asarray(compiled(counters)).reshape(seeds, *mdp.available.shape)


def counted(name):
    """A Gymnasium environment, and a list that holds its number of steps."""
    import gymnasium

    env, count = gymnasium.make(name), [0]
    step = env.step

    def counting(action):
        count[0] += 1
        return step(action)

    env.step = counting
    return env, count


def bettermdptools(name, episodes):
    from bettermdptools.algorithms.rl import RL

    env, count = counted(name)
    RL(env).q_learning(gamma=GAMMA, n_episodes=episodes)
    return count[0]


def tutorial_loop(name, episodes):
    """A numpy table and `env.step`, the way that Gymnasium's tutorials teach it."""
    env, count = counted(name)
    rng = np.random.default_rng(0)
    q = np.zeros((env.observation_space.n, env.action_space.n))
    for _ in range(episodes):
        (state, _), over = env.reset(), False
        while not over:
            if rng.random() < EPSILON:
                action = env.action_space.sample()
            else:
                action = rng.choice(np.flatnonzero(q[state] == q[state].max()))
            following, reward, terminated, truncated, _ = env.step(action)
            target = reward + GAMMA * q[following].max() * (not terminated)
            q[state, action] += ALPHA * (target - q[state, action])
            state, over = following, terminated or truncated
    return count[0]
