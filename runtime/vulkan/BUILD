load("//third_party/rules:cc.bzl", "kiln_cc_library")

# Only Vulkan's headers are needed to build.
kiln_cc_library(
    name = "vulkan_device",
    srcs = [
        "adapter.cc",
        "adapter.h",
        "context.cc",
        "context.h",
        "graph.cc",
        "graph.h",
        "instance.cc",
        "instance.h",
        "kernel.cc",
        "kernel.h",
        "queue.cc",
        "queue.h",
        "recording.cc",
        "recording.h",
        "stream.cc",
        "stream.h",
        "vulkan_device.cc",
    ],
    hdrs = ["vulkan_device.h"],
    copts = ["-DVK_NO_PROTOTYPES"],
    implementation_deps = ["@vulkan//:headers"],
    linkopts = ["-ldl"],
    visibility = ["//:products"],
    deps = [
        "//base",
        "//base:lru_cache",
        "//runtime:device",
        "//runtime:executable",
        "//runtime:graph",
        "//runtime:verifier",
        "//target:device_spec",
    ],
)
