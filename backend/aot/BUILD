load("//third_party/rules:cc.bzl", "kiln_cc_library", "kiln_cc_test")

kiln_cc_library(
    name = "aot",
    srcs = [
        "c_header.cc",
        "c_header.h",
        "compile_aot.cc",
        "one_kernel.cc",
        "one_kernel.h",
    ],
    hdrs = ["compile_aot.h"],
    linkopts = ["-ldl"],
    pch = "mlir",
    visibility = ["//:products"],
    deps = [
        "//backend:compile_kernels",
        "//backend:kernel_cache",
        "//backend:report",
        "//base",
        "//emitter/aot",
        "//hlo",
        "//hlo:verifier",
        "//hlo/analysis:inputs",
        "//kernel_plan",
        "//kernel_plan/aot",
        "//lowering",
        "//lowering/host",
        "//lowering/nvvm",
        "//optimizer:pipeline",
        "//optimizer/aot",
        "//optimizer/collectives",
        "//optimizer/dots",
        "//optimizer/effects",
        "//optimizer/fusion:prepare",
        "//optimizer/library:expand_calls",
        "//optimizer/spmd",
        "//optimizer/types",
        "//optimizer/windows",
        "//target:aot_abi",
        "//target:device_spec",
        "@env//:mlir",
    ],
)

kiln_cc_test(
    name = "compile_aot_test",
    srcs = ["compile_aot_test.cc"],
    deps = [
        ":aot",
        "//base",
        "//hlo/text:parser",
    ],
)
