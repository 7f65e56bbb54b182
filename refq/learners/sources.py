"""Where a run's random numbers come from."""

from dataclasses import dataclass
from typing import Any, Protocol

_WORD = 2**64 - 1


class RandomSource(Protocol):
    """What a learner asks of a generator. A numpy `Generator` is one."""

    def random(self) -> float:
        """A uniform draw between 0 and 1."""

    def integers(self, n: int, /) -> Any:
        """One of 0, ..., n - 1."""


def scramble(z: Any) -> Any:
    """Hash a 64-bit word, or an array of them."""
    z = ((z ^ (z >> 30)) * 0xBF58476D1CE4E5B9) & _WORD
    z = ((z ^ (z >> 27)) * 0x94D049BB133111EB) & _WORD
    return z ^ (z >> 31)


@dataclass(slots=True)
class SplitMix64:
    """The default source, by Steele, Lea and Flood: a 64-bit counter, scrambled.

    The same methods run on Python's integers and compiled, so a seed means one run everywhere.
    """

    #: An array of one unsigned 64-bit integer. It starts as the scrambled seed.
    counter: Any

    def random(self) -> float:
        count = self.counter[0] = (self.counter[0] + 0x9E3779B97F4A7C15) & _WORD
        return (scramble(count) >> 11) * 2.0**-53

    def integers(self, n: int) -> int:
        return int(self.random() * n)


class MicrosoftRand:
    """`rand()` of the Microsoft C runtime, used as C programs use it.

    It is a poor generator, and is here to reproduce printed runs.
    """

    RAND_MAX = 32767

    def __init__(self, seed: int) -> None:
        self._state = seed

    def rand(self) -> int:
        self._state = (214013 * self._state + 2531011) % 2**32
        return (self._state >> 16) & self.RAND_MAX

    def random(self) -> float:
        return self.rand() / self.RAND_MAX

    def integers(self, n: int) -> int:
        return self.rand() % n
