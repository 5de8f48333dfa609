"""Starts the platform, once JAX has been asked for it."""

import atexit
import functools
import math
import signal
import sys
import time
from typing import Any

from jax_kiln import callbacks, internals, library, rules

# How long cancelled work may take to stop.
_GRACE_SECONDS = 2


def _becomes_idle(seconds: float) -> bool:
    """Polls, since Ctrl-C cannot interrupt a call of the library."""
    deadline = time.monotonic() + seconds
    while not library.load().KilnIsIdle():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.002)
    return True


def _abandon_work() -> None:
    library.load().KilnCancel()
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    if not _becomes_idle(_GRACE_SECONDS):
        # Only the end of the process stops a kernel, or a loop on the device.
        sys.stdout.flush()
        signal.raise_signal(signal.SIGINT)


def _finish_work() -> None:
    """Waits for the pending programs. After Ctrl-C, before or now, it ends them."""
    try:
        if isinstance(getattr(sys, "last_value", None), KeyboardInterrupt):
            _abandon_work()
        _becomes_idle(math.inf)
    except KeyboardInterrupt:
        _abandon_work()
        raise
    finally:
        library.load().KilnWaitUntilIdle()


@functools.cache
def _set_up() -> None:
    library.load()
    # Handlers run in reverse order, so this one runs before JAX destroys its
    # backends, while a callback can still run.
    atexit.register(_finish_work)
    internals.load_plugin(library.path())
    internals.allow_donation()
    internals.allow_persistent_cache()
    internals.lower_callbacks_with(callbacks.emit)
    rules.register()


def create_client() -> Any:
    """JAX holds the lock of its backends meanwhile, so this must not use one."""
    _set_up()
    return internals.create_client()
