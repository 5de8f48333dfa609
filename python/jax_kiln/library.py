"""The shared library that holds the PJRT plugin and the `kiln` command."""

import ctypes
import functools
import os
from pathlib import Path


def path() -> Path:
    """The file that KILN_LIBRARY names, or else the package's own."""
    named = os.environ.get("KILN_LIBRARY")
    return Path(named).absolute() if named else Path(__file__).with_name("libkiln.so")


@functools.cache
def load() -> ctypes.CDLL:
    """Its functions run without the GIL, which the device's callbacks may need."""
    try:
        library = ctypes.CDLL(str(path()))
    except OSError as error:
        raise OSError(
            f"cannot load Kiln's library: {error}. Install the package jax-kiln, "
            "or set KILN_LIBRARY to the path of libkiln.so"
        ) from None
    library.KilnCancel.restype = None
    library.KilnIsIdle.restype = ctypes.c_bool
    library.KilnReleaseMemory.restype = None
    library.KilnWaitUntilIdle.restype = None
    return library
