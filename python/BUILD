load(":pytest.bzl", "pytest_test")

exports_files(["pytest.sh"])

TESTS = glob(
    [
        "tests/*_test.py",
        "tests/test_*.py",
    ],
)

[
    pytest_test(
        name = test.removeprefix("tests/").removesuffix(".py"),
        src = test,
        data = glob(
            ["tests/**"],
            exclude = TESTS + ["**/__pycache__/**"],
        ) + [
            ":modules",
            "//examples:train_sharded.py",
            "//pjrt:libkiln.so",
            "//runtime/aot:libkiln_runtime.so",
            "//tools:kiln",
        ],
    )
    for test in TESTS
]

filegroup(
    name = "modules",
    srcs = glob(
        [
            "jax_kiln/**",
            "jax_plugins/**",
        ],
        exclude = ["**/__pycache__/**"],
    ),
    visibility = ["//benchmarks:__pkg__"],
)

filegroup(
    name = "distribution_scripts",
    srcs = glob(
        ["distribution/*.py"],
        exclude = ["distribution/*_test.py"],
    ),
    visibility = ["//benchmarks:__pkg__"],
)

pytest_test(
    name = "relocate_test",
    src = "distribution/relocate_test.py",
    data = [
        ":distribution_scripts",
        "//tools:kiln-launcher",
    ],
)
