"""Tests the installed wheel. `./dev test-wheel` runs it, beside a copy of examples/."""

import base64
import hashlib
import importlib.metadata
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

DISTRIBUTION = importlib.metadata.distribution("jax-kiln")
PACKAGE = Path(DISTRIBUTION.locate_file("jax_kiln"))
LIBRARY = PACKAGE / "libkiln.so"
KILN = Path(sys.executable).with_name("kiln")
TOOLCHAIN = Path(os.environ["KILN_ENV"])


def run(*command, **variables):
    environment = os.environ | variables
    return subprocess.run(command, capture_output=True, text=True, env=environment)


def output_of(*command):
    done = run(*command)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_library_exports_only_its_entry_points():
    names = output_of(TOOLCHAIN / "bin/llvm-nm", "-Dj", "--defined-only", LIBRARY)
    assert names.split() == [
        "GetPjrtApi",
        "KilnCancel",
        "KilnIsIdle",
        "KilnMain",
        "KilnReleaseMemory",
        "KilnWaitUntilIdle",
    ]


def test_the_library_needs_only_its_own_copies_and_the_system():
    loaded = dict(re.findall(r"(\S+) => (.+) \(0x", output_of("ldd", LIBRARY)))
    ours = {name for name, path in loaded.items() if Path(path).parent == PACKAGE}
    assert ours == {path.name for path in PACKAGE.glob("libkiln_*.so.*")}
    system = {"c", "dl", "gcc_s", "m", "pthread", "rt", "stdc++"}
    assert {name[3:].split(".")[0] for name in loaded.keys() - ours} <= system
    assert not [path for path in loaded.values() if path.startswith(str(TOOLCHAIN))]


def test_the_library_looks_in_every_nvidia_wheel_that_it_names():
    named = re.findall(rb"(\w+/lib)/lib\w+\.so\.\d+\0", LIBRARY.read_bytes())
    folders = output_of(TOOLCHAIN / "bin/patchelf", "--print-rpath", LIBRARY)
    assert set(folders.strip().split(":")) == {
        "$ORIGIN",
        *(f"$ORIGIN/../nvidia/{folder.decode()}" for folder in named),
    }


def test_the_record_matches_the_files():
    recorded = [file for file in DISTRIBUTION.files if file.hash]
    assert LIBRARY.name in [file.name for file in recorded]
    for file in recorded:
        digest = hashlib.sha256(file.read_binary()).digest()
        assert base64.urlsafe_b64decode(file.hash.value + "=") == digest, file


def test_the_licences_come_along():
    assert "Apache License" in DISTRIBUTION.read_text("licenses/LICENSE")
    texts = [
        file.read_binary() for file in DISTRIBUTION.files if "licenses" in file.parts
    ]
    for owner in (b"NVIDIA", b"LLVM", b"Google"):
        assert any(owner in text for text in texts), owner


def test_the_command_runs_a_program():
    done = run(KILN, "run", "examples/softmax.hlo", "--device=sim", "--check")
    assert (done.returncode, done.stderr) == (0, "")


def test_the_command_has_the_wheels_version_and_does_not_import_jax():
    done = run(KILN, "--version", PYTHONPROFILEIMPORTTIME="1")
    assert done.stdout == f"kiln {DISTRIBUTION.version}\n"
    imported = re.findall(r"\| +(\w+)$", done.stderr, re.MULTILINE)
    assert "jax_kiln" in imported
    assert "jax" not in imported


def test_the_command_fails_with_one_line():
    done = run(KILN, "run", "an absent file.hlo")
    assert done.returncode == 1
    assert re.fullmatch(r"kiln: .*an absent file\.hlo.*\n", done.stderr)


def test_an_interrupt_ends_the_command_quietly(tmp_path):
    pipe = tmp_path / "program.hlo"
    os.mkfifo(pipe)
    with subprocess.Popen(
        [KILN, "run", pipe],
        stderr=subprocess.PIPE,
        # A shell's background jobs inherit an ignored interrupt.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        # This returns once the command is reading its program.
        with pipe.open("w"):
            process.send_signal(signal.SIGINT)
            assert process.wait(timeout=60) == -signal.SIGINT
        assert process.stderr.read() == b""


def test_a_c_program_links_a_kernel_and_the_runtime(tmp_path):
    source = "examples/aot/softmax.hlo"
    output_of(KILN, "aot", source, "--name=softmax", "--arch=sim", "-o", tmp_path)
    output_of(
        *(TOOLCHAIN / "bin/clang", "-fuse-ld=lld", "examples/aot/pooled_softmax.c"),
        *(tmp_path / "softmax.o", f"-I{tmp_path}", f"-I{PACKAGE}", f"-L{PACKAGE}"),
        *("-lkiln_runtime", "-lm", f"-Wl,-rpath,{PACKAGE}", "-o", tmp_path / "main"),
    )
    done = run(tmp_path / "main", KILN_DEVICE="sim")
    assert done.returncode == 0, done.stderr
    assert "3 by 131072, in place" in done.stdout
