"""Packs Kiln, the GPU check and the benchmark into an archive; see `./dev bundle`."""

import argparse
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

import contents
from kiln_benchmark import protocol
from kiln_benchmark.machine import ROOT
from relocate import copy_binary

FILES = ("benchmark.py", "collectives.hlo", "gpu_check.py")
FOLDERS = ("kiln_benchmark", "workloads")
MAX_ARCHIVE_BYTES = 60_000_000


def add_scripts(folder: Path) -> None:
    """Adds all that the check and the benchmark need beside the binaries."""
    for name in FILES:
        shutil.copy(ROOT / name, folder)
    for name in FOLDERS:
        caches = shutil.ignore_patterns("__pycache__")
        shutil.copytree(ROOT / name, folder / name, ignore=caches)
    # For a machine without JAX. The models make sense only with their own inputs.
    (folder / "programs").mkdir()
    for name, workload in protocol.load(protocol.OWN_WORKLOADS, "small").items():
        if workload.group != "model":
            hlo = workload.lower().as_text("hlo")
            (folder / "programs" / f"{name}.hlo").write_text(hlo)


def add_programs(folder: Path, programs: list[Path]) -> None:
    """They lie beside the wheel's libraries, which are in `python`."""
    package = Path("python/jax_kiln")
    for program in programs:
        copy_binary(program, folder / package / program.name)
    for name in ("kiln", *(program.name for program in programs)):
        (folder / name).symlink_to(package / name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archive", type=Path)
    parser.add_argument("library", type=Path)
    parser.add_argument("launcher", type=Path)
    parser.add_argument("runtime", type=Path)
    parser.add_argument("programs", type=Path, nargs="+")
    flags = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "kiln-bundle")
        folder.mkdir()
        contents.add_modules(
            folder / "python", flags.library, flags.launcher, flags.runtime
        )
        add_programs(folder, flags.programs)
        contents.add_licences(folder / "licenses")
        add_scripts(folder)
        packed = Path(scratch, "packed")
        with tarfile.open(packed, "w:gz", compresslevel=6) as archive:
            archive.add(folder, folder.name)
        size = packed.stat().st_size
        if size > MAX_ARCHIVE_BYTES:
            sys.exit(f"bundle: {size} bytes; expected at most {MAX_ARCHIVE_BYTES}")
        flags.archive.parent.mkdir(exist_ok=True)
        shutil.move(packed, flags.archive)
    print(f"{flags.archive} ({size / 1e6:.1f} MB)")


if __name__ == "__main__":
    main()
