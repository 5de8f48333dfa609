load("@vulkan//:defs.bzl", "LAVAPIPE_ENV")
load("//third_party/rules:cc.bzl", "kiln_cc_library", "kiln_cc_test")

kiln_cc_library(
    name = "lavapipe",
    testonly = True,
    srcs = ["lavapipe.cc"],
    hdrs = ["lavapipe.h"],
    data = ["@vulkan//:bin/spirv-val"],
    pch = "test",
    deps = [
        "//backend:compiler",
        "//backend:options",
        "//base",
        "//base:testing",
        "//runtime:device",
        "//runtime:executable",
        "//runtime:run",
        "//runtime/vulkan:vulkan_device",
        "//target:device_spec",
        "//tests:simulate",
        "//tests/cases",
    ],
)

# One program, since each takes seconds to link.
kiln_cc_test(
    name = "vulkan_test",
    timeout = "long",
    srcs = [
        "atomics_test.cc",
        "device_test.cc",
        "limits_test.cc",
        "math_test.cc",
        "values_test.cc",
    ],
    env = LAVAPIPE_ENV | {"SPIRV_VAL": "external/vulkan/bin/spirv-val"},
    opens_vulkan = True,
    shard_count = 2,
    deps = [
        ":lavapipe",
        "//backend:compiler",
        "//base",
        "//base:random_literal",
        "//hlo/text:parser",
        "//runtime:executable_file",
        "//runtime:graph",
        "//runtime:run",
        "//runtime/vulkan:vulkan_device",
        "//target:device_spec",
        "//tests:simulate",
        "//tests/cases",
        "//tests/random:generator",
    ],
)

# Lavapipe's subgroups are as wide as its vectors.
[
    sh_test(
        name = "subgroups_of_%d_test" % size,
        srcs = [":vulkan_test"],
        args = ["--gtest_filter='Reduction/*:Window/*:LimitsTest.*Sort*-%s'" % left_out],
        data = ["@vulkan//:bin/spirv-val"],
        env = LAVAPIPE_ENV | {
            "LP_NATIVE_VECTOR_WIDTH": str(32 * size),
            "SPIRV_VAL": "external/vulkan/bin/spirv-val",
        },
    )
    for size, left_out in [
        (4, ""),
        # Its compiler overruns its own stack on 16 lanes of f64.
        (16, "*f64*"),
    ]
]
