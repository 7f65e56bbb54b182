"""Run a subject in a child process, on a scratch copy of its project.

This package is the parent's side, and `child` is what runs in the subject's interpreter.
"""

import lazy_loader

# The public names are listed in __init__.pyi and imported on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
