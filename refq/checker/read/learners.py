"""The learners in a recording: the tables that hold values, and what is to be said of each."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from refq.checker.history import History
from refq.checker.read import gradients, traces
from refq.checker.read.events import Stream, Write
from refq.checker.read.expressions import Reduction
from refq.checker.read.learner import Learner, Source, faults_of_tables, settings_of
from refq.checker.read.recording import Recording
from refq.checker.read.returns.averages import averages_in
from refq.checker.read.returns.credits import credit_of
from refq.checker.read.returns.episodic import averaging_learner, read_returns
from refq.checker.read.rule import Rule, read_rule
from refq.checker.read.sites import Site
from refq.checker.read.steps import draws, methods
from refq.checker.read.steps.alignment import align
from refq.checker.read.steps.episodes import Episodes
from refq.checker.read.steps.grouping import Rules, models_in, runs_in
from refq.checker.read.steps.layout import Layout
from refq.checker.read.steps.untraced import recover_next_values, recover_zero_maxima
from refq.checker.read.steps.updates import history_of
from refq.checker.read.tables import Table
from refq.checker.read.world import World, find_world, idle_resets, share
from refq.checker.report import Finding

#: The first writes of a window may use values that were computed before it opened.
_WARM_UP = 2
#: The tables in a row that each last one episode, for that to be no accident.
_MIN_RESETS = 4
#: The episodes in a row that take no step, likewise.
_MIN_EMPTY = 10


def learners_in(recording: Recording, given: dict[str, float]) -> list[Learner]:
    """`given` holds the settings that refq passed or the user stated."""
    streams = recording.streams
    unread = traces.restate(streams)
    policies = list(gradients.policies_in(streams))
    logits = {policy.table for policy in policies if policy.is_balanced}
    unread.update(methods.sweeps_in(streams))
    apart = logits | set(unread)
    rules = {stream: list(_rules_in(stream, apart)) for stream in streams}
    if models := models_in(rules):
        rules = {stream: list(_rules_in(stream, apart | models, models)) for stream in streams}
    learners = [_spreading_learner(table, site) for table, site in unread.items()]
    brief: dict[tuple[str, Stream], list[Learner]] = {}
    learners += [_policy_learner(recording, policy, given) for policy in policies]
    learners += filter(None, (averaging_learner(recording, a, given) for a in averages_in(streams)))
    for own in runs_in(rules):
        if learner := _learner(recording, own, given):
            learners.append(learner)
            if learner.history and sum(bool(t.first) for t in learner.history.transitions) == 1:
                brief.setdefault((learner.place, next(iter(own))), []).append(learner)
    for learner in learners if policies else ():
        # State values beside a policy are its baseline.
        returns = learner.history.returns if learner.history else []
        learner.is_marginal |= bool(returns) and returns[0].pair[1] is None
    for first, *others in brief.values():
        if len(others) >= _MIN_RESETS:
            detail = f"Each episode has a new {first.name}."
            for learner in (first, *others):
                learner.findings.append(Finding.of("table-reset", detail, location=first.place))
                learner.doubt = f"{detail} That is right only if each is a run of its own."
    return learners


def _spreading_learner(table: Table, site: Site) -> Learner:
    return Learner(table.name, site.place, doubt=methods.SPREAD, departs=True, update=site.code)


def _policy_learner(
    recording: Recording, policy: gradients.Policy, given: dict[str, float]
) -> Learner:
    learner = Learner(policy.table.name, policy.site.place, is_marginal=not policy.is_balanced)
    if policy.is_online:
        learner.doubt = "Its logits move inside episodes, as an actor-critic's do."
        learner.departs = True
    else:
        learner.rollouts = policy.rollouts
        learner.settings = settings_of(recording, policy.table, given)
    return learner


def _rules_in(
    stream: Stream, apart: set[Table], models: frozenset[Table] = frozenset()
) -> Iterator[Rule]:
    seen: Counter[Table] = Counter()
    for write in stream.events:
        if not isinstance(write, Write) or write.cell.table in apart:
            continue
        if write.axis == write.cell.table.axis:
            rule = read_rule(write, models)
            seen[rule.table] += write.is_update
            is_whole = rule.is_well_formed and (rule.kept or rule.alpha_name)
            # Until a table's first update, a list of its values may pass for a table of its own.
            is_whole = is_whole and all(table.is_learned for table, _ in rule.next_rows())
            if write.is_update and (seen[rule.table] > _WARM_UP or is_whole):
                yield rule


def _learner(recording: Recording, own: Rules, given: dict[str, float]) -> Learner | None:
    rules = [rule for found in own.values() for rule in found]
    # A target that always reads its own cell is no accident of a step that stays in place.
    if all(rule.is_ambiguous or not rule.next for rule in rules if rule.write.was_stored):
        for rule in rules:
            rule.is_ambiguous &= not rule.write.was_stored
    recover_next_values(rules)
    world = find_world(rules, list(own))
    for stream, found in own.items() if world is None else ():
        recover_zero_maxima(stream, found)
    layout = Layout(rules)
    if not _holds_values(layout, rules, world is not None):
        return None
    main = Counter(rule.write.site for rule in rules).most_common(1)[0][0]
    learner = Learner(rules[0].table.name, main.place)
    typical = next(rule for rule in reversed(rules) if rule.write.site is main)
    learner.update = f"{main.text} = {typical.expansion.text(typical.write.expression)}"
    if len({stream.thread for stream in own}) > 1:
        learner.doubt = "Several threads update one table, so refq cannot tell what each one read."
        return learner
    others = {table for rule in rules for table, _ in rule.next_rows() if table.is_learned}
    if layout.has_actions and (others := others.difference(layout.tables)):
        learner.doubt = f"Its next values come from {others.pop().name}, which is learned apart."
        return learner
    if stray := traces.misapplied([rule.write for rule in rules]):
        assert stray.error
        cell = traces.cell_of(stray.error, stray.cell.table)
        detail = (
            f"{stray.site.text} is moved by the error of {cell and cell.site and cell.site.text}."
        )
        learner.findings.append(Finding.of("updates-wrong-cell", detail, location=stray.site.place))
        return learner
    for table, site in recording.borrowed.items():
        if share(_looks_ahead_in(table, rule) for rule in rules) > 0.5:
            detail = (
                f"{table.name}'s update subtracts the value in {learner.name}, and not its own."
            )
            learner.findings.append(
                Finding.of("double-q-tables-mixed", detail, location=site.place)
            )
            return learner
    if methods.learns_from_returns(layout, world, own):
        ahead = {table for rule in rules for table, _ in rule.next_rows()}
        learner.is_marginal = not layout.has_actions and ahead.isdisjoint(layout.tables)
        credits = {stream: list(map(credit_of, found)) for stream, found in own.items()}
        read_returns(recording, learner, layout, credits, given)
        learner.doubt = learner.doubt or methods.change_of_rule(layout, own)
        # A reward that is shaped from two positions in a row only looks like a sum over steps.
        if learner.history or methods.lag(layout, own) != 1:
            return learner
    if methods.takes_several_states(layout, world, rules):
        learner.doubt, learner.is_marginal, learner.departs = methods.SEVERAL_STATES, True, True
        return learner
    stretches, is_late = align(layout, world, methods.with_plain_stores(layout, own))
    episodes = Episodes(stretches, world)
    if layout.has_actions and episodes.is_in_order:
        draws.note_choices(layout, stretches)
    settings = settings_of(recording, layout.tables[0], given)
    learner.history = history = history_of(layout, rules, stretches, episodes, settings, is_late)
    history.sees_states = episodes.sees_states
    history.fractions = recording.scopes[layout.tables[0]].fractions
    learner.source = Source(layout, world, stretches, episodes)
    if world and layout.has_actions:
        history.evaluations = draws.evaluations(layout, world, episodes.labels, recording.streams)
    learner.is_marginal = not (layout.has_actions or any(rule.next for rule in rules))
    samples = (s.samples_between([rule.write for rule in found]) for s, found in own.items())
    learner.is_marginal |= not (world or episodes.is_in_order or any(samples))
    learner.doubt = methods.change_of_rule(layout, own)
    learner.departs = learner.doubt is not None
    learner.doubt = learner.doubt or methods.doubt_about_order(stretches, episodes)
    learner.findings = list(faults_of_tables(recording, layout, learner.place))
    if trace := traces.lone_trace([rule.write for rule in rules]):
        detail = f"{trace.table.name} holds traces, and each error moves only the pair just taken."
        learner.findings.append(Finding.of("traces-not-applied", detail, location=learner.place))
    learner.findings += _empty_episodes(history, world, own)
    call = next((m.step.call for stretch in stretches for m in stretch.moves if m.step), None)
    learner.facts.append(
        f"The world is `{call.site.text}` at {call.site.place}."
        if call
        else "No call returns its rewards, so refq checked the rule and the order of the states."
    )
    if replays := sum(len(stretch.replays) for stretch in stretches):
        learner.facts.append(f"{replays:,} of the updates replay earlier steps.")
    return learner


def _empty_episodes(history: History, world: World | None, own: Rules) -> list[Finding]:
    """As where `done` is still up from the first episode."""
    is_single = len(own) == 1 and not any(step.last for step in history.transitions[:-1])
    resets = idle_resets(next(iter(own)), world) if world and is_single else []
    if len(resets) < _MIN_EMPTY:
        return []
    detail = "After its first episode it resets again and again, and takes no step."
    return [Finding.of("episodes-leak", detail, location=resets[0].site.place)]


def _looks_ahead_in(table: Table, rule: Rule) -> bool:
    """Does a value of this other table go into the target, where none of its own does?"""
    is_lost = rule.next is None or not rule.next.cells
    return is_lost and table in rule.write.expression.tables


def _holds_values(layout: Layout, rules: Sequence[Rule], has_world: bool) -> bool:
    """Smoothed curves, sums of rewards and a world's own physics are written much like updates."""
    if all(map(_marks_a_trace, rules)):
        return False
    if layout.has_actions:
        return len(rules[0].write.cell.path) > 1
    cells = {rule.write.cell.path for rule in rules}
    read = {
        cell.path
        for rule in rules
        if rule.next
        for cell, _ in rule.next.cells
        if cell.path != rule.write.cell.path
    }
    if len(cells | read if has_world else cells) < 2 or (
        rules[0].table.is_of_objects
        and len(rules[0].write.cell.path) == 1
        and not (read or has_world)
    ):
        return False
    if any(isinstance(term.node, Reduction) for rule in rules for term in rule.expansion.values):
        return bool(read)
    is_averaged = any(
        (rule.kept or _reads_its_cell(rule)) and rule.reward is not None for rule in rules
    )
    if not is_averaged or len(rules) < 2 * len(cells):
        return False
    paths = [rule.write.cell.path for rule in rules]
    is_chained = (
        share(
            rule.next.cells[0][0].path in (before, after)
            for before, rule, after in zip(paths, rules[1:], paths[2:])
            if rule.next and rule.next.cells
        )
        >= 0.5
    )
    is_paid = has_world and any(True for rule in rules for _ in rule.rewards())
    is_paid |= any(rule.sums_rewards for rule in rules)
    return is_chained or is_paid or all(r.is_well_formed and 0 <= r.kept < 1 for r in rules)


def _reads_its_cell(rule: Rule) -> bool:
    return any(getattr(t.node, "path", None) == rule.write.cell.path for t in rule.expansion.values)


def _marks_a_trace(rule: Rule) -> bool:
    """As `z = decay * z + 1` does."""
    paths = {getattr(term.node, "path", None) for term in rule.expansion.values}
    added = [term.weight * term.node.value for term in rule.expansion.addends]
    return paths == {rule.write.cell.path} and added == [1] and not any(rule.rewards())
