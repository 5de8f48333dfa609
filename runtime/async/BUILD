load("//third_party/rules:cc.bzl", "CUDA_COPTS", "kiln_cc_library", "kiln_cc_test")

kiln_cc_library(
    name = "async",
    srcs = [
        "async_device.cc",
        "completion.cc",
        "memory_pool.cc",
        "strided_copy.cc",
        "work_queue.cc",
    ],
    hdrs = [
        "async_device.h",
        "completion.h",
        "memory_pool.h",
        "strided_copy.h",
        "work_queue.h",
    ],
    visibility = ["//:products"],
    deps = [
        "//base",
        "//base:host_channels",
        "//runtime:collective_stream",
        "//runtime:custom_call",
        "//runtime:device",
        "//runtime:executable",
        "//runtime:loaded_executable",
        "//runtime:team",
    ],
)

kiln_cc_test(
    name = "async_device_test",
    srcs = ["async_device_test.cc"],
    copts = CUDA_COPTS,
    deps = [
        ":async",
        "//runtime/cuda/testing:fixture",
    ],
)
