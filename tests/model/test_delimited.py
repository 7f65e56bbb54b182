from fractions import Fraction as F

import pytest

from refq import InputError, load
from refq.model.readers.delimited import read_columns
from tests.model.helpers import assert_same_model, written

HEAD = "state,action,next_state,probability,reward,terminated\n"
CLEAN = HEAD + "a,go,b,0.25,-1.5,false\na,go,end,0.75,1200.5,true\nb,stay,a,1,0,false\n"
SEMICOLONS = CLEAN.replace(",", ";")
SAVED_AS = {
    "byte-order mark": "\ufeff" + CLEAN,
    "Windows lines": CLEAN.replace("\n", "\r\n"),
    "old Mac lines": CLEAN.replace("\n", "\r"),
    "semicolons": SEMICOLONS,
    "decimal commas": SEMICOLONS.replace(".", ","),
    "grouped thousands": SEMICOLONS.replace(".", ",").replace("1200", "1.200"),
    "quoted thousands": CLEAN.replace("1200.5", '"1,200.5"'),
    "tabs": CLEAN.replace(",", "\t"),
    "padding": CLEAN.replace(",", " , "),
    "capitals": CLEAN.replace("true", "TRUE").replace("false", "False"),
    "ones and zeros": CLEAN.replace("true", "1").replace("false", "0"),
    "percentages": CLEAN.replace("0.25", "25%").replace("0.75", "75.0 %"),
    "typeset minus": CLEAN.replace("-", "\u2212"),
    "ratios": CLEAN.replace("0.25", "1/4"),
    "headings": CLEAN.replace(HEAD, "State,ACTION,Next State,Prob,Reward,Done\n"),
    "title": 'My "best" model; state, action,,\n\nsep=,\n' + CLEAN,
    "blank rows": CLEAN.replace("\n", "\n\n,,,,,\n  \n"),
    "comments": CLEAN.replace("\n", "\n# a remark\n"),
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "index column": "".join(f"{i or ''},{row}\n" for i, row in enumerate(CLEAN.split())),
    "other order": "\n".join(",".join(row.split(",")[::-1]) for row in CLEAN.split()),
}


@pytest.mark.parametrize("way", SAVED_AS)
def test_a_file_as_people_save_it_gives_the_clean_files_model(way, tmp_path):
    clean = load(written(tmp_path, "clean.csv", CLEAN))
    assert clean.to_table(exact=True)["a"] == {
        "go": [(F(1, 4), "b", F(-3, 2), False), (F(3, 4), "end", F(2401, 2), True)]
    }
    assert_same_model(load(written(tmp_path, "saved.CSV", SAVED_AS[way])), clean)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no headings"),
        (HEAD, "no rows"),
        (CLEAN.replace("reward", "gain"), "line 1: no column is headed reward"),
        (CLEAN.replace("terminated", "terminated,Reward"), "line 1: two columns"),
        (CLEAN.replace("0.75", "0,75"), "line 3: expected 6 cells and found 7"),
        (CLEAN.replace(",0,", ","), "line 4: expected 6 cells and found 5"),
        (CLEAN.replace("b,stay", '"b,stay'), "line 4: .*quotation"),
        (CLEAN.replace("b,stay", ",stay"), "line 4, state: the cell is empty"),
        (CLEAN.replace("true", "maybe"), "line 3, terminated: 'maybe'"),
        (CLEAN.replace("1200.5", "NaN"), "line 3: state 'a', action 'go': reward: 'NaN'"),
        (CLEAN.replace("1200.5", "1e999999999"), "line 3: .*outside the range"),
        (CLEAN.replace("0.75", "0.7"), "line 2: state 'a', action 'go': .* sum to 0.95"),
        (CLEAN.replace("go,b", "go,B"), "line 2, next_state: is 'B' the same as 'b'"),
        (CLEAN + "A,wait,a,1,0,false", "line 5, state: is 'A' the same as 'a'"),
        (CLEAN.replace("stay", "Go"), "line 2, action: is 'go' the same as 'Go'"),
        (SEMICOLONS.replace("0.75", "0,75"), "line 2 has '0.25' but line 3 has '0,75'"),
        (HEAD + 'a,go,a,1,"1,234",0', "line 2, reward: '1,234' may be thousands"),
        (HEAD.replace(",", ";") + "a;go;a;1;1.234;0", "line 2, reward: '1.234' may be"),
        (CLEAN.replace("stay", "d\xe9j\xe0").encode("latin-1"), "line 4: .* save it as UTF-8"),
    ],
)
def test_a_bad_or_ambiguous_file_gets_its_line_and_cause(content, message, tmp_path):
    with pytest.raises(InputError, match=f"bad.csv.*{message}"):
        load(written(tmp_path, "bad.csv", content))


def test_numbered_states_are_sorted_and_the_first_row_starts(tmp_path):
    mdp = load(written(tmp_path, "m.csv", HEAD + "10,1,2.0,1,0,0\n2,0,007,1,0,0\n"))
    assert (mdp.states, mdp.actions) == ((10, 2, "007"), (0, 1))
    mdp = load(written(tmp_path, "m.csv", HEAD + "10,1,2.0,1,0,0\n2,0,7,1,0,0\n"))
    assert (mdp.states, mdp.start.tolist()) == ((2, 7, 10), [0, 0, 1])


def test_cells_keep_their_digits_and_their_lines(tmp_path):
    path = written(tmp_path, "log.csv", 'Run 1\nname;Q\n\n"two\nlines";0,50\nx;1,250\n')
    columns = read_columns(path, ["q"], ["name", "absent"], numeric=["q"])
    assert list(columns) == ["name", "q"]
    assert columns["q"].texts() == ["0.50", "1.250"]
    assert columns["q"].lines.tolist() == [4, 6]
