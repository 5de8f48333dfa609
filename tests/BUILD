load("//third_party/rules:cc.bzl", "kiln_cc_library", "kiln_cc_test")

kiln_cc_library(
    name = "simulate",
    testonly = True,
    srcs = ["simulate.cc"],
    hdrs = ["simulate.h"],
    visibility = ["//tests:__subpackages__"],
    deps = [
        "//backend:compiler",
        "//backend:options",
        "//backend:report",
        "//backend/sim_device",
        "//base",
        "//base:literal_compare",
        "//runtime:device",
        "//runtime:executable",
        "//runtime:run",
        "//runtime/sim",
        "//target:device_spec",
        "//tests/cases",
    ],
)

kiln_cc_test(
    name = "values_test",
    timeout = "long",
    srcs = ["values_test.cc"],
    shard_count = 4,
    deps = [
        ":simulate",
        "//base",
        "//hlo/text:printer",
        "//tests/cases",
        "//tests/random:generator",
        "//tests/random:shrink",
    ],
)

kiln_cc_test(
    name = "cost_test",
    srcs = [
        "cost_test.cc",
        "joint_test.cc",
        "sharing_test.cc",
    ],
    deps = [
        ":simulate",
        "//backend:compiler",
        "//backend:report",
        "//base",
        "//base:random_literal",
        "//hlo/text:parser",
        "//target:device_spec",
        "//tests/cases",
    ],
)

kiln_cc_test(
    name = "targets_test",
    srcs = [
        "plan_choice_test.cc",
        "targets_test.cc",
    ],
    deps = [
        ":simulate",
        "//backend:compiler",
        "//backend:options",
        "//base",
        "//base:literal_compare",
        "//hlo",
        "//hlo/text:parser",
        "//runtime:executable",
        "//target:device_spec",
        "//tests/cases",
    ],
)

kiln_cc_test(
    name = "sort_and_rng_test",
    srcs = [
        "rng_test.cc",
        "sort_test.cc",
    ],
    deps = [
        ":simulate",
        "//backend:compiler",
        "//backend/sim_device",
        "//base",
        "//hlo/text:parser",
        "//runtime:executable_file",
        "//runtime:run",
        "//target:device_spec",
        "//tests/cases",
    ],
)

kiln_cc_test(
    name = "control_flow_test",
    srcs = [
        "control_flow_test.cc",
        "loops_test.cc",
    ],
    deps = [
        ":simulate",
        "//backend:compiler",
        "//base",
        "//hlo",
        "//hlo/evaluator",
        "//hlo/text:parser",
        "//optimizer:pipeline",
        "//optimizer/schedule",
        "//runtime:executable",
        "//runtime:executable_file",
        "//tests/cases",
    ],
)

kiln_cc_test(
    name = "library_test",
    srcs = ["library_test.cc"],
    deps = [
        ":simulate",
        "//backend:compiler",
        "//backend:fallback",
        "//backend/sim_device",
        "//base",
        "//base:literal_compare",
        "//base/library:library_call",
        "//hlo/text:parser",
        "//runtime:executable_file",
        "//tests/cases",
    ],
)

kiln_cc_test(
    name = "linear_algebra_test",
    srcs = ["linear_algebra_test.cc"],
    deps = [
        ":simulate",
        "//backend:compiler",
        "//base",
        "//base/library:library_call",
        "//hlo",
        "//hlo/evaluator",
        "//hlo/text:parser",
        "//tests/cases",
    ],
)

kiln_cc_test(
    name = "effects_test",
    srcs = ["effects_test.cc"],
    deps = [
        "//backend:compiler",
        "//backend/sim_device",
        "//base",
        "//base:host_channels",
        "//base:literal_compare",
        "//base:random_literal",
        "//hlo/evaluator",
        "//hlo/text:parser",
        "//runtime:custom_call",
        "//runtime:executable_file",
        "//runtime:run",
    ],
)

kiln_cc_test(
    name = "sabotage_test",
    srcs = ["sabotage_test.cc"],
    deps = [
        ":simulate",
        "//backend:compiler",
        "//base",
        "//runtime:executable",
        "//runtime:scheduler",
        "//tests/cases",
        "@env//:mlir",
    ],
)
