import json

import numpy as np
import pytest

from refq import InputError, load, worlds
from refq.model.readers.policies import read_policy
from tests.model.helpers import read_q_table, written

LINE = load("line")
Q = np.array([[1.5, 2], [3, 4], [5, 6], [7, 8], [0, 0]])


def rows(template, order=range(5)):
    return "".join(template.format(s=s, a=Q[s, 0], b=Q[s, 1]) + "\n" for s in order)


FILES = {
    "bare.csv": rows("{a},{b}"),
    "savetxt.txt": "# left right\n" + rows("{a:.18e} {b:.18e}"),
    "no terminal row.csv": rows("{a},{b}", range(4)),
    "transposed.csv": "1.5,3,5,7,0\n2,4,6,8,0\n",
    "pandas.csv": ",0,1\n" + rows("{s},{a},{b}"),
    "pandas without index.csv": "0,1\n" + rows("{a},{b}"),
    "swapped.csv": "State,Q(Right),Q(Left)\n" + rows("{s},{b},{a}", [3, 0, 2, 1]),
    "more columns.csv": "right,note,state,left\n" + rows("{b},fine,{s},{a}", [3, 0, 2, 1]),
    "row names.csv": '"left","right"\n' + rows('"{s}",{a},{b}'),
    "other headings.csv": "a0,a1\n" + rows("{a},{b}"),
    "spreadsheet.csv": "\ufeffMy table;;\n\ns;left;right\n" + rows("{s};{a};{b}").replace(".", ","),
    "long.tsv": "State\tAction\tValue\n" + rows("{s}\tright\t{b}\n{s}\t0\t{a}"),
    "lists.json": json.dumps(Q.tolist()),
    "rows.json": json.dumps(dict(enumerate(Q.tolist()))),
    "nested.json": json.dumps({s: {"right": b, "left": a} for s, (a, b) in enumerate(Q)}),
    "pairs.json": json.dumps({str(pair): value for pair, value in np.ndenumerate(Q)}),
    "result.json": json.dumps(
        {"states": [3, 2, 1, 0], "actions": ["right", "left"], "q": Q[3::-1, ::-1].tolist()}
    ),
}


@pytest.mark.parametrize("name", FILES)
def test_every_form_of_a_table_is_read_alike(name, tmp_path):
    table = read_q_table(LINE, written(tmp_path, name, FILES[name]))
    np.testing.assert_array_equal(table[:4], Q[:4])


def test_arrays_and_dicts_from_python():
    for source in (Q, Q[None], dict(np.ndenumerate(Q)), dict(enumerate(Q))):
        np.testing.assert_array_equal(read_q_table(LINE, source), Q)


def test_a_grids_table_may_have_a_row_for_every_cell():
    mdp, by_cell = worlds.grid("S#\n.G"), np.arange(16).reshape(2, 2, 4)
    for source in (by_cell, by_cell.reshape(4, 4)):
        assert read_q_table(mdp, source)[:, 0].tolist() == [0, 8, 12]
    assert read_q_table(mdp, {"(1,0)": {"Down": 3}})[1, 2] == 3
    with pytest.raises(InputError, match=r"as \(row, column\)"):
        read_q_table(mdp, {1: [0, 0, 0, 0]})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (rows("{a},{b}", range(3)), r"shape \(3, 2\)"),
        (rows("{a},{b}").replace("1.5", "oops"), "line 1, column 1: 'oops'"),
        (rows("{a},{b}").replace("1.5", "1,5"), "line 2: expected 3 cells"),
        ("0,1\n" + rows("{a},{b}", range(4)), "line 1: headings or values"),
        ("left,lft\n" + rows("{a},{b}"), "line 1: the headings must name each action"),
        (rows("{s},{a},{b}", [0, 1, 1]), "line 3.* given twice"),
        ("state,action,q\n9,left,1\n", "line 2, state: the model has no state 9"),
        ("state,v\n" + rows("{s},{a}"), r"shape \(5, 1\)"),
        ("0;1;", r"shape \(1, 2\)"),
        ("just words\n", "no row of numbers"),
    ],
)
def test_a_table_that_does_not_fit_is_refused(content, message, tmp_path):
    with pytest.raises(InputError, match=f"q.csv.*{message}"):
        read_q_table(LINE, written(tmp_path, "q.csv", content))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("p.json", "[0, 1, 1, 1, -1]"),
        ("p.json", '{"0": "left", "1": "right", "2": 1, "3": {"right": 1}}'),
        ("p.csv", "state,action\n0,left\n1,right\n2,right\n3,right\n"),
        ("p.csv", "state,action,probability\n0,left,1\n1,right,1\n2,right,1\n3,right,1\n"),
        ("p.csv", "left,right\n1,0\n0,1\n0,1\n0,1\n"),
    ],
)
def test_every_form_of_a_policy_is_read_alike(name, content, tmp_path):
    policy = read_policy(LINE, str(written(tmp_path, name, content)))
    assert policy.tolist() == [[1, 0], [0, 1], [0, 1], [0, 1], [0, 0]]
