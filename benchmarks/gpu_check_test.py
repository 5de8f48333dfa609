import math
import subprocess
import sys
from pathlib import Path

import bundle
import jax.numpy as jnp
import numpy as np
import pytest
from kiln_benchmark.arrays import Array, Tolerance, mismatch

EXACT = Tolerance(exact=True)
PROGRAMS = (
    Path("tools/kiln"),
    Path("tests/cases/export-cases"),
    Path("examples/aot/pooled_softmax"),
    Path("benchmarks/aot/aot_twins"),
)


def array(values: list[float], dtype: object = np.float32) -> Array:
    elements = np.array(values, dtype)
    return Array(elements.dtype.str, elements.shape, elements.tobytes())


@pytest.mark.parametrize("dtype", [np.float16, jnp.bfloat16, np.float32, np.float64])
def test_exact_floats_differ_only_in_their_nans(dtype: object) -> None:
    want = array([math.nan, 0, 1.5], dtype)
    assert mismatch(array([-math.nan, 0, 1.5], dtype), want, EXACT) is None
    assert "element 0" in mismatch(array([1, 0, 1.5], dtype), want, EXACT)
    assert "element 1" in mismatch(array([math.nan, -0.0, 1.5], dtype), want, EXACT)
    assert "is 2.0, want 1.5" in mismatch(array([math.nan, 0, 2], dtype), want, EXACT)


def test_each_term_of_a_tolerance_counts() -> None:
    got, want = array([101, 100, 1]), array([100, 100, 0])
    assert mismatch(got, want, Tolerance(False, absolute=1)) is None
    assert mismatch(got, want, Tolerance(False, scaled=0.01)) is None
    assert "element 0" in mismatch(got, want, Tolerance(False, scaled=0.009))
    assert "element 2" in mismatch(got, want, Tolerance(False, relative=0.01))


def test_no_tolerance_excuses_infinities_integers_or_shapes() -> None:
    loose = Tolerance(False, 1e9, 1e9, 1e9)
    assert mismatch(array([1]), array([math.inf]), loose)
    assert mismatch(array([1]), array([1, 1]), loose)
    got, want = array([7, 256], np.int32), array([7, 0], np.int32)
    assert mismatch(got, want, loose) == "element 1 differs"


@pytest.fixture(scope="module")
def folder(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("a bundle")
    bundle.add_scripts(folder)
    for program in PROGRAMS:
        (folder / program.name).symlink_to(program.resolve())
    return folder


def check(
    folder: Path, *flags: str, has_packages: bool = False
) -> subprocess.CompletedProcess[str]:
    command = [sys.executable, *([] if has_packages else ["-S"]), "gpu_check.py"]
    return subprocess.run(
        [*command, "--device=sim", *flags], cwd=folder, capture_output=True, text=True
    )


def test_checks_values_with_no_packages(folder: Path) -> None:
    done = check(folder, "tuples", "no_results", "bias_silu_bf16", "rotary")
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout == (folder / "gpu-check.md").read_text()
    assert "11 of 11 runs gave the right values" in done.stdout
    assert "this Python has no JAX" in done.stdout


def test_runs_the_benchmark_with_jax(folder: Path) -> None:
    done = check(folder, "wave_stencil", has_packages=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "times mean nothing" in done.stdout
    assert "| model | 1 of 1 |" in done.stdout
    assert (folder / "gpu-check-benchmark.svg").exists()


def test_runs_and_times_ahead_of_time_kernels(folder: Path) -> None:
    done = check(folder, "aot_")
    assert done.returncode == 0, done.stdout + done.stderr
    assert "1 of 1 runs gave the right values" in done.stdout
    assert "| 64 by 1024 |" in done.stdout


def test_runs_collectives(folder: Path) -> None:
    assert "1 of 1 runs gave the right values" in check(folder, "nccl").stdout


def test_every_layer_is_right_at_its_small_size(folder: Path) -> None:
    programs = sorted(folder.glob("programs/*.hlo"))
    assert programs
    for program in programs:
        command = [folder / "kiln", "run", program, "--device=sim", "--check"]
        assert subprocess.run(command).returncode == 0, program.name


def test_reports_a_wrong_value(folder: Path) -> None:
    exporter = folder / "export-cases"
    exporter.rename(folder / "honest")
    exporter.write_text(
        '#!/bin/sh\n./honest "$@" && cd "$1/$2" && cp input1.npy expected0.npy\n'
    )
    exporter.chmod(0o755)
    done = check(folder, "one_element")
    (folder / "honest").replace(exporter)
    assert done.returncode == 1
    assert "0 of 3 runs" in done.stdout
    assert "one_element replayed: result 0: element 0 differs" in done.stdout
    assert "one_element at opt 0: result 0: element 0 differs" in done.stdout


@pytest.mark.parametrize(
    ("flag", "message"),
    [("nothing", "no name contains nothing"), ("--seconds=0", "out of time")],
)
def test_running_nothing_is_no_success(folder: Path, flag: str, message: str) -> None:
    done = check(folder, flag)
    assert done.returncode == 1
    assert message in done.stderr
