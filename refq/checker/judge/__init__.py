"""The one judge: replay each update of a `History` with its settings, and compare.

`cells` asks where updates land, `forms` how they combine their values, `settings` with which step
size and discount, `targets` which next value they use, and `endings` what they do where an episode
ends. `traces`, `returns`, `visits` and `means` judge credit over several steps. `greedy` and
`exploration` judge the actions. It needs only the standard library.
"""

from __future__ import annotations

from refq.checker.history import History
from refq.checker.judge.assessment import Assessment
from refq.checker.judge.cells import check_cells
from refq.checker.judge.endings import check_endings
from refq.checker.judge.exploration import check_exploration
from refq.checker.judge.greedy import check_greedy
from refq.checker.judge.planning import check_planning
from refq.checker.judge.returns import check_returns
from refq.checker.judge.rewards import check_rewards
from refq.checker.judge.settings import check_settings
from refq.checker.judge.targets import check_rule
from refq.checker.judge.traces import check_traces
from refq.checker.report import Report


def judge(history: History, algorithm: str | None = None) -> Report:
    """Judge one learner. `algorithm` is what the user says that it should be."""
    assessment = Assessment(history, algorithm)
    if history.returns:
        check_returns(assessment)
        check_greedy(assessment)
        check_exploration(assessment)
    elif check_cells(assessment):
        check_rule(assessment)
        check_settings(assessment)
        check_rewards(assessment)
        check_endings(assessment)
        if history.has_traces:
            check_traces(assessment)
        check_planning(assessment)
        check_greedy(assessment)
        check_exploration(assessment)
    if algorithm and assessment.name not in (None, algorithm):
        assessment.find("wrong-algorithm", f"They are {assessment.name}, not {algorithm}.")
    return assessment.report()
