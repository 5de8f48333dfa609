"""The example of sharded training, on several devices and in several processes."""

import os
import re
import runpy
import socket
import subprocess
import sys
import time
import types
from pathlib import Path

import jax
import numpy as np
import pytest
from jax.sharding import NamedSharding
from jax.sharding import PartitionSpec as P
from sharded import assert_tiles, bytes_sent
from support import normal

SCRIPT = Path("examples/train_sharded.py").absolute()
example = types.SimpleNamespace(**runpy.run_path(str(SCRIPT)))


@pytest.mark.parametrize("sharding", example.SPECS)
def test_a_step_gathers_nothing_and_sends_little(sharding):
    sizes = example.Sizes(batch=16)
    weights = {name: normal(*shape) / 10 for name, shape in sizes.shapes().items()}
    x = normal(sizes.batch, sizes.length, sizes.width, seed=1)
    compiled, results = {}, {}
    for platform in "kiln", "cpu":
        devices = jax.devices(platform)[: 8 if sharding != "tensor" else 4]
        mesh = example.make_mesh(devices, sharding)
        shardings = example.weight_shardings(mesh, sharding)
        arguments = jax.device_put(
            (weights, x), (shardings, NamedSharding(mesh, P("data")))
        )
        step = jax.jit(example.step, out_shardings=(shardings, None))
        compiled[platform] = step.lower(*arguments).compile()
        results[platform] = compiled[platform](*arguments)
    assert_tiles(results["kiln"], results["cpu"])
    costs = compiled["kiln"].cost_analysis()
    assert costs["gathered ops"] == 0
    sent = costs["bytes communicated"]
    assert sent == pytest.approx(bytes_sent(compiled["kiln"].as_text()), rel=1e-3)
    assert 0 < sent <= 1.2 * bytes_sent(compiled["cpu"].as_text())


@pytest.fixture
def start():
    """Starts Python with some simulated devices, and kills it after the test."""
    started = []

    def start(*arguments, devices=2, timeout=60):
        settings = {"KILN_SIM_DEVICES": str(devices), "KILN_PEER_TIMEOUT": str(timeout)}
        started.append(
            subprocess.Popen(
                [sys.executable, *map(str, arguments)],
                env=os.environ | settings,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                text=True,
            )
        )
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return f"127.0.0.1:{server.getsockname()[1]}"


def start_two(start, *flags, **settings):
    job = f"--coordinator={free_address()}", "--processes=2"
    return [start(SCRIPT, *job, f"--process={i}", *flags, **settings) for i in range(2)]


def losses_of(process):
    out, err = process.communicate(timeout=200)
    assert process.returncode == 0, err
    return [float(loss) for loss in re.findall(r"loss (\S+)", out)]


def await_error(process, text):
    """JAX then waits for the dead peer at its exit, which is not Kiln's to end."""
    for line in process.stderr:
        if text in line:
            return
    pytest.fail(f"it exited with {process.wait()}, and did not say {text!r}")


def test_two_processes_get_the_losses_of_one(start):
    alone = losses_of(start(SCRIPT, devices=1))
    assert len(alone) == 5 and alone[-1] < alone[0]
    for process in start_two(start, "--sharding=full"):
        np.testing.assert_allclose(losses_of(process), alone, rtol=1e-4)


def test_one_process_may_run_what_needs_no_collective(start):
    code = f"""
import sys, jax, numpy as np
address, process = "{free_address()}", int(sys.argv[1])
jax.distributed.initialize(address, 2, process, coordinator_bind_address=address)
rows = jax.NamedSharding(jax.sharding.Mesh(jax.devices(), "a"), jax.P("a"))
x = jax.make_array_from_callback((4,), rows, np.arange(4.0).__getitem__)
if process == 0:
    jax.block_until_ready(x * 2)
print("loss", x.sum())
"""
    processes = [start("-c", code, i, timeout=20) for i in range(2)]
    assert [losses_of(process) for process in processes] == [[6], [6]]


def test_a_peer_that_dies_gives_an_error(start):
    survivor, victim = start_two(start, "--steps=1000000", devices=1, timeout=10)
    assert "loss" in victim.stdout.readline()
    victim.kill()
    killed = time.monotonic()
    await_error(survivor, "waited 10 s for device 1")
    assert time.monotonic() - killed < 20


def test_a_peer_that_never_starts_kiln_gives_an_error(start):
    join = f"import jax, sys, time; a = '{free_address()}'\n"
    join += "jax.distributed.initialize(a, 2, int(sys.argv[1]), coordinator_bind_address=a)\n"
    start("-c", join + "time.sleep(100)", 1)
    waiting = start("-c", join + "jax.devices()", 0, timeout=1)
    await_error(waiting, "waited 1 s for process 1 to start Kiln")
