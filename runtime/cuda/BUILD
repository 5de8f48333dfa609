load("//third_party/rules:cc.bzl", "CUDA_COPTS", "kiln_cc_library", "kiln_cc_test")

# The driver API behind RAII handles. Only its headers are needed to build.
kiln_cc_library(
    name = "context",
    srcs = [
        "context.cc",
        "driver.cc",
    ],
    hdrs = [
        "context.h",
        "driver.h",
    ],
    copts = CUDA_COPTS,
    linkopts = ["-ldl"],
    visibility = [
        "//runtime/aot:__pkg__",
        "//runtime/cuda:__subpackages__",
    ],
    deps = ["//base"],
)

kiln_cc_library(
    name = "kernel",
    srcs = ["kernel.cc"],
    hdrs = ["kernel.h"],
    copts = CUDA_COPTS,
    visibility = ["//runtime/aot:__pkg__"],
    deps = [
        ":context",
        "//base",
        "//runtime:device",
        "//runtime:executable",
    ],
)

kiln_cc_library(
    name = "driver",
    srcs = [
        "graph.cc",
        "graph_kernels.cc",
        "stream.cc",
    ],
    hdrs = [
        "graph.h",
        "graph_kernels.h",
        "stream.h",
    ],
    copts = CUDA_COPTS,
    deps = [
        ":context",
        ":kernel",
        "//base",
        "//runtime:device",
        "//runtime:executable",
        "//runtime:graph",
        "//runtime/cuda/library:libraries",
    ],
)

kiln_cc_library(
    name = "cuda_device",
    srcs = ["cuda_device.cc"],
    hdrs = ["cuda_device.h"],
    copts = CUDA_COPTS,
    visibility = [
        "//:products",
        "//runtime:__subpackages__",
    ],
    deps = [
        ":context",
        ":driver",
        ":kernel",
        "//base",
        "//runtime:device",
        "//runtime:executable",
        "//runtime:graph",
        "//runtime:verifier",
        "//runtime/cuda/library:libraries",
        "//runtime/cuda/library:load",
        "//runtime/cuda/library:nccl",
        "//target:device_spec",
    ],
)

kiln_cc_test(
    name = "cuda_device_test",
    srcs = ["cuda_device_test.cc"],
    copts = CUDA_COPTS,
    deps = [
        ":cuda_device",
        ":driver",
        "//runtime/cuda/testing:fixture",
    ],
)
