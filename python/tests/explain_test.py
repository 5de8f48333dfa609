"""The page of `kiln explain`, as a browser builds it."""

import json
import re
import shutil
import subprocess
from html import unescape

import jax
import jax.numpy as jnp
import jax_kiln
import pytest

HOSTILE = '</script><img src=x onerror="document.title=1"><!-- @DATA@'


def data_of(page):
    return json.loads(
        re.search(r'type="application/json">(.*?)</script>', page.read_text())[1]
    )


def browse(page, script=""):
    """Gives the document without its scripts, after they and `script` have run."""
    if shutil.which("chromium") is None:
        pytest.skip("needs Chromium")
    copy = page.with_name("browsed.html")
    # The browser leaves once the page is idle, which it is not until the code shows.
    copy.write_text(f"""{page.read_text()}<script type="module">{script}
        while (document.querySelector("pre")?.textContent === "") await new Blob(["x"]).text();
        </script>""")
    flags = "--headless --no-sandbox --disable-background-networking --dump-dom"
    done = subprocess.run(
        [
            "chromium",
            *flags.split(),
            "--virtual-time-budget=20000",
            f"--user-data-dir={page.parent}/profile",
            copy.as_uri(),
        ],
        env={"HOME": page.parent, "PATH": "/usr/bin:/bin"},
        check=True,
        capture_output=True,
        text=True,
        timeout=120,
    )
    return re.sub(r"<script.*?</script>", "", done.stdout, flags=re.S)


def layer(x, w):
    with jax.named_scope(HOSTILE):
        y = jnp.exp(x @ w)
    return jax.nn.softmax(y / y.sum(0))


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    shapes = [
        jax.ShapeDtypeStruct(dims, "float32") for dims in ((4096, 512), (512, 2048))
    ]
    output = tmp_path_factory.mktemp("explain") / "report.html"
    return jax_kiln.explain(
        jax.jit(layer), *shapes, output=output, options={"arch": "sm_80"}
    )


def test_each_launch_has_its_lines_costs_and_reasons(page):
    data = data_of(page)
    product, *kernels = data["launches"]
    assert data["architecture"] == "sm_80"
    assert data["floor"] == 4 * (4096 * 512 + 512 * 2048 + 4096 * 2048)
    assert data["bytes"] == sum(launch["bytes"] for launch in data["launches"])
    assert product["kind"] == "library"
    assert product["sources"][0]["line"] == layer.__code__.co_firstlineno + 2
    assert product["sources"][0]["file"].endswith("explain_test.py")
    for kernel in kernels:
        assert kernel["registers"] > 0 and 0 < kernel["occupancy"] <= 1
        assert [
            name for name, _ in kernel["stages"]
        ] == "hlo plan lhlo linalg gpu nvvm ptx".split()
    reasons = [reason for kernel in kernels for _, reason in kernel["producers"]]
    assert "the writer is a library's call, which takes only an epilogue" in reasons
    assert not [reason for reason in reasons if "not weighed" in reason]
    memory = data["memory"]
    live = [b for b in memory["buffers"] if b["start"] <= memory["peakTime"] < b["end"]]
    assert sum(buffer["size"] for buffer in live) == memory["live"] <= memory["size"]


def test_names_stay_text(page):
    document = browse(page)
    assert "<img" not in document
    assert HOSTILE in unescape(document)
    assert "<title>jit_layer on sm_80</title>" in document
    assert 'class="live' in document and "<line " in document


def test_a_launch_shows_its_code(page):
    document = browse(
        page,
        """location.hash = 1; showDetail();
        document.querySelector("nav").lastChild.click();""",
    )
    assert ".entry " + data_of(page)["launches"][1]["symbol"] in document


def test_a_thousand_launches_can_be_filtered(tmp_path):
    lines = [f"x{i + 1} = f32[8] negate(x{i})" for i in range(1000)]
    (tmp_path / "p.hlo").write_text(
        "\n".join(["e { x0 = f32[8] parameter(0)", *lines, "}"])
    )
    command = ["kiln", "explain", "p.hlo", "--opt=0", "--arch=sm_90", "-o", "r.html"]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert (tmp_path / "r.html").stat().st_size < 1 << 20
    document = browse(
        tmp_path / "r.html",
        """const box = byId("filter");
        box.value = "X99"; box.dispatchEvent(new Event("input"));""",
    )
    rows = re.findall(r"<tr tabindex[^>]*>", document)
    assert (len(rows), sum("hidden" not in row for row in rows)) == (1000, 11)


def test_a_real_device_adds_times(tmp_path):
    x = jnp.ones((64, 64))
    data = data_of(
        jax_kiln.explain(
            layer, x, x, output=tmp_path / "r.html", options={"device": "vulkan"}
        )
    )
    assert data["seconds"] > 0 and "llvmpipe" in data["device"]
    assert all(launch["seconds"] > 0 for launch in data["launches"])
    assert data["launches"][0]["stages"][-1][0] == "spirv"


def test_an_error_is_raised(tmp_path):
    with pytest.raises(RuntimeError, match="unknown architecture"):
        jax_kiln.explain(
            jnp.sin, 1.0, output=tmp_path / "r.html", options={"arch": "sm_1"}
        )
