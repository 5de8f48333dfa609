load("//third_party/rules:cc.bzl", "kiln_cc_library")

kiln_cc_library(
    name = "emitter",
    srcs = [
        "extra_allocations.cc",
        "extra_allocations.h",
        "lhlo_dialect_emitter.cc",
        "sort_emitter.cc",
        "sort_emitter.h",
    ],
    hdrs = ["lhlo_dialect_emitter.h"],
    pch = "mlir",
    visibility = ["//:products"],
    deps = [
        ":point_emitter",
        "//base",
        "//buffer_assignment",
        "//dialects/kernel",
        "//dialects/lhlo",
        "//hlo",
        "//hlo:host_transfer",
        "//hlo:library_call",
        "//hlo:uninitialized",
        "//hlo/analysis:alias_analysis",
        "//hlo/analysis:control_flow",
        "//hlo/analysis:replicas",
        "//kernel_plan",
        "@env//:mlir",
    ],
)

kiln_cc_library(
    name = "point_emitter",
    srcs = [
        "point_emitter.cc",
        "scalar_emitter.cc",
        "scalar_formulas.cc",
    ],
    hdrs = [
        "point_emitter.h",
        "scalar_emitter.h",
        "scalar_formulas.h",
    ],
    pch = "mlir",
    visibility = ["//emitter:__subpackages__"],
    deps = [
        "//base",
        "//dialects/kernel",
        "//dialects/lhlo",
        "//hlo",
        "//kernel_plan",
        "@env//:mlir",
    ],
)
