"""From Monte Carlo and n-step updates to a `History`.

Each update, or each term of an average, is one of the `credits` to a step in the `timelines`.
`naming` finds each step's cell, and `histories` writes the history.
"""
