"""A progress bar for long jobs."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bar(
    preparing: str, working: str, counted: bool = False
) -> Iterator[Callable[..., None]]:
    """Yield `show(done, total=1)`, which draws on standard error if that is a terminal."""
    if not sys.stderr.isatty():
        yield lambda done, total=1: None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = [*Progress.get_default_columns(), *([MofNCompleteColumn()] if counted else [])]
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(preparing, total=None)
        yield lambda done, total=1: bar.update(
            task, description=working, total=total, completed=done
        )
