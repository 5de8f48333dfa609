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

ENV = LAVAPIPE_ENV | {"SPIRV_VAL": "external/vulkan/bin/spirv-val"}

kiln_cc_test(
    name = "values_test",
    timeout = "long",
    srcs = ["values_test.cc"],
    env = ENV,
    opens_vulkan = True,
    shard_count = 4,
    deps = [
        ":lavapipe",
        "//tests/cases",
        "//tests/random:generator",
    ],
)
