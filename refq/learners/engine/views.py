"""Views of an array. These are the interpreter's versions, and `intrinsics` has the compiler's."""

from typing import Any

#: A pointer when compiled. When interpreted, a memoryview or a numpy array.
Array = Any


def window(array: Array, first: int, length: int) -> Array:
    """Some entries in a row, as a sequence that can be written to."""
    return array[first : first + length]


def couples(array: Array, first: int, length: int) -> Any:
    """Some entries taken two at a time."""
    entries = array[first : first + 2 * length]
    return zip(entries[::2], entries[1::2], strict=True)


def prefetch(array: Array, index: int) -> None:
    """A hint to the processor when compiled. It changes nothing, and any index is safe."""
