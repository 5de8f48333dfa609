load("//third_party/rules:cc.bzl", "kiln_cc_library")

kiln_cc_library(
    name = "aot",
    srcs = ["stand_in.cc"],
    hdrs = ["stand_in.h"],
    pch = "mlir",
    visibility = ["//:products"],
    deps = [
        "//base",
        "//hlo",
        "//hlo/analysis:inputs",
        "//hlo/analysis:symbolic_sizes",
        "//kernel_plan",
        "//kernel_plan/aot",
        "//optimizer:passes",
        "//optimizer:rewrite",
        "@env//:mlir",
    ],
)
