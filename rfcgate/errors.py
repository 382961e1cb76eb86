"""Expected failures. Each says what is wrong and carries the command's exit status."""


class GateError(Exception):
    """The gate refused, or could not finish."""

    exit_status = 1


class BadInput(GateError):
    """An argument, a policy or an RFC is wrong."""

    exit_status = 2


class MissingProgram(GateError):
    """git or ssh-keygen cannot be run."""

    exit_status = 4
