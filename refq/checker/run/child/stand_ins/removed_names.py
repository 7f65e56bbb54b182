"""Names that numpy 2 and pandas 2 removed, for the subject's code only."""

from __future__ import annotations

import math
import sys
from typing import Any

from refq.checker.run.child.context import Context

_RENAMED = {
    **dict.fromkeys(("Inf", "Infinity", "infty", "PINF"), "inf"),
    **dict.fromkeys(("NaN", "NAN"), "nan"),
    "alltrue": "all",
    "bool8": "bool_",
    "cfloat": "complex128",
    "complex_": "complex128",
    "cumproduct": "cumprod",
    "float_": "float64",
    "int0": "intp",
    "longfloat": "longdouble",
    "mat": "asmatrix",
    "product": "prod",
    "round_": "round",
    "row_stack": "vstack",
    "sometrue": "any",
    "string_": "bytes_",
    "trapz": "trapezoid",
    "uint0": "uintp",
    "unicode_": "str_",
}


def adjust_numpy(context: Context, numpy: Any) -> None:
    present = vars(numpy)
    removed = {
        **{old: present[new] for old, new in _RENAMED.items() if new in present},
        **{kind.__name__: kind for kind in (bool, complex, float, int, object, str)},
        "long": int,
        "unicode": str,
        "math": math,
        "NINF": -math.inf,
        "PZERO": 0.0,
        "NZERO": -0.0,
        "asscalar": lambda array: array.item(),
        "asfarray": lambda a, dtype=float: numpy.asarray(a, dtype),
        "in1d": lambda a, b, **options: numpy.isin(a, b, **options).ravel(),
        "msort": lambda a: numpy.sort(a, axis=0),
    }
    for name in ("RankWarning", "VisibleDeprecationWarning", "ComplexWarning", "AxisError"):
        if moved := getattr(present.get("exceptions"), name, None):
            removed[name] = moved
    if not context.python:
        # `from numpy import *` left these two built-ins alone until numpy 2.
        numpy.__all__ = [name for name in numpy.__all__ if name not in ("max", "min")]
    look_up = present.get("__getattr__")

    def __getattr__(name: str) -> Any:
        if name in removed and not context.is_a_librarys(sys._getframe(1)):
            context.note(f"numpy has removed np.{name}, so it was given its old meaning.")
            return removed[name]
        if look_up is None:
            raise AttributeError(f"module 'numpy' has no attribute {name!r}")
        return look_up(name)

    numpy.__getattr__ = __getattr__


def adjust_pandas(context: Context, pandas: Any) -> None:
    def append(self: Any, other: Any, ignore_index: bool = False, **options: Any) -> Any:
        context.note("pandas has removed DataFrame.append, so it was given its old meaning.")
        rows = other if isinstance(other, list) else [other]
        frames = [
            row if isinstance(row, pandas.DataFrame) else pandas.DataFrame([row]) for row in rows
        ]
        return pandas.concat([self, *frames], ignore_index=ignore_index, **options)

    if not hasattr(pandas.DataFrame, "append"):
        pandas.DataFrame.append = append
