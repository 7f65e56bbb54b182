"""Is the policy that it stores greedy for its values?"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import Any

from refq.checker.read.events import Path
from refq.checker.solvers.backups.judging.choices import Decision, by_line
from refq.checker.solvers.backups.judging.model import NOT_OPTIMAL, Decisions, Doubt, Fault, Model
from refq.checker.solvers.backups.tracing.reading import LOOKED_UP, nesting
from refq.checker.solvers.backups.tracing.traced import Traced

#: For each state, the positions of some actions.
Policy = dict[Path, set[int]]


def check_stored(model: Model, direction: int) -> bool:
    """Say if a policy was seen. With no lookahead of its own, it is picked within the backups."""
    within = (model.decisions(choices) for choices in by_line(model.maxima))
    picked = model.lookaheads or [
        each for each in within if each and all(d.choice.stores for d in each.values())
    ]
    try:
        return sum(_check_greedy(model, decisions, direction) for decisions in picked) > 0
    except Fault as fault:
        if len(model.lookaheads) > 1:
            raise Doubt(f"It picks several policies. Of one: {fault.detail}") from None
        raise


def _action_values(model: Model, decisions: Decisions) -> dict[Path, list[float]]:
    """Where each step has the same reward, code may rightly compare the next values alone."""
    rewards = {round(target.reward, 9) for target in model.targets}
    options = [action.value for d in decisions.values() for action in d.actions]
    if len(rewards) > 1 or not all(math.isclose(o.weight, 1) and not o.reward for o in options):
        return {state: decision.values for state, decision in decisions.items()}
    return {s: [min(rewards) + model.weight * v for v in d.values] for s, d in decisions.items()}


def _check_greedy(model: Model, decisions: Decisions, direction: int) -> bool:
    """Judge the actions that were stored. Say if any were seen."""
    site = next(iter(decisions.values())).choice.site
    where = f"at {site.place}" if site else ""
    own, worst = (_extremes(model, decisions, way) for way in (direction or 1, -direction or -1))
    best = _best_by_backups(model, decisions, direction) or own
    choices = [decision.choice for decision in decisions.values()]
    policies = list(_stored_policies(decisions))
    for policy, _ in sorted(policies, key=lambda found: not found[1]):
        if not _is_within(policy, own):
            continue
        if state := next((state for state in policy if not policy[state] <= best[state]), None):
            detail = f"Its action for {model.cell(state)} is not a best one by its own backups."
            raise Fault(NOT_OPTIMAL, detail, site)
        if not any(is_label and _is_within(other, own) for other, is_label in policies):
            said = f"The policy {where} holds each action's position in a list"
            if _are_positions_idle(model, decisions):
                raise Fault(NOT_OPTIMAL, f"{said}, and never turns it into the action.", site)
            raise Doubt(f"{said}. If it is meant to hold the actions' own numbers, that is a bug.")
        _check_it_moves_on(model, decisions, policy, where)
        return True
    directions = {choice.direction * (direction or 1) for choice in choices}
    is_one_sided = directions == {1} or not _has_symbols(decisions, worst)
    if best == own and is_one_sided and _has_symbols(decisions, own):
        return True
    for policy, _ in policies if direction and 1 not in directions else ():
        # What is the same in every state may be no policy at all.
        is_policy = directions == {-1} or len(set(map(frozenset, policy.values()))) > 1
        if is_policy and _is_within(policy, worst):
            raise Fault(NOT_OPTIMAL, "It takes a worst action in each state.", site)
    is_stored = sum(bool(d.stores) for d in decisions.values()) > len(choices) / 2
    if is_stored or best != own or -1 in directions:
        raise Doubt(f"refq cannot tell that the actions that are picked {where} are best ones.")
    return False


def _are_positions_idle(model: Model, decisions: Decisions) -> bool:
    """Each state has its own list of numbers, and nothing goes back to those lists."""
    lists = {tuple(decision.labels) for decision in decisions.values()}
    is_looped = all(decision.is_looped for decision in decisions.values())
    options = [option for decision in decisions.values() for option in decision.choice.options]
    options += [n for n in model.reading.unused.values() if _outermost(n) is _outermost(options[0])]
    own = set.intersection(*({id(store.box) for store in d.stores} for d in decisions.values()))
    used = max((time for box, time in model.reading.last_used.items() if box not in own), default=0)
    is_idle = used < max(option.time for option in options) and not model.reading.is_awaited
    return is_looped and len(lists) > 1 and is_idle


def _outermost(number: Traced) -> object:
    return number.turn and nesting(number.turn)[0].items


def _extremes(model: Model, decisions: Decisions, direction: int) -> Policy:
    policy = {}
    for state, decision in decisions.items():
        slack = model.tolerance + 2 * decision.choice.slack
        bar = max(direction * value for value in decision.values) - slack
        policy[state] = {a.position for a in decision.actions if direction * float(a.value) >= bar}
        if any(direction * constant >= bar for constant in decision.choice.constants):
            policy[state] |= {*range(len(decision.labels))} - {a.position for a in decision.actions}
    return policy


def _best_by_backups(model: Model, decisions: Decisions, direction: int) -> Policy | None:
    """None if the policy's own lookahead agrees with the values, and so can be trusted."""
    gaps = []
    for state, values in _action_values(model, decisions).items():
        decision, value = decisions[state], model.values[state]
        # A policy that was only evaluated is worth something between its actions' values.
        low, high = (
            (min if direction <= 0 else max)(values),
            (max if direction >= 0 else min)(values),
        )
        gaps.append(max(low - value, value - high) - 2 * decision.choice.slack)
    if max(gaps) <= model.tolerance:
        return None
    for choices in by_line(model.maxima):
        backed_up = model.decisions(choices)
        if all(s in backed_up and backed_up[s].labels == d.labels for s, d in decisions.items()):
            return _extremes(model, {state: backed_up[state] for state in decisions}, direction)
    state = list(decisions)[gaps.index(max(gaps))]
    raise Doubt(f"The actions' values that pick its policy do not agree with {model.cell(state)}.")


def _check_it_moves_on(model: Model, decisions: Decisions, policy: Policy, where: str) -> None:
    """With no discount, staying put ties with the best action, and never collects the value."""
    for state, positions in policy.items():
        taken = [a.value for a in decisions[state].actions if a.position in positions]
        is_idle = all(model.stays(state, v) and math.isclose(v.weight, 1) for v in taken)
        if taken and is_idle and model.values[state] > model.tolerance:
            said = f"Its action for {model.cell(state)} stays there for ever, for no reward."
            # Within the sweep, refq's extra turn may have broken a tie in another way.
            if decisions[state].choice.is_in_sweep:
                raise Doubt(f"{said} It is picked {where}.")
            raise Fault(NOT_OPTIMAL, said, decisions[state].choice.site)


def _is_within(policy: Policy, allowed: Policy) -> bool:
    return all(positions <= allowed[state] for state, positions in policy.items())


def _stored(decisions: Decisions) -> Iterator[dict[Path, list[tuple[Any, Any]]]]:
    """For each line that stored something after every choice, its keys and values by state."""
    for site in {site: None for d in decisions.values() for site, *_ in d.stores}:
        stored = {
            state: [(key, value) for at, _, key, value, _ in decision.stores if at is site]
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
    is_offset = all(decision.number(0) for decision in decisions.values())
    namings: list[tuple[Callable[[Decision, int], Any], bool]] = [
        (lambda d, at: d.labels[at], is_labelled),
        (lambda d, at: d.labels[at][0] if type(d.labels[at]) is tuple else None, is_labelled),
        (lambda d, at: d.labels[at][-1] if type(d.labels[at]) is tuple else None, is_labelled),
        (lambda _, at: at, is_labelled and not is_numbered),
        (Decision.number, is_offset),
    ]
    for stored in _stored(decisions):
        for form in (_one, _several, _row, _cells_of_row):
            for naming, is_sure in namings:
                policy = {}
                for state, decision in decisions.items():
                    names = [naming(decision, at) for at in range(len(decision.labels))]
                    given = form(stored[state])
                    is_valid = given and all(name in names for name in given)
                    policy[state] = {names.index(name) for name in given} if is_valid else set()
                if all(policy.values()):
                    is_looked_up = all(stores[-1][0] == LOOKED_UP for stores in stored.values())
                    yield policy, is_looked_up or form is _row or is_sure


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
