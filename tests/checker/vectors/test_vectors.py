import hashlib
import json
from fractions import Fraction

import numpy as np
import pytest

from refq.checker.catalogue import CATALOGUE
from refq.checker.vectors import build_vectors, to_json
from refq.learners.algorithms import LEARNERS
from tests.checker.vectors import ports, runs

DOCUMENT = json.loads(to_json(build_vectors()))
LEARNING = DOCUMENT["updates"] + DOCUMENT["episodes"]
RUNS = DOCUMENT["runs"]
MODELS = DOCUMENT["models"]
UPDATE_AND_BOUNDARY = ("update-rule", "termination", "truncation", "episode-start")

SOLVER_MISTAKES = {
    "solver-ignores-terminated": ["ignores-terminated"],
    "solver-stops-early": ["span", "no-abs"],
    "solver-values-wrong": ["max-from-zero", "one-outcome-per-next-state"],
    "solver-policy-not-optimal": ["first-of-ties"],
}


def each(vectors):
    return pytest.mark.parametrize("vector", vectors, ids=lambda vector: vector["id"])


def error_in_tolerances(vector, result):
    errors = [np.abs(np.array(result[k], float) - v).max() for k, v in vector["expected"].items()]
    return max(errors) / vector["tolerance"]


def learn(vector, **switches):
    is_run = "/runs/" in vector["id"]
    return runs.Learner(vector, **switches).run() if is_run else ports.learn(vector, **switches)


def digest(vectors):
    numbers = [{k: v for k, v in x.items() if k not in ("description", "catches")} for x in vectors]
    return hashlib.sha256(json.dumps(numbers, sort_keys=True).encode()).hexdigest()[:16]


def solver_passes(vector, **switches):
    values, policy = ports.value_iteration(vector, **switches)
    optimal = all(a in best for a, best in zip(policy, vector["optimal_actions"], strict=True))
    return optimal and error_in_tolerances(vector, values) <= 1


@pytest.mark.parametrize("algorithm", [name for name in LEARNERS if name != "reinforce"])
def test_every_update_and_boundary_fault_is_caught(algorithm):
    faults = {
        id
        for id, entry in CATALOGUE.items()
        if entry.check in UPDATE_AND_BOUNDARY
        and entry.severity == "fault"
        and algorithm in entry.algorithms
    } - {"update-mismatch"}  # It stands for whatever has no name.
    vectors = [vector for vector in LEARNING + RUNS if vector["algorithm"] == algorithm]
    assert {id for vector in vectors for id in vector["catches"]} == faults
    for fault in faults:
        assert any(error_in_tolerances(v, learn(v, fault=fault)) > 1 for v in vectors), fault


@each(LEARNING + RUNS)
def test_a_vector_catches_what_it_lists_by_a_wide_margin(vector):
    for fault in vector["catches"]:
        assert error_in_tolerances(vector, learn(vector, fault=fault)) > 100, fault


@each(LEARNING + RUNS)
def test_exact_values_agree_with_an_independent_learner(vector):
    result = learn(vector, number=lambda x: Fraction(str(x)))
    assert {k: np.array(q).astype(str).tolist() for k, q in result.items()} == vector["exact"]
    assert {k: np.array(q, float).tolist() for k, q in result.items()} == vector["expected"]


@pytest.mark.parametrize("form", ["increment", "average", "fused"])
@pytest.mark.parametrize("number", [np.float32, float])
def test_float32_and_fused_multiply_add_meet_the_contract(number, form):
    results = [ports.learn(vector, number=number, form=form) for vector in LEARNING]
    assert {type(x) for result in results for row in result["q"] for x in row} == {number}
    assert 0 < max(map(error_in_tolerances, LEARNING, results)) <= 1


def test_float32_uses_under_a_tenth_of_a_run_s_tolerance():
    errors = [error_in_tolerances(vector, learn(vector, number=np.float32)) for vector in RUNS]
    assert 1e-4 < max(errors) < 0.1


@each([vector for vector in RUNS if vector["algorithm"] == "q-lambda"])
def test_a_cut_depends_neither_on_ties_nor_on_when_the_code_asks(vector):
    learner = runs.Learner(vector)
    learner.run()
    assert min(before * after for before, after in learner.leads) > 0.01


def test_the_runs_tell_the_variants_apart():
    results = {json.dumps(v["expected"]) for v in RUNS if "/revisit" in v["id"]}
    assert len(results) == sum("/revisit" in vector["id"] for vector in RUNS)


def test_float16_does_not_meet_the_contract():
    assert max(error_in_tolerances(v, ports.learn(v, number=np.float16)) for v in LEARNING) > 1


@each([vector for vector in LEARNING if vector["algorithm"] == "double-q"])
def test_double_q_does_not_depend_on_the_tie_rule(vector):
    class LastOfTies(ports.Learner):
        def next_value(self, t, s, a, s2, a2):
            row = self.tables[t][s2]
            near_best = [b for b, x in enumerate(row) if x >= max(row) - 2 * vector["tolerance"]]
            values = {self.tables[1 - t][s2][b] for b in near_best}
            self.spreads.append(max(values) - min(values))
            return super().next_value(t, s, a, s2, a2)

    learner = LastOfTies(vector)
    learner.spreads = []
    episodes = vector.get("episodes") or [[vector["transition"]]]
    learner.run(episodes)
    steps = [step for episode in episodes for step in episode]
    assert all(x == 0 or s["terminated"] for x, s in zip(learner.spreads, steps, strict=True))


@each(DOCUMENT["episodes"] + RUNS)
def test_episodes_can_be_played_by_an_environment(vector):
    for *steps, last in vector["episodes"]:
        assert last["terminated"] or last["truncated"]
        for step, following in zip(steps, [*steps, last][1:], strict=True):
            assert step["next_state"] == following["state"]
            assert step["next_action"] == following["action"]


@each(MODELS)
def test_a_right_solver_passes_in_float32_and_float64(vector):
    assert solver_passes(vector) and solver_passes(vector, number=np.float32)
    assert ports.policy_iteration_stops(vector, switches_on_ties=False)
    v = [Fraction(x) for x in vector["exact"]["v"]]
    q = ports.backup(vector, v, number=lambda x: Fraction(str(x)))
    assert [[str(x) for x in row] for row in q] == vector["exact"]["q"]
    assert list(q.max(1)) == v


@each(MODELS)
def test_a_model_catches_what_it_lists(vector):
    for fault in vector["catches"]:
        if fault == "solver-does-not-stop":
            assert not ports.policy_iteration_stops(vector, switches_on_ties=True)
        else:
            assert not all(solver_passes(vector, mistake=m) for m in SOLVER_MISTAKES[fault]), fault


def test_every_solver_mistake_is_caught():
    for fault, mistakes in SOLVER_MISTAKES.items():
        listing = [vector for vector in MODELS if fault in vector["catches"]]
        for mistake in mistakes:
            assert not all(solver_passes(vector, mistake=mistake) for vector in listing), mistake


def test_published_vectors_do_not_change():
    """When vectors are added, keep these ids under this digest and give the new ones their own."""
    vectors = LEARNING + MODELS + RUNS
    assert len({vector["id"] for vector in vectors}) == len(vectors)
    assert (digest(LEARNING + MODELS), digest(RUNS)) == ("31d0e7a3dd24f789", "f29a5c70fc217381")


def test_without_the_runs_it_is_byte_for_byte_as_first_released():
    first = {key: value for key, value in build_vectors().items() if key != "runs"}
    first["faults"] = {}  # Their sentences may be reworded.
    assert hashlib.sha256(to_json(first).encode()).hexdigest()[:16] == "bd985be73def0c3c"


def test_the_command_writes_one_algorithm_to_a_file(run_refq, tmp_path):
    assert run_refq("vectors", "--algorithm", "sarsa", "-o", "v.json").returncode == 0
    written = json.loads((tmp_path / "v.json").read_text())
    assert written == build_vectors("sarsa")
    assert {vector["algorithm"] for vector in written["updates"]} == {"sarsa"}


def test_the_command_names_the_algorithms_that_have_vectors(run_refq):
    result = run_refq("vectors", "--algorithm", "reinforce")
    assert (result.returncode, result.stdout) == (2, "")
    assert "one of q-learning, sarsa" in result.stderr
