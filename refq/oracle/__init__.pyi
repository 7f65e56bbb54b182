from . import symbolic as symbolic
from .api import evaluate as evaluate
from .api import expected_return as expected_return
from .api import solve as solve
from .gradient import policy_gradient as policy_gradient
from .results import Iteration as Iteration
from .results import Solution as Solution
from .results import Values as Values
