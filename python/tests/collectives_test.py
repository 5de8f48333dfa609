"""Several devices in one client: copies, `shard_map` and `pmap`."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.experimental import io_callback, serialize_executable
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P
from sharded import DEVICES, assert_tiles, mesh_of, place
from support import assert_close, normal

BOTH = ("a", "b")


def check_manual(function, x, in_spec=BOTH, out_spec=BOTH, gradient=False, **options):
    """Against the same `shard_map` on JAX's CPU."""
    results = []
    for platform in "kiln", "cpu":
        mesh = mesh_of(platform, a=2, b=3)
        mapped = jax.shard_map(
            function, mesh=mesh, in_specs=P(in_spec), out_specs=P(out_spec), **options
        )
        if gradient:
            mapped = jax.value_and_grad(lambda x, f=mapped: jnp.sin(f(x)).sum())
        results.append(jax.jit(mapped)(place(x, mesh, in_spec)))
    assert_tiles(*results)


def test_devices_have_their_own_memory():
    devices = jax.devices()
    assert [device.id for device in devices] == list(range(DEVICES))
    before = [device.memory_stats()["bytes_in_use"] for device in devices]
    x = jax.device_put(normal(1000), devices[3])
    grown = [
        d.memory_stats()["bytes_in_use"] > b
        for d, b in zip(devices, before, strict=True)
    ]
    assert grown == [device == x.device for device in devices]


def test_a_copy_sees_its_source_before_that_is_donated():
    first, second = jax.devices()[4:6]
    x = jax.jit(jnp.cumsum)(jax.device_put(np.ones(50_000, np.float32), first))
    copy = jax.device_put(x, second)
    jax.jit(jnp.negative, donate_argnums=0)(x)
    assert (copy + 1).device == second
    assert_close(copy, np.arange(1, 50_001))


LINEAR = {
    "psum": lambda x: x + lax.psum(x, "a"),
    "pmean": lambda x: x * lax.pmean(x, BOTH),
    "all_gather": lambda x: lax.all_gather(x, "b", axis=1, tiled=True),
    "all_gather_stacked": lambda x: lax.all_gather(x, ("b", "a"), axis=2),
    "psum_scatter": lambda x: lax.psum_scatter(x, "b", scatter_dimension=1, tiled=True),
    "all_to_all": lambda x: lax.all_to_all(x, BOTH, 1, 0, tiled=True),
    "all_to_all_back": lambda x: lax.all_to_all(x, "a", 0, 1, tiled=True),
    "ring": lambda x: lax.ppermute(x, "b", [(0, 1), (1, 2), (2, 0)]),
    "one_way": lambda x: lax.ppermute(x, BOTH, [(4, 1), (2, 2)]),
    "index": lambda x: x * (lax.axis_index("a") + 10 * lax.axis_index("b")),
    "in_loop": lambda x: lax.scan(
        lambda c, _: (jnp.tanh(c + lax.psum(c, "b")), None), x, length=3
    )[0],
}


@pytest.mark.parametrize("name", LINEAR)
def test_collective_and_its_gradient(name):
    check_manual(LINEAR[name], normal(12, 6))
    check_manual(LINEAR[name], normal(12, 6), gradient=True)


@pytest.mark.parametrize("dtype", ["int8", "int16", "uint32", "float16", "complex64"])
def test_sums_of_each_type(dtype):
    x = np.arange(72).reshape(12, 6).astype(dtype)
    scatter = partial(lax.psum_scatter, scatter_dimension=1, tiled=True)
    check_manual(lambda x: (x + lax.psum(x, "b"), scatter(x, "b")), x)


def test_extremes_keep_nan():
    x = normal(6, 7)
    x[4, 2] = np.nan
    mesh = mesh_of(a=6)
    extremes = jax.shard_map(
        lambda x: (lax.pmax(x, "a"), lax.pmin(x, "a")),
        mesh=mesh,
        in_specs=P("a"),
        out_specs=P(),
    )
    want = x.max(0, keepdims=True), x.min(0, keepdims=True)
    assert_tiles(jax.jit(extremes)(place(x, mesh, "a")), want)


def test_broadcast():
    x, mesh = normal(4, 5), mesh_of(a=4)
    spread = jax.shard_map(
        lambda x: lax.pbroadcast(x, "a", 2),
        mesh=mesh,
        in_specs=P("a"),
        out_specs=P("a"),
        check_vma=False,
    )
    assert_tiles(jax.jit(spread)(place(x, mesh, "a")), x[[2] * 4])


def test_some_axes_stay_automatic():
    x, w = normal(8, 6), normal(6, 9, seed=1)
    mesh = mesh_of(a=2, b=3)

    @partial(
        jax.shard_map,
        mesh=mesh,
        axis_names={"a"},
        in_specs=(P("a"), P()),
        out_specs=P(),
    )
    def layer(x, w):
        return lax.psum(jnp.tanh(x @ w), "a")

    got = jax.jit(layer)(place(x, mesh, "a"), place(w, mesh, "a", "b"))
    assert_tiles(got, np.tanh(x @ w).reshape(2, 4, 9).sum(0))
    assert got.sharding.is_equivalent_to(NamedSharding(mesh, P(None, "b")), 2)


def test_pmap_with_groups():
    groups = [[0, 3], [2, 1]]
    step = jax.pmap(lambda x: lax.psum(x, "i", axis_index_groups=groups), "i")
    x = normal(4, 3)
    assert_close(step(x), x + x[[3, 2, 1, 0]])


def test_small_gradients_share_a_collective():
    mesh = mesh_of(a=4)
    weights = [normal(5, 5, seed=i) / 3 for i in range(6)]

    def loss(weights, x):
        for w in weights:
            x = jnp.tanh(x @ w)
        return x.sum()

    lowered = jax.jit(jax.grad(loss)).lower(weights, place(normal(8, 5), mesh, "a"))
    assert lowered.compile().as_text().count(" all-reduce(") == 1


def test_a_callback_of_whole_arrays_runs_once():
    seen, x, mesh = [], normal(8, 3), mesh_of(a=4)

    def double(x):
        seen.append(x)
        return 2 * x

    got = jax.jit(lambda x: io_callback(double, x, x + 1) - x)(place(x, mesh, "a"))
    assert_tiles(got, x + 2)
    assert_close(seen, [x + 1])


def test_a_callback_of_tiles_runs_on_each_device():
    seen, mesh = [], mesh_of(a=4)

    @partial(jax.shard_map, mesh=mesh, in_specs=P("a"), out_specs=P("a"))
    def tell(x):
        jax.debug.callback(lambda x: seen.append(int(x[0])), x)
        return x

    jax.jit(tell)(place(np.arange(4), mesh, "a")).block_until_ready()
    jax.effects_barrier()
    assert sorted(seen) == [0, 1, 2, 3]


def test_a_device_that_fails_releases_the_others():
    mesh = mesh_of(a=4)

    def refuse_two(x):
        if x[0] == 2:
            raise ValueError("not two")
        return x

    @jax.jit
    @partial(jax.shard_map, mesh=mesh, in_specs=P("a"), out_specs=P(), check_vma=False)
    def total(x):
        return lax.psum(jax.pure_callback(refuse_two, x, x), "a")

    with pytest.raises(jax.errors.JaxRuntimeError, match="not two"):
        np.asarray(total(place(np.arange(4), mesh, "a")))
    assert total(place(np.arange(4) + 3, mesh, "a")) == 18

    # The error also reaches the peers of a device whose input has failed.
    check = partial(jax.pure_callback, refuse_two, np.zeros(1, np.int32))
    each = jax.jit(jax.shard_map(check, mesh=mesh, in_specs=P("a"), out_specs=P("a")))
    with pytest.raises(jax.errors.JaxRuntimeError, match="not two"):
        np.asarray(jax.jit(jnp.sum)(each(place(np.arange(4), mesh, "a"))))


def test_a_callback_cannot_use_another_device():
    def elsewhere(x):
        return np.asarray(jax.device_put(x, jax.devices("kiln")[1]) + 1)

    with pytest.raises(jax.errors.JaxRuntimeError, match="cannot give work"):
        np.asarray(jax.jit(lambda x: jax.pure_callback(elsewhere, x, x))(normal(3)))


def test_a_launch_that_one_device_refuses_takes_nothing_from_the_others():
    mesh = mesh_of(a=2)
    x, y = place(normal(4), mesh, "a"), place(normal(4), mesh, "a")
    step = jax.jit(lambda x, y: x + y.sum(), donate_argnums=0).lower(x, y).compile()
    y.addressable_shards[1].data.delete()
    with pytest.raises((RuntimeError, ValueError), match="deleted"):
        step(x, y)
    assert_close(np.asarray(x), normal(4))


def test_a_stored_program_keeps_its_shardings():
    x, mesh = normal(8, 6), Mesh(np.array(jax.devices()[5:1:-1]), "a")
    placed = place(x, mesh, "a")
    compiled = jax.jit(lambda x: x - x.mean(0)).lower(placed).compile()
    loaded = serialize_executable.deserialize_and_load(
        *serialize_executable.serialize(compiled), execution_devices=list(mesh.devices)
    )
    got = loaded(placed)
    assert got.sharding.is_equivalent_to(placed.sharding, 2)
    assert_tiles(got, x - x.mean(0))
