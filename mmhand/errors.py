"""The error that a user can put right."""


class InputError(ValueError):
    """A file, folder or setting that cannot be used. The message names it and the cause."""
