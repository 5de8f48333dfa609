#!/usr/bin/env python3
"""Checks Kiln's results on a GPU, runs the benchmark, and writes a Markdown report.

Exits with 1 if anything is wrong or could not be run. The checks need no
packages. The benchmark needs JAX, and is left out without it.
"""

import argparse
import importlib.util
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from kiln_benchmark import machine
from kiln_benchmark.arrays import Array, Tolerance, mismatch
from kiln_benchmark.machine import KILN, ROOT, Failure

# Each process takes a CUDA context, and with it some device memory.
MAX_DEFAULT_JOBS = 12


@dataclass
class Report:
    device: str
    runs: int = 0
    passed: int = 0
    failures: list[str] = field(default_factory=list)
    is_timed: bool = False
    benchmark: str = ""
    twins: str = ""

    def markdown(self) -> str:
        lines = [f"## {self.device}", ""]
        lines.append(f"{self.passed} of {self.runs} runs gave the right values.")
        if self.benchmark:
            lines += ["", "### Benchmark", "", self.benchmark.rstrip()]
        if self.twins:
            lines += ["", "### Ahead-of-time kernels", "", self.twins.rstrip()]
        if self.failures:
            text = "\n".join(self.failures)
            lines += ["", "### Failures", ""]
            lines += [f"    {line}" for line in text.splitlines()]
        return "\n".join(lines) + "\n"


@dataclass(frozen=True)
class Checker:
    device: str
    # Parts of the names to run; empty for all.
    only: list[str]
    scratch: Path
    deadline: float

    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    def execute(self, *command: object) -> str:
        return machine.execute(*command, seconds=self.seconds_left())

    def run(self, program: Path, *flags: object, replayed: bool = False) -> None:
        """If `replayed`, the results are from a CUDA graph whose arrays have moved."""
        self.execute(
            *(["env", "KILN_GRAPHS=always"] if replayed else []),
            KILN,
            "run",
            program,
            f"--device={self.device}",
            *(["--runs=3"] if replayed else []),
            *flags,
        )

    def run_linked(self, program: str, *flags: object) -> str:
        """Runs one of the C programs that link kernels from `kiln aot`."""
        return self.execute("env", f"KILN_DEVICE={self.device}", ROOT / program, *flags)

    def describe_device(self) -> str:
        return machine.describe_device(self.device, self.seconds_left())

    def selects(self, name: str) -> bool:
        return not self.only or any(part in name for part in self.only)

    def run_case(
        self, folder: Path, opt: str, tolerances: list[Tolerance], replayed: bool
    ) -> None:
        count = len(list(folder.glob("input*.npy")))
        inputs = [f"--input={folder}/input{i}.npy" for i in range(count)]
        results = folder / f"opt{opt}{'-replayed' * replayed}"
        self.run(
            folder / "program.hlo",
            f"--opt={opt}",
            f"--output-dir={results}",
            *inputs,
            replayed=replayed,
        )
        problems = []
        for i, tolerance in enumerate(tolerances):
            got = Array.read(results / f"{i}.npy")
            want = Array.read(folder / f"expected{i}.npy")
            if problem := mismatch(got, want, tolerance):
                problems.append(f"result {i}: {problem}")
        if problems:
            raise Failure("; ".join(problems))

    def value_checks(self) -> dict[str, Callable[[], object]]:
        """The end-to-end cases, and the benchmark's layers at their small size."""
        checks: dict[str, Callable[[], object]] = {}
        cases = self.scratch / "cases"
        self.execute(ROOT / "export-cases", cases, *self.only)
        for manifest in sorted(cases.glob("*/manifest.tsv")):
            opts, *results = (
                line.split() for line in manifest.read_text().splitlines()
            )
            tolerances = [
                Tolerance(exact == "1", *map(float, bounds))
                for exact, *bounds in results
            ]
            run = partial(self.run_case, manifest.parent, tolerances=tolerances)
            name = manifest.parent.name
            for opt in opts:
                checks[f"{name} at opt {opt}"] = partial(run, opt, replayed=False)
            checks[f"{name} replayed"] = partial(run, max(opts), replayed=True)
        for program in sorted(ROOT.glob("programs/*.hlo")):
            if self.selects(program.stem):
                check = partial(self.run, program, "--check")
                checks[program.stem] = check
                checks[f"{program.stem} replayed"] = partial(check, replayed=True)
        if self.selects("nccl_one_rank"):
            # Unoptimized, the collectives of one device stay.
            flags = "--replicas=1", "--opt=0", "--check"
            checks["nccl_one_rank"] = partial(
                self.run, ROOT / "collectives.hlo", *flags
            )
        if self.selects("aot_example"):
            checks["aot_example"] = partial(self.run_linked, "pooled_softmax")
        return checks

    def check_values(self, report: Report, jobs: int) -> None:
        checks = self.value_checks()

        report.runs = len(checks)
        with ThreadPoolExecutor(jobs) as pool:
            futures = {name: pool.submit(check) for name, check in checks.items()}
        for name, future in futures.items():
            if error := future.exception():
                report.failures.append(f"{name}: {error}")
            else:
                report.passed += 1

    def time_twins(self, report: Report) -> None:
        if not self.selects("aot_twins"):
            return
        try:
            report.twins = self.run_linked("aot_twins")
            report.is_timed = True
        except Failure as error:
            report.failures.append(f"aot_twins: {error}")

    def run_benchmark(self, report: Report, stem: Path) -> None:
        if not importlib.util.find_spec("jax"):
            report.benchmark = "It was not run: this Python has no JAX."
            return
        script = sys.executable, ROOT / "benchmark.py", f"--device={self.device}"
        try:
            names = self.execute(*script, "--list").splitlines()
        except Failure as error:
            report.failures.append(f"benchmark: {error}")
            return
        if chosen := list(filter(self.selects, names)):
            flags = f"--output={stem}", f"--seconds={self.seconds_left()}"
            done = subprocess.run(
                [*script, *flags, *chosen], stdout=subprocess.PIPE, text=True
            )
            report.is_timed, report.benchmark = True, done.stdout
            if done.returncode != 0:
                report.failures.append(f"benchmark: exit status {done.returncode}")


def parse_flags() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "names", nargs="*", help="run only what has one of these in its name"
    )
    parser.add_argument("--device", choices=["cuda", "sim"], default="cuda")
    parser.add_argument(
        "--output",
        type=Path,
        default="gpu-check.md",
        help="the report (default: %(default)s)",
    )
    parser.add_argument(
        "--jobs",
        type=int,
        default=min(len(os.sched_getaffinity(0)), MAX_DEFAULT_JOBS),
        help="cases to run at once (default: %(default)s)",
    )
    parser.add_argument(
        "--seconds",
        type=float,
        default=570,
        help="count as failed whatever is not done by then (default: %(default)s)",
    )
    flags = parser.parse_args()
    if flags.jobs < 1:
        parser.error(f"--jobs is {flags.jobs}; expected at least 1")
    if not flags.output.parent.is_dir():
        parser.error(f"--output: {flags.output.parent} is not a directory")
    return flags


def main() -> int:
    flags = parse_flags()
    machine.prepare_environment()
    with tempfile.TemporaryDirectory() as scratch:
        deadline = time.monotonic() + flags.seconds
        checker = Checker(flags.device, flags.names, Path(scratch), deadline)
        try:
            report = Report(checker.describe_device())
            print(f"Checking values on {report.device}", file=sys.stderr)
            checker.check_values(report, flags.jobs)
        except Failure as error:
            print(f"gpu_check: {error}", file=sys.stderr)
            return 1
        checker.time_twins(report)
        stem = flags.output.with_name(f"{flags.output.stem}-benchmark")
        checker.run_benchmark(report, stem)
    if not (report.runs or report.is_timed or report.failures):
        print(
            f"gpu_check: no name contains {' or '.join(flags.names)}", file=sys.stderr
        )
        return 1
    print(report.markdown(), end="")
    flags.output.write_text(report.markdown(), "utf-8")
    return 1 if report.failures else 0


if __name__ == "__main__":
    sys.exit(main())
