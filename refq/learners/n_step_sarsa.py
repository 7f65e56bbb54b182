"""n-step SARSA (Sutton and Barto, section 7.2). At each step of each episode:

    take A, and see R and S'
    choose A' in S', epsilon-greedily
    for the step tau that now has n rewards after it, or at the end for all that still wait:
        G <- R_(tau+1) + gamma R_(tau+2) + ... + gamma^(n-1) R + gamma^n Q(S', A')
        Q(S_tau, A_tau) <- Q(S_tau, A_tau) + alpha [G - Q(S_tau, A_tau)]

At n = 1 it is SARSA, and as n grows it becomes every-visit Monte Carlo.
"""

from refq.learners.declaration import FixedPoint, algorithm
from refq.learners.interface import Agent, Environment, Episode
from refq.learners.rules import sarsa_value, td_update


@algorithm("n-step-sarsa", FixedPoint.ON_POLICY, limits={"n": (1, 10_000)}, window="n")
def n_step_sarsa(agent: Agent, env: Environment, state: int, episode: Episode, n: int = 4) -> None:
    q = agent.q
    action = agent.choose(state)
    next_state, _, terminated, truncated = env.step(action)
    next_action = 0 if terminated else agent.choose_next(next_state)

    now = len(episode)
    last = now - 1 if terminated or truncated else now - n
    for tau in range(max(now - n, 0), last + 1):
        gain = 0 if terminated else sarsa_value(q[next_state], next_action)
        for t in range(now - 1, tau - 1, -1):
            gain = episode.reward(t) + agent.gamma * gain
        s, a = episode.credit(tau, gain)
        q[s][a] = td_update(q[s][a], gain, agent.step_size(s, a))
