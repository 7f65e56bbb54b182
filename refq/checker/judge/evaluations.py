"""Steps with no update and no draw: does it take the best action of the state that it is in?"""

from __future__ import annotations

from refq.checker.judge.assessment import MIN_PATTERN, Assessment
from refq.checker.judge.evidence import show_choice


def check_evaluations(assessment: Assessment) -> None:
    if assessment.checks["greedy-choice"].status == "inconclusive":
        return
    history, pick = assessment.history, min if assessment.on_costs else max
    steps = [(step, step.choice) for step in history.evaluations if step.choice]
    astray = [
        (step, choice)
        for step, choice in steps
        if choice.other_state is not None and step.state in history.actions_taken
    ]
    wrong = [
        (step, choice)
        for step, choice in steps
        if choice.rows[0][step.action] != pick(choice.rows[0].values())
    ]
    if len(astray) >= MIN_PATTERN:
        step, choice = astray[0]
        detail = f"Evaluating in state {step.state}, it read the row of {choice.other_state}."
        assessment.find("greedy-choice-wrong", detail, location=choice.place)
    elif len(wrong) >= MIN_PATTERN:
        step, choice = wrong[0]
        assessment.find("greedy-choice-wrong", show_choice(step, choice), location=choice.place)
