"""`sweep`: every combination of some options, over many seeds, wherever joblib can send them."""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from refq.errors import InputError, RefusalError
from refq.learners import learning, options
from refq.learners.algorithms import LEARNERS, find
from refq.learners.engine.job import SMALL_JOB_STEPS
from refq.learners.engine.results import Plan
from refq.learners.learning import learn
from refq.learners.run import Run
from refq.model.mdp import MDP

#: Combinations in one sweep.
MAX_TRIALS = 10**5
_MANAGED = ("seed", "seeds", "threads", "progress")


class Trial(NamedTuple):
    """One point of a sweep.

    Attributes:
        options: The values that the varied options had.
        run: What `learn` returns for them, with a leading axis for the seed.
    """

    options: dict[str, Any]
    run: Run


def sweep(
    mdp: MDP,
    grid: Mapping[str, Iterable[Any]],
    *,
    seeds: Iterable[int] = (0,),
    n_jobs: int = -1,
    **fixed: Any,
) -> list[Trial]:
    """Run `learn` on every combination of the values in `grid`, the last varying fastest.

    The work goes through joblib: to threads by default, and to a cluster inside
    `joblib.parallel_config(backend="dask")`. The results are the same wherever it runs.

    Args:
        mdp: The model.
        grid: Options of `learn`, each with the values to try: `{"alpha": [0.1, 0.5]}`.
        seeds: The seeds of every combination.
        n_jobs: As in joblib, where -1 is every worker.
        **fixed: Options of `learn` that do not vary.
    """
    import joblib

    points, listed = _points(grid, fixed), options.read_seeds(None, seeds)
    if not isinstance(n_jobs, int) or n_jobs == 0:
        raise InputError(f"n_jobs must be a number of workers, or -1 for all, not {n_jobs!r}")
    least_steps = len(listed) * sum(_checked(mdp, fixed | point, len(listed)) for point in points)
    calls = [fixed | point for point in points]
    if least_steps > SMALL_JOB_STEPS:
        calls = [{"compiled": True} | call if _compiles(call) else call for call in calls]
    # Seeds are split only as far as it takes to keep the workers busy.
    size = math.ceil(len(listed) / math.ceil(4 * joblib.effective_n_jobs(n_jobs) / len(points)))
    batches = [listed[first : first + size] for first in range(0, len(listed), size)]
    brake = _Brake()
    try:
        runs = joblib.Parallel(n_jobs, prefer="threads")(
            joblib.delayed(learn)(mdp, seeds=batch, threads=1, progress=brake, **call)
            for call in calls
            for batch in batches
        )
    finally:
        brake.on = True
    return [
        Trial(point, _joined(mdp, runs[k * len(batches) : (k + 1) * len(batches)]))
        for k, point in enumerate(points)
    ]


class _Brake:
    """Stops runs that are left behind by Ctrl-C or an error, since joblib cannot stop a thread."""

    on = False

    def __call__(self, _: float) -> None:
        if self.on:
            raise RefusalError("the sweep was stopped")


def _points(grid: Mapping[str, Iterable[Any]], fixed: Mapping[str, Any]) -> list[dict[str, Any]]:
    if not isinstance(grid, Mapping):
        raise InputError('grid must map options to their values, as {"alpha": [0.1, 0.5]}')
    for name in _MANAGED:
        if name in grid or name in fixed:
            raise InputError(f"sweep sets {name} itself: it takes seeds=[...] and n_jobs=")
    axes = []
    for name, values in grid.items():
        if name in fixed:
            raise InputError(f"{name} is both varied and fixed: leave out one of them")
        listed = isinstance(values, Iterable) and not isinstance(values, str)
        axes.append(list(itertools.islice(values, MAX_TRIALS + 1)) if listed else [])
        if not axes[-1]:
            raise InputError(f"grid[{name!r}] must list the values to try, not {values!r}")
    if math.prod(map(len, axes)) > MAX_TRIALS:
        raise RefusalError(f"the grid has more than {MAX_TRIALS:,} combinations: split it")
    return [dict(zip(grid, values, strict=True)) for values in itertools.product(*axes)]


def _checked(mdp: MDP, given: Mapping[str, Any], seeds: int) -> int:
    """Refuse bad options before any work is done. Returns the least steps that a seed takes."""
    arguments = learning.with_defaults(mdp, given)
    plan = Plan(arguments)
    learning.check_feasible(options.read_request(mdp, arguments), plan, seeds)
    return plan.least_steps


def _compiles(call: Mapping[str, Any]) -> bool:
    """Whether it surely can be compiled. A user's algorithm may not."""
    own = "algorithm" in call and find(call["algorithm"]) not in LEARNERS.values()
    return not (own or call.get("source"))


def _joined(mdp: MDP, runs: Sequence[Run]) -> Run:
    """Runs of different seeds as one."""

    def stacked(parts: Sequence[Any], *names: str) -> dict[str, Any]:
        present = (name for name in names if getattr(parts[0], name) is not None)
        return {name: np.concatenate([getattr(part, name) for part in parts]) for name in present}

    first, curves = runs[0], [run.curves for run in runs]
    return replace(
        first,
        goal=replace(first.goal, mdp=mdp),  # Not the copy that came back from a worker.
        seeds=tuple(seed for run in runs for seed in run.seeds),
        curves=first.curves and replace(first.curves, **stacked(curves, "returns", "measured")),
        history=first.history and [history for run in runs for history in run.history],
        **stacked(runs, "learned", "steps", "episodes", "mean_return", "tables"),
    )
