load("//third_party/rules:cc.bzl", "CUDA_COPTS", "kiln_c_binary", "kiln_cc_test")
load("//tools:kiln_library.bzl", "kiln_library")

PROGRAMS = [
    "bounds",
    "count_into",
    "first_max",
    "group_stats",
    "rms_norm",
    "scaled_sum",
    "turn",
    "unused_sum_points",
    "unused_sum_rows",
    "views",
    "waves",
]

[
    kiln_library(
        name = name,
        testonly = True,
        src = "programs/%s.hlo" % name,
        arch = ["sim"] + (["sm_86"] if name == "views" else []),
    )
    for name in PROGRAMS
]

kiln_c_binary(
    name = "call",
    testonly = True,
    srcs = ["call.c"],
    deps = [
        ":scaled_sum",
        "//examples/aot:softmax",
    ],
)

kiln_cc_test(
    name = "aot_test",
    srcs = [
        "c_program_test.cc",
        "cuda_test.cc",
        "embedder.cc",
        "embedder.h",
        "hooks_test.cc",
        "values_test.cc",
    ],
    copts = CUDA_COPTS,
    data = glob(["programs/*.hlo"]) + [":call"],
    shard_count = 2,
    deps = PROGRAMS + [
        "//base",
        "//base:file",
        "//base:literal_compare",
        "//base:random_literal",
        "//examples/aot:softmax",
        "//hlo/evaluator",
        "//hlo/text:parser",
        "//runtime/aot",
        "//runtime/aot:implementation",
        "//runtime/cuda/testing:fixture",
        "//tests:simulate",
        "//tests/cases",
    ],
)
