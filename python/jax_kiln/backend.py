"""Starts the platform, once JAX has been asked for it."""

import atexit
import functools
import sys
import time
from typing import Any

from jax_kiln import callbacks, internals, library, rules


def _finish_work() -> None:
    """Waits for the pending programs. After Ctrl-C, before or now, it cancels them."""
    kiln = library.load()
    try:
        if not isinstance(getattr(sys, "last_value", None), KeyboardInterrupt):
            while not kiln.KilnIsIdle():
                time.sleep(0.002)
    finally:
        if not kiln.KilnIsIdle():
            kiln.KilnCancel()
        kiln.KilnWaitUntilIdle()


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
