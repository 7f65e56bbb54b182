"""The learners that learn from returns, by steps towards them or by their means."""

from __future__ import annotations

from collections.abc import Sequence

from refq.checker.history import Return
from refq.checker.read.learner import Learner, aliasing, faults_of_tables, settings_of
from refq.checker.read.recording import Recording
from refq.checker.read.returns.averages import Averages
from refq.checker.read.returns.credits import Credits
from refq.checker.read.returns.histories import history_of_returns
from refq.checker.read.rule import read_rule
from refq.checker.read.steps import methods
from refq.checker.read.steps.layout import Layout
from refq.checker.report import Finding


def read_returns(
    recording: Recording,
    learner: Learner,
    layout: Layout,
    credits: Credits,
    given: dict[str, float],
) -> None:
    if (found := history_of_returns(layout, credits)) is None:
        learner.doubt = methods.NO_STEPS
        return
    learner.history, origin = found
    table = next(iter(credits.values()))[0].cell.table
    learner.history.settings = settings_of(recording, table, given)
    learner.is_marginal &= not _credits_whole_episodes(learner.history.returns)
    learner.facts.append(origin)
    learner.findings += faults_of_tables(recording, layout, learner.place)


def _credits_whole_episodes(returns: Sequence[Return]) -> bool:
    """A model's average reward, or a total by starting state, is written much like a value."""
    has_several = len({id(each.episode) for each in returns}) < len(returns)
    return has_several and all(each.taken == len(each.episode) for each in returns)


def averaging_learner(
    recording: Recording, averages: Averages, given: dict[str, float]
) -> Learner | None:
    """Rewards are summed for many reasons, so it is a learner only if it sums them by state."""
    credits = [credit for found in averages.credits.values() for credit in found]
    writes = [write for write in averages.writes if write.axis == write.cell.table.axis]
    layout = Layout([read_rule(write) for write in writes] or [credit.rule for credit in credits])
    site = credits[-1].rule.write.site
    learner = Learner(layout.tables[0].name, site.place, update=site.code)
    learner.is_marginal = not (writes and layout.tables[0].has_actions)
    read_returns(recording, learner, layout, averages.credits, given)
    if learner.history is None or learner.is_marginal:
        learner.history, learner.doubt = None, methods.NO_STEPS
        return learner if writes else None
    learner.findings += aliasing(averages.table, learner.place)
    learner.history.miscount = averages.miscount
    learner.doubt, learner.is_marginal = averages.doubt, not averages.quotients
    if averages.adds_shares:
        learner.findings.append(Finding.of("old-value-not-subtracted", location=site.place))
    return learner
