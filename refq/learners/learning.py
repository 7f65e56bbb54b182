"""`learn`: check the options, run the seeds, and gather the results."""

import math
import sys
from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import ArrayLike

from refq.errors import InputError, RefusalError
from refq.learners import options, team
from refq.learners.agent import REINFORCE, Settings
from refq.learners.options import UNLIMITED
from refq.learners.results import Measure, Plan, Results, spread
from refq.learners.run import Run
from refq.learners.sources import RandomSource
from refq.learners.team import Job
from refq.learners.threads import run_all
from refq.learners.world import lay_out
from refq.machine import cores
from refq.model.mdp import MDP
from refq.oracle.gradient import softmax_table

#: Numbers in one result: seeds x (states x actions + checkpoints).
MAX_RESULT_ENTRIES = 10**9
#: A job of up to this many steps in all is interpreted, and never imports numba.
SMALL_JOB_STEPS = 150_000
#: From this many steps on, a job gets a loop compiled for its own algorithm and switches.
LONG_JOB_STEPS = 10**7


def learn(
    mdp: MDP,
    algorithm: str = "q-learning",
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
    discount_gradient: bool = True,
    in_place: bool = False,
    seed: int | None = None,
    seeds: Iterable[int] | None = None,
    source: Callable[[int], RandomSource] | None = None,
    history: bool = False,
    checkpoints: int = 0,
    measure: Measure | None = None,
    progress: Callable[[float], object] | None = None,
    threads: int | None = None,
    compiled: bool | None = None,
) -> Run:
    """Train a reference learner on a model.

    A seed gives the same result interpreted or compiled, alone or among others, on any number
    of threads.

    Args:
        mdp: The model, as `refq.load` returns it.
        algorithm: `q-learning`, `sarsa`, `expected-sarsa`, `double-q` or `reinforce`.
        gamma: The discount.
        steps: Stop each seed after this many steps.
        episodes: Stop each seed after this many episodes. With both, the first to be reached.
        max_episode_steps: Cut episodes at this length, which is no termination. By default the
            model's own limit; `math.inf` for none.
        alpha: The step size.
        alpha_power: With w here, a pair's n-th update has step size alpha / n^w. For REINFORCE,
            n counts episodes.
        epsilon: The chance of an action drawn uniformly from all that are available. REINFORCE
            does not use it.
        epsilon_power: With w here, a state's n-th action explores with chance epsilon / n^w.
        epsilon_decay: Epsilon is multiplied by this after each episode.
        epsilon_min: Neither kind of decay takes the chance below this.
        initial: The starting values or logits: a number, or a (states, actions) table.
        exploring_starts: Start each episode with a pair drawn uniformly from all that are
            available. REINFORCE takes the state, and draws its own action.
        ties: Among equally good actions take a `random` one, or the `first`.
        discount_gradient: REINFORCE weights step t by gamma^t, as the true gradient does.
        in_place: REINFORCE takes probabilities from the logits as they stand during its backward
            pass, not as they were when the episode began.
        seed: The seed of a single run; 0 by default.
        seeds: The seeds of several runs. Results then have a leading axis for the seed.
        source: Makes a generator from a seed, such as `numpy.random.default_rng`, to use in
            place of the built-in one. Such a run is interpreted.
        history: Record every step. Only then does memory grow with the run.
        checkpoints: How many evenly spaced points `Run.curves` has.
        measure: A function from a (states, actions) table to a number, for each checkpoint.
            It may be called from several threads.
        progress: Called now and then with the fraction that is done.
        threads: How many seeds run at once when compiled. By default, one for each core.
        compiled: Force or forbid compilation. By default only long runs are compiled.

    Raises:
        InputError: An option is wrong.
        RefusalError: An episode does not end, the values overflow, or the job is past a limit.
    """
    given = dict(locals())
    settings, plan = options.read_settings(mdp, given), Plan(given)
    reinforce = settings.algorithm == REINFORCE
    listed = options.read_seeds(seed, seeds)
    check_feasible(mdp, settings, plan, len(listed))
    least_steps = len(listed) * plan.least_steps
    start = options.read_table("initial", initial, mdp)
    policy = softmax_table(spread(mdp, start))[mdp.available] if reinforce else np.empty(0)
    world = lay_out(mdp)
    job = Job(
        world=world,
        settings=settings,
        initial=start,
        initial_policy=policy,
        source=source,
        widest=int(np.diff(world.first_pair).max()),
        history_room=min(team.MAX_HISTORY_STEPS // len(listed), plan.steps),
        patience=_patience(compiled, source, least_steps),
        tailored=least_steps >= LONG_JOB_STEPS,
    )
    threads = cores() if threads is None else options.read_count("threads", threads, 1)
    results = Results(mdp, job, plan, listed, threads)
    run_all(results.train, len(results.teams), threads, progress, lambda: job.patience <= 0)
    return results.run(slice(None) if seeds is not None else 0)


def check_feasible(mdp: MDP, settings: Settings, plan: Plan, seeds: int) -> None:
    """Refuse a job that could never finish, or whose result would be too large."""
    if settings.max_episode_steps == UNLIMITED and not mdp.terminated.any():
        if settings.algorithm == REINFORCE:
            raise InputError(
                "REINFORCE learns when an episode ends, and none does here: set max_episode_steps"
            )
        if plan.steps == UNLIMITED:
            raise InputError("no episode of this model ends: give steps, or set max_episode_steps")
    entries = seeds * (mdp.available.size + plan.checkpoints)
    if entries > MAX_RESULT_ENTRIES:
        raise RefusalError(
            f"the result would hold {entries:,} numbers, and the limit is {MAX_RESULT_ENTRIES:,}: "
            "split the seeds over several calls"
        )
    if settings.history and seeds * plan.least_steps > team.MAX_HISTORY_STEPS:
        raise team.history_refusal()


def _patience(compiled: bool | None, source: object, least_steps: int) -> float:
    """How many steps to interpret. A run counted in episodes may turn out long on the way."""
    if source is not None and not callable(source):
        raise InputError("source must make a generator from a seed, as numpy's default_rng does")
    if source and compiled:
        raise InputError("a run with its own source is interpreted: leave out compiled=True")
    if source or compiled is False:
        return math.inf
    if compiled or least_steps > SMALL_JOB_STEPS or "refq.learners.compiled" in sys.modules:
        return 0
    return SMALL_JOB_STEPS + 1
