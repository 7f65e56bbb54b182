"""A learner's run beside the oracle's answer: as text, as JSON and as curves."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from refq.cli import plots, tables
from refq.cli.tables import plain
from refq.display import curve_plots
from refq.display.text import run_length
from refq.learners.fixed_point import Goal
from refq.learners.learning import learn, with_defaults
from refq.learners.options import read_request
from refq.model import MDP
from refq.model.readers.policies import read_policy
from refq.model.states import at_start

#: With more actions than this, the table has a line for each pair.
_SIDE_BY_SIDE = 4


class RunView:
    def __init__(
        self,
        name: str,
        mdp: MDP,
        options: dict[str, Any],
        seeds: range,
        checkpoints: int,
        trace: int,
        progress: Callable[[float], None] | None,
    ) -> None:
        self.name, self.mdp, self.options = name, mdp, options
        self.arguments = dict(options)
        if "policy" in options:
            self.arguments["policy"] = read_policy(mdp, options["policy"])
        self.request = read_request(mdp, with_defaults(mdp, self.arguments))
        self.goal = goal = Goal.of(self.request)
        # Solved first, so that a refusal comes before a long run.
        self.best = at_start(mdp, goal.solution.v)
        watch: Any = {"checkpoints": checkpoints, "measure": goal.error} if checkpoints else {}
        self.run = run = learn(mdp, seeds=seeds, progress=progress, **watch, **self.arguments)
        self.learned = run.probabilities if goal.learns_policy else run.learned
        self.errors = np.array([goal.error(table) for table in run.learned])
        self.worth = None if goal.predicts else goal.worth(run.q[0])
        self.trace = self._first_steps(trace) if trace else None

    def _first_steps(self, steps: int) -> Any:
        """A shorter run of the same seed is the beginning of the longer one."""
        request, whole = self.request, int(self.run.steps[0])
        rerun = partial(learn, self.mdp, seed=self.run.seeds[0], history=True, **self.arguments)
        # Some learners update a step only later on.
        delay = request.options[request.algorithm.window] if request.algorithm.window else 0
        short = rerun(steps=min(steps + delay, whole))
        if request.waits_for_the_end and short.steps:
            short = rerun(episodes=short.history.episode[-1] + 1)
        return short.history[:steps]

    def paragraphs(self) -> list[str]:
        return [self._heading(), self._trace_table(), self._table(), self._summary()]

    def _heading(self) -> str:
        run, options = self.run, self.options
        unchanged = {"alpha_power": 0, "epsilon_power": 0, "epsilon_decay": 1, "epsilon_min": 0}
        names = ["gamma", "alpha", *(["epsilon"] if self.request.settings.explores else [])]
        names += [name for name, default in unchanged.items() if options[name] != default]
        shown = [f"{_spelled(name)} {options[name]:g}" for name in names]
        for name, value in run.options.items():
            if not isinstance(value, bool):
                shown.append(f"{_spelled(name)} {value:g}")
            elif value != self.request.algorithm.defaults[name]:
                shown.append(f"{_spelled(name)} {'on' if value else 'off'}")
        if self.request.settings.follows_policy:
            shown.append(f"policy {plain(options.get('policy', 'uniform'))}")
        settings = ", ".join(shown)
        length = run_length(run.steps.mean(), run.episodes.mean(), run.seeds)
        model = tables.describe(self.name, self.mdp)
        return f"{model}\n{run.algorithm} with {settings}\n{length}"

    def _number(self, value: float, unitless: bool = False) -> str:
        """Four decimals, at ordinary rewards: a learner's later ones are noise."""
        shown = max(min(40 * self.goal.tolerance, 4e-5), self.goal.solution.error_bound)
        return tables.number(value, 4e-5 if unitless else shown)

    def _table(self) -> str:
        mdp, goal = self.mdp, self.goal
        if goal.learns_states:
            return self._state_table()
        learned = np.where(mdp.available, self.learned.mean(axis=0), np.nan)
        actions = [plain(action, 16) for action in tables.action_names(mdp)]
        ours = "chance" if goal.learns_policy else "learned"
        theirs = "Q*" if goal.learns_policy else "oracle"

        def cells(s: int, a: int) -> list[str]:
            return [
                self._number(learned[s, a], goal.learns_policy),
                self._number(goal.solution.q[s, a]),
            ]

        if mdp.n_actions > _SIDE_BY_SIDE:
            pairs = np.argwhere(mdp.available & goal.counted[:, None])

            def pair_row(k: int) -> list[str]:
                s, a = pairs[k]
                return [plain(mdp.states[s]), actions[a], *cells(s, a)]

            header = ["state", "action", ours, theirs]
            return tables.summarised_table(header, len(pairs), pair_row, "<<>>")
        states = np.flatnonzero(goal.counted)

        def row(k: int) -> list[str]:
            both = (cell for a in range(mdp.n_actions) for cell in cells(states[k], a))
            return [plain(mdp.states[states[k]]), *both]

        header = ["state", *(text for name in actions for text in (f"  {name}: {ours}", theirs))]
        return tables.summarised_table(header, len(states), row)

    def _state_table(self) -> str:
        states = np.flatnonzero(self.goal.counted)
        columns = (self.learned.mean(axis=0), self.goal.table)

        def row(k: int) -> list[str]:
            s = states[k]
            return [plain(self.mdp.states[s]), *(self._number(values[s]) for values in columns)]

        return tables.summarised_table(["state", "learned", "oracle"], len(states), row)

    def _summary(self) -> str:
        goal, several = self.goal, len(self.run.seeds) > 1

        def spread(values: Any, unitless: bool = False) -> str:
            low, middle, high = (self._number(f(values), unitless) for f in (min, np.median, max))
            return f"{middle} (median; seeds range from {low} to {high})" if several else middle

        soft = f"the fixed point of exploring at epsilon {goal.epsilon:g}, not Q*"
        oracle = "those of the policy" if goal.predicts else soft if goal.epsilon else "Q*"
        lines = [
            f"The oracle's values are {oracle}.",
            f"{self._error_name().capitalize()}: {spread(self.errors, goal.learns_policy)}",
        ]
        if self.worth is not None:
            policy = "policy" if goal.learns_policy else "greedy policy"
            policy = "epsilon-greedy policy" if goal.epsilon else policy
            whose = f"seed {self.run.seeds[0]}'s" if several else "the"
            worth = "not proven" if np.isnan(self.worth) else self._number(self.worth)
            agreement = [goal.agreement(q) for q in self.run.q]
            lines += [
                f"States, of {goal.counted.sum():,}, whose greedy action is the oracle's: "
                f"{spread(agreement, True)}",
                f"Value of {whose} {policy} at the start: {worth}, "
                f"of a possible {self._number(self.best)}",
            ]
        if self.run.episodes.all():
            lines.append(f"Mean return while learning: {spread(self.run.mean_return)}")
        return "\n".join(lines)

    def _error_name(self) -> str:
        return "mean chance of a worse action" if self.goal.learns_policy else "largest error"

    def _trace_table(self) -> str:
        if self.trace is None:
            return ""
        states, actions = self.mdp.states, tables.action_names(self.mdp)
        chooses_next = (self.trace.next_action >= 0).any()

        def columns(t: int, step: Any) -> dict[str, str]:
            ending = " (end)" if step.terminated else " (cut)" if step.truncated else ""
            shown = {"step": str(t + 1), "state": plain(states[step.state])}
            shown |= {"action": plain(actions[step.action]), "reward": tables.number(step.reward)}
            shown["next state"] = plain(states[step.next_state]) + ending
            if chooses_next:
                known = step.next_action >= 0
                shown["next action"] = plain(actions[step.next_action]) if known else "-"
            if self.run.tables is not None:
                shown["table"] = "AB"[step.table]
            numbers = {"old": step.old, "target": step.target, "TD error": step.target - step.old}
            if self.goal.learns_policy:
                numbers = {"return": step.target, "old logit": step.old}
            numbers |= {"alpha": step.alpha, "new": step.q}
            return shown | {name: tables.number(value) for name, value in numbers.items()}

        rows = [columns(t, step) for t, step in enumerate(self.trace)]
        return tables.format_table([*rows[0]], [[*row.values()] for row in rows]) if rows else ""

    def document(self) -> dict[str, Any]:
        run, goal, curves = self.run, self.goal, self.run.curves
        learned = "v" if goal.learns_states else "q"
        numbers = {
            learned: run.learned,
            "probabilities": self.learned if goal.learns_policy else None,
            "steps": run.steps,
            "episodes": run.episodes,
            "mean_return": run.mean_return,
            "error": self.errors,
            "policy_value": self.worth,
        }
        oracle = {learned: goal.table, "epsilon": goal.epsilon, "start_value": self.best}
        trace = self.trace
        return {
            "version": 1,
            "algorithm": run.algorithm,
            "options": self.options | run.options | {"algorithm": run.algorithm},
            "states": list(self.mdp.states),
            "actions": list(self.mdp.actions),
            "counted": goal.counted,
            "seeds": run.seeds,
            **numbers,
            "oracle": oracle | {"error_bound": float(goal.solution.error_bound)},
            "curves": curves
            and {
                "unit": curves.unit,
                "at": curves.at,
                "returns": curves.returns,
                "error": curves.measured,
            },
            "trace": None
            if trace is None
            else [dict(zip(trace.dtype.names, s, strict=True)) for s in trace.tolist()],
        }

    def plot(self, path: Path) -> None:
        title = f"{self.run.algorithm} on {plain(self.name)}"
        drawing = curve_plots.plot(title, self.run.curves, len(self.run.seeds), self._error_name())
        drawing.axes[0].set_ylim(bottom=0)
        plots.save(drawing, path)


def _spelled(option: str) -> str:
    return option.replace("_", " ").strip()
