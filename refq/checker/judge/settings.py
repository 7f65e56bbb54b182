"""Compare the fitted step size and discount with those the subject was meant to use.

Some faults are right code with other settings. They are named only where the setting is known.
"""

from dataclasses import dataclass, field

import numpy as np

from refq.checker.judge.evidence import show
from refq.checker.trace import Setting, Trace


@dataclass
class Comparison:
    """The settings that a right update would have used, and what follows from the difference."""

    alpha: float | None
    gamma: float
    #: Details by fault id.
    faults: dict[str, str] = field(default_factory=dict)
    doubts: list[str] = field(default_factory=list)


def close(first: float | None, second: float | None) -> bool:
    return first is not None and second is not None and abs(first - second) <= 2e-4 * abs(second)


def compare(trace: Trace, alpha: float | None, gamma: float, algorithm: str | None) -> Comparison:
    """`alpha` is the fitted step size, or None if it changes."""
    result = Comparison(alpha, gamma)
    meant_alpha = _meant(trace.settings.get("alpha"), alpha)
    meant_gamma = _meant(trace.settings.get("gamma"), gamma)
    if meant_gamma is None:
        _doubt_discount(result)
    elif not close(gamma, meant_gamma):
        _judge_discount(trace, result, meant_gamma, meant_alpha, algorithm)
    if meant_alpha is None and close(alpha, 1):
        result.doubts.append(
            "The updates fit a step size of 1. That is right if it is meant, and "
            "step-size-ignored if not. Say which with --alpha."
        )
    elif alpha is not None and meant_alpha is not None and not close(alpha, meant_alpha):
        _judge_step_size(trace, result, alpha, meant_alpha)
    return result


def _meant(setting: Setting | None, fitted: float | None) -> float | None:
    """Of the values held under a setting's names, the fitted one if it is there."""
    if setting is None:
        return None
    values = np.atleast_1d(setting.value)
    values = values[np.isfinite(values)]
    if any(close(fitted, value) for value in (*setting.namesakes, *values[-1:])):
        return fitted
    return float(values[0]) if len(values) else None


def _doubt_discount(result: Comparison) -> None:
    if result.gamma == 0:
        result.faults["missing-bootstrap"] = "The updates fit a discount of 0."
        result.gamma = 1
    elif close(result.gamma, 1) or close(result.gamma, result.alpha):
        fault = "missing-discount" if close(result.gamma, 1) else "step-size-used-as-discount"
        result.doubts.append(
            f"The updates fit a discount of {show(result.gamma)}. That is right if it is meant, "
            f"and {fault} if not. Say which with --gamma."
        )


def _judge_discount(
    trace: Trace, result: Comparison, meant: float, meant_alpha: float | None, algorithm: str | None
) -> None:
    fitted, setting = result.gamma, trace.settings["gamma"]
    if fitted == 0:
        fault = "missing-bootstrap"
    elif close(fitted, 1):
        fault = "missing-discount"
    elif close(fitted, result.alpha) or close(fitted, meant_alpha):
        fault = "step-size-used-as-discount"
    elif setting.source == "guessed" or (setting.source == "found" and _is_held(trace, fitted)):
        return  # The variable that was found is not the discount.
    else:
        fault = "expectation-weights-wrong" if algorithm == "expected-sarsa" else "update-mismatch"
    result.faults[fault] = (
        f"{setting.name or 'gamma'} is {show(meant)}, and the updates fit {show(fitted)}."
    )
    result.gamma = meant


def _judge_step_size(trace: Trace, result: Comparison, fitted: float, meant: float) -> None:
    setting = trace.settings["alpha"]
    detail = f"{setting.name or 'alpha'} is {show(meant)}, and the updates fit {show(fitted)}."
    if close(fitted, 1):
        result.faults["step-size-ignored"] = detail
    elif "step-size-used-as-discount" in result.faults:
        pass  # The two were swapped.
    elif close(fitted, 1 - meant) and setting.source != "guessed":
        result.faults["update-mismatch"] = f"{detail} The weights of old and new look swapped."
    elif _is_held(trace, fitted) or setting.source == "guessed":
        return  # A floor, or another variable.
    elif setting.source == "given":
        result.faults["update-mismatch"] = detail
    else:
        result.doubts.append(f"{detail} If that is meant, say so with --alpha.")
    result.alpha = meant


def _is_held(trace: Trace, value: float) -> bool:
    """Does a variable that is no other setting hold this value?"""
    settings = [np.atleast_1d(setting.value)[0] for setting in trace.settings.values()]
    return any(close(value, c) for c in trace.constants) and not any(
        close(value, s) for s in settings
    )
