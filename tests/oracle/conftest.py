import pytest

from refq.oracle import problem


@pytest.fixture
def floats_alone(monkeypatch):
    """Floats must prove the answer themselves, with no exact solution to fall back on."""
    monkeypatch.setattr(problem, "MAX_FALLBACK_STATES", 0)
