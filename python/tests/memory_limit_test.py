"""The option `memory_limit`."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support import normal


def loss(weights, x):
    for up, down in weights:
        x = x + jax.nn.gelu(jnp.sin(x) @ up) @ down
    return (x**2).mean()


def step(weights, x):
    return jax.grad(loss)(weights, x)


def steps(weights, x):
    def update(_, w):
        return jax.tree.map(lambda a, b: a - b / 100, w, step(w, x))

    return jax.lax.fori_loop(0, 2, update, weights)


WEIGHTS = [(normal(16, 64, seed=i) / 4, normal(64, 16, seed=i) / 8) for i in range(6)]
X = normal(512, 16)


def compiled(function, **options):
    # Workspaces would hide what is recomputed.
    return jax.jit(function).lower(WEIGHTS, X).compile({"libraries": False} | options)


def temporaries(program):
    return program.memory_analysis().temp_size_in_bytes


@pytest.mark.parametrize("function", [step, steps])
def test_recomputing_fits_the_limit_and_changes_no_bit(function):
    usual = compiled(function)
    limit = temporaries(usual) * 7 // 10
    small = compiled(function, memory_limit=limit)
    assert temporaries(small) <= limit
    jax.tree.map(np.testing.assert_array_equal, small(WEIGHTS, X), usual(WEIGHTS, X))


def test_a_limit_that_is_met_changes_nothing():
    usual = compiled(step)
    assert compiled(step, memory_limit=temporaries(usual)).as_text() == usual.as_text()


def test_the_error_names_what_does_not_fit():
    with pytest.raises(jax.errors.JaxRuntimeError, match="RESOURCE_EXHAUSTED") as error:
        compiled(step, memory_limit="1KiB")
    for part in (
        "the memory limit is 1024",
        "memory_limit_test.py",
        "that step writes it",
    ):
        assert part in str(error.value)
