"""Files that a slip makes mean something else are refused, and near forms are read."""

import json

import numpy as np
import pytest

import refq
from refq import InputError, RefusalError, worlds
from refq.model.readers import json_format
from refq.model.readers.policies import read_policy
from tests.model.helpers import read_q_table

HEADINGS = "state,action,next_state,probability,reward,terminated\n"


@pytest.fixture
def file(tmp_path):
    def file(name, text):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return str(tmp_path / name)

    return file


@pytest.mark.parametrize(
    ("meant", "typed"), [("1.50", "1.5"), ("broken", "brokn"), ("broken", "borken")]
)
def test_a_mistyped_next_state_does_not_become_terminal(file, meant, typed):
    rows = f"{meant},go,{meant},1,1,false\n{meant},stop,{typed},1,1,"
    with pytest.raises(InputError, match=f"line 3, next_state: .*{typed}.*{meant}"):
        refq.load(file("m.csv", f"{HEADINGS}{rows}false"))
    assert refq.load(file("m.csv", f"{HEADINGS}{rows}true")).n_states == 2


@pytest.mark.parametrize(("live", "end"), [("HTHHT", "HTHT"), ("state10", "state1"), ("1.5", "15")])
def test_an_end_state_may_resemble_a_live_one(file, live, end):
    assert refq.load(file("m.csv", f"{HEADINGS}{live},go,{end},1,1,false")).n_states == 2


def test_initials_name_the_actions_and_other_words_are_refused(file):
    rows = "".join(f"{state},1,2\n" for state in range(5))
    assert read_q_table(worlds.line(), file("q.csv", f",R,L\n{rows}"))[0].tolist() == [2, 1]
    assert read_q_table(worlds.line(), file("q.csv", f",a1,a2\n{rows}"))[0].tolist() == [1, 2]
    with pytest.raises(InputError, match="must name each action once: 'left', 'right'"):
        read_q_table(worlds.line(), file("q.csv", f",east,west\n{rows}"))
    with pytest.raises(InputError, match="headings count from 1"):
        read_q_table(worlds.line(), file("q.csv", f",1,2\n{rows}"))


def test_a_table_may_hold_a_column_for_each_action():
    columns = {str(a): {str(s): 10 * s + a for s in range(5)} for a in range(2)}
    assert read_q_table(worlds.line(), columns)[3].tolist() == [30, 31]


def test_a_policy_may_be_one_column_or_a_printed_solution(file):
    right = [[0, 1]] * 4 + [[0, 0]]
    assert read_policy(worlds.line(), file("p.txt", "1.000e+00\n" * 5)).tolist() == right
    solution = {"states": [*range(5)], "optimal_actions": [["right", "left"]] * 4 + [[]]}
    assert read_policy(worlds.line(), file("p.json", json.dumps(solution))).tolist() == right


def test_numbers_that_may_be_labels_or_indices_are_refused(tmp_path):
    mdp = refq.load({s: {a: [(1, 0, a, False)] for a in (1, 2)} for s in range(2)})

    def chosen(*numbers):
        np.save(tmp_path / "p.npy", numbers)
        return read_policy(mdp, str(tmp_path / "p.npy")).argmax(axis=1).tolist()

    assert chosen(0, 1) == chosen(1, 2) == [0, 1]
    with pytest.raises(InputError, match="labels or their positions"):
        chosen(1, 1)


def test_a_model_is_not_saved_if_it_could_not_be_read_back(file, monkeypatch):
    path = file("m.json", "older")
    monkeypatch.setattr(json_format, "MAX_FILE_BYTES", 100)
    with pytest.raises(RefusalError, match="reads back at most 100"):
        refq.save(worlds.line(), path)
    with open(path) as kept:
        assert kept.read() == "older"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: refq.save("m.json", worlds.line()), "expected an MDP"),
        (lambda: refq.symbolic.over_discount("line"), "expected an MDP"),
        (lambda: refq.evaluate(worlds.line(), {0: "right"}, 0.9), "as an array"),
    ],
)
def test_an_argument_of_the_wrong_kind_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_a_label_is_the_same_however_its_accent_or_number_is_stored(file):
    rows = "caf\u00e9,go,cafe\u0301,1,1,false\n10,go,1E+01,1,1,false"
    assert refq.load(file("m.csv", HEADINGS + rows)).n_states == 2
