"""Trains a transformer block on however many devices and processes there are.

    JAX_PLATFORMS=kiln python train_sharded.py
    JAX_PLATFORMS=kiln KILN_SIM_DEVICES=8 python train_sharded.py --sharding tensor

For two processes, add `--coordinator 127.0.0.1:4567 --processes 2` to both, and
`--process 0` to one and `--process 1` to the other. The losses are the same each way.
"""

import argparse
import math
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.sharding import Mesh, NamedSharding

P: Any = jax.sharding.PartitionSpec
Weights = dict[str, Array]

# The batch is split along "data". A weight that is not listed is on every device.
SPECS: dict[str, dict[str, Any]] = {
    "data": {},
    "full": {
        "qkv": P(None, "data"),
        "out": P(None, None, "data"),
        "up": P("data"),
        "down": P("data"),
    },
    "tensor": {
        "qkv": P(None, None, "model"),
        "out": P("model"),
        "up": P(None, "model"),
        "down": P("model"),
    },
}


@dataclass(frozen=True)
class Sizes:
    batch: int = 8
    length: int = 8
    width: int = 32
    heads: int = 8

    def shapes(self) -> dict[str, tuple[int, ...]]:
        head = self.heads, self.width // self.heads
        return {
            "qkv": (3, self.width, *head),
            "out": (*head, self.width),
            "up": (self.width, 4 * self.width),
            "down": (4 * self.width, self.width),
        }


def make_mesh(devices: Any, sharding: str) -> Mesh:
    """Tensor parallelism stays among eight devices, which is often one host."""
    model = math.gcd(len(devices), 8) if sharding == "tensor" else 1
    return Mesh(np.reshape(np.array(devices), (-1, model)), ("data", "model"))


def weight_shardings(mesh: Mesh, sharding: str) -> dict[str, NamedSharding]:
    return {
        name: NamedSharding(mesh, SPECS[sharding].get(name, P()))
        for name in Sizes().shapes()
    }


def normalize(x: Array) -> Array:
    return x * jax.lax.rsqrt(jnp.mean(x * x, -1, keepdims=True) + 1e-6)


def block(weights: Weights, x: Array) -> Array:
    q, k, v = jnp.einsum("btd,cdnh->cbtnh", normalize(x), weights["qkv"])
    mixed = jax.nn.dot_product_attention(q, k, v, is_causal=True)
    x += jnp.einsum("btnh,nhd->btd", mixed, weights["out"])
    return x + jax.nn.gelu(normalize(x) @ weights["up"]) @ weights["down"]


def step(weights: Weights, x: Array) -> tuple[Weights, Array]:
    """Learns to predict each position from those before it."""
    loss, gradients = jax.value_and_grad(
        lambda w: jnp.mean((block(w, x)[:, :-1] - x[:, 1:]) ** 2)
    )(weights)
    return jax.tree.map(lambda w, g: w - 0.5 * g, weights, gradients), loss


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--sharding", choices=SPECS, default="data")
    parser.add_argument("--steps", type=int, default=5)
    parser.add_argument("--coordinator", help="the HOST:PORT of process 0")
    parser.add_argument("--processes", type=int)
    parser.add_argument("--process", type=int)
    flags = parser.parse_args()
    if flags.coordinator:
        jax.distributed.initialize(
            flags.coordinator,
            flags.processes,
            flags.process,
            coordinator_bind_address=flags.coordinator,
        )

    mesh, sizes = make_mesh(jax.devices(), flags.sharding), Sizes()
    shardings = weight_shardings(mesh, flags.sharding)
    random = np.random.default_rng(0)

    # Every process draws the same numbers, and keeps those of its own devices.
    def draw(shape: tuple[int, ...], scale: float, sharding: NamedSharding) -> Array:
        whole = scale * random.standard_normal(shape, np.float32)
        return jax.make_array_from_callback(shape, sharding, whole.__getitem__)

    weights = {
        name: draw(shape, 0.1, shardings[name])
        for name, shape in sizes.shapes().items()
    }
    x = draw(
        (sizes.batch, sizes.length, sizes.width), 1, NamedSharding(mesh, P("data"))
    )
    train = jax.jit(step, out_shardings=(shardings, None), donate_argnums=0)
    for number in range(flags.steps):
        weights, loss = train(weights, x)
        print(f"step {number}: loss {float(loss):.6f}", flush=True)


if __name__ == "__main__":
    main()
