"""How large a model may be for an answer in formulas."""

import math

from refq.errors import RefusalError
from refq.model import MDP
from refq.oracle.symbolic.choices import Choices

MAX_STATES = 1_000
MAX_OUTCOMES = 20_000
MAX_RANDOM_STATES = 150
MAX_DIGITS = 1_000
MAX_TERMS = 20_000
MAX_ALL_TERMS = 500_000

INSTEAD = "solve it for one setting at a time, exactly (--exact) or in floats"


def check_model_size(mdp: MDP) -> None:
    require(mdp.n_states, MAX_STATES, "states")
    require(len(mdp.probability), MAX_OUTCOMES, "outcomes")


def check_formula_size(choices: Choices) -> None:
    """Each state with chance in it can add to the degree, and its denominator to each number."""
    denominators = [
        math.lcm(*(int(p.q) for choice in row.values() for p in choice.successors.values()))
        for row in choices
    ]
    require(sum(d > 1 for d in denominators), MAX_RANDOM_STATES, "states with a random outcome")
    digits = math.ceil(sum(map(math.log10, denominators)))
    require(digits, MAX_DIGITS, "digits in the product of its states' common denominators")


def require(size: int, limit: int, what: str) -> None:
    if size > limit:
        raise RefusalError(
            f"this model has {size:,} {what} and the limit for formulas is {limit:,}; {INSTEAD}"
        )


def check_terms(terms: int, formulas: int = 1) -> None:
    """Formulas grow during a solve, and are stopped as soon as they are too long."""
    if terms > MAX_TERMS or terms * formulas > MAX_ALL_TERMS:
        raise RefusalError(
            f"the formulas have grown to {terms:,} terms each, and the limits are {MAX_TERMS:,} "
            f"each and {MAX_ALL_TERMS:,} in all; put numbers in place of some symbols"
        )
