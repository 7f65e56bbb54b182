"""`learn`: check the options, run the seeds, and gather the results."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from numpy.typing import ArrayLike

from refq.errors import InputError, RefusalError
from refq.learners.engine import batches
from refq.learners.engine.job import Job
from refq.learners.engine.results import Measure, Plan, Results
from refq.learners.engine.threads import run_all
from refq.learners.fixed_point import Goal
from refq.learners.options import UNLIMITED, Request, read_count, read_request, read_seeds
from refq.learners.run import Run
from refq.learners.sources import RandomSource
from refq.machine import cores
from refq.model.mdp import MDP

#: Numbers in one result: seeds x (states x actions + checkpoints).
MAX_RESULT_ENTRIES = 10**9


def learn(
    mdp: MDP,
    algorithm: str | Callable[..., Any] = "q-learning",
    *,
    gamma: float,
    steps: int | None = None,
    episodes: int | None = None,
    max_episode_steps: float | None = None,
    alpha: float = 0.1,
    alpha_power: float = 0,
    epsilon: float = 0.1,
    epsilon_power: float = 0,
    epsilon_decay: float = 1,
    epsilon_min: float = 0,
    initial: ArrayLike = 0,
    exploring_starts: bool = False,
    ties: str = "random",
    policy: Any = None,
    seed: int | None = None,
    seeds: Iterable[int] | None = None,
    source: Callable[[int], RandomSource] | None = None,
    history: bool = False,
    checkpoints: int = 0,
    measure: Measure | None = None,
    progress: Callable[[float], object] | None = None,
    threads: int | None = None,
    compiled: bool | None = None,
    **options: Any,
) -> Run:
    """Train a reference learner on a model.

    It needs `steps` or `episodes`, or both, to say how long to learn.

    A seed gives the same result interpreted or compiled, alone or among others, on any number
    of threads.

    Args:
        mdp: The model, as `refq.load` returns it.
        algorithm: A learner's name, such as `q-learning` or `sarsa`, or a step function of your
            own: see `refq.learners.algorithm`.
        gamma: The discount.
        steps: Stop each seed after this many steps.
        episodes: Stop each seed after this many episodes. With both, the first to be reached.
        max_episode_steps: Truncate episodes at this length. By default the
            model's own limit; `math.inf` for none.
        alpha: The step size.
        alpha_power: With w here, a pair's n-th update has step size alpha / n^w. For REINFORCE,
            n counts episodes.
        epsilon: The chance of an action drawn uniformly from all that are available. REINFORCE
            does not use it.
        epsilon_power: With w here, a state's n-th action explores with chance epsilon / n^w.
        epsilon_decay: Epsilon is multiplied by this after each episode.
        epsilon_min: Neither kind of decay takes the chance below this.
        initial: The starting values or logits: a number, or a table in the learned one's shape.
        exploring_starts: Start each episode with a pair drawn uniformly from all that are
            available. REINFORCE and TD take the state, and draw their own action.
        ties: Among equally good actions take a `random` one, or the `first`.
        policy: Act by this policy, and not epsilon-greedily: `"uniform"`, an action's index for
            each state, or (states, actions) chances. An on-policy learner then learns its values.
        seed: The seed of a single run; 0 by default.
        seeds: The seeds of several runs. Results then have a leading axis for the seed.
        source: Makes a generator from a seed, such as `numpy.random.default_rng`, to use in
            place of the built-in one. Such a run is interpreted.
        history: Record every step. Only then does memory grow with the run.
        checkpoints: How many evenly spaced points `Run.curves` has.
        measure: A function from the learned table to a number, for each checkpoint.
            It may be called from several threads.
        progress: Called now and then with the fraction that is done.
        threads: How many seeds run at once when compiled. By default, one for each core.
        compiled: Force or forbid compilation. By default only long runs are compiled.
        **options: The algorithm's own, which are `n`, `lambda_`, `replacing`, `first_visit`,
            `planning_steps`, and REINFORCE's `discount_gradient` and `in_place`.

    Raises:
        InputError: An option is wrong.
        RefusalError: An episode does not end, the values overflow, or the job is past a limit.
    """
    given = dict(locals())
    request, plan, listed = read_request(mdp, given), Plan(given), read_seeds(seed, seeds)
    check_feasible(request, plan, len(listed))
    if source is not None and not callable(source):
        raise InputError("source must make a generator from a seed, as numpy's default_rng does")
    if source and compiled:
        raise InputError("a run with its own source is interpreted: leave out compiled=True")
    threads = cores() if threads is None else read_count("threads", threads, 1)
    history_room = min(batches.MAX_HISTORY_STEPS // len(listed), plan.steps)
    job = Job(request, source, compiled, len(listed) * plan.least_steps, history_room)
    results = Results(Goal.of(request), job, plan, listed, threads)
    run_all(results.train, len(results.batches), threads, progress, lambda: job.is_compiled)
    return results.run(slice(None) if seeds is not None else 0)


def with_defaults(mdp: MDP, given: Mapping[str, Any]) -> dict[str, Any]:
    """Every argument that `learn(mdp, **given)` would have, by name."""
    try:
        bound = inspect.signature(learn).bind(mdp, **given)
    except TypeError as error:
        raise InputError(f"learn {error}") from None
    bound.apply_defaults()
    return bound.arguments


def check_feasible(request: Request, plan: Plan, seeds: int) -> None:
    """Refuse a job that could never finish, or whose result would be too large."""
    mdp, settings = request.mdp, request.settings
    if settings.max_episode_steps == UNLIMITED and not mdp.terminated.any():
        if request.waits_for_the_end:
            raise InputError(
                f"{request.algorithm.name} learns when an episode ends, and none does here: "
                "set max_episode_steps"
            )
        if plan.steps == UNLIMITED:
            raise InputError("no episode of this model ends: give steps, or set max_episode_steps")
    entries = seeds * (mdp.available.size + plan.checkpoints)
    if entries > MAX_RESULT_ENTRIES:
        raise RefusalError(
            f"the result would hold {entries:,} numbers, and the limit is {MAX_RESULT_ENTRIES:,}: "
            "split the seeds over several calls"
        )
    if settings.history and seeds * plan.least_steps > batches.MAX_HISTORY_STEPS:
        raise batches.history_refusal()
