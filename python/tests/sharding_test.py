"""`jit` of sharded arrays: each kind of op, in shardings of every kind."""

import itertools
import random

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P
from sharded import assert_tiles, mesh_of, place, run_sharded
from support import normal

X, Y = normal(12, 24), normal(24, 12, seed=1)
CUBE = normal(6, 12, 4, seed=2)
IMAGES, FILTERS = normal(6, 5, 5, 12), normal(3, 3, 12, 6, seed=1) / 8
# Some are out of bounds, and some repeat.
ROWS = np.array([3, 11, 0, 40, 7, 7, -30, 5, 2, 9, 3, 10], np.int32)
DISTINCT = np.array([3, 11, 0, 40, 7, 6], np.int32)


def convolve(x, w):
    return lax.conv_general_dilated(
        x, w, (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC")
    )


def loop(x, y):
    def step(carry, row):
        return jnp.tanh(carry @ y @ x / 20 + row[:24]), carry.sum(1)

    return lax.scan(step, x, jnp.stack([x[0], x[1]]))


def branch(x, y):
    return lax.cond(
        x.sum() > y.sum(), lambda: x * 2, lambda: y.T + lax.iota("float32", 24)
    )


# These never need an operand whole.
COVERED = {
    "elementwise": (lambda x, y: jnp.where(x > 0, x, y.T), X, Y),
    "broadcast": (lambda x, v: x * v[:, None] + jnp.arange(24), X, X[:, 0]),
    "transpose": (lambda x: x.transpose(2, 0, 1), CUBE),
    "sum": (lambda x: (x.sum(0), x.sum(), lax.reduce(x, 5.0, lax.add, (1,))), X),
    "max": (lambda x: (x.max(1), (x > 2).any(0), x.argmin(0)), X),
    "softmax": (jax.nn.softmax, X),
    "dot": (jnp.dot, X, Y),
    "batched_dot": (lambda x: jnp.einsum("bik,bjk->bij", x, x), CUBE),
    "gather": (lambda x, i: x.at[i].get(mode="clip"), X, ROWS),
    "take_along": (lambda x, i: jnp.take_along_axis(x, i[:, None] % 24, 1), X, ROWS),
    "gather_points": (
        lambda x, i: x.at[i, 2 * i].get(mode="fill", fill_value=9),
        X,
        ROWS,
    ),
    "scatter_add": (lambda x, i, y: x.at[i].add(y.T), X, ROWS, Y),
    "scatter_max": (lambda x, i, v: x.at[i, i].max(v), X, ROWS, X[:, 0]),
    "barrier": (lambda x, y: lax.optimization_barrier((x + 1, y))[0], X, Y),
    "branch": (branch, X, Y),
    "bitcast": (lambda x: lax.bitcast_convert_type(x, jnp.uint8), X),
    "complex": (lambda x, y: lax.complex(x, y.T) @ y, X, Y),
}
OTHERS = {
    "reshape": (lambda x: (x.reshape(2, 6, 24), x.ravel(), x.reshape(18, 16)), X),
    "merge": (lambda x: x.reshape(72, 4), CUBE),
    "convolution": (
        jax.grad(lambda *a: jnp.sin(convolve(*a)).sum(), (0, 1)),
        IMAGES,
        FILTERS,
    ),
    "scatter_set": (lambda x, i, y: x.at[i].set(y[:6]), X, DISTINCT, Y.T),
    "loop": (loop, X, Y),
    "slices": (
        lambda x: (x[2:9], jnp.pad(x, ((0, 0), (1, -0))), x[::-1], x[:, ::2]),
        X,
    ),
    "update": (
        lambda x, i: lax.dynamic_update_slice(x, -x[:, :5], (i[0], i[1])),
        X,
        ROWS,
    ),
    "sort": (lambda x: (jnp.argsort(x, 1), lax.top_k(x, 3), jnp.cumsum(x, 0)), X),
    "pool": (
        jax.grad(
            lambda x: lax.reduce_window(
                x, -np.inf, lax.max, (1, 2), (1, 2), "VALID"
            ).sum()
        ),
        X,
    ),
    "random": (lambda x: x + jax.random.uniform(jax.random.key(1), x.shape), X),
    "cholesky": (lambda x: jnp.linalg.cholesky(x.mT @ x + jnp.eye(4)), CUBE),
    "empty": (lambda x: (x[:, :0], x[:0].sum(0)), X),
}


def random_spec(shape, mesh, draw):
    dims = [[] for _ in shape]
    left = list(shape)
    for axis in draw.sample(mesh.axis_names, len(mesh.axis_names)):
        fitting = [d for d, size in enumerate(left) if size % mesh.shape[axis] == 0]
        if fitting and draw.random() < 0.8:
            d = draw.choice(fitting)
            dims[d].append(axis)
            left[d] //= mesh.shape[axis]
    return [tuple(axes) or None for axes in dims]


def check_at_random(name, seed):
    function, *arguments = (COVERED | OTHERS)[name]
    draw = random.Random(f"{name} {seed}")
    mesh = mesh_of(
        **draw.choice(
            [
                {"a": 2, "b": 2},
                {"a": 3, "b": 2},
                {"a": 2, "b": 3, "c": 2},
                {"a": 4, "b": 2},
            ]
        )
    )
    specs = [random_spec(x.shape, mesh, draw) for x in arguments]
    options = {}
    if seed % 2:
        options["out_shardings"] = jax.tree.map(
            lambda y: NamedSharding(mesh, P(*random_spec(y.shape, mesh, draw))),
            jax.eval_shape(function, *arguments),
        )
    costs = run_sharded(function, arguments, specs, mesh, **options)
    assert name in OTHERS or costs["gathered ops"] == 0


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("name", COVERED | OTHERS)
def test_op(name, seed):
    check_at_random(name, seed)


def test_from_every_sharding_to_every_other():
    mesh = mesh_of(a=2, b=3)
    specs = [P(), P("a"), P(None, "b"), P("a", "b"), P("b", "a"), P(("a", "b"))]
    specs += [P(("b", "a")), P(None, ("b", "a"))]
    shardings = [NamedSharding(mesh, spec) for spec in specs]
    spread = jax.jit(lambda x: [x] * len(specs), out_shardings=shardings)
    for spec in specs:
        for got in spread(place(X, mesh, *spec)):
            assert_tiles(got, X, tolerance=0)


@pytest.mark.parametrize(
    ("before", "after", "share"),
    [(P(), P("a"), 0), (P("a"), P(None, "a"), 3 / 16), (P("a"), P(), 3 / 4)],
)
def test_a_move_sends_no_more_than_it_must(before, after, share):
    mesh = mesh_of(a=4)
    out = NamedSharding(mesh, after)
    costs = run_sharded(jnp.negative, [X], [before], mesh, out_shardings=out)
    assert costs["bytes communicated"] == share * X.nbytes


def test_devices_in_another_order():
    line = mesh_of(a=6)
    x = place(X, line, "a")
    for order in itertools.islice(itertools.permutations(range(6)), 1, 720, 179):
        moved = place(
            x, Mesh(line.devices[list(order)].reshape(2, 3), ("p", "q")), "q", "p"
        )
        assert_tiles(moved, X, tolerance=0)


def test_meshes_that_share_no_axes():
    wide, tall = mesh_of(a=3, b=4), mesh_of(c=4, d=3)
    got = jax.jit(jnp.dot, out_shardings=NamedSharding(tall, P("d", "c")))(
        place(X, wide, "a", "b"), place(Y, tall, "c", "d")
    )
    assert_tiles(got, X @ Y)


def test_results_take_the_shardings_of_their_operands():
    mesh = mesh_of(a=4, b=2)
    product, total, halves = jax.jit(
        lambda x, y: (x @ y, x.sum(), x.reshape(2, 6, 24))
    )(place(X, mesh, "a"), place(Y, mesh, None, "b"))
    assert product.sharding == NamedSharding(mesh, P("a", "b"))
    assert total.sharding.is_fully_replicated
    # JAX has no name for half of an axis.
    assert isinstance(halves.sharding, NamedSharding)


def test_what_is_gathered_is_reported():
    mesh = mesh_of(a=4)
    assert run_sharded(jnp.sort, [X], [["a"]], mesh)["gathered ops"] == 0
    assert run_sharded(jnp.sort, [X[0]], [["a"]], mesh)["gathered ops"] == 1
    assert run_sharded(jnp.ravel, [X[:3]], [[None, "a"]], mesh)["gathered ops"] == 1

    def odd(x):
        return lax.with_sharding_constraint(x[:, :7], NamedSharding(mesh, P(None, "a")))

    costs = (
        jax.jit(lambda x: odd(x).sum()).lower(place(X, mesh)).compile().cost_analysis()
    )
    assert costs["gathered ops"] == 1


@pytest.mark.parametrize(
    "function", [jnp.sort, lambda x: jnp.multiply(*jnp.split(x, 2, 1)), jnp.fft.fft]
)
def test_an_op_along_a_sharded_dimension_splits_another(function):
    costs = run_sharded(function, [X], [[None, "a"]], mesh_of(a=4))
    assert costs["gathered ops"] == 0


def test_a_loop_gathers_its_stack_once():
    def layers(stack, x):
        return lax.scan(lambda h, w: (jnp.tanh(h @ w), None), x, stack)[0]

    stack = normal(8, 24, 24) / 5
    costs = run_sharded(layers, [stack, X], [["a"], ["a"]], mesh_of(a=4))
    assert costs["gathered ops"] == 1
    lowered = jax.jit(layers).lower(*place((stack, X), mesh_of(a=4), "a"))
    text = lowered.compile().as_text()
    assert text.index(" all-gather(") > text.index("ENTRY")


def test_gradients_of_each_example_stay_on_their_device():
    each = jax.vmap(
        jax.grad(lambda w, x: jnp.sin(convolve(x[None], w)).sum()), (None, 0)
    )
    costs = run_sharded(each, [FILTERS, IMAGES], [[], ["a"]], mesh_of(a=3))
    assert costs["bytes communicated"] == 0


def test_a_result_may_part_axes_that_an_argument_joins():
    mesh = mesh_of(a=3, b=2)
    got = jax.jit(lambda x: x.reshape(3, 4, 24))(place(X, mesh, ("a", "b")))
    assert got.sharding.is_equivalent_to(NamedSharding(mesh, P("a", "b")), 3)


def test_several_all_to_alls_print():
    mesh = mesh_of(a=4)
    turn = jax.jit(lambda *xs: xs, out_shardings=NamedSharding(mesh, P(None, "a")))
    compiled = turn.lower(*place((X, Y), mesh, "a")).compile()
    assert compiled.as_text().count(" all-to-all(") == 2


def test_donation():
    mesh = mesh_of(a=4)
    x = place(X, mesh, "a")
    assert_tiles(jax.jit(jnp.negative, donate_argnums=0)(x), -X)
    assert x.is_deleted()
