"""Judge a program that solves a model of its own, from its backups. This runs in the child.

The program runs as it is until a loop of sweeps is about to end. `loops` then lets it make one more
sweep, over a table of `traced` numbers, and `hooks` follows those through arrays and calls. So
the backups are read at the final values, at the cost of one sweep. The table is then put back, and
the code that picks a policy is read too. `values` and `policy` judge that `reading`.
"""
