import numpy as np
import pytest


@pytest.fixture(autouse=True)
def quiet_division(request):
    """`judge` silences numpy for its parts, and the tests that call the parts do the same."""
    with np.errstate(all="warn" if "warns" in request.node.name else "ignore"):
        yield
