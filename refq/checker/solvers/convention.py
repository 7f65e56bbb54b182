"""Work out, by trying, how a solver takes its model and gives its answer."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from refq.checker.solvers import answers, examples
from refq.checker.solvers.answers import Part, worst_entry
from refq.checker.solvers.calls import Call, call_solver
from refq.checker.solvers.layouts import Layout, candidates
from refq.checker.solvers.models import Model, Table
from refq.checker.solvers.recognition import Solver

#: A solver may stop when a sweep changes values by less than this, or than the tolerance it states.
LEAST_TOLERANCE = 0.01


@dataclass(frozen=True)
class Convention:
    """How to use one solver."""

    solver: Solver
    layout: Layout
    #: The one discount to try, or None for several.
    gamma: float | None
    infers_gamma: bool = False
    #: The parts to judge, values before the policy. If there are none, `first` shows why.
    parts: tuple[Part, ...] = ()
    #: Parts that may be wrong values or a broken policy, or may be something else.
    unclear: tuple[Part, ...] = ()
    first: Call = field(default_factory=Call)
    #: Whether its answers show that it reads the model as this layout means it.
    is_confirmed: bool = False

    @property
    def tolerance(self) -> float:
        return max(self.solver.stated("tolerance") or 0, LEAST_TOLERANCE)

    def allowance(self, model: Model) -> float:
        """Stopping at a change of `tolerance` costs values and greedy policy at most this much."""
        return 2 * self.tolerance * model.horizon

    def call(self, model: Model, patience: float = 1.0) -> Call:
        return call_solver(self.solver, self.layout, model, patience)

    def is_right(self, part: Part, call: Call, model: Model) -> bool:
        table = part.read(call.answer, model)
        return bool(table and worst_entry(part, table, model).error <= self.allowance(model))

    def introduction(self, extra_states: int = 0) -> Model:
        model = examples.introduction(extra_states)
        return self.layout.fitted(model if self.gamma is None else model.at(self.gamma))


def find_convention(solver: Solver, gamma: float | None) -> Convention:
    """The first layout on which the solver is right, or else the likeliest."""
    tried: list[Convention] = []
    for layout in candidates(solver):
        # A wrong layout can hang a right solver, so one hang decides nothing. But each is slow.
        endless = [c.layout for c in tried if c.first.is_endless]
        if any(layout.size != ran.size for ran in endless + [c.layout for c in tried if c.parts]):
            break
        if any(layout.transitions == other.transitions for other in endless):
            continue
        for reward_sign, value_sign in _signs(solver, layout):
            signed = replace(layout, reward_sign=reward_sign, value_sign=value_sign)
            tried.append(found := _read_answer(Convention(solver, signed, gamma)))
            if found.first.error:
                break
            right = [found.is_right(p, found.first, found.introduction()) for p in found.parts]
            if right and all(right) and not found.unclear:
                return replace(found, is_confirmed=True)
    tried = [replace(found, is_confirmed=_is_confirmed(found)) for found in tried]
    return max(
        tried, key=lambda c: (c.is_confirmed, bool(c.parts), c.first.is_endless, not c.first.error)
    )


def _signs(solver: Solver, layout: Layout) -> list[tuple[int, int]]:
    """A solver may be given costs, or may make its own out of an environment's rewards."""
    if solver.speaks_of_costs:
        return [(-1, -1), (1, -1), (-1, 1), (1, 1)]
    return [(1, 1), (-1, -1)] + [(1, -1)] * layout.is_gymnasium


def _read_answer(convention: Convention) -> Convention:
    """The convention with the parts of its answer, and with the solver's own discount."""
    layout, found = convention.layout, []
    # Two sizes, so that a history that happens to have an entry per state is not taken for values.
    for model in (convention.introduction(2), convention.introduction()):
        convention = replace(convention, first=(first := convention.call(model)))
        if first.error:
            return convention
        paths = [path for path in first.answer if path not in first.unchanged]
        sign = layout.value_sign
        found.append([answers.recognise(p, first.answer[p], model, sign) for p in paths])
    parts = [part for part in found[1] if part and part in found[0]]
    parts = [part for part in parts if not (layout.evaluates and part.kind == "policy")]
    tables = {p: t for p in parts if p.kind != "unknown" and (t := p.read(first.answer, model))}
    if tables and convention.gamma is None and not convention.solver.takes("gamma"):
        if (gamma := _own_gamma(convention, tables)) is None:
            return convention
        convention, model = replace(convention, gamma=gamma, infers_gamma=True), model.at(gamma)
    right = [part for part in tables if convention.is_right(part, first, model)]

    def is_clear(part: Part) -> bool:
        """A wrong part counts only if it can hardly be anything else."""
        if part.name:
            return part.has_usual_name or (part in right and part.kind != "policy")
        if part.kind == "policy" or part in right or not right:
            return True
        # Most slips leave right the value of an action that ends the episode, or discount it.
        found = answers.entries(part, tables[part], model)
        ratios = [entry.observed / entry.expected for entry in found if entry.expected]
        return any(abs(ratio - factor) < 1e-5 for ratio in ratios for factor in (1, model.gamma))

    # What a method returns counts for more than what it leaves on its object.
    ranked = sorted(
        filter(is_clear, tables),
        key=lambda p: (p.path.startswith("solver"), p not in right, not p.has_usual_name),
    )
    judged = [p for kind in ("V", "Q", "policy") for p in [p for p in ranked if p.kind == kind][:1]]
    unclear = [p for p in parts if p not in judged + right and (not p.name or p.has_usual_name)]
    return replace(convention, parts=tuple(judged), unclear=tuple(unclear))


def _is_confirmed(convention: Convention) -> bool:
    """Whether a wrong answer under this layout is the solver's mistake, and not refq's."""
    solver, layout, model = convention.solver, convention.layout, convention.introduction()
    if not (convention.parts or convention.first.is_endless):
        return False
    # Gymnasium's table has one meaning, unless a setting of the solver's own changes the problem.
    has_setting = any(not role and type(p.default) is float for p, role in solver.arguments)
    is_plain = not (has_setting or solver.is_helper or solver.speaks_of_costs or layout.policy)
    if is_plain and layout.is_gymnasium and not layout.minimises:
        return True
    # Values that are right with no discount, or where nothing is random, also show the layout.
    certain = [[[pair[0]._replace(probability=1.0)] for pair in row] for row in model.rows]
    models = [model, model.at(1), layout.fitted(replace(model, rows=certain))]
    return any(
        convention.is_right(part, convention.call(model), model)
        for part in convention.parts[:1]
        for model in models[: 1 if part.kind == "policy" else None]
    )


def _own_gamma(convention: Convention, tables: dict[Part, Table]) -> float | None:
    """The discount of a solver that takes none: what its answers imply, or else its variable."""
    model = convention.introduction()
    part, table = min(tables.items(), key=lambda item: item[0].kind == "policy")

    def waits(share: float) -> bool:
        choice = convention.layout.fitted(examples.now_or_later(share))
        policy = part.read(convention.call(choice).answer, choice)
        return bool(policy and policy[0].index(max(policy[0])) % 2)

    def exceeds(gamma: float) -> bool:
        found = answers.entries(part, table, model.at(gamma))
        return sum(entry.observed - entry.expected for entry in found) > 0

    gamma = part.kind != "policy" and _bisect(exceeds)
    if gamma and worst_entry(part, table, model.at(gamma)).error < 2 * LEAST_TOLERANCE:
        return gamma
    stated = convention.solver.stated("gamma")
    if stated is not None and 0 <= stated <= 1:
        return stated
    return (part.kind == "policy" and _bisect(waits)) or None


def _bisect(is_below_gamma: Callable[[float], bool]) -> float:
    low, high = 0.0, 1.0
    while high - low > 1e-6:
        middle = (low + high) / 2
        low, high = (middle, high) if is_below_gamma(middle) else (low, middle)
    return round(high, 3 if abs(round(high, 3) - high) < 4e-5 else 5)
