"""REINFORCE (Sutton and Barto, section 13.3), with a softmax policy pi over a table of logits:

    play an episode with pi
    for each of its steps t, from the last:
        G <- R + gamma G
        logits <- logits + alpha gamma^t G grad log pi(A_t | S_t)

With the default options, an episode's mean update is alpha times the gradient of the return.
"""

from refq.learners.declaration import FixedPoint, algorithm
from refq.learners.interface import Agent, Environment, Episode, StateTable, Table
from refq.learners.policies import softmax
from refq.learners.rules import reinforce_update


@algorithm("reinforce", FixedPoint.OPTIMAL_POLICY)
def reinforce(
    agent: Agent,
    env: Environment,
    state: int,
    episode: Episode,
    pi: Table,
    up_to_date: StateTable,
    discount_gradient: bool = True,
    in_place: bool = False,
) -> None:
    logits = agent.q
    if not up_to_date[state]:
        softmax(logits[state], pi[state])
        up_to_date[state] = True
    _, _, terminated, truncated = env.step(agent.sample(pi[state]))
    if not (terminated or truncated):
        return

    gain = 0
    for t in range(len(episode) - 1, -1, -1):
        gain = episode.reward(t) + agent.gamma * gain
        s, taken = episode.credit(t, gain)
        if in_place:  # Otherwise pi is still the policy that played the episode.
            softmax(logits[s], pi[s])
        weight = episode.discount(t) * gain if discount_gradient else gain
        row, chances, alpha = logits[s], pi[s], agent.step_size(s, taken)
        for a in range(len(row)):
            row[a] = reinforce_update(row[a], a == taken, chances[a], weight, alpha)
        up_to_date[s] = False
