"""The strategies keep their promises, reach the hard cases, and shrink to the simplest."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import Phase, find, given, settings
from hypothesis import strategies as st

import refq
from refq import strategies
from refq.learners.bounds import envelope


def outcome_lists(mdp):
    return [outcomes for row in mdp.to_table(exact=True).values() for outcomes in row.values()]


def gaps(mdp, gamma=0.9):
    """For each available action, how far it is below the best."""
    solution = refq.solve(mdp, gamma, exact=True)
    return (solution.v[:, None] - np.where(mdp.available, solution.q, 0))[mdp.available]


def has_tie(mdp):
    return (refq.solve(mdp, 0.9, exact=True).optimal.sum(axis=1) > 1).any()


def is_slippery(mdp):
    return (mdp.probability < 1).any()


def reachable(mdp):
    table, seen = mdp.to_table(), {mdp.states[s] for s in np.flatnonzero(mdp.start)}
    for _ in table:
        seen |= {o[1] for state in seen for outcomes in table[state].values() for o in outcomes}
    return seen


def has_free_cycle(mdp):
    """Two states that can pass the agent back and forth for ever, and pay nothing."""
    table = mdp.to_table()
    moves = {
        (s, o[0][1]) for s in table for o in table[s].values() if o == [(1, o[0][1], 0, False)]
    }
    return any(a != b and (b, a) in moves for a, b in moves)


def changes_policy_with_discount(mdp):
    near, far = (refq.solve(mdp, gamma, exact=True).optimal for gamma in (0.3, 0.9))
    return (near.any(axis=1) & ~(near & far).any(axis=1)).any()


HARD_CASES = {
    "lines": {
        "longest and slippery": lambda m: m.n_states == 8 and is_slippery(m),
        "slips more often than not": lambda m: m.probability[0] < 0.5,
        "two goals": lambda m: (~m.available.any(axis=1)).sum() == 2,
        "pays to avoid the goal": lambda m: m.reward[0] > 0 > m.reward.min(),
        "policy depends on the discount": changes_policy_with_discount,
    },
    "grids": {
        "largest": lambda m: m.layout.shape == (4, 4),
        "walls, goals, holes, slip": lambda m: (
            set("#GH") <= {*"".join(m.layout.rows)} and is_slippery(m)
        ),
        "walled-off cell": lambda m: len(reachable(m)) < m.n_states and b"#" in m.layout.letters,
        "never ends": lambda m: m.n_states > 2 and not m.terminated.any(),
        "all values negative": lambda m: m.reward.max() < 0,
        "tie beside a wrong action": lambda m: has_tie(m) and gaps(m).any(),
        "tiny gap": lambda m: any(0 < gap < 1e-3 for gap in gaps(m, 0.5)),
    },
    "mdps": {
        "terminal state": lambda m: not m.available.any(axis=1).all(),
        "first action unavailable": lambda m: (m.available.any(axis=1) > m.available[:, 0]).any(),
        "next state repeats with another reward": lambda m: any(
            len({o[1] for o in each}) < len({o[1:3] for o in each}) for each in outcome_lists(m)
        ),
        "ends on a live state": lambda m: m.available[m.next_state[m.terminated]].any(),
        "tie": has_tie,
        "free cycle": has_free_cycle,
        "thirds": lambda m: Fraction(1, 3) in m.exact.probability,
        "several starts": lambda m: np.count_nonzero(m.start) > 1,
        "policy depends on the discount": changes_policy_with_discount,
    },
}


@pytest.mark.parametrize(
    ("name", "case"), [(name, case) for name, cases in HARD_CASES.items() for case in cases]
)
def test_hard_case_is_reached(name, case):
    limits = settings(max_examples=1000, phases=[Phase.generate])
    assert find(getattr(strategies, name)(), HARD_CASES[name][case], settings=limits)


def smallest(strategy, condition=lambda _: True):
    return find(strategy, condition, settings=settings(max_examples=500))


def test_lines_shrink():
    mdp = smallest(strategies.lines(), lambda m: m.n_states > 3 and is_slippery(m))
    assert (mdp.n_states, set(mdp.probability), set(mdp.reward)) == (4, {0.5}, {0})


def test_grids_shrink():
    mdp = smallest(strategies.grids(), lambda m: "#" in "".join(m.layout.rows))
    assert sorted("".join(mdp.layout.rows)) == ["#", "S"]
    assert not is_slippery(mdp) and not mdp.reward.any()


def test_mdps_shrink():
    mdp = smallest(strategies.mdps(), lambda m: m.reward.min() < 0)
    assert mdp.to_table() == {0: {0: [(1, 0, -1, False)]}}


def test_discounts_shrink_and_reach_their_limits():
    assert smallest(strategies.discounts()) == 0
    assert smallest(strategies.discounts(), lambda gamma: gamma > 0.95) == 0.99
    assert smallest(strategies.discounts(max_value=1), lambda gamma: gamma > 0.99) == 1
    assert smallest(strategies.discounts(min_value=0.123, max_value=0.123)) == 0.123


@given(strategies.discounts(min_value="1/3", max_value=0.8, exact=True))
def test_discounts_stay_within_their_limits(gamma):
    assert isinstance(gamma, Fraction) and Fraction(1, 3) <= gamma <= Fraction(4, 5)


@given(st.data(), st.booleans())
def test_options_are_kept(data, slippery):
    options = {"slippery": slippery, "rewards": st.just(7)}
    line = data.draw(strategies.lines(max_length=3, **options))
    grid = data.draw(strategies.grids(max_rows=1, max_columns=2, **options))
    full = data.draw(strategies.mdps(max_states=2, max_outcomes=1, all_available=True))
    assert line.n_states <= 3 and grid.layout.shape <= (1, 2) and full.n_states <= 2
    assert is_slippery(line) == is_slippery(grid) == slippery and not is_slippery(full)
    assert set(line.reward) == set(grid.reward) == {7} and full.available.all()


@given(strategies.lines() | strategies.grids() | strategies.mdps())
def test_numbers_are_exact_small_fractions(mdp):
    assert not mdp.exact.recovered
    assert max(x.denominator for x in [*mdp.exact.probability, *mdp.exact.reward]) <= 40


@given(st.data(), st.sampled_from([0, 0.3, 1]), st.sampled_from([None, strategies.mdps()]))
def test_the_planted_table_is_the_fixed_point(data, epsilon, dynamics):
    planted = data.draw(strategies.planted_worlds(dynamics=dynamics, epsilon=epsilon))
    solution = refq.solve(planted.mdp, planted.gamma, epsilon=planted.epsilon, exact=True)
    assert (solution.q == planted.q).all()
    for row, available in zip(planted.q, planted.mdp.available, strict=True):
        assert all(q == max(row[available]) or q <= max(row[available]) - 1 for q in row[available])


def test_planted_worlds_reach_noise_with_ties_and_wrong_actions():
    def hard(planted):
        mdp = planted.mdp
        return planted.gamma == 0.9 and is_slippery(mdp) and has_tie(mdp) and gaps(mdp).any()

    limits = settings(max_examples=500, phases=[Phase.generate])
    assert find(strategies.planted_worlds(), hard, settings=limits).gap == 1


@given(st.data(), strategies.mdps())
def test_policies_use_available_actions(data, mdp):
    live = mdp.available.any(axis=1)
    actions = data.draw(strategies.policies(mdp))
    chances = data.draw(strategies.policies(mdp, stochastic=True, exact=True))
    floats = data.draw(strategies.policies(mdp, stochastic=True))
    assert (mdp.available[np.arange(mdp.n_states), actions] == live).all()
    assert (chances.sum(axis=1) == live).all() and not chances[~mdp.available].any()
    best = refq.solve(mdp, 0.5, exact=True).v
    for policy in (actions, chances, floats):
        assert (refq.evaluate(mdp, policy, 0.5, exact=True).v <= best).all()


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("lines", {"max_length": 1}),
        ("lines", {"slippery": 0.2}),
        ("grids", {"max_rows": 0}),
        ("mdps", {"max_outcomes": 1.5}),
        ("discounts", {"max_value": 1.5}),
        ("planted_worlds", {"epsilon": 2}),
    ],
)
def test_a_bad_option_is_named(name, options):
    with pytest.raises(refq.InputError, match=next(iter(options))):
        getattr(strategies, name)(**options)


def test_a_planted_world_needs_a_discount_below_one():
    with pytest.raises(refq.InputError, match="gamma < 1"):
        smallest(strategies.planted_worlds(gammas=st.just(1)))


def ordinary_loop(mdp, gamma, episodes):
    """Q-learning as tutorials write it, with no look at the action mask."""
    env, q, history = mdp.to_env(), np.zeros(mdp.available.shape), []
    env.action_space.seed(1)
    for episode in range(episodes):
        (state, _), done = env.reset(seed=None if episode else 0), False
        while not done:
            action = env.action_space.sample()
            next_state, reward, terminated, truncated, _ = env.step(action)
            target = reward + gamma * q[next_state].max() * (not terminated)
            q[state, action] += 0.5 * (target - q[state, action])
            history.append((state, action, reward, next_state, terminated, 0.5, q[state, action]))
            state, done = next_state, terminated or truncated
            assert len(history) <= episodes * mdp.max_episode_steps
    names = ("state", "action", "reward", "next_state", "terminated", "alpha", "q")
    return dict(zip(names, zip(*history, strict=True), strict=True))


@settings(max_examples=max(settings().max_examples, 100))
@given(
    strategies.mdps()
    | strategies.lines()
    | strategies.grids()
    | strategies.planted_worlds().map(lambda planted: planted.mdp)
)
def test_an_ordinary_loop_ends_and_stays_in_its_envelope(mdp):
    envelope(mdp, ordinary_loop(mdp, 0.9, episodes=10), gamma=0.9).check()


def test_an_unavailable_action_is_held_to_the_value_of_its_stand_in():
    mdp = replace(refq.load("puterman"), max_episode_steps=20)
    history = ordinary_loop(mdp, 0.5, episodes=20)
    assert envelope(mdp, history, gamma=0.5).final_bound[1].max() < 1e-6
    with pytest.raises(AssertionError):
        envelope(mdp, history | {"q": np.add(history["q"], 0.01)}, gamma=0.5).check()
    with pytest.raises(refq.InputError, match="available"):
        envelope(mdp, history, gamma=0.5, masked=True)
