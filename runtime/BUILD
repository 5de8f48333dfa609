load("//third_party/rules:cc.bzl", "CUDA_COPTS", "kiln_cc_library", "kiln_cc_test")

package(default_visibility = [
    "//:products",
    "//runtime:__subpackages__",
])

kiln_cc_library(
    name = "executable",
    srcs = ["executable.cc"],
    hdrs = ["executable.h"],
    deps = [
        "//base",
        "//base:collective",
        "//base/library:library_call",
    ],
)

kiln_cc_library(
    name = "device",
    srcs = ["device.cc"],
    hdrs = [
        "communicator.h",
        "device.h",
    ],
    deps = [
        ":executable",
        ":team",
        "//base",
        "//base:collective",
        "//base/library:library_call",
        "//target:device_spec",
    ],
)

kiln_cc_library(
    name = "custom_call",
    srcs = ["custom_call.cc"],
    hdrs = ["custom_call.h"],
    deps = [
        ":device",
        "//base",
    ],
)

kiln_cc_library(
    name = "verifier",
    srcs = ["verifier.cc"],
    hdrs = ["verifier.h"],
    deps = [
        ":executable",
        "//base",
        "//base/library:fields",
        "//target:device_spec",
    ],
)

genrule(
    name = "executable_proto",
    srcs = ["executable.proto"],
    outs = [
        "executable.pb.cc",
        "executable.pb.h",
    ],
    cmd = "$(location @env//:bin/protoc) --cpp_out=$(GENDIR) $<",
    tools = ["@env//:bin/protoc"],
    visibility = ["//visibility:private"],
)

kiln_cc_library(
    name = "executable_wire",
    srcs = ["executable.pb.cc"],
    hdrs = ["executable.pb.h"],
    visibility = ["//visibility:private"],
    deps = ["@env//:protobuf"],
)

kiln_cc_library(
    name = "executable_file",
    srcs = ["executable_file.cc"],
    hdrs = ["executable_file.h"],
    deps = [
        ":executable",
        ":executable_wire",
        ":verifier",
        "//base",
    ],
)

kiln_cc_library(
    name = "scheduler",
    srcs = ["scheduler.cc"],
    hdrs = ["scheduler.h"],
    deps = [":executable"],
)

kiln_cc_library(
    name = "graph",
    hdrs = ["graph.h"],
    deps = [
        ":device",
        ":executable",
    ],
)

kiln_cc_library(
    name = "loaded_executable",
    srcs = [
        "graph_plan.cc",
        "graph_plan.h",
        "loaded_code.cc",
        "loaded_code.h",
        "loaded_executable.cc",
        "profiler_range.cc",
        "profiler_range.h",
        "replayer.cc",
        "replayer.h",
    ],
    hdrs = ["loaded_executable.h"],
    implementation_deps = ["@extras//:nvtx"],
    deps = [
        ":collective_stream",
        ":custom_call",
        ":device",
        ":executable",
        ":graph",
        ":scheduler",
        ":verifier",
        "//base",
        "//base:host_channels",
        "//target:device_spec",
    ],
)

kiln_cc_library(
    name = "run",
    srcs = ["run.cc"],
    hdrs = ["run.h"],
    deps = [
        ":collective_stream",
        ":custom_call",
        ":device",
        ":executable",
        ":loaded_executable",
        ":team",
        "//base",
        "//base:host_channels",
    ],
)

kiln_cc_library(
    name = "benchmark",
    srcs = ["benchmark.cc"],
    hdrs = ["benchmark.h"],
    deps = [
        ":device",
        ":executable",
        ":run",
        "//base",
    ],
)

kiln_cc_test(
    name = "executable_file_test",
    srcs = ["executable_file_test.cc"],
    deps = [
        ":executable_file",
        ":executable_wire",
        ":verifier",
    ],
)

kiln_cc_test(
    name = "scheduler_test",
    srcs = ["scheduler_test.cc"],
    deps = [":scheduler"],
)

kiln_cc_test(
    name = "run_test",
    srcs = ["run_test.cc"],
    copts = CUDA_COPTS,
    deps = [
        ":benchmark",
        ":loaded_executable",
        ":run",
        "//runtime/cuda/testing:fixture",
    ],
)

kiln_cc_test(
    name = "replay_test",
    srcs = ["replay_test.cc"],
    copts = CUDA_COPTS,
    deps = [
        ":custom_call",
        ":loaded_executable",
        "//runtime/cuda/testing:fixture",
    ],
)

kiln_cc_library(
    name = "team",
    srcs = ["team.cc"],
    hdrs = ["team.h"],
    deps = ["//base"],
)

kiln_cc_library(
    name = "collective_stream",
    srcs = ["collective_stream.cc"],
    hdrs = ["collective_stream.h"],
    deps = [
        ":device",
        ":executable",
        ":team",
        "//base",
    ],
)
