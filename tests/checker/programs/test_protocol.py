import contextlib
import json
from importlib.resources import files

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from refq.checker.programs import protocol
from refq.checker.programs.protocol import BadLine, read_message, read_offer

SCHEMA = json.loads(files("refq.checker.programs").joinpath("protocol.schema.json").read_text())
TYPES, SHAPE = ("updated", "reset", "step", "done"), (("q",), 2, 2)
STEP = {"type": "step", "action": 1, "q": [0, 1.5, -2e-3, 4]}
OFFER = {
    "type": "offer",
    "protocol": 1,
    "mode": "train",
    "tables": 2,
    "learns": "q",
    "takes": ["n"],
}

values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.sampled_from([*TYPES, "offer", "train", "update", "v", ["lambda"], 0, 1, 2, [0, 0, 0, 1]])
    | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=2), inner),
    max_leaves=5,
)


def is_valid(message, name):
    return Draft202012Validator({"$ref": f"#/$defs/{name}", "$defs": SCHEMA["$defs"]}).is_valid(
        message
    )


def accepts(read, message, *arguments):
    try:
        read(json.dumps(message).encode(), *arguments)
    except BadLine:
        return False
    return True


def test_the_schema_is_a_schema():
    Draft202012Validator.check_schema(SCHEMA)


@settings(max_examples=150)
@given(st.sampled_from(list(OFFER)), values)
def test_offers_are_read_as_the_schema_says(key, value):
    offer = OFFER | {key: value}
    assert accepts(read_offer, offer) == is_valid(offer, "offer")


@settings(max_examples=150)
@given(st.sampled_from(list(STEP)), values)
def test_messages_are_read_as_the_schema_and_the_sizes_say(key, value):
    message = STEP | {key: value}
    fits = (
        is_valid(message, "from_program")
        and len(message["q"]) == 4
        and (message["type"] != "step" or message["action"] < 2)
    )
    assert accepts(read_message, message, TYPES, *SHAPE) == fits


@settings(max_examples=300)
@given(
    st.sampled_from([STEP, OFFER]), st.integers(0, 70), st.integers(0, 70), st.binary(max_size=8)
)
def test_damaged_lines_raise_only_bad_line_and_are_safe_to_print(message, start, length, junk):
    line = json.dumps(message).encode()
    line = line[:start] + junk + line[start + length :]
    assert protocol.quote(line).isprintable()
    for read in (read_offer, lambda line: read_message(line, TYPES, *SHAPE)):
        with contextlib.suppress(BadLine):
            read(line)


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        (b"Episode 1: reward 3", "standard error"),
        (b'{"type":"step","action":1,"q":[0,0,0,0,]}', "not valid JSON"),
        (b'{"type":"step","action":2,"q":[0,0,0,0]}', "from 0 to 1"),
        (b'{"type":"step","action":true,"q":[0,0,0,0]}', "whole number"),
        (b'{"type":"step","action":1,"q":[[0,0],[0,0]]}', "flat list"),
        (b'{"type":"step","action":1,"q":[0,5,0,5,0,5,0,5]}', "a point in decimals"),
        (b'{"type":"step","action":1}', 'no "q"'),
        (b'{"type":"done","q":[0,0,0,0],"q2":[0,0,0,0]}', '"tables":2'),
        (b'{"type":"\\u001b[2J"}', "u001b"),
        (b'{"type":"step","action":' + b"9" * 5000 + b',"q":[0,0,0,0]}', "whole number"),
        (b'{"type":' + b"[" * 100_000, "nested"),
        (b"{" + b" " * protocol.MAX_LINE_BYTES, "longer than"),
    ],
    ids=range(12),
)
def test_a_bad_line_gets_advice(line, advice):
    with pytest.raises(BadLine, match=advice):
        read_message(line, TYPES, *SHAPE)


def test_a_newer_version_is_refused():
    with pytest.raises(BadLine, match="speaks version 1"):
        read_offer(b'{"type":"offer","protocol":2,"mode":"train"}')


def test_values_that_are_not_finite_are_read_in_each_language_s_spelling():
    line = b'\xef\xbb\xbf{"type":"done","q":[-nan, inf,null,-Infinity]}\r\n'
    assert read_message(line, TYPES, *SHAPE).tables.ravel().tolist() == [float("inf")] * 4
