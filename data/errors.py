"""The one exception that means "the input is at fault, not the program"."""


class InputError(ValueError):
    """Bad input or usage. The message is one line that names the cause; the CLI exits with 2."""
