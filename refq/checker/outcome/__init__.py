"""Hold what a program learned against the oracle, in its own world, and say why it fell short.

In the child, with only the standard library: `table` reads the final table, `world` makes the
program's calls into a world to explore, and `gathering` sends both as `evidence`.

In the parent: `standing` measures a table against the oracle, `trials` runs the reference learner,
`causes` names what went wrong, `picture` lays it out, and `explanation` adds all that to a report.
"""
