"""Every fault and note that refq can name. The ids are permanent."""

from typing import Literal, NamedTuple

from refq.learners.algorithms import ALGORITHMS, LEARNERS, VALUE_LEARNERS

Severity = Literal["fault", "note"]

#: The checks of a learner, in the order of a report.
LEARNER_CHECKS = {
    "update-rule": "each update moves the visited pair towards the algorithm's target",
    "termination": "a step that terminates is learned, and from its reward alone",
    "truncation": "a step cut by a time limit is learned, and still bootstraps",
    "episode-start": "nothing of one episode is carried into the next",
    "greedy-choice": "the favoured action is a best one",
    "exploration-coverage": "exploring can reach every action",
    "exploration-rate": "the share of exploring steps is the epsilon that its code uses",
}


class Entry(NamedTuple):
    """What a finding means, which check finds it, and what to do about it."""

    check: str
    sentence: str
    fix: str
    severity: Severity = "fault"
    #: The algorithms whose code can have it.
    algorithms: tuple[str, ...] = VALUE_LEARNERS


_MAXIMISING = ("q-learning", "expected-sarsa", "double-q")
_RETURNS = ("monte-carlo", "n-step-sarsa")
_TRACES = ("sarsa-lambda", "q-lambda")
_BOOTSTRAPPING = (*VALUE_LEARNERS, "td", "n-step-sarsa", *_TRACES, "dyna-q")
_OF_VALUES = (*_BOOTSTRAPPING, "monte-carlo")

CATALOGUE: dict[str, Entry] = {
    "bootstraps-from-argmax": Entry(
        "update-rule",
        "The target uses the index of the best next action as if it were its value.",
        "Use max(Q[next_state]), not argmax.",
        algorithms=(*_MAXIMISING, "q-lambda", "dyna-q"),
    ),
    "bootstraps-from-same-action": Entry(
        "update-rule",
        "The target uses the next state's value for the action just taken.",
        "Use max(Q[next_state]) for Q-learning, or Q[next_state, next_action] for SARSA.",
    ),
    "bootstraps-from-current-state": Entry(
        "update-rule",
        "The target looks at the state that the step left, not the one it reached.",
        "Index the table with next_state in the target.",
    ),
    "max-starts-at-zero": Entry(
        "update-rule",
        "The best next value is never below 0, so a row of negative values counts as 0.",
        "Start the running maximum at minus infinity, or call max on the row.",
        algorithms=(*_MAXIMISING, "q-lambda", "dyna-q"),
    ),
    "max-ignores-untried-actions": Entry(
        "update-rule",
        "The best next value is taken over stored entries only, and leaves out untried actions.",
        "Take the maximum over every action, with the initial value for those not stored.",
        algorithms=_MAXIMISING,
    ),
    "misplaced-bracket": Entry(
        "update-rule",
        "The discount also multiplies the old value: r + gamma * (next - old).",
        "Write alpha * (reward + gamma * next_value - old_value).",
    ),
    "old-value-not-subtracted": Entry(
        "update-rule",
        "The target is added without subtracting the old value, so values grow without limit.",
        "Write Q += alpha * (target - Q).",
        algorithms=_OF_VALUES,
    ),
    "wrong-sign": Entry(
        "update-rule",
        "The update moves away from its target.",
        "Add alpha * (target - Q); for REINFORCE, add the gradient.",
        algorithms=tuple(LEARNERS),
    ),
    "missing-discount": Entry(
        "update-rule",
        "A discount is given, and the update does not apply it.",
        "Multiply the next value by gamma.",
        algorithms=tuple(LEARNERS),
    ),
    "missing-bootstrap": Entry(
        "update-rule",
        "The target is the reward alone, so nothing is learned about later rewards.",
        "Add gamma * next_value to the target on every step that does not terminate.",
        algorithms=_BOOTSTRAPPING,
    ),
    "step-size-ignored": Entry(
        "update-rule",
        "A step size is given, and the update takes a whole step.",
        "Write Q += alpha * (target - Q).",
        algorithms=tuple(LEARNERS),
    ),
    "step-size-used-as-discount": Entry(
        "update-rule",
        "The next value is multiplied by the step size, where the discount belongs.",
        "Use gamma in the target, and check the order of alpha and gamma in calls.",
    ),
    "first-visit-stores-reward": Entry(
        "update-rule",
        "A pair seen for the first time is set to the bare reward.",
        "Give an unseen pair its initial value, then update it like any other.",
    ),
    "updates-wrong-cell": Entry(
        "update-rule",
        "The update lands on another state or action than the one just taken.",
        "Write to Q[state, action] before either variable moves on.",
    ),
    "integer-table": Entry(
        "update-rule",
        "Values are cut to whole numbers when they are stored.",
        "Make the table of floats, as in np.zeros(shape) or np.full(shape, 0.0).",
        algorithms=_OF_VALUES,
    ),
    "aliased-rows": Entry(
        "update-rule",
        "All states share one row, so each update changes every state.",
        "Build a new row for each state: [[0.0] * n_actions for _ in range(n_states)].",
        algorithms=(*VALUE_LEARNERS, *_RETURNS, *_TRACES, "dyna-q"),
    ),
    "bootstraps-from-wrong-state": Entry(
        "update-rule",
        "The target looks at another state than the one that the step reached.",
        "Index the table with the next state that step() returned, encoded as the state is.",
        algorithms=(),
    ),
    "max-includes-unavailable-actions": Entry(
        "update-rule",
        "The best next value is that of an action which cannot be taken in the next state.",
        "Take the maximum over the next state's legal actions only.",
        algorithms=(),
    ),
    "step-size-out-of-range": Entry(
        "update-rule",
        "The step size is below 0, above 1, or 0 throughout.",
        "Keep it above 0 and at most 1. Give a decay a floor: max(alpha - decay, min_alpha).",
        algorithms=(),
    ),
    "return-discount-wrong": Entry(
        "update-rule",
        "The rewards of a return over several steps are weighted wrongly.",
        "Walk the episode backwards with G = reward + gamma * G.",
        algorithms=_RETURNS,
    ),
    "last-visit-returns": Entry(
        "update-rule",
        "Each pair is credited with the return from its last visit in an episode, which is biased.",
        "Walking backwards, update a pair only if it does not also come earlier in the episode.",
        algorithms=("monte-carlo",),
    ),
    "episode-tail-dropped": Entry(
        "termination",
        "The last n - 1 steps of an episode are never updated.",
        "When the episode ends, update each step that still waits, with the rewards that are left.",
        algorithms=("n-step-sarsa",),
    ),
    "trace-not-reset": Entry(
        "episode-start",
        "Eligibility is carried into the next episode.",
        "Set every trace to 0 as each episode begins.",
        algorithms=_TRACES,
    ),
    "traces-not-applied": Entry(
        "update-rule",
        "Traces are kept, and pass no credit back to earlier steps.",
        "Move every pair by alpha * error * its trace, as in Q += alpha * error * traces.",
        algorithms=(),
    ),
    "trace-decay-wrong": Entry(
        "update-rule",
        "The traces do not decay by gamma times lambda, once a step.",
        "Mark the pair just taken, update the table, then multiply each trace by gamma * lambda.",
        algorithms=_TRACES,
    ),
    "planning-from-unseen-transition": Entry(
        "update-rule",
        "A planning update replays a transition that the world never gave.",
        "Sample only pairs that were tried, and take the reward and next state from the model.",
        algorithms=("dyna-q",),
    ),
    "returned-table-not-trained": Entry(
        "update-rule",
        "One table is trained, and another is returned.",
        "Return the table that the updates write to, or copy it after training.",
        algorithms=(),
    ),
    "bootstraps-past-terminal": Entry(
        "termination",
        "A step that ends the episode still adds the next state's value, which is not 0.",
        "Use the reward alone as the target when terminated is true.",
        algorithms=_BOOTSTRAPPING,
    ),
    "truncation-treated-as-terminal": Entry(
        "truncation",
        "A time limit is treated as the end of the task, so the next state's value is dropped.",
        "End the loop on terminated or truncated, but drop the next value on terminated only.",
        algorithms=_BOOTSTRAPPING,
    ),
    "last-transition-dropped": Entry(
        "termination",
        "The step that ends an episode is never learned.",
        "Update before leaving the loop, also when the episode has one step.",
        algorithms=_OF_VALUES,
    ),
    "episodes-leak": Entry(
        "episode-start",
        "One episode's last state or action is mixed with the next episode.",
        "Finish the last update before reset(), then start from its observation with a new action.",
        algorithms=(*VALUE_LEARNERS, "monte-carlo"),
    ),
    "state-not-advanced": Entry(
        "update-rule",
        "An update goes to a state that the world has already left.",
        "Set state = next_state at the end of each step.",
    ),
    "reward-off-by-one-step": Entry(
        "update-rule",
        "An update uses the reward of the step before or after its own.",
        "Pair each action with the reward that the same call of step() returned.",
    ),
    "wrong-algorithm": Entry(
        "update-rule",
        "The updates are not those of the algorithm asked for.",
        "Q-learning uses the best next value, SARSA that of the next action taken, "
        "and Expected SARSA the policy's average.",
        algorithms=(*ALGORITHMS, "n-step-sarsa", *_TRACES, "dyna-q"),
    ),
    "expectation-weights-wrong": Entry(
        "update-rule",
        "The weights in the expected next value are not the probabilities of the policy.",
        "Weigh each action by epsilon / n_actions, and add 1 - epsilon for the best next action.",
        algorithms=("expected-sarsa",),
    ),
    "double-q-tables-mixed": Entry(
        "update-rule",
        "One table both selects the next action and evaluates it, which brings the bias back.",
        "Select with the table being updated, and evaluate with the other.",
        algorithms=("double-q",),
    ),
    "update-mismatch": Entry(
        "update-rule",
        "An update differs from the rule, in a way that matches no known fault.",
        "Compare your update with the arithmetic shown.",
        algorithms=tuple(LEARNERS),
    ),
    "epsilon-inverted": Entry(
        "exploration-rate",
        "Epsilon is used as the probability of acting greedily.",
        "Explore when a uniform draw is below epsilon.",
    ),
    "exploration-rate-wrong": Entry(
        "exploration-rate",
        "The learner explores at another rate than its epsilon is meant to give.",
        "Compare epsilon with one uniform draw from [0, 1), such as rng.random().",
    ),
    "never-explores": Entry(
        "exploration-rate",
        "It has an exploration rate above 0, and takes no exploring step.",
        "Take a random action when a uniform draw is below epsilon, and pass that one to step().",
    ),
    "action-never-explored": Entry(
        "exploration-coverage",
        "The random choice leaves an action out.",
        "Draw from all actions. numpy's upper bound is exclusive: rng.integers(n_actions).",
    ),
    "greedy-choice-wrong": Entry(
        "greedy-choice",
        "The greedy action is not one with the highest value.",
        "Take the argmax of the current state's row. It may be action 0, and may be negative.",
    ),
    "solver-ignores-terminated": Entry(
        "solver",
        "Value flows on through a transition that ends the episode.",
        "Leave out the next state's value where terminated is true.",
        algorithms=(),
    ),
    "solver-stops-early": Entry(
        "solver",
        "The solver stops while its values are still far from the optimal ones.",
        "Iterate until max(abs(new - old)) * gamma / (1 - gamma) is below the tolerance, "
        "and raise an error at an iteration cap.",
        algorithms=(),
    ),
    "solver-policy-not-optimal": Entry(
        "solver",
        "The returned policy is worth less than the optimal values.",
        "Take the best action by reward plus discounted next value. "
        "At gamma 1, break ties towards ending the episode.",
        algorithms=(),
    ),
    "solver-does-not-stop": Entry(
        "solver",
        "The solver never returns.",
        "Change an action only for a strictly better one, and bound each policy's evaluation.",
        algorithms=(),
    ),
    "solver-values-wrong": Entry(
        "solver",
        "The solver's values are not the optimal ones.",
        "Compare your backup with the model and values shown.",
        algorithms=(),
    ),
    "table-policy-not-optimal": Entry(
        "greedy-policy",
        "The table's greedy policy is not optimal.",
        "Train for longer, with more exploration and a step size that decays; "
        "then run refq check on the learner.",
        algorithms=(),
    ),
    "table-values-wrong": Entry(
        "table-values",
        "The table's values are further from the oracle's than the tolerance.",
        "See which fixed point it is nearest to. If that is the expected one, "
        "train for longer with a step size that decays.",
        algorithms=(),
    ),
    "relies-on-zero-terminal-rows": Entry(
        "termination",
        "There is no terminal mask, so the code is right only while terminal rows stay 0.",
        "Use the reward alone as the target when terminated is true.",
        "note",
    ),
    "ties-favour-first-action": Entry(
        "greedy-choice",
        "Ties go to the first action, which can stall learning on sparse rewards.",
        "Choose at random among the best actions.",
        "note",
    ),
    "sarsa-resamples-action": Entry(
        "update-rule",
        "The next action in the target is drawn afresh, and is not the one then taken. "
        "The limit is the same.",
        "Take the action that the target used.",
        "note",
        ("sarsa",),
    ),
    "rewards-reshaped": Entry(
        "update-rule",
        "It learns from other rewards than the world's, so it solves another task.",
        "Nothing, if that is meant.",
        "note",
    ),
    "minimises-costs": Entry(
        "update-rule",
        "It takes minima throughout, so its rewards are taken to be costs.",
        "Nothing, if that is meant.",
        "note",
    ),
    "epsilon-is-greedy-rate": Entry(
        "exploration-rate",
        "Epsilon is the probability of acting greedily, where it is usually that of exploring.",
        "Nothing, if that is meant. Another name would spare its readers a doubt.",
        "note",
    ),
    "time-limit-hidden-in-done": Entry(
        "truncation",
        "The world reports its time limit and a true end with one flag, and the learner drops "
        "the next value on both.",
        "Have the world return terminated and truncated apart, and mask on terminated only.",
        "note",
    ),
    "table-reset": Entry(
        "update-rule",
        "A trained table is thrown away in the middle of a run.",
        "Make the table once, before the loop over episodes.",
        "note",
    ),
    "acts-before-updating": Entry(
        "greedy-choice",
        "The next action is picked before the last update is applied.",
        "Update first, then choose the next action.",
        "note",
        ("q-learning",),
    ),
    "episodes-never-end": Entry(
        "outcome",
        "No episode reaches an end, although the code tests for one.",
        "Check the test that sets done: the goal's place and type, and that it can be reached.",
        "note",
        (),
    ),
    "looping-beats-finishing": Entry(
        "outcome",
        "By these rewards it is best never to end an episode, so more training will not help.",
        "Make the way to the goal worth more than any loop. Check the sign of each reward, and "
        "what can be collected twice.",
        "note",
        (),
    ),
    "no-reward": Entry(
        "outcome",
        "The world never pays a reward, so every policy is as good as another.",
        "Check the test that pays the reward, and that its state can be reached.",
        "note",
        (),
    ),
    "discount-too-short": Entry(
        "outcome",
        "The discount is too low for the goal to decide what is done at the start.",
        "Raise the discount.",
        "note",
        (),
    ),
    "discount-missing": Entry(
        "outcome",
        "With no discount and no cost for a step, going round in circles is as good as arriving.",
        "Use a discount below 1, or charge for each step.",
        "note",
        (),
    ),
    "exploration-died": Entry(
        "outcome",
        "Exploring all but stopped before the task was learned.",
        "Let epsilon decay more slowly, to a floor.",
        "note",
        (),
    ),
    "too-little-exploration": Entry(
        "outcome",
        "It explores too little to find the best way.",
        "Begin with a high epsilon, and lower it slowly.",
        "note",
        (),
    ),
    "step-size-too-large": Entry(
        "outcome",
        "The world is random, and the step size keeps the values too noisy to rank the actions.",
        "Use a smaller step size, or one that decays.",
        "note",
        (),
    ),
    "step-size-too-small": Entry(
        "outcome",
        "The step size is too small for the values to settle in this run.",
        "Use a larger step size, or let it decay more slowly.",
        "note",
        (),
    ),
    "too-few-episodes": Entry(
        "outcome",
        "Training ended too soon: the reference learner with the same settings does not get there"
        " by then either.",
        "Train for longer.",
        "note",
        (),
    ),
    "state-not-markov": Entry(
        "outcome",
        "The state does not hold all that decides what happens next.",
        "Put all that matters into the state, and have reset() restore all of it.",
        "note",
        (),
    ),
    "policy-not-optimal": Entry(
        "outcome",
        "The greedy policy is not near-optimal, for no cause that refq could show.",
        "Look at the states where it differs, which the --html page draws.",
        "note",
        (),
    ),
}
