load("//third_party/rules:cc.bzl", "kiln_cc_library")

package(default_visibility = [
    "//:products",
    "//kernel_plan:__subpackages__",
    "//lowering:__subpackages__",
    "//optimizer:__subpackages__",
    "//runtime:__subpackages__",
])

kiln_cc_library(
    name = "device_spec",
    srcs = [
        "device_spec.cc",
        "vulkan.cc",
    ],
    hdrs = [
        "device_spec.h",
        "vulkan.h",
    ],
    deps = ["//base"],
)

kiln_cc_library(
    name = "sim_abi",
    srcs = ["sim_abi.cc"],
    hdrs = ["sim_abi.h"],
)

kiln_cc_library(
    name = "libraries",
    srcs = ["libraries.cc"],
    hdrs = ["libraries.h"],
    deps = [
        ":device_spec",
        "//base",
    ],
)

kiln_cc_library(
    name = "sim_functions",
    srcs = ["sim_functions.cc"],
    hdrs = ["sim_functions.h"],
    deps = [":sim_abi"],
)

kiln_cc_library(
    name = "aot_abi",
    hdrs = ["aot_abi.h"],
)
