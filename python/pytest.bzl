"""Runs a file of Python tests with the toolchain's Python and JAX."""

load("@env//:defs.bzl", "PREFIX")
load("@vulkan//:defs.bzl", "LAVAPIPE_ENV")

def pytest_test(name, src, data = [], **kwargs):
    native.sh_test(
        name = name,
        srcs = ["//python:pytest.sh"],
        args = [PREFIX, "$(location %s)" % src],
        data = depset([src] + data).to_list(),
        env = LAVAPIPE_ENV,
        tags = ["unsanitized"],
        **kwargs
    )
