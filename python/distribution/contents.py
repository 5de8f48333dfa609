"""The files that the wheel and the bundle have in common."""

import json
import os
import shutil
import sys
from pathlib import Path

from relocate import PREFIX, copy_binary

ROOT = Path(__file__).absolute().parents[2]

SOURCES = ("jax_kiln/**/*.py", "jax_kiln/py.typed", "jax_plugins/*.py")
# Where NVIDIA's wheels put their libraries, as seen from jax_kiln. With these as
# its RUNPATH, libkiln.so opens a library by its bare name.
NVIDIA_FOLDERS = tuple(
    f"../nvidia/{wheel}/lib"
    for wheel in ("cu13", "cublas", "cuda_nvrtc", "cudnn", "cufft", "cusolver", "nccl")
)
# The packages whose code is in the binaries.
LINKED_PACKAGES = (
    "cuda-nvvm-tools",
    "libabseil",
    "libnvptxcompiler-dev_linux-64",
    "libprotobuf-static",
    "llvmdev",
    "mlir",
    "zlib",
    "zstd-static",
)
LINKED_EXTRAS = ("cuda-nvtx-dev", "miniz")


def add_modules(site: Path, library: Path, launcher: Path, runtime: Path) -> None:
    """Adds what belongs on Python's path. The binaries go into jax_kiln."""
    for pattern in SOURCES:
        for source in (ROOT / "python").glob(pattern):
            target = site / source.relative_to(ROOT / "python")
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, target)
    copy_binary(library, site / "jax_kiln/libkiln.so", NVIDIA_FOLDERS)
    copy_binary(launcher, site / "jax_kiln/kiln")
    copy_binary(runtime, site / "jax_kiln/libkiln_runtime.so")
    shutil.copy(ROOT / "runtime/aot/kiln_runtime.h", site / "jax_kiln")


def keep_licences(prefix: Path, package: str, folder: Path) -> None:
    """Copies them out of conda's cache, which may be cleaned while the prefix lives."""
    (record,) = prefix.glob(f"conda-meta/{package}-[0-9]*.json")
    cached = Path(json.loads(record.read_text())["extracted_package_dir"])
    if not cached.is_dir():
        sys.exit(f"{cached} is gone; delete {prefix} to install it again")
    shutil.copytree(cached / "info/licenses", folder)


def add_licences(folder: Path) -> None:
    folder.mkdir()
    shutil.copy(ROOT / "LICENSE", folder)
    (frontend,) = Path(os.environ["KILN_CUDNN_ENV"]).glob("pip/*frontend*/licenses")
    shutil.copytree(frontend, folder / "nvidia-cudnn-frontend")
    extras = Path(os.environ["KILN_EXTRAS_ENV"])
    for prefix, packages in (PREFIX, LINKED_PACKAGES), (extras, LINKED_EXTRAS):
        for package in packages:
            kept = prefix / "share/kiln-licences" / package
            if not kept.is_dir():
                keep_licences(prefix, package, kept)
            shutil.copytree(kept, folder / package)
