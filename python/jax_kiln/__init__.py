"""Kiln as a JAX platform. Programs need only JAX_PLATFORMS=kiln, not this import."""

from jax_kiln import library
from jax_kiln.explanation import explain

__all__ = ["cancel", "explain", "release_memory"]


def cancel() -> None:
    """Ends the pending programs at their next thunk. Reading their results raises."""
    library.load().KilnCancel()


def release_memory() -> None:
    """Waits for pending work, and gives the device the memory that holds no array."""
    library.load().KilnReleaseMemory()
