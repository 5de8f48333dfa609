"""Programs that jax.export makes with symbolic shapes, through `kiln aot`."""

import ctypes
import os
import subprocess
from pathlib import Path

import jax
import jax.numpy as jnp
import jax_kiln
import numpy as np
import pytest
from jax import export
from jax_kiln import convert
from support import assert_close, normal

# The build's, or else the installed package's.
RUNTIME = os.environ.get("TEST_RUNTIME") or Path(jax_kiln.__file__).with_name(
    "libkiln_runtime.so"
)


class Array(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("rank", ctypes.c_int64),
        ("sizes", ctypes.c_int64 * 64),
    )


def compile_exported(folder, function, *shapes):
    scope = export.SymbolicScope()
    sizes = [export.symbolic_shape(shape, scope=scope) for shape in shapes]
    specs = [jax.ShapeDtypeStruct(size, np.float32) for size in sizes]
    program = folder / "program.mlirbc"
    exported = export.export(jax.jit(function), platforms=["cpu"])(*specs)
    program.write_bytes(exported.mlir_module_serialized)
    convert.main([str(program), str(program)])
    command = ["kiln", "aot", program, "--name=layer", "--arch=sim", "-o", folder]
    return subprocess.run(command, capture_output=True, text=True)


def call(folder, *inputs):
    """Links the object, and calls it with a null context on NumPy's own memory."""
    library = folder / "layer.so"
    link = [Path(os.environ["KILN_ENV"], "bin/clang"), "-fuse-ld=lld", "-shared"]
    subprocess.run([*link, folder / "layer.o", RUNTIME, "-o", library], check=True)
    ctypes.CDLL(str(RUNTIME))
    arrays = [Array(x.ctypes.data, x.ndim, x.shape) for x in inputs] + [Array()]
    assert ctypes.CDLL(str(library)).layer(None, *map(ctypes.byref, arrays)) == 0
    data = ctypes.cast(arrays[-1].data, ctypes.POINTER(ctypes.c_float))
    return np.ctypeslib.as_array(data, arrays[-1].sizes[: arrays[-1].rank])


def layer_norm(x, gain):
    centred = x - x.mean(-1, keepdims=True)
    return centred * jax.lax.rsqrt(x.var(-1, keepdims=True) + 1e-5) * gain


def causal_softmax(scores):
    below = jnp.arange(scores.shape[1])[:, None] >= jnp.arange(scores.shape[2])
    return jax.nn.softmax(jnp.where(below, scores, -jnp.inf))


@pytest.mark.parametrize(
    ("function", "shapes", "sizes"),
    [
        (layer_norm, ["b, s, d", "d"], [(3, 5, 200), (200,)]),
        (causal_softmax, ["h, q, 40"], [(3, 7, 40)]),
        (lambda x, y: jax.nn.gelu(x) * y, ["n", "n"], [(4, 1, 9), (5, 1)]),
    ],
)
def test_an_exported_function_runs(tmp_path, function, shapes, sizes):
    done = compile_exported(tmp_path, function, *shapes)
    assert done.returncode == 0, done.stderr
    inputs = [normal(*size, seed=i) for i, size in enumerate(sizes)]
    with jax.default_device(jax.devices("cpu")[0]):
        assert_close(call(tmp_path, *inputs), function(*inputs))


def test_argmax_finds_the_first_nan(tmp_path):
    done = compile_exported(tmp_path, lambda x: x.argmax(1).astype("f"), "a, b")
    assert done.returncode == 0, done.stderr
    x = normal(3, 1000)
    x[0, 17::50] = x[1, 999] = np.nan
    assert_close(call(tmp_path, x), x.argmax(1))


def test_a_reshape_that_only_its_operand_explains_is_refused(tmp_path):
    done = compile_exported(tmp_path, lambda x: x.reshape(x.shape[::-1]), "a, b")
    assert done.returncode == 1
    assert "a reshape to several dynamic dimensions" in done.stderr
