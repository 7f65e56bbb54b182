import io
import json
import zipfile
from fractions import Fraction as F
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from hypothesis import given

from refq import MDP, InputError, RefusalError, load, save, strategies, worlds
from tests.model.helpers import assert_same_model, small_world, written

STORED = Path(__file__).with_name("stored") / "version-1.json"


def round_trip(mdp, folder):
    save(mdp, folder / "model.json")
    assert_same_model(load(folder / "model.json"), mdp)


@pytest.mark.parametrize("name", [*worlds.WORLDS, "gym:FrozenLake-v1"])
def test_every_world_is_read_back_unchanged(name, tmp_path):
    round_trip(small_world(name), tmp_path)


@given(mdp=strategies.mdps())
def test_any_model_is_read_back_unchanged(mdp, tmp_path_factory):
    round_trip(mdp, tmp_path_factory.getbasetemp())


def test_awkward_labels_and_numbers_are_read_back_unchanged(tmp_path):
    labels = ["1", 1, 1.5, 1e-7, 0.1 + 0.2, None, ("a", (2, "\x1b")), "$x$ \u00e9"]
    rewards = [2**60 + 1, F(1, 1234567), "0.1", 1e-320, 1e300, 1 / 3, np.float32(0.1), -0.0]
    table = {
        label: {label: [(0.333333333, labels[0], reward, False)] * 3}
        for label, reward in zip(labels, rewards, strict=True)
    }
    round_trip(MDP.from_table(table), tmp_path)
    P = np.random.default_rng(0).dirichlet(np.ones(30), (2, 30)) * (1 + 1e-12)
    round_trip(MDP.from_arrays(P, P[:, :, 0].T), tmp_path)


def test_a_stored_version_1_file_stays_readable():
    mdp = load(STORED)
    assert mdp.to_table(exact=True) == {
        (0, 0): {
            "right": [(F(1, 3), (0, 1), F(1, 10), True), (F(2, 3), (0, 0), F(-1, 7), False)],
            "left": [(1, (0, 0), -1, False)],
        },
        (0, 1): {},
    }
    assert (mdp.exact.start, mdp.max_episode_steps, mdp.layout.rows) == ((1, 0), 20, ("SG",))


def test_a_failed_save_leaves_the_old_file(tmp_path):
    path = written(tmp_path, "model.json", "old")
    with pytest.raises(InputError, match="label"):
        save(MDP.from_table({frozenset(): {0: [(1, frozenset(), 0, False)]}}), path)
    assert path.read_text() == "old"


def test_gymnasiums_table_as_json_whatever_the_order_of_its_keys(tmp_path):
    table = json.loads(json.dumps(gymnasium.make("FrozenLake-v1").unwrapped.P))
    mdp = load(written(tmp_path, "lake.json", json.dumps(table, sort_keys=True)))
    assert list(mdp.states) == list(range(16))
    assert mdp.to_table(exact=True) == load("gym:FrozenLake-v1").to_table(exact=True)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"a":\n {,}}', "line 2, column 3"),
        ('{"a": {}, "a": {}}', "'a' appears twice"),
        ('{"a": {"go": [[1, "b", 0, false]]}}', "state 'a', action 'go': unknown next state 'b'"),
        ('{"a": {"go": [[1, "a", NaN, false]]}}', "state 'a', action 'go': reward"),
        ('{"a": {"go": [[1, "a", 1e999999999, false]]}}', "state 'a', action 'go': reward"),
        ('{"format": "refq-mdp", "version": 2}', "version 2.*upgrade"),
        ('"gym:this:Env-v0"', "expected an object"),
        pytest.param("[" * 10**5, "nested too deeply", id="deep"),
        pytest.param("1" * 10**6, "thousands of digits", id="long"),
    ],
)
def test_bad_json_is_refused(content, message, tmp_path):
    with pytest.raises(InputError, match=f"bad.json.*{message}"):
        load(written(tmp_path, "bad.json", content))


def test_a_map_file_takes_options(tmp_path):
    path = written(tmp_path, "map.txt", "\ufeffS.\r\n#G\r\n")
    assert_same_model(load(path, slip=0.2), worlds.grid("S.\n#G", slip="1/5"))
    with pytest.raises(InputError, match=r"map\.txt, line 2"):
        load(written(tmp_path, "map.txt", "S.\n?G"))


def test_arrays_in_an_archive(tmp_path):
    P, R = np.full((2, 3, 3), 1 / 3), np.arange(6).reshape(3, 2)
    np.savez_compressed(tmp_path / "m.npz", P=P, R=R)
    assert_same_model(load(tmp_path / "m.npz"), MDP.from_arrays(P, R))
    np.savez(tmp_path / "m.npz", P, R)
    with pytest.raises(InputError, match="P=P, R=R"):
        load(tmp_path / "m.npz")


def test_pickles_are_never_loaded(tmp_path):
    np.savez(tmp_path / "m.npz", P=np.array([[[F(1)]]]), R=np.zeros((1, 1)))
    with pytest.raises(InputError, match="never loaded"):
        load(tmp_path / "m.npz")


def test_an_array_too_large_to_unpack_is_refused_by_its_header(tmp_path):
    header = io.BytesIO()
    description = {"descr": "<f8", "fortran_order": False, "shape": (4, 10**5, 10**5)}
    np.lib.format.write_array_header_1_0(header, description)
    with zipfile.ZipFile(tmp_path / "m.npz", "w") as archive:
        for name in ("P.npy", "R.npy"):
            archive.writestr(name, header.getvalue())
    with pytest.raises(RefusalError, match="320,000,000,000 bytes"):
        load(tmp_path / "m.npz")
