class StormtreeError(ValueError):
    """A problem that the user can fix. The message names the place and the cause."""
