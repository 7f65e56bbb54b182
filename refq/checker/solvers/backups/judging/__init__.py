"""Judge a reading: the `form` of its backups, their `convergence`, and then its `policy`, or the
`improvement` of policy iteration. Each raises a `Fault` for what no MDP explains or the program
itself contradicts, and a `Doubt` for what may be meant.
"""
