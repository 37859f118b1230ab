"""The errors that users see as one message, without a traceback."""


class TunerError(Exception):
    """Something went wrong that was not the input's fault. Exit status 1."""


class InputError(TunerError, ValueError):
    """The data or an option is wrong; the message names the cause and the fix. Exit status 2."""


class UnknownJobError(InputError):
    """No job has the given name."""


class ConflictError(InputError):
    """The job's name is taken, or its state does not allow the request."""
