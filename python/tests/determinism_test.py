"""The option `deterministic`, and compilations that repeat themselves."""

import subprocess

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax_kiln import convert
from support import assert_close, normal

DETERMINISTIC = {"deterministic": True}


def indices(limit, *shape):
    return np.random.default_rng(1).integers(
        -limit - 2, limit + 2, shape, dtype=np.int32
    )


def windows(x, starts, updates):
    numbers = jax.lax.ScatterDimensionNumbers((1, 2), (), (0, 1))
    return jax.lax.scatter_add(x, starts, updates, numbers, mode="drop")


def in_loop(x, i, u):
    return jax.lax.fori_loop(0, 3, lambda k, y: y.at[i + k].add(u), x)


SCATTERS = {
    "elements": (
        lambda x, i, u: x.at[i].add(u),
        normal(7),
        indices(7, 9001),
        normal(9001),
    ),
    "rows": (
        lambda x, i, u: x.at[i].add(u),
        normal(9, 70),
        indices(9, 5, 60),
        normal(5, 60, 70),
    ),
    "columns": (
        lambda x, i, u: x.at[:, i].add(u),
        normal(3, 5),
        indices(5, 40),
        normal(3, 40),
    ),
    "pairs": (
        lambda x, i, u: x.at[i[0], i[1]].add(u),
        normal(4, 6),
        indices(4, 2, 99),
        normal(99),
    ),
    "batches": (
        jax.vmap(lambda x, i, u: x.at[i].add(u)),
        normal(3, 5),
        indices(5, 3, 50),
        normal(3, 50),
    ),
    "windows": (windows, normal(8, 9), indices(7, 200, 2), normal(200, 3, 2)),
    "complex": (
        lambda x, i, u: x.at[i].add(u),
        normal(4, dtype=np.complex64),
        indices(4, 30),
        normal(30, dtype=np.complex64),
    ),
    "maximum": (lambda x, i, u: x.at[i].max(u), normal(6), indices(6, 50), normal(50)),
    "set": (
        lambda x, i, u: x.at[i].set(u),
        normal(6, 2),
        indices(6, 50),
        normal(50, 2),
    ),
    "two_tiles": (
        lambda x, i, u: x.at[i].add(u),
        normal(9, 64),
        indices(9, 65),
        normal(65, 64),
    ),
    "subtract": (
        lambda x, i, u: x.at[i].subtract(u),
        normal(6),
        indices(6, 8192),
        normal(8192),
    ),
    "subtract_integers": (
        lambda x, i: x.at[i].subtract(i),
        indices(9, 6),
        indices(6, 50),
    ),
    "apply": (lambda x, i: x.at[i].apply(lambda v: v * 2), normal(6), indices(6, 20)),
    "multiply": (
        lambda x, i, u: x.at[i].multiply(u),
        normal(9, dtype=np.complex64),
        indices(9, 30),
        normal(30, dtype=np.complex64),
    ),
    "set_complex": (
        lambda x, i, u: x.at[i].set(u),
        normal(4, dtype=np.complex64),
        indices(4, 30),
        normal(30, dtype=np.complex64),
    ),
    "tiny": (
        lambda x, i: x.astype(jnp.float8_e4m3fn).at[i].add(1).astype(x.dtype),
        np.zeros(9, np.float32),
        indices(9, 30),
    ),
    "loop": (in_loop, normal(6), indices(6, 50), normal(50)),
}


@pytest.mark.parametrize("name", SCATTERS)
def test_a_sorted_scatter_gives_the_right_values(name):
    function, *arguments = SCATTERS[name]
    got = jax.jit(function, compiler_options=DETERMINISTIC)(*arguments)
    with jax.default_device(jax.devices("cpu")[0]):
        assert_close(got, jax.jit(function)(*arguments), 1e-3)


def kiln(*words):
    return subprocess.run(
        ["kiln", *map(str, words)], check=True, capture_output=True
    ).stdout


def save(folder, function, *arguments):
    (folder / "p.mlir").write_text(jax.jit(function).lower(*arguments).as_text())
    convert.main([str(folder / "p.mlir"), str(folder / "p.mlirbc")])
    np.savez(folder / "in.npz", *arguments)
    return folder / "p.mlirbc"


def test_the_order_of_threads_changes_no_bit(tmp_path):
    program = save(tmp_path, *SCATTERS["elements"])

    def results(setting):
        found = set()
        for seed in range(3):
            kiln(
                "run",
                program,
                "--device=sim",
                "--input",
                tmp_path / "in.npz",
                "--shuffle",
                seed,
                "--deterministic",
                setting,
                "--output-dir",
                tmp_path / "out",
            )
            found.add((tmp_path / "out/0.npy").read_bytes())
        return len(found)

    assert results("off") > 1
    assert results("on") == 1


def test_an_exact_combiner_keeps_its_atomics(tmp_path):
    program = save(
        tmp_path, lambda x, i: x.at[i].add(1), np.zeros(5, np.int32), indices(5, 99)
    )
    assert b"sort" not in kiln(
        "translate", program, "--to=optimized-hlo", "--deterministic=on"
    )


def test_a_combiner_that_cannot_be_sorted_is_refused(tmp_path):
    (tmp_path / "p.hlo").write_text("""
        c { a = f32[] parameter(0)  b = f32[] parameter(1)  ROOT r = f32[] subtract(b, a) }
        ENTRY e {
          x = f32[4] parameter(0)  i = s32[9] parameter(1)  u = f32[9] parameter(2)
          ROOT s = f32[4] scatter(x, i, u), update_window_dims={}, inserted_window_dims={0},
            scatter_dims_to_operand_dims={0}, index_vector_dim=1, to_apply=c
        }""")
    with pytest.raises(subprocess.CalledProcessError) as error:
        kiln("translate", tmp_path / "p.hlo", "--to=plan", "--deterministic=on")
    assert b"must set, add, subtract" in error.value.stderr


def test_a_program_compiles_to_the_same_bytes(tmp_path):
    def loss(weights, x, labels):
        for w in weights:
            x = jax.nn.softmax(jnp.tanh(x @ w)) + jnp.sort(x)
        return jnp.cumsum(x[labels]).sum()

    def step(a, b, x, labels):
        return jax.grad(loss)([a, b], x, labels)

    program = save(
        tmp_path, step, normal(32, 32), normal(32, 32), normal(64, 32), indices(64, 50)
    )
    files = {
        kiln("compile", program, "-o", "-", "--cache", cache)
        for cache in ("off", tmp_path, tmp_path, "off")
    }
    assert len(files) == 1
