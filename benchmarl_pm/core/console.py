"""What both command lines share: progress on stderr, and failures as short messages."""

import logging
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from hydra.errors import HydraException

from benchmarl_pm.core.configuration import explain
from benchmarl_pm.core.errors import RunError

# About how BenchMARL uses TorchRL, or expected of long episodes: nothing that a user of the command line can act on.
_NOISE = (
    "SyncDataCollector has been deprecated|.*AUTO_UNWRAP_TRANSFORMED_ENV|PettingZoo in TorchRL|No episode terminated"
)


def show_progress() -> None:
    warnings.filterwarnings("ignore", f"(?s){_NOISE}")
    logging.getLogger("torchrl").addFilter(lambda record: record.levelno > logging.INFO)
    package = logging.getLogger("benchmarl_pm")
    if package.propagate:
        handler = logging.StreamHandler()
        handler.setLevel(logging.INFO)
        package.addHandler(handler)
        package.setLevel(logging.INFO)
        package.propagate = False


@contextmanager
def short_errors() -> Iterator[None]:
    """Anything else is a bug, and keeps its traceback."""
    try:
        yield
    except RunError as error:
        sys.exit(f"Error: {error}")
    except HydraException as error:
        sys.exit(f"Error: {explain(error)}")
    except OSError as error:
        if error.filename is None:
            raise
        sys.exit(f"Error: cannot use {error.filename}: {error.strerror}")
    except KeyboardInterrupt:
        sys.exit(130)
