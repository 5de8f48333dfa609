load("//third_party/rules:cc.bzl", "kiln_cc_library")

kiln_cc_library(
    name = "aot",
    srcs = [
        "broadcast.cc",
        "broadcast.h",
        "host_builder.cc",
        "host_builder.h",
        "host_emitter.cc",
        "kernel_emitter.cc",
    ],
    hdrs = [
        "host_emitter.h",
        "kernel_emitter.h",
    ],
    pch = "mlir",
    visibility = ["//:products"],
    deps = [
        "//base",
        "//dialects/framework",
        "//dialects/kernel",
        "//dialects/lhlo",
        "//emitter:point_emitter",
        "//kernel_plan",
        "//kernel_plan/aot",
        "@env//:mlir",
    ],
)
