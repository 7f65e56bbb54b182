"""Reading a model file, by its extension."""

from __future__ import annotations

import math
import tokenize
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial, wraps
from pathlib import Path
from typing import IO, Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from refq.errors import InputError, RefusalError
from refq.model import worlds
from refq.model.mdp import MDP
from refq.model.readers.csv_format import read_csv
from refq.model.readers.delimited import check_file, read_text
from refq.model.readers.json_format import from_document, read_document

T = TypeVar("T")

#: The most bytes that one stored array may unpack to.
MAX_ARRAY_BYTES = 4_000_000_000
_DAMAGED = (
    EOFError,
    NotImplementedError,
    OSError,
    RuntimeError,
    SyntaxError,
    TypeError,
    ValueError,
    tokenize.TokenError,
    zipfile.BadZipFile,
    zlib.error,
)


def builder(path: Path) -> Callable[..., MDP]:
    """A function that builds the file's model. Its parameters are the options that apply."""
    match path.suffix.lower():
        case ".csv" | ".tsv":
            return partial(read_csv, path)
        case ".json":
            return partial(naming(path, from_document), read_document(path))
        case ".txt":
            return partial(naming(path, worlds.grid), read_text(path))
        case ".npz":
            return partial(naming(path, _from_arrays), _read_archive(path))
    raise InputError(f"{path}: a model file ends in .csv, .tsv, .json, .npz or, for a map, .txt")


def naming(path: Path, build: Callable[..., T]) -> Callable[..., T]:
    """Make a function's errors name the file that its input came from."""

    @wraps(build)
    def named(*arguments: Any, **options: Any) -> T:
        try:
            return build(*arguments, **options)
        except InputError as error:
            separator = ", " if str(error).startswith("line ") else ": "
            raise InputError(f"{path}{separator}{error}") from None

    return named


def _from_arrays(arrays: dict[str, NDArray[Any]]) -> MDP:
    return MDP.from_arrays(arrays["P"], arrays["R"], start=arrays.get("start"))


def _read_archive(path: Path) -> dict[str, NDArray[Any]]:
    check_file(path)
    with _numpy_file(path), zipfile.ZipFile(path) as archive:
        members = {name.removesuffix(".npy"): name for name in archive.namelist()}
        if not {"P", "R"} <= set(members):
            raise InputError(
                f"{path} holds the arrays {list(members)[:10]}; "
                "save it as numpy.savez(file, P=P, R=R)"
            )
        return {
            name: _read_array(path, archive.open(members[name]))
            for name in ("P", "R", "start")
            if name in members
        }


def read_npy(path: Path) -> NDArray[Any]:
    """The array in a `.npy` file."""
    check_file(path)
    with _numpy_file(path):
        return _read_array(path, path.open("rb"))


def _read_array(path: Path, stream: IO[bytes]) -> NDArray[Any]:
    """Look at the header first: a small file may announce an array that would fill the memory."""
    npy = np.lib.format
    with stream:
        old = npy.read_magic(stream) == (1, 0)
        shape, _, dtype = (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(stream)
        if dtype.kind not in "biuf":
            raise InputError(
                f"{path} holds {dtype}, not numbers. Pickled objects can run code, "
                "so they are never loaded; save plain arrays of floats"
            )
        if (size := math.prod(shape) * dtype.itemsize) > MAX_ARRAY_BYTES:
            raise RefusalError(
                f"{path} holds an array of {size:,} bytes and the limit is {MAX_ARRAY_BYTES:,}; "
                "use a .csv, or pass a sparse matrix to MDP.from_arrays"
            )
        stream.seek(0)
        return npy.read_array(stream, allow_pickle=False)


@contextmanager
def _numpy_file(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except _DAMAGED as error:
        raise InputError(f"{path} is not a readable numpy file ({error}); save it again") from None
