load("//third_party/rules:cc.bzl", "kiln_cc_library", "kiln_cc_test")

package(default_visibility = ["//hlo:users"])

kiln_cc_library(
    name = "alias_analysis",
    srcs = ["alias_analysis.cc"],
    hdrs = ["alias_analysis.h"],
    deps = [
        "//base",
        "//hlo",
    ],
)

kiln_cc_library(
    name = "liveness",
    srcs = ["liveness.cc"],
    hdrs = ["liveness.h"],
    deps = [
        ":alias_analysis",
        "//hlo",
    ],
)

kiln_cc_test(
    name = "liveness_test",
    srcs = ["liveness_test.cc"],
    deps = [
        ":alias_analysis",
        ":liveness",
        "//hlo",
        "//hlo/text:parser",
    ],
)

kiln_cc_library(
    name = "control_flow",
    srcs = ["control_flow.cc"],
    hdrs = ["control_flow.h"],
    deps = ["//hlo"],
)

kiln_cc_library(
    name = "rng",
    srcs = ["rng.cc"],
    hdrs = ["rng.h"],
    deps = [
        "//base",
        "//hlo",
    ],
)

kiln_cc_library(
    name = "top_k",
    srcs = ["top_k.cc"],
    hdrs = ["top_k.h"],
    deps = [
        "//base",
        "//hlo",
    ],
)

kiln_cc_library(
    name = "trip_count",
    srcs = ["trip_count.cc"],
    hdrs = ["trip_count.h"],
    deps = [
        ":control_flow",
        "//base",
        "//hlo",
    ],
)

kiln_cc_library(
    name = "replicas",
    srcs = ["replicas.cc"],
    hdrs = ["replicas.h"],
    deps = [
        "//base",
        "//base:collective",
        "//hlo",
    ],
)

kiln_cc_library(
    name = "flops",
    srcs = ["flops.cc"],
    hdrs = ["flops.h"],
    deps = [
        "//base",
        "//hlo",
    ],
)

kiln_cc_test(
    name = "flops_test",
    srcs = ["flops_test.cc"],
    deps = [
        ":flops",
        "//base",
        "//hlo/text:parser",
    ],
)

kiln_cc_library(
    name = "expression",
    srcs = ["expression.cc"],
    hdrs = ["expression.h"],
    deps = [
        "//base",
        "//hlo",
    ],
)

kiln_cc_library(
    name = "inputs",
    srcs = ["inputs.cc"],
    hdrs = ["inputs.h"],
    deps = ["//hlo"],
)

kiln_cc_library(
    name = "symbolic_sizes",
    srcs = ["symbolic_sizes.cc"],
    hdrs = ["symbolic_sizes.h"],
    pch = "mlir",
    deps = [
        ":inputs",
        "//base",
        "//hlo",
        "//hlo/analysis/indexing",
        "@env//:mlir",
    ],
)
