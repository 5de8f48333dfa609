#!/usr/bin/env python3
"""Compiles a step of examples/train_sharded.py for many GPUs, and tabulates the reports.

It needs no GPU. Each device has one sequence, or eight devices have eight under tensor
parallelism.
"""

import argparse
import json
import runpy
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import jax
from jax.sharding import NamedSharding
from jax_kiln import convert

EXAMPLE = Path(__file__).absolute().parents[1] / "examples/train_sharded.py"


def lower(example: dict[str, Any], sharding: str, devices: int, flags: Any) -> Any:
    mesh = example["make_mesh"](jax.devices()[:devices], sharding)
    sizes = example["Sizes"](devices, flags.length, flags.width, heads=32)
    shardings = example["weight_shardings"](mesh, sharding)
    abstract: Any = jax.ShapeDtypeStruct
    weights = {
        name: abstract(shape, "bfloat16", sharding=shardings[name])
        for name, shape in sizes.shapes().items()
    }
    x = abstract(
        (sizes.batch, sizes.length, sizes.width),
        "bfloat16",
        sharding=NamedSharding(mesh, example["P"]("data")),
    )
    step = jax.jit(example["step"], out_shardings=(shardings, None), donate_argnums=0)
    return step.lower(weights, x)


def report_on(stablehlo: str) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        source, program = Path(folder, "step.mlir"), Path(folder, "step.mlirbc")
        source.write_text(stablehlo, encoding="utf-8")
        convert.main([str(source), str(program)])
        flags = "--partition=on", "--cache=off", "--report=-"
        return json.loads(subprocess.check_output(["kiln", "compile", program, *flags]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--devices", type=int, nargs="+", default=[8, 64, 1024])
    parser.add_argument("--length", type=int, default=2048)
    parser.add_argument("--width", type=int, default=4096)
    flags = parser.parse_args()
    # JAX only has to name the devices.
    config: Any = jax.config
    config.update("jax_platforms", "cpu")
    config.update("jax_num_cpu_devices", max(flags.devices))
    example = runpy.run_path(str(EXAMPLE))
    print(
        "| Sharding | Devices | Sent, MB | Memory, MB | Collectives | Gathered | Compile, s |"
    )
    print("|---|---|---|---|---|---|---|")
    for sharding in example["SPECS"]:
        for devices in flags.devices:
            report = report_on(lower(example, sharding, devices, flags).as_text())
            print(
                f"| `{sharding}` | {devices:,} | {report['bytes_communicated'] / 1e6:,.0f} "
                f"| {report['device_bytes'] / 1e6:,.0f} | {report['collectives']} "
                f"| {len(report['gathered'])} | {report['compile_seconds']:.2f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
