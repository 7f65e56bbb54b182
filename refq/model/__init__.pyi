from . import worlds as worlds
from .json_format import save as save
from .loading import load as load
from .mdp import MDP as MDP
