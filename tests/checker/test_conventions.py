"""Right code is not blamed for the way in which refq chose to call it."""

import collections
import dataclasses
import random

import numpy as np
import pytest

import refq
from tests.checker.cases import in_turns
from tests.checker.test_shapes import greedy, loop


@pytest.fixture(autouse=True)
def seeded():
    random.seed(0)


class Base:
    """Right at slip = 0. With slip = 1 it forgets the discount. Rows start non-zero."""

    slip = 0

    def __init__(self, n_states, n_actions, alpha, gamma, epsilon):
        self.q = np.full((n_states, n_actions), 5.0)
        self.alpha, self.gamma, self.epsilon = alpha, gamma, epsilon
        self.state = self.action = None

    def _move(self, state, action, reward, next_state, done):
        target = (
            reward if done else reward + self.gamma ** (1 - self.slip) * max(self.q[next_state])
        )
        self.q[state, action] += self.alpha * (target - self.q[state, action])

    def _go(self, state):
        self.state, self.action = state, greedy(self.q[state], self.epsilon)
        return self.action


class Whole(Base):
    def update(self, state, action, reward, next_state, done):
        self._move(state, action, reward, next_state, done)


class AnswersEachStep(Base):
    def place(self, state):
        return self._go(state)

    def query(self, next_state, reward, done):
        self._move(self.state, self.action, reward, next_state, done)
        return self._go(next_state)


class HasOneMethod(Base):
    def __call__(self, observation, reward, done):
        if self.state is not None:
            self._move(self.state, self.action, reward, observation, done)
        self.state = None
        return None if done else self._go(observation)


class IsToldItsStart(Base):
    def reset(self, state):
        self.state = state

    def act(self):
        return self._go(self.state)

    def observe(self, next_state, reward, done):
        self._move(self.state, self.action, reward, next_state, done)
        self.state = next_state


class RecallsTheState(Base):
    def act(self, state):
        return self._go(state)

    def learn(self, action, reward, next_state, done):
        self._move(self.state, action, reward, next_state, done)


class CallsTheNextStateState(RecallsTheState):
    def learn(self, state, action, reward, done):
        self._move(self.state, action, reward, state, done)


class HasAMethodForTheEnd(Base):
    def update(self, state, action, reward, next_state):
        self._move(state, action, reward, next_state, False)

    def update_terminal(self, state, action, reward):
        self._move(state, action, reward, None, True)


class TakesTrainingSwitches(Base):
    def act(self, obs, train):
        return self._go(obs) if train else 0

    def observe(self, obs, reward, terminated, truncated, training_mode):
        if training_mode:
            self._move(self.state, self.action, reward, obs, terminated)


class ExploresOnRequest(Whole):
    def act(self, state, explore=False, greedy=True):
        return self._go(state) if explore and not greedy else int(self.q[state].argmax())


class StartsInEvaluation(Whole):
    def __init__(self, n_states, n_actions, alpha, gamma, epsilon):
        super().__init__(n_states, n_actions, alpha, gamma, epsilon)
        self.training = False

    def act(self, state):
        return self._go(state) if self.training else int(self.q[state].argmax())


class HasAnUnknownMode(Whole):
    def act(self, state, phase="play"):
        return self._go(state) if phase == "learn" else random.choice(self._best(state))

    def _best(self, state):
        return np.flatnonzero(self.q[state] == self.q[state].max()).tolist()


class ActsGreedilyAndExploresApart(Whole):
    def act(self, state):
        return int(self.q[state].argmax())

    def policy(self, state):
        return self._go(state)


class CallsItsFlagT(Base):
    def update(self, s, a, r, t, s_prime):
        self._move(s, a, r, s_prime, t)


class HasAnUnknownFlag(Base):
    def update(self, s, a, r, s2, at_goal=False):
        self._move(s, a, r, s2, at_goal)


class EndsOnNoActions(Base):
    def update(self, s, a, r, s2, next_actions):
        self._move(s, a, r, s2, not next_actions)


class IsToldTheActionsAtEachMove(Whole):
    def act(self, state, action_space):
        return action_space[self._go(state) % len(action_space)]


class TakesAGrid(Whole):
    def __init__(self, nrow, ncol, n_actions, alpha, gamma):
        super().__init__(nrow * ncol, n_actions, alpha, gamma, 0.3)


@dataclasses.dataclass
class Settings:
    gamma: float = 1.0
    patience: int = 3


class TakesItsOwnSettings(Whole):
    def __init__(self, n_states, n_actions, config: "Settings"):
        super().__init__(n_states, n_actions, 1 / config.patience, config.gamma, 0.3)


class SubtractsItsDecay(Whole):
    def __init__(self, n_states, n_actions, alpha, gamma, alpha_decay):
        super().__init__(n_states, n_actions, alpha, gamma, 0.3)
        self.alpha_decay = alpha_decay

    def end_episode(self):
        self.alpha -= self.alpha_decay


class HasTwoActions:
    slip, moves = 0, (0, 1)

    def __init__(self, alpha, gamma):
        self.q, self.alpha, self.gamma = collections.defaultdict(float), alpha, gamma

    def act(self, state):
        return self.moves[greedy([self.q[state, move] for move in self.moves])]

    def update(self, s, a, r, s2, done):
        future = self.gamma ** (1 - self.slip) * max(self.q[s2, move] for move in self.moves)
        self.q[s, a] += self.alpha * (r + future * (not done) - self.q[s, a])


class NamesItsActions(HasTwoActions):
    moves = ("left", "stay", "right")


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # A wrong reading may overflow.
@pytest.mark.parametrize(
    ("agent", "slip"),
    in_turns(
        [
            *(
                AnswersEachStep,
                HasOneMethod,
                IsToldItsStart,
                RecallsTheState,
                CallsTheNextStateState,
            ),
            *(HasAMethodForTheEnd, TakesTrainingSwitches, ExploresOnRequest, StartsInEvaluation),
            *(HasAnUnknownMode, ActsGreedilyAndExploresApart, CallsItsFlagT, HasAnUnknownFlag),
            *(EndsOnNoActions, IsToldTheActionsAtEachMove, TakesAGrid, TakesItsOwnSettings),
            *(SubtractsItsDecay, HasTwoActions, NamesItsActions),
        ],
        (0, 1),
    ),
)
def test_the_agent_passes_when_right_and_fails_when_wrong(agent, slip):
    report = refq.check(type("Slipping", (agent,), {"slip": 1}) if slip else agent)
    found = [finding.id for finding in report.findings]
    expected = ("fail", ["missing-discount"]) if slip else ("pass", [])
    assert (report.verdict, found, report.algorithm) == (*expected, "q-learning")


def test_an_instance_brings_the_objects_that_its_class_needs():
    class Composed(TakesTrainingSwitches):
        def __init__(self, n_states, n_actions, explorer):
            super().__init__(n_states, n_actions, 0.1, 0.9, 0.3)
            self.explorer = explorer

    assert "agent = Composed(...)" in refq.check(Composed).reason
    assert refq.check(Composed(16, 4, explorer=object())).verdict == "pass"


def test_an_agent_that_needs_unknown_calls_gets_no_verdict():
    class Told(Base):
        def note(self, state, action):
            self.state, self.action = state, action

        def observe(self, next_state, reward, done):
            self._move(self.state or 0, self.action or 0, reward, next_state, done)

    report = refq.check(Told, "q-learning")
    assert (report.verdict, report.findings) == ("inconclusive", [])
    assert "when to call note" in report.reason


def test_an_agent_that_has_no_other_calls_answers_for_its_leak():
    class Leaks(Base):
        def act(self, state):
            self.action = greedy(self.q[state])
            return self.action

        def observe(self, next_state, reward, done):
            self._move(self.state or 0, self.action, reward, next_state, done)
            self.state = next_state

    assert "episodes-leak" in refq.check(Leaks).faults


def test_a_new_episode_is_announced():
    class Late(Base):
        def new_episode(self):
            self.pending = None

        def update(self, state, action, reward, next_state, done):
            if getattr(self, "pending", None):
                self._move(*self.pending)
            self.pending = state, action, reward, next_state, done
            if done:
                self._move(*self.pending)

    assert refq.check(Late).verdict == "pass"


def test_sarsa_may_end_on_no_next_action():
    def update(q, s, a, r, s2, a2, alpha, gamma):
        q[s, a] += alpha * (r + (0 if a2 is None else gamma * q[s2, a2]) - q[s, a])

    class Unmasked:
        def __init__(self, n_actions):
            self.q = {}

        def update(self, s, a, r, s2, a2):
            old = self.q.get((s, a), 0)
            self.q[s, a] = old + 0.1 * (r + 0.9 * self.q.get((s2, a2), 0) - old)

    assert refq.check(update, strict=True).verdict == "pass"
    assert [f.id for f in refq.check(Unmasked).findings] == ["relies-on-zero-terminal-rows"]


def test_a_function_may_return_the_target():
    def td_target(q, s, a, r, s2, done, gamma):
        return r + gamma * q[s2].max() * (not done)

    assert refq.check(td_target).verdict == "pass"


def test_a_maximum_says_what_the_actions_are_unless_it_was_told_them():
    def update(q, s, a, r, s2, done, alpha, gamma):
        q[s, a] += alpha * (r + gamma * max(q[s2, b] for b in range(3)) * (not done) - q[s, a])

    def told(q, s, a, r, s2, done, alpha, gamma, n_actions):
        update(q, s, a, r, s2, done, alpha, gamma)

    report = refq.check(update)
    assert report.verdict == "pass"
    assert "It was played with the actions [0, 1, 2], which fit its code." in report.facts
    assert refq.check(told).faults == ["update-mismatch"]


@pytest.mark.parametrize("code", [lambda s: s - 1, lambda s: s // 2, lambda s: 7 * s % 16])
def test_a_table_with_its_own_index_is_no_fault(code):
    report = refq.check(lambda env, gamma: loop(env, np.zeros((16, 4)), 0.1, gamma, index=code))
    assert (report.verdict, report.findings) == ("pass", [])


MOVES = ("north", "east", "south")


@pytest.mark.parametrize(("slip", "faults"), [(0, []), (1, ["missing-discount"])])
def test_a_loop_for_a_homemade_grid(slip, faults):
    def train(env, episodes, gamma):
        q = np.zeros((env.height, env.width, len(MOVES)))
        for _ in range(episodes):
            (x, y), done = env.reset(), False
            while not done:
                env.render_values(q)
                a = greedy(q[x, y])
                reward, (u, v), done = env.step(MOVES[a])
                future = gamma ** (1 - slip) * q[u, v].max() * (not done)
                q[x, y, a] += 0.1 * (reward + future - q[x, y, a])
                x, y = u, v

    report = refq.check(train)
    assert (report.algorithm, report.faults) == ("q-learning", faults)


def test_a_homemade_step_may_give_four_values_with_the_reward_first():
    def train(env, episodes, gamma):
        q = np.zeros((env.n_states, env.n_actions))
        for _ in range(episodes):
            s, done = env.reset(), False
            while not done:
                reward, s2, done, _ = env.step(a := greedy(q[s]))
                q[s, a] += 0.1 * (reward + gamma * q[s2].max() * (not done) - q[s, a])
                s = s2

    assert refq.check(train).verdict == "pass"


def test_what_an_environment_cannot_offer_is_named():
    def train(env):
        loop(env, np.zeros((env.n_states, env.n_actions)) + env.wind, 0.1, 0.9)

    assert "refq's environment has no attribute 'wind'" in refq.check(train).reason


def test_a_function_of_values_alone_leaves_the_mask_to_its_caller():
    def new_value(q_value, reward, next_max_q, alpha, gamma):
        return q_value + alpha * (reward + gamma * next_max_q - q_value)

    assert refq.check(new_value, strict=True).verdict == "pass"


def test_an_update_that_another_calls_is_judged_as_part_of_it():
    class Agent(Base):
        def update_inside(self, state, action, reward, next_state):
            self._move(state, action, reward, next_state, False)

        def update(self, state, action, reward, next_state, done):
            if done:
                self._move(state, action, reward, None, True)
            else:
                self.update_inside(state, action, reward, next_state)

    assert refq.check(Agent).verdict == "pass"
