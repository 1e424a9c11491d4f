"""The error that a user can put right."""


class InputError(Exception):
    """A file, flag or setting cannot be used. The message names it and says what to do."""


class Stopped(KeyboardInterrupt):
    """A signal asked the work to stop, and it has saved its state."""

    def __init__(self, signal: int) -> None:
        super().__init__(signal)
        self.signal = signal
