class StormtreeError(ValueError):
    """A problem that the user can fix. The message names the place and the cause."""


class Unavailable(StormtreeError):
    """A server or a login that may come back by itself, so a task waits and tries again."""
