"""Other solvers at their best settings. Each builder yields (setting, prepare) pairs, where
`prepare()` builds what is not timed and returns the timed call, which returns the values."""

from fractions import Fraction
from functools import partial

import numpy as np
from scipy import sparse

TOLERANCE = 1e-6


def quantecon(P, R, gamma, settings):
    from quantecon.markov import DiscreteDP

    n, m = R.shape
    if P.nnz > P.shape[0] * n / 2:
        problem = DiscreteDP(R, P.toarray().reshape(n, m, n), gamma)
    else:
        problem = DiscreteDP(R.ravel(), P, gamma, *np.divmod(np.arange(n * m), m))

    def solve(k):
        method = "pi" if k == "pi" else "mpi"
        return problem.solve(method, epsilon=TOLERANCE, max_iter=10**5, k=k).v

    for k in settings:
        yield ("pi" if k == "pi" else f"mpi, k={k}"), partial(partial, solve, k)


def mdpsolver(P, R, gamma, settings):
    from mdpsolver import model

    n, m = R.shape

    def nested(flat):
        rows = [row.tolist() for row in np.split(flat, P.indptr[1:-1])]
        return [rows[s * m : (s + 1) * m] for s in range(n)]

    data = {"tranMatProbs": nested(P.data), "tranMatColumns": nested(P.indices)}

    def prepare(update):
        solver = model()  # A used solver would start from its last answer.
        solver.mdp(discount=gamma, rewards=R.tolist(), **data)

        def solve():
            solver.solve(algorithm="mpi", tolerance=TOLERANCE, update=update, parIterLim=10)
            return np.array(solver.getValueVector())

        return solve

    for update in settings:
        yield f"mpi, {update}", partial(prepare, update)


def storm(P, R, gamma, settings):
    """The discount is a jump to a sink, and rewards become costs that are never negative."""
    import stormpy
    from stormpy import environments, models

    exact = settings == ["exact"]
    kind = stormpy.Rational if exact else float
    n, m = R.shape

    def numbers(floats):
        if not exact:
            return floats.tolist()
        return [kind(str(Fraction(x).limit_denominator(10**6))) for x in floats]

    jump = np.append(np.full(n * m, 1 - gamma), 1)[:, None]
    moves = sparse.hstack([sparse.vstack([gamma * P, sparse.csr_matrix((1, n))]), jump])
    moves = moves.tocsr().sorted_indices().tocoo()
    builder = stormpy.datastructures.SparseMatrixBuilder[kind](
        *moves.shape, moves.nnz, has_custom_row_grouping=True, row_groups=n + 1
    )
    groups = list(range(0, n * m + 1, m))
    builder.add_next_values(moves.row.tolist(), moves.col.tolist(), numbers(moves.data), groups)
    labels = models.StateLabeling(n + 1)
    for label, state in (("init", 0), ("sink", n)):
        labels.add_label(label)
        labels.add_label_to_state(label, state)
    costs = numbers(np.append(R.max() - R, 0))
    rewards = {"": models.SparseRewardModel[kind](optional_state_action_reward_vector=costs)}
    parts = models.SparseModelComponents[kind](builder.build(), labels, rewards)
    mdp, query = models.SparseMdp[kind](parts), stormpy.parse_property('Rmin=? [F "sink"]')
    environment = environments.exact() if exact else environments.sound()
    if not exact:
        environment.solver().min_max().precision = stormpy.Rational(TOLERANCE)
        environment.solver().min_max().relative_termination_criterion = False

    def solve():
        result = stormpy.model_checking(mdp, query, environment=environment)
        return lambda: [R.max() / (1 - gamma) - float(result.get_value(s)) for s in range(n)]

    yield settings[0], lambda: solve
