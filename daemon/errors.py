"""The one kind of error that is the user's to fix."""


class UserError(Exception):
    """Shown as one message with no traceback. It names the cause and, where there is one, the fix."""
