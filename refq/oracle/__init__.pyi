from . import symbolic as symbolic
from .gradient import policy_gradient as policy_gradient
from .questions import evaluate as evaluate
from .questions import expected_return as expected_return
from .questions import solve as solve
from .results import Solution as Solution
from .results import Values as Values
