"""The one kind of error that is the user's to fix."""

from daemon.config.secrets import mask


class UserError(Exception):
    """Shown as one message with no traceback. It names the cause and, where there is one, the fix."""


def say_error(error: Exception) -> str:
    """Any error, fit to be stored and sent. One that we did not foresee keeps its type."""
    return mask(str(error) if isinstance(error, UserError) else repr(error))
