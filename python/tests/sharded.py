"""What the tests of several devices share. It must be imported before JAX starts,
so each of them needs a process of its own.
"""

import math
import os
import re
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding
from support import assert_close

DEVICES = 12
os.environ["KILN_DEVICE"] = "sim"
os.environ["KILN_SIM_DEVICES"] = str(DEVICES)
os.environ["KILN_PEER_TIMEOUT"] = "60"
_spec: Any = jax.sharding.PartitionSpec
_config: Any = jax.config
_config.update("jax_num_cpu_devices", DEVICES)


def mesh_of(platform: str = "kiln", **sizes: int) -> Mesh:
    devices = jax.devices(platform)[: math.prod(sizes.values())]
    return Mesh(np.reshape(np.array(devices), tuple(sizes.values())), tuple(sizes))


def place(x: Any, mesh: Mesh, *spec: Any) -> Any:
    return jax.device_put(x, NamedSharding(mesh, _spec(*spec)))


def assert_tiles(x: Any, want: Any, tolerance: float = 1e-4) -> None:
    """Every device holds its part of `want`, the replicas too."""
    for array, whole in zip(jax.tree.leaves(x), jax.tree.leaves(want), strict=True):
        assert array.dtype == whole.dtype
        for shard in array.addressable_shards:
            assert shard.device.platform == "kiln"
            assert_close(
                np.asarray(shard.data), np.asarray(whole)[shard.index], tolerance
            )


def run_sharded(
    function: Callable[..., Any],
    arguments: Sequence[Any],
    specs: Sequence[Sequence[Any]],
    mesh: Mesh,
    **options: Any,
) -> Any:
    """Checks it against one CPU, and returns its cost analysis."""
    placed = [place(x, mesh, *spec) for x, spec in zip(arguments, specs, strict=True)]
    compiled = jax.jit(function, **options).lower(*placed).compile()
    with jax.default_device(jax.devices("cpu")[0]):
        want = jax.jit(function)(*arguments)
    assert_tiles(compiled(*placed), want)
    return compiled.cost_analysis()


def bytes_sent(hlo: str) -> float:
    """What a device sends in the collectives of a program, on a ring."""
    total = 0.0
    kinds = "all-reduce|all-gather|reduce-scatter|all-to-all|collective-permute"
    for shapes, kind, rest in re.findall(rf"= (.*?) ({kinds})(?:-start)?\((.*)", hlo):
        result = sum(
            math.prod(map(int, re.findall(r"\d+", dims))) * int(bits or 8) // 8
            for bits, dims in re.findall(r"[a-z]+(\d*)\[([\d,]*)\]", shapes)
        )
        if kind == "collective-permute":
            total += result
            continue
        n = _group_size(rest)
        times = {"all-reduce": 2, "reduce-scatter": n}.get(kind, 1)
        total += times * result * (n - 1) / n
    return total


def _group_size(attributes: str) -> int:
    if found := re.search(r"replica_groups=\{\{([\d,]+)\}", attributes):
        return found[1].count(",") + 1
    if found := re.search(r"replica_groups=\[\d+,(\d+)\]", attributes):
        return int(found[1])
    found = re.search(r"replica_groups=mesh\[(.*?)\].*?\{(.*?)\}", attributes)
    assert found, attributes
    sizes = dict(re.findall(r"'(\w+)'=(\d+)", found[1]))
    axes = re.findall(r"'(\w+)'(?::\(\d+\)(\d+))?", found[2])
    return math.prod(int(part or sizes[name]) for name, part in axes)
