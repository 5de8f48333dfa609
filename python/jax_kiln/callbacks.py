"""Calls from a compiled program to Python, as sends to the host and receives from it."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax.core import ShapedArray
from jax.interpreters import mlir
from numpy.typing import NDArray

from jax_kiln import internals


def _checked(values: Sequence[Any], avals: Sequence[ShapedArray]) -> list[NDArray[Any]]:
    """The bytes of a result are copied blindly, so its type must be right."""
    if len(values) != len(avals):
        raise RuntimeError(
            f"the callback returned {len(values)} arrays; expected {len(avals)}"
        )
    arrays = []
    for index, (value, aval) in enumerate(zip(values, avals, strict=True)):
        array = np.asarray(value)
        array = np.asarray(array, jax.dtypes.canonicalize_dtype(array.dtype), order="C")
        if array.shape != aval.shape or array.dtype != aval.dtype:
            raise RuntimeError(
                f"result {index} of the callback is {array.dtype}{list(array.shape)}; "
                f"expected {aval.dtype}{list(aval.shape)}"
            )
        arrays.append(array)
    return arrays


def emit(
    ctx: internals.Context,
    callback: Callable[..., Sequence[Any]],
    token: Any,
    operands: Sequence[Any],
    operand_avals: Sequence[ShapedArray],
    result_avals: Sequence[ShapedArray],
    *,
    sharding: Any = None,
    **_: bool,
) -> tuple[list[Any], Any, None]:
    """Stands for JAX's `emit_python_callback`.

    Its flags make no difference: `sharding` says which devices call, and every
    transfer is an effect.
    """
    is_64_bit = jax.enable_x64.value

    def call(*arguments: NDArray[Any]) -> tuple[NDArray[Any], ...]:
        # This is the device's own thread. It lacks the settings of the thread
        # that traced, and cannot give the device more work.
        cpu = jax.local_devices(backend="cpu")[0]
        with jax.enable_x64(is_64_bit), jax.default_device(cpu):
            results = _checked(callback(*arguments), result_avals)
        return tuple(result for result in results if result.size)

    received, token = internals.emit_host_transfers(
        ctx,
        call,
        token,
        operands,
        operand_avals,
        [aval for aval in result_avals if aval.size],
        sharding,
    )
    values = iter(received)
    results = [
        next(values)
        if aval.size
        else mlir.ir_constant(np.empty(aval.shape, aval.dtype))
        for aval in result_avals
    ]
    return results, token, None
