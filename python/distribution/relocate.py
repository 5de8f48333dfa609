"""Copies release binaries so that they run on a machine without the toolchain."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

# The toolchain, whose Python runs this.
PREFIX = Path(sys.prefix)

# What the other machine must have: these libraries, up to these symbol versions.
SYSTEM_LIBRARIES = re.compile(
    r"(ld-linux-x86-64|lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+))\.so\.\d+"
)
FLOORS = {"GLIBC": (2, 28), "GLIBCXX": (3, 4, 30), "CXXABI": (1, 3, 13)}
# The oldest wheel platform that promises that libstdc++.
PLATFORM = "manylinux_2_35_x86_64"


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def patchelf(*arguments: str | Path) -> str:
    return output_of(PREFIX / "bin/patchelf", *arguments)


def needed(binary: Path) -> list[str]:
    return patchelf("--print-needed", binary).split()


def symbols_above_floor(symbol_table: str) -> list[str]:
    """Takes the output of `objdump -T`."""
    pattern = rf"\b({'|'.join(FLOORS)})_([\d.]+)\)?\s+(\S+)"
    return [
        f"{symbol} ({library}_{version})"
        for library, version, symbol in re.findall(pattern, symbol_table)
        if tuple(map(int, version.split("."))) > FLOORS[library]
    ]


def check_portable(binary: Path) -> None:
    """Exits unless all that it needs is beside it or on every supported system."""
    lacking = [
        name
        for name in needed(binary)
        if not SYSTEM_LIBRARIES.fullmatch(name) and not binary.with_name(name).exists()
    ]
    lacking += symbols_above_floor(output_of(PREFIX / "bin/llvm-objdump", "-T", binary))
    if lacking:
        sys.exit(f"{binary.name} needs what a system may lack: {', '.join(lacking)}")


def home_of(library: str) -> Path | None:
    """The prefix of a library that goes along, since it has no static build."""
    if library.startswith("libminiz."):
        return Path(os.environ["KILN_EXTRAS_ENV"])
    return PREFIX if library.startswith("libabsl_") else None


def private_name(library: str) -> str:
    """A process holds one library of each name, and conda's jaxlib has an abseil too."""
    return "libkiln_" + library.removeprefix("lib")


def copy_binary(source: Path, target: Path, search: Iterable[str] = ()) -> None:
    """Copies a binary, and beside it the libraries that go along."""
    shutil.copyfile(source, target)
    target.chmod(0o755)
    edits = ["--set-rpath", ":".join(["$ORIGIN", *(f"$ORIGIN/{s}" for s in search)])]
    for name in needed(target):
        home = home_of(name)
        if home is None:
            continue
        private = target.with_name(private_name(name))
        edits += ["--replace-needed", name, private.name]
        if not private.exists():
            copy_binary(home / "lib" / name, private)
            patchelf("--set-soname", private.name, private)
    patchelf(*edits, target)
    check_portable(target)
