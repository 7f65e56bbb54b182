"""The vectors as one versioned document."""

import json
import re
from typing import Any

from refq.checker.catalogue import CATALOGUE
from refq.checker.vectors.cases import EPISODES, UPDATES
from refq.checker.vectors.learning import learning_vector
from refq.checker.vectors.runs import RUNS
from refq.checker.vectors.solving import MODELS, model_vector
from refq.learners.algorithms import VALUE_LEARNERS, one_of

VERSION = 1

_CONTRACT = (
    "A vector passes if every entry of your result is within its tolerance of expected: "
    "abs(yours - expected) <= tolerance. Float32 and fused multiply-add meet this."
)
#: A list or object that holds no other. Every string in one is free of brackets.
_INNERMOST = re.compile(r"[\[{]\n[^\[\]{}]*[\]}]")


def build_vectors(algorithm: str | None = None) -> dict[str, Any]:
    """Every vector, or those of one algorithm and the models, as plain data."""
    chosen: tuple[str, ...] = (*VALUE_LEARNERS, *RUNS)
    if algorithm is not None:
        chosen = (one_of("the algorithm of the vectors", algorithm, chosen),)
    one_step = [name for name in chosen if name not in RUNS]
    vectors = {
        "updates": [learning_vector("update", name, c) for name in one_step for c in UPDATES],
        "episodes": [learning_vector("episodes", name, c) for name in one_step for c in EPISODES],
        # A group of their own, since a reader may expect to know every algorithm in those two.
        "runs": [
            learning_vector("runs", name, case, suffix, **options)
            for name, (cases, variants) in RUNS.items()
            for suffix, options in variants.items()
            for case in cases
            if name in chosen
        ],
        "models": [model_vector(model) for model in MODELS],
    }
    caught = {id for group in vectors.values() for vector in group for id in vector["catches"]}
    faults = {id: entry.sentence for id, entry in CATALOGUE.items() if id in caught}
    header = {"format": "refq-vectors", "version": VERSION, "rounding": _CONTRACT}
    return header | vectors | {"faults": faults}


def to_json(vectors: dict[str, Any]) -> str:
    """JSON with each row of a table, and each transition, on a line of its own."""
    text, faults = json.dumps(vectors, indent=2).split('"faults"')
    return _INNERMOST.sub(lambda m: json.dumps(json.loads(m[0])), text) + f'"faults"{faults}\n'
