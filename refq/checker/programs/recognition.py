"""Tell from the changes to a program's table what kind of learner it is, and judge it as that."""

from dataclasses import replace

import numpy as np

from refq.checker.judge import judge
from refq.checker.logs.verdict import undecided
from refq.checker.options import Options
from refq.checker.programs.gradients import judge_gradients, moves_logits
from refq.checker.programs.judging import has_aliased_rows, in_doubt, judge_one_step
from refq.checker.programs.matching import AT_ONCE, changes
from refq.checker.programs.planning import judge_planning, plans_once
from refq.checker.programs.playing import Play
from refq.checker.programs.returns import history_of_returns
from refq.checker.programs.traces import has_traces, judge_traces
from refq.checker.report import Check, Finding, Report


@np.errstate(all="ignore")
def judge_play(play: Play, options: Options) -> Report:
    """The verdict on one run."""
    if not any(play.changed):
        return undecided("The table never changed. Send it as it stands with every message.")
    options = replace(options, alpha=play.settings["alpha"], gamma=play.settings["gamma"])
    if any(change.strays for change in changes(play, AT_ONCE)):
        if has_aliased_rows(play):
            return Report.from_checks([Check("update-rule", "fail")], [Finding.of("aliased-rows")])
        if moves_logits(play):
            return judge_gradients(play, options)
        if has_traces(play):
            return judge_traces(play, options)
        if plans_once(play):
            return judge_planning(play, options)
        if history := history_of_returns(play):
            return replace(judge(history, options.algorithm), update=None)
    report = judge_one_step(play, options)
    if report and play.takes and not options.algorithm:
        doubt = (
            f"It takes {play.takes[0]}, and yet each step updates only its own pair, as "
            f"{report.algorithm} does. If that is meant, say so with --algorithm."
        )
        return in_doubt(report, doubt)
    return report
