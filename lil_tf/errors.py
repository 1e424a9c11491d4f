"""The error that a user can put right."""


class InputError(Exception):
    """A file, flag or setting cannot be used. The message names it and says what to do."""
