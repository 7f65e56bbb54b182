"""What the usual names of arguments and variables mean."""

from __future__ import annotations

import functools
import itertools
import re

_ALPHA = "alpha|α|lr|learningrate|learnrate|lrate|stepsize|eta"  # noqa: RUF001
_GAMMA = (
    "rewarddecay|gamma|γ|gama|discount|discountfactor|discountrate|discounting|discountingfactor|df"  # noqa: RUF001
)
_EPSILON = "epsilon|ε|eps|explorationrate|explorerate|exploration|explorationprob(a|ability)?"
_COUNT = "(n|nb|no|num|number|numberof|noof|numof|total|max|train|training)"
_SIZE = "s?(space)?(size|dim|n|count|num)"
_START = "(init|initial|start|starting|max|0)"
_END = "(min|minimum|final|end|floor)"

_ROLES = {
    "env": "env|environment|gymenv|trainenv|world|task|game",
    "env_name": "(env|environment|game)(id|name)",
    "make_env": "(make|create)env|env(fn|factory|maker)",
    "table": "q(table|tab|values|vals|s|matrix|func|function|dict|[1a]|table[1a]|one)?"
    "|q(update|select)|table|values|actionvalues?|theta|logits|preferences|prefs|h",
    "second_table": "q(table)?[2b]|q(two|other|eval|evaluate)",
    "tables": "qtables|tables",
    "counts": "(visit|sa)?counts?|visits|nsa|nvisits",
    "row": "qtm1|qrow|row",
    "next_row": "qt|nextrow|qnextrow|nextq(values|vals|s)|qnext(values|vals)",
    "value": "qsa|qold|oldq|oldvalue|currentq|qcurrent|qvalue|value",
    "next_value": "(max|best)(next|future)q?|(next|future)(max|best)q?|maxq(next|prime)?|qmaxnext",
    "reward": "r|rew|rwd|reward|rt|r1|rtp1|nextreward|immediatereward",
    "terminated": "(is|episode|next)?(terminated?|terminal|term|termination|absorbing)"
    "|(is|next)*(state)?terminal(state)?",
    "done": "(is|episode|next)?(done|over|end|ended|finished|last|final)|d|dones|gameover",
    "truncated": "(is)?(truncated|trunc|truncation|timeout|timedout)",
    "continuing": "notdone|notterminal|nonterminal|continuing|mask",
    "step_discount": "discountt|pcont",
    "trajectory": "trajectory|traj|episode|rollout|episodedata|history",
    "states": "states|observations|statelist",
    "actions": "actions|actionlist|(legal|possible|valid|available|next)(actions|moves)",
    "actions_of": "get(legal|possible|valid|available)?actions|actions?(fn|func|of|for)",
    "rewards": "rewards|rewardlist",
    "alpha": f"{_START}?({_ALPHA}){_START}?",
    "gamma": _GAMMA,
    "lambda": "(td|trace|elig(ibility)?)?(lambda|lam|lambd?|lamda|lmbda?|lmda|lbda?|ld|λ)"
    "(value|val|param|factor)?|(trace|eligibility)decay",
    "epsilon": f"{_START}?({_EPSILON}){_START}?",
    "min_epsilon": f"{_END}({_EPSILON})|({_EPSILON}){_END}",
    "min_alpha": f"{_END}({_ALPHA})|({_ALPHA}){_END}",
    "decay": f"({_EPSILON}|{_ALPHA})?decay(rate|factor)?",
    "episodes": f"{_COUNT}*(episodes?|epochs?|iterations?|iters?|games)(count|num)?|{_COUNT}eps?",
    "episode_steps": "max(episode)?(steps|t|len|length)(perepisode)?|stepsperepisode|horizon",
    "steps": f"{_COUNT}*(steps|timesteps)",
    "n_states": f"{_COUNT}(states?|obs|observations|s)|(state|obs|observation){_SIZE}",
    "n_actions": f"{_COUNT}(actions?|act|a)|(action|act){_SIZE}",
    "observation_space": "(observation|obs|state)space",
    "action_space": "(action|act)space",
    "rng": "rng|generator|randomgenerator|nprandom",
    "seed": "seed|randomseed",
    "info": "info",
    "config": "config|cfg|conf|args|options|opts|settings|(hyper|h)?param(eter)?s|hp",
    "clock": "t|step|timestep|ep|iepisode|episode(idx|index|number|no)",
}
_PATTERNS = {role: re.compile(pattern) for role, pattern in _ROLES.items()}
_SETTINGS = ("alpha", "gamma", "epsilon")
#: Beside a setting's name, these words make it something else.
_OTHER_THINGS = {
    *("decay", "min", "final", "end", "floor", "step", "steps", "delta", "power", "exp"),
    *("greedy", "eval", "test", "target", "baseline", "critic", "value", "v", "w", "b", "plot"),
    *("n", "num", "total", "fraction", "frac", "schedule", "t", "cum", "pow", "running", "sum"),
    *("strategy", "policy", "fn", "func", "scheduler", "type", "method", "mode"),
}
_LETTERS = {"y": "gamma", "g": "gamma", "a": "alpha", "e": "epsilon"}

#: The names of a grid's sizes.
GRID_SIDE = (
    "(n|num)?(rows?|cols?|columns)|(grid|maze|world|board)?(width|height)|(grid|maze|board)size"
)
#: The roles that only an argument can have.
_ARGUMENT_ROLES = {
    "switched_on": "(is|in)?(train|training|learn|learning|explore|exploring)(mode)?",
    "switched_off": "(is)?(eval(uate|uation)?|test(ing)?|greedy|exploit|render|verbose)(mode)?",
    "grid_side": GRID_SIDE,
    "terminals": "(terminal|term|absorbing|end)states|terminals",
    "n": "n|nstep",
    "planning_steps": f"{_COUNT}?(plan|planning|simulated|model)(steps?|updates|iter(s|ations)?|n)"
    f"|{_COUNT}(plan|planning)|planning",
    "policy": "(target|behaviou?r|fixed)?(policy|pi)(fn|func|probs)?",
    "state_values": "v(table|values|s)?|statevalues?|value(function|table|func)",
    "traces": "(e|elig|eligibility)?traces?|elig(ibility|ibilities)?",
    "model": "model",
    "counts": "returns?counts?",
    "sums": "(returns?)?sums?|sum(of)?returns",
}
_ARGUMENT_LETTERS = {"y": "gamma", "g": "gamma", "S": "n_states", "A": "n_actions", "N": "counts"}
#: What names mean to a solver, where `eps` is a tolerance and `r` holds every reward.
_SOLVER_ROLES = {
    "transitions": "p|t|probs?|(state)?(trans(itions?)?|[pt])(prob(s|abilit(y|ies))?)?"
    "(matri(x|ces)|mat|model|table|tensor|kernel|array|dict|sas?|ass)?|dynamics|probabilities"
    "|(env|mdp)p",
    "rewards": "(r|rew|rewards?|c|costs?)(matri(x|ces)|mat|model|table|tensor|vector|array|sas?)?",
    "model": "mdp|model|table",
    "gamma": "gamm?|g|beta|β|disc",
    "tolerance": "(conv(ergence)?|stop(ping)?|err(or)?)?"
    "(theta|θ|a?tol(erance)?|eps(ilon)?|ε|thresh(old)?)|delta|(max)?err(or)?|precision|accuracy",
    "sweeps": "(max(imum)?|n|num)?(of)?(iter(s|ations?)?|its?|sweeps)(max|limit|num|count)?",
    "states": "states|statespace",
    "actions": "actions|actionspace",
    "horizon": "(time)?horizon",
    "policy": "policy|pi",
    "values": "v|values?|value(function|table|func)",
}
#: The roles that mean the same to a solver as to a learner.
_SHARED_ROLES = ("env", "gamma", "n_states", "n_actions", "terminals", "alpha", "episodes")

#: From the earliest to the latest.
_TIMES = (
    "prev|previous|last|old|tm1|from",
    "|current|curr|cur|this|t|0|taken|chosen",
    "1",
    "next|nxt|new|n|prime|p|dash|tp1|t1|2|to|_",
)
_STATE_OR_ACTION = {"state": "state|s|st|obs|observation|ob|o", "action": "action|a|act"}


def squash(name: str) -> str:
    """A name as the patterns spell it: in lower case, without underscores."""
    return name.lower().replace("_", "")


@functools.cache
def role_of(name: str) -> str | None:
    """The role of an argument that is neither a state nor an action."""
    squashed = squash(name)
    exact = (role for role, pattern in _PATTERNS.items() if pattern.fullmatch(squashed))
    # A setting's name may carry one more word, as in `learning_rate_a` or `td_gamma`.
    words = name.strip("_").lower().split("_")
    parts = ["".join(words[1:]), "".join(words[:-1])] if not _OTHER_THINGS & set(words) else []
    loose = (role for role in _SETTINGS for part in parts if _PATTERNS[role].fullmatch(part))
    return next(itertools.chain(exact, loose), None)


def argument_role_of(name: str) -> str | None:
    """The role of a learner's argument that is neither a state nor an action."""
    return role_of(name) or _ARGUMENT_LETTERS.get(name) or _first_match(_ARGUMENT_ROLES, name)


def solver_role_of(name: str) -> str | None:
    """The role of a solver's argument or variable."""
    shared = role_of(name) or _first_match(_ARGUMENT_ROLES, name)
    if role := _first_match(_SOLVER_ROLES, name) or (shared if shared in _SHARED_ROLES else None):
        return role
    return moment[0] if (moment := moment_of(name)) else None


def _first_match(patterns: dict[str, str], name: str) -> str | None:
    squashed = squash(name)
    return next((role for role in patterns if re.fullmatch(patterns[role], squashed)), None)


def moment_of(name: str) -> tuple[str, int] | None:
    """Whether a name is that of a state or an action, and a rank that is higher for later ones."""
    squashed = re.sub("(idx|index|id)$", "", squash(name)) + "_" * name.endswith("_")
    if squashed in ("previous", "prev"):
        return "state", 0
    for kind, noun in _STATE_OR_ACTION.items():
        for rank, time in enumerate(_TIMES):
            if re.fullmatch(f"({time})({noun})|({noun})({time})", squashed):
                return kind, rank
    return None


def setting_of(name: str) -> str | None:
    """`alpha`, `gamma` or `epsilon`, if a variable of this name may hold one."""
    role = _LETTERS.get(name) or role_of(name)
    return role if role in _SETTINGS else None


def is_table_name(name: str) -> bool:
    return role_of(name) in ("table", "second_table", "tables")
