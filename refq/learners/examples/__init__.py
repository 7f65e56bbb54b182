"""The worked examples. Every figure in them is computed by refq's learners and oracle."""

from collections.abc import Callable

from refq.learners.examples import exercises, figures, printed, textbook
from refq.learners.examples.parts import Example, Table

__all__ = ["EXAMPLES", "Example", "Table"]

#: Each example by its name on the command line. Its docstring says what it shows.
EXAMPLES: dict[str, Callable[[], Example]] = {
    example.__name__.replace("_", "-"): example
    for example in (
        printed.empty_table,
        printed.three_updates,
        printed.printed_run,
        printed.comparison,
        printed.many_seeds,
        exercises.discount,
        exercises.sarsa,
        exercises.two_goals,
        exercises.shortest_path,
        exercises.step_size,
        exercises.table_sizes,
        textbook.cliff,
        textbook.maximization_bias,
        figures.random_walk,
        figures.n_step,
        figures.dyna,
    )
}
