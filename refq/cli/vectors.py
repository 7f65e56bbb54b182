"""`refq vectors`: write the test vectors."""

from pathlib import Path
from typing import Annotated

import typer

from refq.learners.algorithms import LEARNERS

_NAMES = ", ".join(name for name in LEARNERS if name != "reinforce")


def command(
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Write here, not to standard output."),
    ] = None,
    algorithm: Annotated[
        str | None,
        typer.Option(metavar="NAME", help=f"Only this learner: {_NAMES}."),
    ] = None,
) -> None:
    """Write test vectors, as JSON, for a learner or solver in any language."""
    from refq.checker.vectors import build_vectors, to_json
    from refq.files import VECTORS, check_output, replacing

    check_output(output, "--output", VECTORS)
    text = to_json(build_vectors(algorithm))
    if output is None:
        print(text, end="")
        return
    with replacing(output) as path:
        path.write_text(text, encoding="utf-8")
