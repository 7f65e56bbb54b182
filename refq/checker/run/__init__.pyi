from .ending import Ending as Ending
from .runner import run as run
from .subject import Subject as Subject
