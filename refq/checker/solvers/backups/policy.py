"""Is the policy greedy for the values, and has policy iteration stopped at a stable one?"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import Any

from refq.checker.read.events import Path
from refq.checker.solvers.backups.choices import Action, Decision, by_line, by_state
from refq.checker.solvers.backups.reading import LOOKED_UP
from refq.checker.solvers.backups.sweep import Doubt, Fault, Sweep, are_cells
from refq.checker.solvers.backups.traced import NOT_LINEAR

Decisions = dict[Path, Decision]
#: For each state, the positions of some actions.
Policy = dict[Path, set[int]]

_NOT_OPTIMAL = "solver-policy-not-optimal"
#: The steps for which an error is taken to build up at most, where no discount bounds them.
_LONGEST_HORIZON = 1000


def lookaheads(sweep: Sweep) -> list[Decisions]:
    """The choices of each line that picks actions. Others compare values for a plot or the like."""
    found = []
    for choices in by_line(sweep.picks):
        states = [state for state in sweep.values if state in sweep.reading.backups]
        decisions = by_state(choices, states) or by_state(choices, list(sweep.values))
        is_choosing = len(choices) > 1 and any(len(choice.options) > 1 for choice in choices)
        is_linear = not any(o.marks & NOT_LINEAR for choice in choices for o in choice.options)
        if decisions and is_choosing and is_linear:
            found.append({state: d for state, d in decisions.items() if state in sweep.backups})
        elif not are_cells(choices) and len(choices) > 1:
            place = choices[0].site.place if choices[0].site else ""
            raise Doubt(f"refq cannot tell which states and actions are compared at {place}.")
    return [decisions for decisions in found if decisions]


def check_stable(sweep: Sweep, decisions: Decisions) -> None:
    """No action is better than the one that was evaluated, and another round changes nothing."""
    reading, site = sweep.reading, next(iter(decisions.values())).choice.site
    worth = _action_values(sweep, decisions)
    slack = sweep.tolerance + 2 * max(decision.choice.slack for decision in decisions.values())
    horizon = 1 / max(1 - sweep.weight, 1 / _LONGEST_HORIZON)
    is_certain = reading.claims_stable and sweep.test is not None
    if (drift := reading.drift or 0.0) > slack:
        said = f"It stops improving, and one more round would move its values by {drift:.3g}."
        if is_certain and drift > slack * horizon:
            raise Fault(_NOT_OPTIMAL, said, site)
        raise Doubt(said)
    if missed := [state for state in sweep.backups if _can_choose(sweep, state, worth)]:
        raise Doubt(f"refq saw no choice of an action for {sweep.cell(missed[0])}.")
    gains = {state: max(values) - sweep.values[state] for state, values in worth.items()}
    if max(map(abs, gains.values())) <= slack:
        return
    if all(abs(min(values) - sweep.values[state]) <= slack for state, values in worth.items()):
        if sweep.speaks_of_costs:
            return
        raise Doubt("It minimises. If it has costs, say so in a name. With rewards, that is a bug.")
    state = max(gains, key=lambda state: abs(gains[state]))
    said = f"{sweep.cell(state)} is {sweep.values[state]:.6g}, and its best action is worth "
    said += f"{max(worth[state]):.6g} where the policy is improved."
    weight = max(action.value.weight for d in decisions.values() for action in d.actions)
    is_discounted = any(math.isclose(sweep.weight, g) and g < 1 for g in sweep.discounts.values())
    if is_discounted and math.isclose(weight, 1) and _rewards_differ(decisions):
        raise Fault("missing-discount", f"Its evaluation applies it, and {said}", site)
    # A policy that mixes its actions, as an epsilon-soft one does, is worth less than its best.
    is_pure = all(any(abs(v - sweep.values[s]) <= slack for v in worth[s]) for s in worth)
    if is_certain and is_pure and gains[state] > slack * horizon:
        raise Fault(_NOT_OPTIMAL, said, site)
    raise Doubt(said)


def _can_choose(sweep: Sweep, state: Path, worth: dict[Path, list[float]]) -> bool:
    """A state with no choice may have one action, if that was at least looked at."""
    looked_at = sweep.reading.unused.values()
    is_alone = any(n.cells == sweep.backups[state].cells for n in looked_at if n.turn)
    return state not in worth and not is_alone and not sweep.stays(state, sweep.backups[state])


def _rewards_differ(decisions: Decisions) -> bool:
    return any(len({round(a.value.reward, 9) for a in d.actions}) > 1 for d in decisions.values())


def _action_values(sweep: Sweep, decisions: Decisions) -> dict[Path, list[float]]:
    """Where each step has the same reward, code may rightly compare the next values alone."""
    rewards = {round(target.reward, 9) for target in sweep.targets}
    options = [action.value for d in decisions.values() for action in d.actions]
    if len(rewards) > 1 or not all(math.isclose(o.weight, 1) and not o.reward for o in options):
        return {state: decision.values for state, decision in decisions.items()}
    return {s: [min(rewards) + sweep.weight * v for v in d.values] for s, d in decisions.items()}


def check_greedy(sweep: Sweep, decisions: Decisions, direction: int) -> bool:
    """Judge the actions that were stored. Say if any were seen."""
    site = next(iter(decisions.values())).choice.site
    where = f"at {site.place}" if site else ""
    own, worst = (_extremes(sweep, decisions, way) for way in (direction or 1, -direction or -1))
    best = _best_by_backups(sweep, decisions, direction) or own
    choices = [decision.choice for decision in decisions.values()]
    policies = list(_stored_policies(decisions))
    for policy, _ in sorted(policies, key=lambda found: not found[1]):
        if not _is_within(policy, own):
            continue
        if state := next((state for state in policy if not policy[state] <= best[state]), None):
            detail = f"Its action for {sweep.cell(state)} is not a best one by its own backups."
            raise Fault(_NOT_OPTIMAL, detail, site)
        if not any(is_label and _is_within(other, own) for other, is_label in policies):
            raise Doubt(
                f"The policy {where} holds each action's position in a list, which may not be "
                "the action's own number. If it is meant to hold actions, that is a bug."
            )
        _check_it_moves_on(sweep, decisions, policy, where)
        return True
    directions = {choice.direction * (direction or 1) for choice in choices}
    is_one_sided = directions == {1} or not _has_symbols(decisions, worst)
    if best == own and is_one_sided and _has_symbols(decisions, own):
        return True
    for policy, _ in policies if direction and 1 not in directions else ():
        # What is the same in every state may be no policy at all.
        is_policy = directions == {-1} or len(set(map(frozenset, policy.values()))) > 1
        if is_policy and _is_within(policy, worst):
            raise Fault(_NOT_OPTIMAL, "It takes a worst action in each state.", site)
    is_stored = sum(bool(choice.stores) for choice in choices) > len(choices) / 2
    if is_stored or best != own or -1 in directions:
        raise Doubt(f"refq cannot tell that the actions that are picked {where} are best ones.")
    return False


def _extremes(sweep: Sweep, decisions: Decisions, direction: int) -> Policy:
    policy = {}
    for state, decision in decisions.items():
        slack = sweep.tolerance + 2 * decision.choice.slack
        bar = max(direction * value for value in decision.values) - slack
        policy[state] = {a.position for a in decision.actions if direction * float(a.value) >= bar}
        if any(direction * constant >= bar for constant in decision.choice.constants):
            policy[state] |= {*range(len(decision.labels))} - {a.position for a in decision.actions}
    return policy


def _best_by_backups(sweep: Sweep, decisions: Decisions, direction: int) -> Policy | None:
    """None if the policy's own lookahead agrees with the values, and so can be trusted."""
    gaps = []
    for state, values in _action_values(sweep, decisions).items():
        decision, value = decisions[state], sweep.values[state]
        # A policy that was only evaluated is worth something between its actions' values.
        low, high = (
            (min if direction <= 0 else max)(values),
            (max if direction >= 0 else min)(values),
        )
        gaps.append(max(low - value, value - high) - 2 * decision.choice.slack)
    if max(gaps) <= sweep.tolerance:
        return None
    for choices in by_line(sweep.maxima):
        backed_up = by_state(choices, list(sweep.values)) or {}
        if all(s in backed_up and backed_up[s].labels == d.labels for s, d in decisions.items()):
            return _extremes(sweep, {state: backed_up[state] for state in decisions}, direction)
    state = list(decisions)[gaps.index(max(gaps))]
    raise Doubt(f"The actions' values that pick its policy do not agree with {sweep.cell(state)}.")


def _check_it_moves_on(sweep: Sweep, decisions: Decisions, policy: Policy, where: str) -> None:
    """With no discount, staying put ties with the best action, and never collects the value."""
    for state, positions in policy.items():
        taken = [a.value for a in decisions[state].actions if a.position in positions]
        is_idle = all(sweep.stays(state, v) and math.isclose(v.weight, 1) for v in taken)
        if taken and is_idle and sweep.values[state] > sweep.tolerance:
            said = f"Its action for {sweep.cell(state)} stays there for ever, for no reward."
            # Within the sweep, refq's extra turn may have broken a tie in another way.
            if decisions[state].choice.is_in_sweep:
                raise Doubt(f"{said} It is picked {where}.")
            raise Fault(_NOT_OPTIMAL, said, decisions[state].choice.site)


def _is_within(policy: Policy, allowed: Policy) -> bool:
    return all(positions <= allowed[state] for state, positions in policy.items())


def _stored(decisions: Decisions) -> Iterator[dict[Path, list[tuple[Any, Any]]]]:
    """For each line that stored something after every choice, its keys and values by state."""
    for site in {site: None for d in decisions.values() for site, *_ in d.stores}:
        stored = {
            state: [(key, value) for at, _, key, value in decision.stores if at is site]
            for state, decision in decisions.items()
        }
        if all(stored.values()):
            yield stored


def _stored_policies(decisions: Decisions) -> Iterator[tuple[Policy, bool]]:
    """Each way of reading what was stored as actions, and whether it names them beyond doubt."""
    is_numbered = all(type(label) is int for d in decisions.values() for label in d.labels)
    # With no loop to name them, actions that differ by state are known only by their positions.
    sizes = {len(decision.labels) for decision in decisions.values()}
    is_labelled = len(sizes) == 1 or all(decision.is_looped for decision in decisions.values())
    namings: list[tuple[Callable[[Action], Any], bool]] = [
        (lambda action: action.label, True),
        (lambda action: action.label[0] if type(action.label) is tuple else None, True),
        (lambda action: action.label[-1] if type(action.label) is tuple else None, True),
        (lambda action: action.position, not is_numbered),
    ]
    for stored in _stored(decisions):
        for form in (_one, _several, _row, _cells_of_row):
            for naming, is_sure in namings:
                policy = {}
                for state, decision in decisions.items():
                    names = [naming(Action(a, at, None)) for at, a in enumerate(decision.labels)]  # type: ignore[arg-type]
                    given = form(stored[state])
                    is_valid = given and all(name in names for name in given)
                    policy[state] = {names.index(name) for name in given} if is_valid else set()
                if all(policy.values()):
                    is_looked_up = all(stores[-1][0] == LOOKED_UP for stores in stored.values())
                    yield policy, is_looked_up or form is _row or (is_sure and is_labelled)


def _one(stores: list[tuple[Any, Any]]) -> list[Any]:
    return [stores[-1][1]]


def _several(stores: list[tuple[Any, Any]]) -> list[Any]:
    value = stores[-1][1]
    return list(value) if isinstance(value, (tuple, str)) else []


def _row(stores: list[tuple[Any, Any]]) -> list[Any]:
    """Probabilities, in a list or a dict."""
    row = stores[-1][1] if type(stores[-1][1]) is tuple else ()
    is_dict = all(type(pair) is tuple and len(pair) == 2 for pair in row)
    return _likeliest(list(row if is_dict else enumerate(row)))


def _cells_of_row(stores: list[tuple[Any, Any]]) -> list[Any]:
    """Probabilities that are stored one at a time, under keys that end in the action."""
    whole = _likeliest(stores)
    return [key[-1] if type(key) is tuple and key else key for key in whole]


def _likeliest(pairs: list[tuple[Any, Any]]) -> list[Any]:
    if not all(type(share) in (int, float, bool) and 0 <= share <= 1 for _, share in pairs):
        return []
    return [key for key, share in pairs if share and share == max(other for _, other in pairs)]


def _has_symbols(decisions: Decisions, allowed: Policy) -> bool:
    """Were arrows or the like stored, each of which can stand for one action wherever it is?"""
    for stored in _stored(decisions):
        meanings: dict[Any, set[Any]] = {}
        for state, stores in stored.items():
            labels = {decisions[state].labels[position] for position in allowed[state]}
            symbol = stores[-1][1]
            meanings[symbol] = meanings.get(symbol, labels) & labels
        is_text = all(isinstance(s, str) or (s and type(s) is tuple) for s in meanings)
        if is_text and all(meanings.values()):
            return True
    return False
