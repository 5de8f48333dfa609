load("//third_party/rules:cc.bzl", "CUDA_COPTS", "kiln_cc_library", "kiln_cc_test")

kiln_cc_library(
    name = "programs",
    testonly = True,
    srcs = ["programs.cc"],
    hdrs = ["programs.h"],
    deps = [
        "//backend:compiler",
        "//backend/sim_device",
        "//base",
        "//hlo/text:parser",
        "//runtime:executable_file",
        "//runtime:run",
    ],
)

kiln_cc_test(
    name = "devices_test",
    srcs = [
        "collectives_test.cc",
        "nccl_test.cc",
        "partition_test.cc",
    ],
    copts = CUDA_COPTS,
    data = ["//runtime/cuda/testing:libfake_nccl.so"],
    deps = [
        ":programs",
        "//base",
        "//runtime:collective_stream",
        "//runtime:run",
        "//runtime/async",
        "//runtime/cuda/testing:fixture",
    ],
)

kiln_cc_test(
    name = "random_test",
    srcs = ["random_test.cc"],
    deps = [
        "//backend:compiler",
        "//backend/sim_device",
        "//base",
        "//base:literal_compare",
        "//hlo/analysis:control_flow",
        "//hlo/text:printer",
        "//hlo/text:sharding",
        "//runtime:run",
        "//tests/cases",
        "//tests/random:generator",
    ],
)
