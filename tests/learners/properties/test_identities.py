"""Exact identities between the learners, with their own files replayed on fractions and symbols."""

from fractions import Fraction
from itertools import chain, pairwise

import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st

from refq.learners import Transition, replay
from tests.learners.helpers import mutant
from tests.learners.properties.runs import assert_refuted

NUMBERS = st.sampled_from([Fraction(n, 2) for n in (1, -3, 5, -7, 2, -2, 9, 0)])
RATES = st.sampled_from([Fraction(1, 2), Fraction(9, 10), Fraction(1, 3), Fraction(1)])
STATES, ACTIONS = st.integers(0, 2), st.integers(0, 1)


@st.composite
def runs(draw):
    """A table, the settings, and some episodes. With six pairs, most episodes revisit one."""
    table = [[draw(NUMBERS), draw(NUMBERS)] for _ in range(3)]
    episodes = []
    for _ in range(draw(st.integers(2, 3))):
        pairs = draw(st.lists(st.tuples(STATES, ACTIONS), min_size=4, max_size=8))
        steps = [
            Transition(*pair, draw(NUMBERS), after[0], next_action=after[1])
            for pair, after in pairwise(pairs)
        ]
        steps[-1] = steps[-1]._replace(**{draw(st.sampled_from(["terminated", "truncated"])): True})
        episodes.append(steps)
    return table, episodes, {"gamma": draw(RATES), "alpha": draw(RATES)}


class Offline(list):
    """A row that is read as it was at the start, and adds up the changes that are made to it."""

    def __init__(self, values):
        super().__init__(values)
        self.changes = [0] * len(self)

    def __copy__(self):
        return Offline(self)

    def __setitem__(self, action, value):
        self.changes[action] += value - self[action]


def online(learner, run, **options):
    table, episodes, settings = run
    return replay(learner, table, chain(*episodes), **settings, **options)


def offline(learner, run, **options):
    table, *rest = run
    return [row.changes for row in online(learner, (list(map(Offline, table)), *rest), **options)]


def forward_view(run, lambda_, watkins):
    """The changes that move each step's pair towards its lambda-return, from the definition."""
    q, episodes, settings = run
    gamma, changes = settings["gamma"], [[0, 0] for _ in q]

    def n_step_return(steps):
        last = steps[-1]
        row = q[last.next_state]
        rest = 0 if last.terminated else max(row) if watkins else row[last.next_action]
        return sum(gamma**k * s.reward for k, s in enumerate(steps)) + gamma ** len(steps) * rest

    def explores(step):
        return q[step.next_state][step.next_action] < max(q[step.next_state])

    for episode in episodes:
        for t, step in enumerate(episode):
            ahead = episode[t:]
            cuts = (n for n, each in enumerate(ahead, 1) if watkins and explores(each))
            *early, full = (n_step_return(ahead[: n + 1]) for n in range(next(cuts, len(ahead))))
            gain = (1 - lambda_) * sum(lambda_**n * g for n, g in enumerate(early))
            gain += lambda_ ** len(early) * full
            changes[step.state][step.action] += settings["alpha"] * (
                gain - q[step.state][step.action]
            )
    return changes


def one_step_is_sarsa(run, learner="n-step-sarsa"):
    assert online(learner, run, n=1) == online("sarsa", run)


def lambda_0_is_sarsa(run, learner="sarsa-lambda"):
    for replacing in False, True:
        assert online(learner, run, lambda_=0, replacing=replacing) == online("sarsa", run)


def lambda_0_is_q_learning(run, learner="q-lambda"):
    for replacing in False, True:
        assert online(learner, run, lambda_=0, replacing=replacing) == online("q-learning", run)


def no_planning_is_q_learning(run, learner="dyna-q"):
    assert online(learner, run, planning_steps=0) == online("q-learning", run)


def planning_is_q_learning_on_remembered_steps(run, learner="dyna-q"):
    table, episodes, settings = run
    real, all_steps, latest = [], [], {}
    for step in chain(*episodes):
        latest[step.state, step.action] = step
        planned = [min(latest), max(latest)]
        real.append(step._replace(planned=planned))
        all_steps += [step, *map(latest.get, planned)]
    planned = replay(learner, table, real, planning_steps=2, **settings)
    assert planned == replay("q-learning", table, all_steps, **settings)


def td_is_sarsa_with_one_action(run, learner="td"):
    table, episodes, settings = run
    steps = [step._replace(action=0, next_action=0) for step in chain(*episodes)]
    v = replay(learner, [row[0] for row in table], steps, **settings)
    assert v == [row[0] for row in replay("sarsa", table, steps, **settings)]


def offline_lambda_1_is_every_visit_monte_carlo(run, learner="sarsa-lambda"):
    assert offline(learner, run, lambda_=1) == offline("monte-carlo", run, first_visit=False)


def offline_replacing_lambda_1_is_first_visit_monte_carlo(run, learner="monte-carlo"):
    table, episodes, settings = run
    undiscounted = table, episodes, settings | {"gamma": 1}
    traces = offline("sarsa-lambda", undiscounted, lambda_=1, replacing=True)
    assert traces == offline(learner, undiscounted)


def offline_long_steps_are_monte_carlo(run, learner="n-step-sarsa"):
    assert offline(learner, run, n=7) == offline("monte-carlo", run, first_visit=False)


def the_views_agree_for_sarsa(run, learner="sarsa-lambda"):
    lambda_ = Fraction(2, 3)
    assert offline(learner, run, lambda_=lambda_) == forward_view(run, lambda_, watkins=False)


def the_views_agree_for_watkins(run, learner="q-lambda"):
    lambda_ = Fraction(2, 3)
    assert offline(learner, run, lambda_=lambda_) == forward_view(run, lambda_, watkins=True)


#: Each identity, and a slip in one learner's file that breaks it.
IDENTITIES = {
    one_step_is_sarsa: ("n-step-sarsa", "else now - n\n", "else now - n - 1\n"),
    lambda_0_is_sarsa: ("sarsa-lambda", "agent.gamma * lambda_", "1 - agent.gamma * lambda_"),
    lambda_0_is_q_learning: ("q-lambda", "agent.gamma * lambda_", "agent.gamma"),
    no_planning_is_q_learning: ("dyna-q", "learn_from(agent, state,", "learn_from(agent, 0,"),
    planning_is_q_learning_on_remembered_steps: (
        "dyna-q",
        "remember(state, action, reward, next_state, terminated)",
        "remember(state, action, reward, next_state, False)",
    ),
    td_is_sarsa_with_one_action: ("td", "v[next_state]", "v[state]"),
    offline_lambda_1_is_every_visit_monte_carlo: ("sarsa-lambda", "z.clear()", "pass"),
    offline_replacing_lambda_1_is_first_visit_monte_carlo: ("monte-carlo", "== 0", "<= 1"),
    offline_long_steps_are_monte_carlo: ("n-step-sarsa", "agent.gamma * gain", "gain"),
    the_views_agree_for_sarsa: ("sarsa-lambda", "agent.gamma * lambda_", "lambda_"),
    the_views_agree_for_watkins: ("q-lambda", "if cut:", "if terminated or truncated:"),
}
EACH = pytest.mark.parametrize("identity", IDENTITIES)


@EACH
@given(run=runs())
def test_the_identity_holds_in_fractions(identity, run):
    identity(run)


@EACH
def test_the_identity_fails_for_a_wrong_learner(identity):
    assert_refuted(identity, runs(), mutant(*IDENTITIES[identity]), None)


def views_differ_by(learner, ending):
    gamma, alpha, lambda_ = sympy.symbols("gamma alpha lambda")
    q = [sympy.symbols(f"q{state}(0:2)") for state in range(2)]
    pairs = [(0, 0), (1, 1), (0, 0), (0, 1), (1, 1), (1, 0)]
    steps = [
        Transition(*pairs[t], reward, pairs[t + 1][0], next_action=pairs[t + 1][1])
        for t, reward in enumerate(sympy.symbols("r1:6"))
    ]
    steps[-1] = steps[-1]._replace(**{ending: True})
    run = q, [steps], {"gamma": gamma, "alpha": alpha}
    backward = sympy.Matrix(offline(learner, run, lambda_=lambda_))
    return (backward - sympy.Matrix(forward_view(run, lambda_, watkins=False))).expand()


@pytest.mark.parametrize("ending", ["terminated", "truncated"])
def test_the_views_agree_for_all_numbers(ending):
    assert views_differ_by("sarsa-lambda", ending).is_zero_matrix
    wrong = mutant("sarsa-lambda", "agent.gamma * lambda_", "lambda_")
    assert views_differ_by(wrong, ending) != sympy.zeros(2)
