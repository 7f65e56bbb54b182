from . import symbolic as symbolic
from .questions import Solution as Solution
from .questions import Values as Values
from .questions import evaluate as evaluate
from .questions import expected_return as expected_return
from .questions import policy_gradient as policy_gradient
from .questions import solve as solve
