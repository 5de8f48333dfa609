load("//third_party/rules:cc.bzl", "CUDA_COPTS", "kiln_cc_library")

exports_files(["kiln_runtime.h"])

# What the objects of `kiln aot` link against. Their headers include its own by
# its bare name.
cc_library(
    name = "aot",
    hdrs = ["kiln_runtime.h"],
    linkstatic = True,
    strip_include_prefix = "/runtime/aot",
    visibility = ["//visibility:public"],
    deps = [
        ":implementation",
        "//third_party/rules:old_libstdcxx",
    ],
)

cc_binary(
    name = "libkiln_runtime.so",
    additional_linker_inputs = ["exports.lds"],
    linkopts = [
        "-Wl,-z,defs,-soname=libkiln_runtime.so",
        "-Wl,--version-script=$(location exports.lds)",
    ],
    linkshared = True,
    visibility = ["//visibility:public"],
    deps = [":aot"],
)

kiln_cc_library(
    name = "implementation",
    srcs = [
        "context.cc",
        "context.h",
        "cuda_device.cc",
        "device.cc",
        "kiln_runtime.cc",
        "object_calls.cc",
        "sim_device.cc",
    ],
    hdrs = [
        "device.h",
        "kiln_runtime.h",
    ],
    copts = CUDA_COPTS,
    visibility = ["//tests/aot:__pkg__"],
    deps = [
        "//base",
        "//runtime:device",
        "//runtime/cuda:context",
        "//runtime/cuda:kernel",
        "//runtime/sim:kernel_runner",
        "//target:aot_abi",
        "//target:sim_abi",
        "//target:sim_functions",
    ],
    alwayslink = True,
)
