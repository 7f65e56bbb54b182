from . import bounds as bounds
from . import rules as rules
from .agent import ALGORITHMS as ALGORITHMS
from .learning import learn as learn
from .run import Curves as Curves
from .run import Run as Run
from .sources import MicrosoftRand as MicrosoftRand
from .sources import RandomSource as RandomSource
