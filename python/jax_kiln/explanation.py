"""`kiln explain` for a jitted function. Importing this must not import JAX."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from jax_kiln import library


def _command() -> str:
    """A package has it beside the library, and a build on the path."""
    return shutil.which("kiln", path=library.path().parent) or "kiln"


def explain(
    function: Callable[..., Any],
    *arguments: Any,
    output: str | os.PathLike[str] = "report.html",
    options: Mapping[str, object] | None = None,
    **keywords: Any,
) -> Path:
    """Writes the page for `function(*arguments, **keywords)`, and returns its path.

    Only the arguments' shapes matter, so they may be `jax.ShapeDtypeStruct`s. `options`
    are the command's flags, such as {"arch": "sm_80", "memory_limit": "3GiB"}.
    """
    import jax

    from jax_kiln import convert, internals

    internals.hide_from_locations(__file__)
    jitted: Any = function if hasattr(function, "trace") else jax.jit(function)
    text = jitted.lower(*arguments, **keywords).as_text(debug_info=True)
    flags = [
        f"--{name.replace('_', '-')}={str(value).lower() if isinstance(value, bool) else value}"
        for name, value in {"partition": True, **(options or {})}.items()
    ]
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "program.mlir")
        source.write_text(text, encoding="utf-8")
        artifact = internals.serialize_stablehlo(source, convert.VERSION)
    path = Path(output).absolute()
    done = subprocess.run(
        [_command(), "explain", "-", f"--output={path}", *flags],
        input=artifact,
        stderr=subprocess.PIPE,
    )
    if done.returncode != 0:
        raise RuntimeError(done.stderr.decode(errors="replace").strip())
    return path
