"""Which one rule reproduces every update inside an episode?"""

from __future__ import annotations

from refq.checker.judge.assessment import MIN_PATTERN, Assessment, stores_reward
from refq.checker.judge.fit import follows, report_fit
from refq.checker.judge.forms import FORMS, REFERENCE
from refq.checker.judge.misfit import report_misfit


def check_rule(assessment: Assessment) -> None:
    history, inner = assessment.history, assessment.inner_updates
    read = [update for update in history.updates if update.reading]
    if rounded := [u for u in read if u.reading and u.reading.computed is not None]:
        assessment.find_in("integer-table", rounded)
    bare = [u for u in read if stores_reward(u) and not u.transition.terminated]
    if bare and inner:
        right = {"alpha": inner[0].alpha, "gamma": inner[0].gamma}
        assessment.find_in("first-visit-stores-reward", bare, right=right)
    forms = [form for form in FORMS if all(form.is_read_in(u) for u in inner if u.reading)]
    fits = ((form, rule) for rule in assessment.candidates for form in forms)
    fit = next((f for f in fits if all(follows(history, update, *f) for update in inner)), None)
    if inner and fit:
        report_fit(assessment, *fit)
    elif inner and forms:
        report_misfit(assessment, forms[0])
    # Where an episode ends, a misplaced bracket may be gone with the next value.
    wrong = [u for u in read if not any(form.is_read_in(u) for form in (REFERENCE, *forms[:1]))]
    if wrong and not (forms and assessment.findings):
        wrong.sort(key=lambda update: bool(update.transition.terminated))
        assessment.find_in("update-mismatch", wrong, check="termination" if forms else None)
    if len(inner) < MIN_PATTERN:
        reason = f"Only {len(inner)} of the updates seen look ahead to a next state."
        assessment.mark("update-rule", "inconclusive", reason)
