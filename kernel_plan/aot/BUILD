load("//third_party/rules:cc.bzl", "kiln_cc_library")

kiln_cc_library(
    name = "aot",
    srcs = [
        "plan_variants.cc",
        "variant.cc",
    ],
    hdrs = [
        "plan_variants.h",
        "program.h",
        "variant.h",
    ],
    pch = "mlir",
    visibility = [
        "//:products",
        "//emitter:__subpackages__",
        "//optimizer:__subpackages__",
    ],
    deps = [
        "//base",
        "//hlo",
        "//hlo/analysis:symbolic_sizes",
        "//hlo/analysis/indexing",
        "//kernel_plan",
        "//target:device_spec",
        "@env//:mlir",
    ],
)
