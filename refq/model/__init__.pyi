from . import worlds as worlds
from .loading import load as load
from .mdp import MDP as MDP
from .readers.json_format import save as save
