load("//python:pytest.bzl", "pytest_test")

DATA = glob(
    [
        "**/*.py",
        "*.hlo",
    ],
    exclude = ["*_test.py"],
) + [
    "//pjrt:libkiln.so",
    "//python:modules",
    "//tools:kiln",
]

pytest_test(
    name = "benchmark_test",
    src = "benchmark_test.py",
    data = DATA,
)

pytest_test(
    name = "gpu_check_test",
    src = "gpu_check_test.py",
    data = DATA + [
        "//benchmarks/aot:aot_twins",
        "//examples/aot:pooled_softmax",
        "//python:distribution_scripts",
        "//tests/cases:export-cases",
    ],
)

pytest_test(
    name = "scale_out_test",
    src = "scale_out_test.py",
    data = DATA + ["//examples:train_sharded.py"],
)
