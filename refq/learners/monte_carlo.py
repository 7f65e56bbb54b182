"""On-policy Monte Carlo (Sutton and Barto, sections 5.1 to 5.4):

    play an episode, epsilon-greedily
    for each of its steps, from the last:
        G <- R + gamma G
        unless (S, A) came earlier in the episode too:
            Q(S, A) <- Q(S, A) + alpha [G - Q(S, A)]

With alpha = 1 / n, each value is the mean of its returns. The every-visit variant has no "unless".
"""

from refq.learners.declaration import FixedPoint, algorithm
from refq.learners.interface import Agent, Environment, Episode, Table
from refq.learners.rules import sarsa_value, td_update


@algorithm("monte-carlo", FixedPoint.ON_POLICY)
def monte_carlo(
    agent: Agent,
    env: Environment,
    state: int,
    episode: Episode,
    visits: Table,
    first_visit: bool = True,
) -> None:
    q = agent.q
    action = agent.choose(state)
    next_state, _, terminated, truncated = env.step(action)
    visits[state][action] += 1
    if not (terminated or truncated):
        return

    # A time limit hides the rest of the return, so the table stands in for it.
    gain = 0 if terminated else sarsa_value(q[next_state], agent.choose_next(next_state))
    for t in range(len(episode) - 1, -1, -1):
        gain = episode.reward(t) + agent.gamma * gain
        s, a = episode.pair(t)
        visits[s][a] -= 1  # That leaves those before step t.
        if visits[s][a] == 0 or not first_visit:
            s, a = episode.credit(t, gain)
            q[s][a] = td_update(q[s][a], gain, agent.step_size(s, a))
