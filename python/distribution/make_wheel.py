"""Packs the distribution jax-kiln; see `./dev wheel`."""

import argparse
import base64
import csv
import hashlib
import shutil
import tempfile
import zipfile
from pathlib import Path

import contents
import dist_info


def files_below(folder: Path) -> list[Path]:
    """In a fixed order, with .dist-info last, as the format recommends."""
    files = [path.relative_to(folder) for path in folder.rglob("*") if path.is_file()]
    return sorted(files, key=lambda path: (path.parts[0].endswith(".dist-info"), path))


def write_record(site: Path, record: Path) -> None:
    rows: list[tuple[object, ...]] = [(record.relative_to(site), "", "")]
    for path in files_below(site):
        data = (site / path).read_bytes()
        digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest())
        rows.append((path, f"sha256={digest.decode().rstrip('=')}", len(data)))
    with record.open("w", newline="") as file:
        csv.writer(file).writerows(rows)


def pack(site: Path, wheel: Path) -> None:
    """Leaves out the files' times, so that equal files give an equal wheel."""
    with zipfile.ZipFile(wheel, "w") as archive:
        for path in files_below(site):
            member = zipfile.ZipInfo(str(path))
            member.external_attr = (site / path).stat().st_mode << 16
            archive.writestr(member, (site / path).read_bytes(), zipfile.ZIP_DEFLATED)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("library", type=Path)
    parser.add_argument("launcher", type=Path)
    parser.add_argument("runtime", type=Path)
    flags = parser.parse_args()
    wheel = flags.folder / dist_info.WHEEL_NAME
    with tempfile.TemporaryDirectory() as scratch:
        site, packed = Path(scratch, "site"), Path(scratch, "packed")
        contents.add_modules(site, flags.library, flags.launcher, flags.runtime)
        info = dist_info.write(site)
        contents.add_licences(info / "licenses")
        write_record(site, info / "RECORD")
        pack(site, packed)
        flags.folder.mkdir(parents=True, exist_ok=True)
        shutil.move(packed, wheel)
    print(f"{wheel} ({wheel.stat().st_size / 1e6:.1f} MB)")


if __name__ == "__main__":
    main()
