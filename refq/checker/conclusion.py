"""From what was observed of a subject to its one report."""

from collections.abc import Callable
from dataclasses import replace

from refq.checker.judge import judge
from refq.checker.judge.rate import RateRuns
from refq.checker.observation import USE_A_LOG, Observation
from refq.checker.probe.traces import Learner, learners_in
from refq.checker.report import WORST_FIRST, Report
from refq.checker.trace import Trace

Prepare = Callable[[Trace], Trace]

_NO_TABLE = (
    "refq saw no table of values change. It watches arrays, lists and dicts that are indexed by "
    f"state and action, so keep the table in one. {USE_A_LOG}"
)
_NO_STEPS = f"It never stepped the environment. Have it take `env`. {USE_A_LOG}"


def conclude(
    observations: list[Observation], algorithm: str | None, prepare: Prepare | None = None
) -> Report:
    """Judge every learner that ran, and let the worst decide."""
    named = [
        part
        for seen in observations
        for part in _judge_observation(seen, algorithm, prepare or (lambda t: t))
    ]
    # Helpers that learn nothing, and the last steps of a run that was stopped, say nothing.
    named = [part for part in named if _has_substance(part[1])] or named[:1]
    # A file that compares algorithms is asked about one of them.
    if asked := [
        part
        for part in named
        if part[1].algorithm == algorithm and "wrong-algorithm" not in part[1].faults
    ]:
        named = [part for part in named if part in asked or "wrong-algorithm" not in part[1].faults]
    name, worst = min(named, key=lambda part: WORST_FIRST.index(part[1].verdict))
    others = dict.fromkeys(
        f"{n}: {r.verdict}" + f" ({r.algorithm})" * bool(r.algorithm) for n, r in named
    )
    if len(others) == 1:
        return worst
    findings = {f.id: f for _, report in [*named, (name, worst)] for f in report.findings}
    facts = [
        f"It has several learners. {'; '.join(others)}. The rest is about {name}.",
        *worst.facts,
    ]
    return replace(worst, findings=list(findings.values()), facts=facts)


def _has_substance(report: Report) -> bool:
    return report.verdict != "inconclusive" or any(
        c.status != "not-exercised" for c in report.checks
    )


def _judge_observation(
    seen: Observation, algorithm: str | None, prepare: Prepare
) -> list[tuple[str, Report]]:
    learners = [learner for recording in seen.recordings for learner in learners_in(recording)]
    rate_runs = [
        found[0] for recording in seen.rate_recordings if (found := learners_in(recording))
    ]
    reports = [
        _judge_learner(learner, rate_runs, seen.first_choices, algorithm, prepare)
        for learner in learners
    ]
    reports = [replace(report, facts=seen.facts + report.facts) for report in reports]
    if seen.report:
        # A fault stands although the subject crashed later. A pass does not.
        failures = [report for report in reports if report.verdict == "fail"]
        stop = {"reason": seen.report.reason, "traceback": seen.report.traceback}
        reports = [replace(report, **stop) for report in failures]  # type: ignore[arg-type]
        reports = reports or [replace(seen.report, facts=seen.facts + seen.report.facts)]
    reason = _NO_TABLE if seen.n_steps else _NO_STEPS
    return [
        (seen.name, r) for r in reports or [Report("inconclusive", reason=reason, facts=seen.facts)]
    ]


def _judge_learner(
    learner: Learner,
    rate_runs: list[Learner],
    first_choices: list[bool],
    algorithm: str | None,
    prepare: Prepare,
) -> Report:
    reports = []
    for table, trace in learner.alternatives:
        runs = [
            prepare(t)
            for run in rate_runs
            for name, t in run.alternatives[:1]
            if set(name.split()) == set(table.split())
        ]
        report = judge(
            prepare(trace),
            algorithm,
            RateRuns(runs[0], runs[1], first_choices) if len(runs) == 2 else None,
        )
        settings = [
            f"Found {setting.name} among its variables, and took it for {role}."
            for role, setting in trace.settings.items()
            if setting.source == "found" and setting.name != role
        ]
        facts = [f"Watched the table `{table}` for {len(trace):,} steps.", *settings, *report.facts]
        reports.append(replace(report, facts=facts))
        if report.verdict == "pass":
            return reports[-1]
    return reports[0]
