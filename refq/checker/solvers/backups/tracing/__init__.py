"""Read one sweep of a solver. The rest of the program runs as it is.

When a loop of sweeps is about to end, `loops` lets it make one more `sweep`, over a table of
`traced` numbers, which `hooks` follows through arrays and calls. So the backups are read at the
final values. The table is then put back, and the code that picks a policy is read too. Policy
iteration goes on to the trials of `rounds`. All that is noted is in a `reading`.
"""
