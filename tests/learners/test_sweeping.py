"""Sweeps give what `learn` gives, wherever they run."""

import joblib
import numpy as np
import pytest

import refq
from refq.errors import InputError, RefusalError
from tests.learners.helpers import ragged

GRID = {"algorithm": ["sarsa", "double-q"], "alpha": [0.1, 0.5]}
FIXED = {"gamma": 0.9, "steps": 8000, "seeds": range(5), "checkpoints": 3, "measure": np.nanmax}


def assert_as_learned(trials):
    assert [tuple(trial.options.values()) for trial in trials] == [
        (algorithm, alpha) for algorithm in GRID["algorithm"] for alpha in GRID["alpha"]
    ]
    for options, run in trials:
        direct = refq.learn(ragged(), history=True, compiled=True, **options, **FIXED)
        for name in "seeds", "q", "tables", "steps", "episodes", "mean_return":
            np.testing.assert_array_equal(getattr(run, name), getattr(direct, name))
        np.testing.assert_equal(vars(run.curves), vars(direct.curves))
        np.testing.assert_array_equal(*([h.q for h in each.history] for each in (run, direct)))


@pytest.mark.parametrize("n_jobs", [1, 3])
def test_a_sweep_is_learn_on_every_combination(n_jobs):
    assert_as_learned(refq.sweep(ragged(), GRID, n_jobs=n_jobs, history=True, **FIXED))


def test_a_dask_cluster_gives_identical_results(tmp_path):
    from distributed import Client, LocalCluster

    refq.learn(ragged(), gamma=0.9, steps=1, compiled=True)  # The workers load this from disk.
    local = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        "local_directory": str(tmp_path),
    }
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **local) as cluster,
        Client(cluster) as client,
        joblib.parallel_config(backend="dask"),
    ):
        trials = refq.sweep(ragged(), GRID, history=True, **FIXED)
        executed = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert sum(executed.values()) > 0
    assert_as_learned(trials)


@pytest.mark.parametrize(
    ("grid", "fixed", "message"),
    [
        ({"alpha": 0.1}, {}, "must list"),
        ({"algorithm": "sarsa"}, {}, "must list"),
        ({"alpha": []}, {}, "must list"),
        ({"alpha": [0.1, 7]}, {}, "alpha must be"),
        ({"rate": [0.1]}, {}, "rate"),
        ({"alpha": [0.1]}, {"alpha": 0.2}, "both varied and fixed"),
        ({"seed": [1, 2]}, {}, "seeds="),
        ([0.1], {}, "grid must map"),
        ({}, {"n_jobs": 0}, "n_jobs"),
    ],
)
def test_a_bad_sweep_is_refused_before_any_work(grid, fixed, message):
    with pytest.raises(InputError, match=message):
        refq.sweep(ragged(), grid, gamma=0.9, steps=10**15, **fixed)


def test_a_huge_grid_is_refused():
    with pytest.raises(RefusalError, match="combinations"):
        refq.sweep(ragged(), {"initial": range(10**12)}, gamma=0.9, steps=1)
