"""The errors that refq raises on purpose. Each message names the place and the cause."""


class RefqError(Exception):
    """Base of refq's own errors. The command line prints them without a traceback."""


class InputError(RefqError, ValueError):
    """A model, file or argument is wrong."""


class RefusalError(RefqError):
    """The input is valid, but refq cannot prove an answer, or the job is past a stated limit."""
