"""The registry of refq's learners. Importing it loads neither numpy nor numba."""

import inspect
from collections.abc import Callable
from typing import Any

from refq.errors import InputError
from refq.learners.declaration import Algorithm, FixedPoint, declare
from refq.learners.double_q import double_q
from refq.learners.dyna_q import dyna_q
from refq.learners.expected_sarsa import expected_sarsa
from refq.learners.monte_carlo import monte_carlo
from refq.learners.n_step_sarsa import n_step_sarsa
from refq.learners.q_lambda import q_lambda
from refq.learners.q_learning import q_learning
from refq.learners.reinforce import reinforce
from refq.learners.sarsa import sarsa
from refq.learners.sarsa_lambda import sarsa_lambda
from refq.learners.td import td


def declaration(step: Callable[..., Any]) -> Algorithm:
    """What `@algorithm` said of a function. Without it, the function is taken to learn Q*."""
    declared = vars(step).get("declaration")
    return declared or declare(step, step.__name__, FixedPoint.OPTIMAL, {}, None)


_ONE_STEP: tuple[Any, ...] = (q_learning, sarsa, expected_sarsa, double_q)
_OTHERS: tuple[Any, ...] = (
    reinforce,
    td,
    monte_carlo,
    n_step_sarsa,
    sarsa_lambda,
    q_lambda,
    dyna_q,
)

#: Every learner's declaration, by its name.
LEARNERS = {each.name: each for each in map(declaration, _ONE_STEP + _OTHERS)}
#: The names of the one-step learners of action values.
VALUE_LEARNERS = tuple(declaration(step).name for step in _ONE_STEP)
#: Those, and REINFORCE.
ALGORITHMS = (*VALUE_LEARNERS, declaration(reinforce).name)


def find(algorithm: object) -> Algorithm:
    """The declaration of a learner's name, or of a step function."""
    if inspect.isfunction(algorithm):
        return declaration(algorithm)
    if callable(algorithm):
        raise InputError(f"algorithm must be a name or a plain function, not {algorithm!r}")
    return LEARNERS[one_of("algorithm", algorithm, tuple(LEARNERS))]


def one_of(name: str, value: object, choices: tuple[str, ...]) -> str:
    """The choice that a value spells, in any case and with spaces or underscores for dashes."""
    spelled = str(value).lower().replace("_", "-").replace(" ", "-")
    if spelled not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
    return spelled
