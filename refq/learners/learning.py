"""`learn`: check the options, run the seeds, and gather the results."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from refq.errors import InputError, RefusalError
from refq.learners import loop, options, trainer
from refq.learners.options import UNLIMITED
from refq.learners.run import Curves, Run, softmax_table
from refq.learners.sources import RandomSource
from refq.learners.threads import run_all
from refq.learners.trainer import Job, Trainer
from refq.learners.world import lay_out
from refq.model.mdp import MDP

#: Numbers in one result: seeds x (states x actions + checkpoints).
MAX_RESULT_ENTRIES = 10**9
#: A job of up to this many steps in all is interpreted, and never imports numba.
SMALL_JOB_STEPS = 150_000

Measure = Callable[[NDArray[np.float64]], float]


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
        progress: Called now and then with the fraction that is done.
        threads: How many seeds run at once when compiled. By default, one for each core.
        compiled: Force or forbid compilation. By default only long runs are compiled.

    Raises:
        InputError: An option is wrong.
        RefusalError: An episode does not end, the values overflow, or the job is past a limit.
    """
    if not isinstance(mdp, MDP):
        raise InputError(f"learn takes a model, not {type(mdp).__name__}: pass refq.load(...)")
    settings = options.read_settings(mdp, locals())
    listed = options.read_seeds(seed, seeds)
    plan = _Plan(steps, episodes, checkpoints, measure)
    _check_feasible(mdp, settings, plan, len(listed), history)
    start = options.read_table("initial", initial, mdp)
    reinforce = settings.algorithm == loop.REINFORCE
    job = Job(
        world=lay_out(mdp),
        settings=settings,
        initial=start,
        initial_policy=softmax_table(_spread(mdp, start))[mdp.available]
        if reinforce
        else start[:0],
        source=source,
        history_room=trainer.MAX_HISTORY_STEPS // len(listed) if history else 0,
        patience=_patience(compiled, source, len(listed) * min(plan.steps, plan.episodes)),
    )
    results = _Results(mdp, job, plan, listed)
    threads = None if threads is None else options.read_count("threads", threads, 1)
    run_all(results.train, len(listed), threads, progress, parallel=lambda: job.patience <= 0)
    return results.run(slice(None) if seeds is not None else 0)


class _Plan:
    """When a run stops, and where it pauses to be measured."""

    def __init__(self, steps: Any, episodes: Any, checkpoints: Any, measure: Measure | None):
        self.steps = options.read_limit("steps", steps)
        self.episodes = options.read_limit("episodes", episodes)
        if self.steps == self.episodes == UNLIMITED:
            raise InputError("say how long to learn, with steps or episodes")
        self.unit = "steps" if self.episodes == UNLIMITED else "episodes"
        self.length = getattr(self, self.unit)
        self.checkpoints = min(options.read_count("checkpoints", checkpoints), self.length)
        self.measure = measure
        if measure and not checkpoints:
            raise InputError("measure is called at checkpoints: say how many, as checkpoints=100")

    def marks(self) -> list[int]:
        return [self.length * (k + 1) // self.checkpoints for k in range(self.checkpoints)]

    def stops(self) -> list[tuple[int, int]]:
        """The totals of steps and episodes at which to pause."""
        marks = self.marks() or [self.length]
        return [(m, UNLIMITED) if self.unit == "steps" else (self.steps, m) for m in marks]


def _check_feasible(
    mdp: MDP, settings: loop.Settings, plan: _Plan, seeds: int, history: bool
) -> None:
    if settings.max_episode_steps == UNLIMITED and not mdp.terminated.any():
        if settings.algorithm == loop.REINFORCE:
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
    if history and seeds * min(plan.steps, plan.episodes) > trainer.MAX_HISTORY_STEPS:
        raise trainer.history_refusal()


def _patience(compiled: bool | None, source: object, least_steps: int) -> float:
    """How many steps to interpret. A run counted in episodes may turn out long on the way."""
    if source is not None and not callable(source):
        raise InputError("source must make a generator from a seed, as numpy's default_rng does")
    if source and compiled:
        raise InputError("a run with its own source is interpreted: leave out compiled=True")
    if source or compiled is False:
        return math.inf
    if compiled or least_steps > SMALL_JOB_STEPS or trainer.is_compiled():
        return 0
    return SMALL_JOB_STEPS + 1


def _spread(mdp: MDP, entries: NDArray[np.float64]) -> NDArray[np.float64]:
    """The (states, actions) table that holds these entries for the available pairs."""
    table = np.full(mdp.available.shape, np.nan)
    table[mdp.available] = entries
    return table


class _Results:
    """The arrays of a `Run`, in which each seed fills its own row."""

    def __init__(self, mdp: MDP, job: Job, plan: _Plan, seeds: tuple[int, ...]) -> None:
        self.mdp, self.job, self.plan, self.seeds = mdp, job, plan, seeds
        self.stops = plan.stops()
        double = job.settings.algorithm == loop.DOUBLE_Q
        self.q = np.empty((len(seeds), *mdp.available.shape))
        self.tables = np.empty((len(seeds), 2, *mdp.available.shape)) if double else None
        self.steps = np.zeros(len(seeds), np.int64)
        self.episodes = np.zeros((len(seeds), len(self.stops)), np.int64)
        self.totals = np.zeros(self.episodes.shape)
        self.measured = np.zeros(self.episodes.shape)
        self.histories: list[Any] = [None] * len(seeds)

    def train(self, index: int) -> Iterator[float]:
        """Run one seed, yielding the fraction of it that is done."""
        plan, seed = self.plan, Trainer(self.job, self.seeds[index])
        for point, stop in enumerate(self.stops):
            for _ in seed.train(*stop):
                yield max(seed.clock.steps / plan.steps, seed.clock.episodes / plan.episodes)
            self.episodes[index, point] = seed.clock.episodes
            self.totals[index, point] = seed.clock.total
            if plan.measure:
                self.measured[index, point] = plan.measure(_spread(self.mdp, seed.agent.q))
        if not np.isfinite(seed.agent.q).all():
            raise RefusalError(
                f"the table of seed {seed.seed} overflowed: scale the rewards or alpha down"
            )
        self.steps[index] = seed.clock.steps
        self.q[index] = _spread(self.mdp, seed.agent.q)
        if self.tables is not None:
            self.tables[index] = [_spread(self.mdp, q) for q in seed.agent.double.reshape(2, -1)]
        if self.job.history_room:
            self.histories[index] = seed.agent.history[: seed.clock.steps].view(np.recarray)

    def run(self, which: Any) -> Run:
        """The result for all seeds (a slice), or for one without the leading axis (an index)."""
        plan = self.plan
        with np.errstate(invalid="ignore"):
            mean_return = self.totals[:, -1] / self.episodes[:, -1]
            returns = np.diff(self.totals, prepend=0) / np.diff(self.episodes, prepend=0)
        measured = self.measured[which] if plan.measure else None
        curves = Curves(plan.unit, np.array(plan.marks()), returns[which], measured)
        return Run(
            algorithm=loop.ALGORITHMS[self.job.settings.algorithm],
            seeds=self.seeds,
            q=self.q[which],
            steps=self.steps[which],
            episodes=self.episodes[which, -1],
            mean_return=mean_return[which],
            tables=None if self.tables is None else self.tables[which],
            curves=curves if plan.checkpoints else None,
            history=self.histories[which] if self.job.history_room else None,
        )
