load("//third_party/rules:cc.bzl", "kiln_cc_library")

# Runs kernels that are host code already.
kiln_cc_library(
    name = "kernel_runner",
    srcs = [
        "cluster_memory.cc",
        "cluster_runner.cc",
        "fiber.cc",
        "happens_before.cc",
        "host_memory.cc",
        "kernel_runner.cc",
        "launcher.cc",
        "memory.cc",
        "race_checker.cc",
        "traffic.cc",
        "warp_ops.cc",
    ],
    hdrs = [
        "cluster_memory.h",
        "cluster_runner.h",
        "fiber.h",
        "happens_before.h",
        "host_memory.h",
        "kernel_runner.h",
        "launch.h",
        "launcher.h",
        "memory.h",
        "race_checker.h",
        "traffic.h",
        "warp_ops.h",
    ],
    visibility = ["//runtime/aot:__pkg__"],
    deps = [
        "//base",
        "//runtime:device",
        "//runtime:executable",
        "//target:sim_abi",
    ],
)

kiln_cc_library(
    name = "sim",
    srcs = [
        "communicator.cc",
        "communicator.h",
        "sim_device.cc",
    ],
    hdrs = ["sim_device.h"],
    visibility = ["//:products"],
    deps = [
        ":kernel_runner",
        "//base",
        "//base:lru_cache",
        "//runtime:device",
        "//runtime:executable",
        "//runtime/sim/library:execute",
        "//target:device_spec",
        "//target:sim_abi",
    ],
)
