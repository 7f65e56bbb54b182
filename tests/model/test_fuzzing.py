"""Whatever is in a file, the readers give a sound result or one of refq's own errors."""

import io
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from refq import RefqError, load
from refq.model.readers.policies import read_policy
from tests.model.helpers import read_q_table, written
from tests.model.test_delimited import CLEAN, SAVED_AS
from tests.model.test_formats import STORED

LINE = load("line")
PIECES = [
    *(bytes([byte]) for byte in b',;\t|\n\r" .-/e%#019[]{}:\\\0\xff'),
    *(text.encode() for text in ("nan", "inf", "null", "true", "1e400", "\u0663", "\u017f", "")),
]
JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.sampled_from(["", "0", "1/3", "q"]),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.sampled_from("0aq"), inner),
    max_leaves=6,
)
thorough = settings(max_examples=2 * settings.default.max_examples)


def as_bytes(write, *arrays, **named):
    stream = io.BytesIO()
    write(stream, *arrays, **named)
    return stream.getvalue()


MODELS = [
    ("csv", CLEAN.encode()),
    ("csv", SAVED_AS["grouped thousands"].encode()),
    ("json", STORED.read_bytes()),
    ("json", json.dumps(LINE.to_table()).encode()),
    ("txt", b"S.#\n.HG\n"),
    ("npz", as_bytes(np.savez, P=np.ones((1, 1, 1)), R=np.ones((1, 1)))),
]
TABLES = [
    ("csv", b"state,left,right\n0,1,2.5\n1,3,4\n"),
    ("csv", b"0;1\n1;2,5\n3;4\n5;6\n7;8\n0;0\n"),
    ("csv", b"state,action,q\n0,left,1\n1,right,2\n"),
    ("json", b'{"0": [1, 2], "1": {"left": 3}, "(2, 1)": 4}'),
    ("json", b'{"states": [0], "actions": ["left"], "q": [[1]]}'),
    ("json", b"[1, 1, 1, 1, 0]"),
    ("npy", as_bytes(np.save, np.ones((5, 2)))),
]


@st.composite
def damaged(draw, content):
    for _ in range(draw(st.integers(1, 3))):
        at = draw(st.integers(0, len(content)))
        rest = content[at + draw(st.sampled_from([0, 1, 2, 5, 30])) :]
        content = content[:at] + draw(st.sampled_from(PIECES)) + rest
    return content


@st.composite
def regrafted(draw, node):
    """A JSON document with one part, at any depth, replaced."""
    if not isinstance(node, list | dict) or not node or draw(st.integers(0, 4)) == 4:
        return draw(JSON)
    key = draw(st.sampled_from(list(node) if isinstance(node, dict) else range(len(node))))
    node[key] = draw(regrafted(node[key]))
    return node


def broken(kind, content):
    grafts = st.just(content).flatmap(lambda text: regrafted(json.loads(text)))
    return damaged(content) | (grafts.map(json.dumps) if kind == "json" else st.nothing())


@pytest.mark.parametrize("sample", range(len(MODELS)))
@thorough
@given(data=st.data())
def test_a_damaged_model_is_valid_or_refused(sample, data, tmp_path_factory):
    kind, content = MODELS[sample]
    path = written(tmp_path_factory.getbasetemp(), f"m.{kind}", data.draw(broken(kind, content)))
    try:
        mdp = load(path)
    except RefqError as error:
        assert path.name in str(error)
    else:
        assert sum(mdp.exact.probability) == mdp.available.sum()
        np.testing.assert_allclose(np.array(mdp.exact.reward, float), mdp.reward, rtol=1e-14)


@pytest.mark.parametrize("sample", range(len(TABLES)))
@thorough
@given(data=st.data())
def test_a_damaged_table_fits_the_model_or_is_refused(sample, data, tmp_path_factory):
    kind, content = TABLES[sample]
    path = written(tmp_path_factory.getbasetemp(), f"q.{kind}", data.draw(broken(kind, content)))
    for read in (read_q_table, read_policy):
        try:
            assert read(LINE, str(path)).shape == (5, 2)
        except RefqError as error:
            assert path.name in str(error)
