"""A Python part with no source is judged as a port is, from copies of its table."""

from dataclasses import replace
from typing import Any

import numpy as np

from refq.checker.logs.verdict import undecided
from refq.checker.options import Options
from refq.checker.probe.settings import ONE_STEP_SETTINGS
from refq.checker.programs.judging import in_doubt
from refq.checker.programs.playing import Play, Shown
from refq.checker.programs.recognition import judge_play
from refq.checker.report import Report

_ADVICE = "Define it in a file or a notebook, where refq can read it."


def judge_snapshots(seen: dict[str, Any], options: Options) -> Report:
    """`seen` is what `parts.trial.Player.watch` returned."""
    report = _judge(seen, options)
    if report.verdict == "inconclusive":
        report = replace(report, reason=f"{report.reason} {_ADVICE}")
    fact = "It has no source, so it was judged from its table's values."
    return replace(report, facts=[*seen["facts"], fact, *report.facts])


def _judge(seen: dict[str, Any], options: Options) -> Report:
    records, given = seen["records"], seen["settings"]
    # A loop may reset once before it makes its table.
    records = records[next((n for n, r in enumerate(records) if r["tables"] or r["step"]), 0) :]
    if len({np.shape(record["tables"]) for record in records}) != 1 or not records[0]["tables"]:
        return undecided("It has no source, and refq found no table with a usual name in it.")
    if missing := [name for name in ("alpha", "gamma") if name not in given]:
        return undecided(f"It has no source, so its {missing[0]} must be stated.")
    tables = np.array([record["tables"] for record in records], float)
    if not (np.isfinite(tables).all() and (tables != tables[0]).any()):
        return undecided("It has no source, and refq saw no finite change to its table.")
    play = Play("train", ONE_STEP_SETTINGS | given, tables.shape[1:])
    opens = True
    for record, shown in zip(records, tables, strict=True):
        play.shown.append(Shown(shown, len(play.transitions), record["step"] is None))
        if record["step"] is not None:
            step = play.add(*record["step"], first=opens)
            step.is_contrived = bool(step.terminated and seen["may_know_ends"])
            if seen["chooses"]:
                play.note_choice(step)
        else:
            play.close_episode()
        opens = record["step"] is None
    report = judge_play(play, options)
    if "update-mismatch" in report.faults:  # Only its code can show a change that is meant.
        return in_doubt(report, "It has no source, and its values fit no rule that refq knows.")
    return report
