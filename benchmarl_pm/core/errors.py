"""Failures that the user can act on. The command line prints their message alone, with no traceback."""

AGAINST_DIVERGENCE = (
    "Lower experiment.lr or task.reward_scale, or check your hooks: under algorithm=direct each needs a finite "
    "gradient, which a root lacks at 0"
)


class RunError(Exception):
    """A run cannot go on. The message says what is wrong, where, and what to do."""


class InputError(RunError, ValueError):
    """A setting or a data file is at fault."""


class DataError(InputError):
    """The latest prices, or the user's holdings, cannot be read or are not fit to trade on."""


class DamageError(InputError):
    """A stored file is not as it was written."""
