"""What the loop does at each step, read from its history."""

import math
from collections import Counter

import numpy as np
import pytest

import refq
from refq.learners import ALGORITHMS, LEARNERS, MicrosoftRand
from refq.learners.sources import SplitMix64
from tests.learners.helpers import fork, ragged

INITIAL = -1.0 - np.arange(12).reshape(4, 3) % 5


def assert_frequency(hits, chance):
    """By Hoeffding's inequality, a right sampler fails with probability under 1e-12."""
    assert len(hits) > 2000
    assert abs(np.mean(hits) - chance) <= math.sqrt(math.log(2e12) / (2 * len(hits)))


@pytest.mark.parametrize("algorithm", ALGORITHMS[:4])
def test_every_update_is_the_textbook_one(algorithm):
    mdp = ragged()
    options = {"alpha": 0.8, "alpha_power": 0.6, "epsilon": 0.3, "initial": INITIAL}
    run = refq.learn(mdp, algorithm, gamma=0.9, steps=1500, history=True, **options)
    tables, counts = np.where(mdp.available, [INITIAL, INITIAL], np.nan), Counter()
    for step in run.history:
        own, other = tables[step.table], tables[1 - step.table]
        row, entry = own[step.next_state], (step.state, step.action)
        if step.terminated:
            value = 0
        elif algorithm == "double-q":
            assert row[step.next_action] == np.nanmax(row)
            value = other[step.next_state, step.next_action]
        elif algorithm == "sarsa":
            assert step.next_explored or row[step.next_action] == np.nanmax(row)
            value = row[step.next_action]
        else:
            explores = 0.3 * (algorithm == "expected-sarsa")
            value = (1 - explores) * np.nanmax(row) + explores * np.nanmean(row)
        counts[step.table, entry] += 1
        alpha, target = 0.8 / counts[step.table, entry] ** 0.6, step.reward + 0.9 * value
        expected = own[entry], target, alpha, (1 - alpha) * own[entry] + alpha * target
        assert (step.old, step.target, step.alpha, step.q) == pytest.approx(expected, abs=1e-12)
        own[entry] = step.q
    assert run.history.truncated.any() and run.history.terminated.any()
    if algorithm == "double-q":
        np.testing.assert_array_equal(run.tables, tables)
    np.testing.assert_array_equal(run.q, tables.mean(0) if algorithm == "double-q" else tables[0])


@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize("discounted", [False, True])
def test_reinforce_learns_from_whole_episodes(in_place, discounted):
    mdp, options = ragged(), {"in_place": in_place, "discount_gradient": discounted}
    options |= {"alpha": 0.2, "alpha_power": 0.5, "initial": INITIAL / 4}
    run = refq.learn(mdp, "reinforce", gamma=0.8, episodes=40, history=True, **options)
    logits = np.where(mdp.available, INITIAL / 4, np.nan)
    for episode in range(40):
        steps = run.history[run.history.episode == episode]
        basis = logits if in_place else logits.copy()
        for t, step in reversed(list(enumerate(steps))):
            gain = steps.reward[t:] @ 0.8 ** np.arange(len(steps) - t)
            policy = np.exp(basis[step.state]) / np.nansum(np.exp(basis[step.state]))
            size = 0.2 / math.sqrt(episode + 1) * (0.8**t if discounted else 1)
            logits[step.state] += size * gain * (np.eye(3)[step.action] - policy)
            assert (step.target, step.q) == pytest.approx((gain, logits[step.state, step.action]))
    np.testing.assert_allclose(run.q, logits, atol=1e-12)
    np.testing.assert_allclose(run.probabilities.sum(axis=1), [1, 1, 1, 0])


@pytest.mark.parametrize("algorithm", LEARNERS)
def test_episodes_chain_and_a_cut_is_no_termination(algorithm):
    mdp = ragged()
    run = refq.learn(mdp, algorithm, gamma=0.9, alpha=0.001, episodes=500, history=True)
    steps = run.history
    ends = steps.terminated | steps.truncated
    lengths = np.bincount(steps.episode)
    assert mdp.available[steps.state, steps.action].all()
    assert (steps.state[1:] == steps.next_state[:-1])[~ends[:-1]].all()
    assert (steps.truncated[ends] == (lengths == 6) & ~steps.terminated[ends]).all()
    assert (run.episodes, run.steps, lengths.max()) == (ends.sum(), len(steps), 6)
    assert run.mean_return == pytest.approx(steps.reward.sum() / 500)
    if algorithm == "sarsa":
        assert (steps.action[1:] == steps.next_action[:-1])[~ends[:-1]].all()


@pytest.mark.parametrize("mdp", [ragged(), refq.load("gym:FrozenLake-v1")], ids=["bisect", "scan"])
def test_the_world_is_sampled_by_its_probabilities(mdp):
    options = {"epsilon": 1, "exploring_starts": True, "max_episode_steps": 1}
    steps = refq.learn(mdp, gamma=0.9, steps=200_000, history=True, **options).history
    pairs = steps.state * mdp.n_actions + steps.action
    for pair in np.flatnonzero(mdp.available):
        assert_frequency(pairs == pair, 1 / mdp.available.sum())
        own, taken = slice(*mdp.offsets[pair : pair + 2]), steps[pairs == pair]
        for state, reward in zip(mdp.next_state[own], mdp.reward[own], strict=True):
            alike = (mdp.next_state[own] == state) & (mdp.reward[own] == reward)
            hits = (taken.next_state == state) & (taken.reward == reward)
            assert_frequency(hits, mdp.probability[own] @ alike)


def test_episodes_start_as_the_model_says():
    steps = refq.learn(ragged(), gamma=0, steps=40_000, max_episode_steps=1, history=True).history
    assert set(steps.state) == {0, 2}
    assert_frequency(steps.state == 0, 0.75)


@pytest.mark.parametrize(
    ("options", "chances"),
    [
        ({"epsilon": 0}, [0, 1 / 3, 1 / 3, 1 / 3]),
        ({"epsilon": 0.4}, [0.1, 0.3, 0.3, 0.3]),
        ({"epsilon": 0.4, "ties": "first"}, [0.1, 0.7, 0.1, 0.1]),
        ({"algorithm": "double-q", "epsilon": 0.4}, [0.1, 0.3, 0.3, 0.3]),
        ({"algorithm": "reinforce", "initial": np.log([[1, 2, 3, 4]] * 2)}, [0.1, 0.2, 0.3, 0.4]),
    ],
)
def test_actions_are_chosen_at_the_stated_rates(options, chances):
    options = {"initial": [[-2, -1, -1, -1]] * 2} | options
    steps = refq.learn(
        fork([0] * 4), gamma=1, alpha=0, steps=40_000, history=True, **options
    ).history
    for action, chance in enumerate(chances):
        assert_frequency(steps.action == action, chance)
    assert_frequency(steps.table == 1, 0.5 * (options.get("algorithm") == "double-q"))


def test_epsilon_decays_by_episode_or_by_visit_down_to_its_floor():
    options = {"gamma": 0.9, "epsilon": 0.8, "epsilon_min": 0.05, "steps": 2000, "history": True}
    steps = refq.learn(ragged(), epsilon_decay=0.98, **options).history
    np.testing.assert_allclose(steps.epsilon, np.maximum(0.8 * 0.98**steps.episode, 0.05))
    steps = refq.learn(ragged(), "sarsa", epsilon_power=0.5, **options).history
    for state in range(3):
        rates = steps.epsilon[steps.state == state]
        visits = np.arange(1, len(rates) + 1)
        np.testing.assert_allclose(rates, np.maximum(0.8 / np.sqrt(visits), 0.05))
    going_on = ~(steps.terminated | steps.truncated)[:-1]
    assert (steps.next_epsilon[:-1] == steps.epsilon[1:])[going_on].all()


def test_the_generators_give_their_published_streams():
    source = SplitMix64([0])
    words = (0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4, 0x06C45D188009454F)
    assert [source.random() for _ in words] == [(word >> 11) / 2**53 for word in words]
    source = MicrosoftRand(1)
    assert [source.rand() for _ in range(4)] == [41, 18467, 6334, 26500]


class AlwaysOne(MicrosoftRand):
    def rand(self):
        return self.RAND_MAX


@pytest.mark.parametrize("mdp", [ragged(), refq.load("4x3")])
@pytest.mark.parametrize("source", [np.random.default_rng, AlwaysOne])
@pytest.mark.parametrize("algorithm", ["double-q", "reinforce"])
def test_any_source_stays_inside_the_model(mdp, source, algorithm):
    options = {"max_episode_steps": 9, "source": source, "history": True}
    table = mdp.to_table()
    for step in refq.learn(mdp, algorithm, gamma=0.9, steps=100, **options).history:
        outcomes = table[mdp.states[step.state]][mdp.actions[step.action]]
        assert (mdp.states[step.next_state], step.reward) in [o[1:3] for o in outcomes]
