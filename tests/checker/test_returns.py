"""Monte Carlo and n-step programs are judged by the returns that they learn from."""

import pytest

from tests.checker.syllabus import WORLD, checked

EPISODES = (
    WORLD
    + """
Q, N, S = np.zeros((6, 2)), np.zeros((6, 2)), np.zeros((6, 2))
lists = defaultdict(list)
G = 0
for _ in range(150):
    s, done, episode = START, False, []
    while not done:
        a = choose(s)
        t, r, done = step(s, a)
        episode.append((s, a, r))
        s = t
    G = 0  # anew
    for k in reversed(range(len(episode))):
        s, a, r = episode[k]
        G = gamma * G + r
        if (s, a) not in [x[:2] for x in episode[:k]]:
            N[s, a] += 1
            Q[s, a] += (G - Q[s, a]) / N[s, a]
"""
)
MEAN = "Q[s, a] += (G - Q[s, a]) / N[s, a]"
FIRST = "(s, a) not in [x[:2] for x in episode[:k]]"
NEXT = "\n            "
LISTS = {MEAN: f"lists[s, a].append(G){NEXT}Q[s, a] = np.mean(lists[s, a])"}
SUMS = {MEAN: f"S[s, a] += G{NEXT}Q[s, a] = S[s, a] / N[s, a]"}
AT_THE_END = {MEAN: "S[s, a] += G\nQ = S / np.maximum(N, 1)"}
INLINE = {"t, r, done = step(s, a)": "t = move(s, a)\n        r, done = t - 3, t in (0, 5)"}
LISTED = {
    "G = 0  # anew": "later = np.zeros(len(episode) + 1)",
    "G = gamma * G + r": "later[k] = r + gamma * later[k + 1]; G = later[k]",
}
REWARD_WITH_NEXT = {
    "START, False, []": "START, False, [(START, a := choose(START), 0)]",
    "a = choose(s)\n        t": "t",
    **INLINE,
    "episode.append((s, a, r))": "episode.append((t, a := choose(t), r))",
    "range(len(episode))": "range(len(episode) - 1)",
    "= episode[k]": "= *episode[k][:2], episode[k + 1][2]",
}
NEW_OBJECTS = {
    "lists = ": """class Place:
    def __init__(self, s): self.s = s
class Game:
    def play(self, place, a):
        t = move(place.s, a)
        return Place(t), t - 3
lists = """,
    "    while not done:": "    game = Game()\n    while not done:",
    "t, r, done = step(s, a)": "t, r = game.play(Place(s), a); t = t.s; done = t in (0, 5)",
}
KEYS_RANKED = {
    "G = 0\nfor": "Q, best = {s: {0: 0.0, 1: 0.0} for s in range(6)}, [0] * 6\nfor",
    "int(Q[s].argmax())": "best[s]",
    MEAN: f"Q[s][a] += (G - Q[s][a]) / N[s, a]{NEXT}best[s] = max(Q[s])",
}
LONG_AND_ALIKE = {
    "t, t - 3, t in (0, 5)": "t % 6, -1, random.random() < 0.005",
    "range(150)": "range(12)",
    FIRST: "True",
}
CODED = {"Q[s, a]": "Q[5 - s, a]", "Q[s]": "Q[5 - s]"}


@pytest.mark.parametrize(
    ("changes", "variant"),
    [
        ({}, "first-visit"),
        ({FIRST: "True", **LISTS}, "every-visit"),
        (SUMS, "first-visit"),
        (AT_THE_END, "first-visit"),
        (INLINE, "first-visit"),
        (CODED, "first-visit"),
        ({"while not done:": "while not done and len(episode) < 4:"}, "first-visit"),
        (LISTED, "first-visit"),
        (LONG_AND_ALIKE, "every-visit"),
        (REWARD_WITH_NEXT, "first-visit"),
        (NEW_OBJECTS, "first-visit"),
        ({"episode.append((s, a, r))": "episode += [(s, a, r)]", **INLINE}, "first-visit"),
        ({"(s, a, r))": "(s, a, -5 if t == 0 else r / 10))"}, "first-visit"),
    ],
)
def test_right_monte_carlo_passes_and_its_variant_is_named(tmp_path, changes, variant):
    report = checked(tmp_path, EPISODES, changes)
    assert (report.verdict, report.algorithm) == ("pass", "monte-carlo"), str(report)
    assert f"Its returns are {variant}." in report.facts


@pytest.mark.parametrize(
    ("changes", "fault"),
    [
        ({"gamma * G + r": "G + gamma * r", **LISTS}, "return-discount-wrong"),
        ({"gamma * G + r": "gamma * (G + r)", **INLINE}, "return-discount-wrong"),
        ({"gamma * G + r": "G + r"}, "missing-discount"),
        ({"    G = 0  # anew\n": ""}, "episodes-leak"),
        ({"episode[:k]": "episode[k + 1:]"}, "last-visit-returns"),
        (
            {"= episode[k]": "= episode[k][:2] + ([*episode, (0, 0, 0)][k + 1][2],)"},
            "reward-off-by-one-step",
        ),
        (
            {
                f"{NEXT}N[s, a] += 1": "",
                "        if (s": "        N[s, a] += 1\n        if (s",
                **SUMS,
            },
            "update-mismatch",
        ),
        ({"Q[s].argmax()": "Q[s].argmin()"}, None),
        ({FIRST: "s not in [x[0] for x in episode[:k]]"}, None),
        ({**SUMS, "N[s, a]": "M[s]", "G = 0\nfor": "M = np.zeros(6)\nfor"}, "update-mismatch"),
        ({"N[s, a]": "N[s, 0]"}, "update-mismatch"),
        (KEYS_RANKED, "greedy-choice-wrong"),
        (
            {**KEYS_RANKED, "max(Q[s])": "(max(Q[s], key=Q[s].get) + _ // 3) % 2", "150": "400"},
            None,
        ),
        ({"/ N[s, a]": "/ (_ + 1)"}, None),
        ({"(G - Q[s, a])": "G"}, "old-value-not-subtracted"),
        ({"(s, a, r))": "(t, a, r))"}, "updates-wrong-cell"),
    ],
)
def test_wrong_monte_carlo_does_not_pass(tmp_path, changes, fault):
    report = checked(tmp_path, EPISODES, changes)
    expected = ("fail", [fault]) if fault else ("inconclusive", [])
    assert (report.verdict, report.faults) == expected, str(report)


@pytest.mark.parametrize(
    "changes",
    [
        {"gamma * G + r": "(gamma * G + r) * (0.5, 1.5)[a]"},
        {**SUMS, "N[s, a] += 1": "w = 1 + k % 2; N[s, a] += w", "a] += G": "a] += w * G"},
    ],
)
def test_importance_sampling_is_no_fault(tmp_path, changes):
    report = checked(tmp_path, EPISODES, changes)
    assert (report.verdict, report.faults) == ("inconclusive", [])


def test_a_set_of_visited_pairs_that_is_never_emptied(tmp_path):
    changes = {
        "(6, 2)": "(60, 2)",
        "in (0, 5)": "% 3 == 0",
        "= START,": "= random.randrange(1, 59),",
        FIRST: "not N[s, a]",
    }
    assert checked(tmp_path, EPISODES, changes).faults == ["episodes-leak"]


@pytest.mark.parametrize(("order", "verdict"), [("[::-1]", "pass"), ("", "fail")])
def test_short_games_whose_states_and_rewards_are_in_two_lists(tmp_path, order, verdict):
    games = f"""
V = np.zeros(6)
for _ in range(400):
    s, states, rewards, cards, G = random.randrange(4), [], [], [], 0
    while s < 4:
        states.append(s)
        for card in range(random.randrange(5)):
            cards.append(card)
        s += random.randint(1, 3)
        rewards.append(s - 4)
    for s, r in list(zip(states, rewards)){order}:
        G = r + gamma * G
        V[s] += alpha * (G - V[s])
"""
    assert checked(tmp_path, WORLD + games, {}).verdict == verdict


def test_long_episodes_are_read_whole(tmp_path):
    changes = {
        "t, t - 3, t in (0, 5)": "t % 6, t - 3, random.random() < 0.001",
        "range(150)": "range(8)",
        FIRST: "True",
    }
    assert checked(tmp_path, EPISODES, changes).verdict == "pass"


OUTCOMES = (
    WORLD
    + """
V, S, N, gamma = np.zeros(6), [0.0] * 6, [0] * 6, 1
for _ in range(300):
    states = [START]
    while 0 < states[-1] < 5:
        states.append(states[-1] + random.choice([-1, 1]))
    G = 1.0 if states[-1] == 5 else 0.0
    for s in states[:-1]:
        V[s] += alpha * (G - V[s])
"""
)
TOWARDS = "V[s] += alpha * (G - V[s])"
TOTALS = "N[s] += 1; S[s] += G\nV = [S[s] / N[s] for s in range(1, 5)]"


@pytest.mark.parametrize(
    ("changes", "verdict"),
    [
        ({}, "pass"),
        ({TOWARDS: TOTALS, "states[:-1]": "set(states[:-1])"}, "pass"),
        ({"states[:-1]": "states[:-2]"}, "fail"),
        ({TOWARDS: TOTALS.replace("; ", "\n    for s in set(states[:-1]): ")}, "fail"),
        ({"1.0 if states[-1] == 5 else 0.0": "float(len(states))"}, "inconclusive"),
    ],
)
def test_states_that_are_credited_with_how_their_episode_ended(tmp_path, changes, verdict):
    report = checked(tmp_path, OUTCOMES, changes)
    assert report.verdict == verdict, str(report)


N_STEP = (
    WORLD
    + """
Q, n = np.zeros((6, 2)), 3
for _ in range(150):
    states, actions, rewards = [START], [choose(START)], [0]
    t, T = 0, 10**9
    while t - n < T - 1:
        if t < T:
            s, r, done = step(states[t], actions[t])
            states.append(s)
            rewards.append(r)
            if done:
                T = t + 1
            else:
                actions.append(choose(s))
        tau = t - n + 1
        if tau >= 0:
            end = min(tau + n, T)
            G = sum(gamma ** (i - tau - 1) * rewards[i] for i in range(tau + 1, end + 1))
            if tau + n < T:
                G += gamma**n * Q[states[tau + n], actions[tau + n]]
            Q[states[tau], actions[tau]] += alpha * (G - Q[states[tau], actions[tau]])
        t += 1
"""
)


def test_right_n_step_sarsa_passes_and_its_n_is_read(tmp_path):
    report = checked(tmp_path, N_STEP, {})
    assert (report.verdict, report.algorithm) == ("pass", "n-step-sarsa"), str(report)
    assert "The discount is 0.9, and n is 3." in report.facts
    assert checked(tmp_path, N_STEP, {}, algorithm="sarsa").faults == ["wrong-algorithm"]


def test_rewards_are_followed_through_an_array_that_grows(tmp_path):
    changes = {"rewards.append(r)": "rewards = np.append(rewards, [r])"}
    assert checked(tmp_path, N_STEP, changes).verdict == "pass"


def test_a_study_of_n_on_one_table_is_no_fault(tmp_path):
    report = checked(tmp_path, N_STEP, {"    t, T =": "    n = 2 + _ // 50\n    t, T ="})
    assert (report.verdict, report.faults) == ("inconclusive", [])


@pytest.mark.parametrize(
    ("changes", "fault"),
    [
        ({"gamma**n *": "gamma *"}, "return-discount-wrong"),
        ({"(i - tau - 1)": "(i - tau)"}, "return-discount-wrong"),
        ({"t - n < T - 1": "t < T"}, "episode-tail-dropped"),
        ({"if tau >= 0:": "if tau >= 0 and T >= n:"}, "episode-tail-dropped"),
        ({"Q[states[tau + n],": "Q[states[tau + n - 1],"}, "bootstraps-from-wrong-state"),
    ],
)
def test_wrong_n_step_sarsa_fails(tmp_path, changes, fault):
    report = checked(tmp_path, N_STEP, changes)
    assert report.faults == [fault], str(report)
