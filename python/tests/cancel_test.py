"""Stopping a long run."""

import signal
import subprocess
import sys

import pytest
from support import run_python

ENDLESS = """
import jax, jax.numpy as jnp
run = jax.jit(lambda x: jax.lax.while_loop(lambda y: y[0] >= 0, jnp.abs, x))
result = run(jnp.ones(4))
"""


def test_cancelling_fails_the_run_and_leaves_the_device_usable():
    run_python(
        ENDLESS
        + """
import jax_kiln, pytest
jax_kiln.cancel()
with pytest.raises(jax.errors.JaxRuntimeError, match="cancelled"):
    result.block_until_ready()
assert run(-jnp.ones(4)).tolist() == [-1] * 4
"""
    )


# Ctrl-C comes while the script waits, or while the interpreter does at its exit.
@pytest.mark.parametrize(
    "last", ["ready(); result.block_until_ready()", "atexit.register(ready)"]
)
def test_ctrl_c_ends_the_process(last):
    code = f"""{ENDLESS}
import atexit, signal
signal.signal(signal.SIGINT, signal.default_int_handler)
def ready():
    print(flush=True)
{last}"""
    with subprocess.Popen(
        [sys.executable, "-c", code], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        try:
            process.stdout.readline()
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(timeout=0.5)
            process.send_signal(signal.SIGINT)
            assert b"KeyboardInterrupt" in process.communicate(timeout=60)[1]
        finally:
            process.kill()


def test_ctrl_c_ends_a_kernel_that_cannot_be_cancelled():
    code = """
import jax, jax.numpy as jnp, time
run = jax.jit(lambda x: jnp.sin(x[:, None] + x).sum(1))
result = run(jnp.arange(2.0**20))
time.sleep(0.5)
raise KeyboardInterrupt"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, timeout=60)
    assert done.returncode == -signal.SIGINT
