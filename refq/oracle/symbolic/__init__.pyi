from .discount import over_discount as over_discount
from .fixed_policy import Formulas as Formulas
from .fixed_policy import evaluate as evaluate
from .fixed_policy import gamma as gamma
from .partition import Partition as Partition
from .parts import Breakpoint as Breakpoint
from .parts import Piece as Piece
from .reward import over_reward as over_reward
