load("//third_party/rules:cc.bzl", "CUDA_COPTS", "kiln_cc_library", "kiln_cc_test")

kiln_cc_library(
    name = "libraries",
    srcs = ["libraries.cc"],
    hdrs = ["libraries.h"],
    copts = CUDA_COPTS,
    visibility = ["//runtime/cuda:__subpackages__"],
    deps = [
        "//base",
        "//runtime:device",
        "//runtime/cuda:context",
    ],
)

# The libraries' ABIs. Their own headers are not needed to build.
kiln_cc_library(
    name = "apis",
    hdrs = [
        "cublas_lt_api.h",
        "cudnn_api.h",
        "routine.h",
        "solver_api.h",
    ],
    visibility = ["//runtime/cuda:__subpackages__"],
    deps = [
        ":libraries",
        "//base",
    ],
)

kiln_cc_library(
    name = "tuner",
    srcs = ["tuner.cc"],
    hdrs = ["tuner.h"],
    copts = CUDA_COPTS,
    deps = [
        ":libraries",
        "//base",
        "//base/library:fields",
        "//base/library:library_call",
        "//runtime/cuda:context",
    ],
)

kiln_cc_library(
    name = "cudnn",
    srcs = ["cudnn.cc"],
    hdrs = ["cudnn.h"],
    copts = CUDA_COPTS,
    deps = [
        ":apis",
        ":libraries",
        ":tuner",
        "//base",
        "//base/library:batch_norm",
        "//base/library:convolution",
        "//runtime:executable",
    ],
)

kiln_cc_library(
    name = "attention_plan",
    srcs = ["attention_plan.cc"],
    hdrs = ["attention_plan.h"],
    # Optimizing the frontend takes most of a minute, and it only describes.
    copts = CUDA_COPTS + ["-O0"],
    implementation_deps = ["//third_party/cudnn:frontend"],
    pch = None,
    deps = [
        ":libraries",
        "//base",
        "//base/library:attention",
        "//runtime:device",
    ],
)

kiln_cc_library(
    name = "attention",
    srcs = ["attention.cc"],
    hdrs = ["attention.h"],
    copts = CUDA_COPTS,
    deps = [
        ":apis",
        ":attention_plan",
        ":cudnn",
        ":libraries",
        "//base",
        "//base/library:attention",
    ],
)

kiln_cc_library(
    name = "gemm",
    srcs = ["gemm.cc"],
    hdrs = ["gemm.h"],
    copts = CUDA_COPTS,
    deps = [
        ":apis",
        ":libraries",
        ":tuner",
        "//base",
        "//base/library:gemm",
    ],
)

kiln_cc_library(
    name = "workspace",
    srcs = ["workspace.cc"],
    hdrs = ["workspace.h"],
    copts = CUDA_COPTS,
    deps = [
        ":libraries",
        "//base",
        "//runtime:device",
        "//runtime/cuda:context",
    ],
)

kiln_cc_library(
    name = "fft",
    srcs = ["fft.cc"],
    hdrs = ["fft.h"],
    copts = CUDA_COPTS,
    deps = [
        ":apis",
        ":libraries",
        ":workspace",
        "//base",
        "//base/library:fft",
        "//runtime:device",
        "//runtime/cuda:context",
    ],
)

kiln_cc_library(
    name = "solver",
    srcs = ["solver.cc"],
    hdrs = ["solver.h"],
    copts = CUDA_COPTS,
    deps = [
        ":apis",
        ":libraries",
        ":workspace",
        "//base",
        "//base/library:solver",
        "//runtime:device",
    ],
)

kiln_cc_library(
    name = "load",
    srcs = ["load.cc"],
    hdrs = ["load.h"],
    copts = CUDA_COPTS,
    implementation_deps = [
        ":attention",
        ":cudnn",
        ":fft",
        ":gemm",
        ":solver",
        ":tuner",
        "//base/library:descriptor",
    ],
    visibility = ["//runtime/cuda:__pkg__"],
    deps = [
        ":libraries",
        "//base",
        "//base/library:library_call",
    ],
)

kiln_cc_test(
    name = "calls_test",
    srcs = ["calls_test.cc"],
    copts = CUDA_COPTS,
    data = ["//runtime/cuda/testing:libfake_libraries.so"],
    deps = [
        ":libraries",
        "//base",
        "//base/library:fields",
        "//base/library:library_call",
        "//runtime:graph",
        "//runtime:loaded_executable",
        "//runtime/cuda/testing:fixture",
        "//runtime/cuda/testing:numbers",
        "//runtime/sim/library:execute",
    ],
)

kiln_cc_test(
    name = "attention_plan_test",
    srcs = ["attention_plan_test.cc"],
    copts = CUDA_COPTS,
    data = ["//runtime/cuda/testing:libplanning_driver.so"],
    deps = [
        ":attention_plan",
        ":libraries",
        "//base",
        "//base/library:descriptor",
        "//base/library:library_call",
    ],
)

kiln_cc_library(
    name = "nccl",
    srcs = [
        "nccl.cc",
        "nccl_api.h",
    ],
    hdrs = ["nccl.h"],
    copts = CUDA_COPTS,
    visibility = ["//runtime/cuda:__pkg__"],
    deps = [
        ":libraries",
        "//base",
        "//runtime:device",
        "//runtime:team",
        "//runtime/cuda:context",
    ],
)
