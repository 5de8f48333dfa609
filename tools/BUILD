load("@vulkan//:defs.bzl", "LAVAPIPE_ENV")
load("//third_party/rules:cc.bzl", "kiln_cc_binary", "kiln_cc_library", "kiln_cc_test")

kiln_cc_binary(
    name = "kiln",
    srcs = ["kiln.cc"],
    opens_vulkan = True,
    visibility = ["//visibility:public"],
    deps = [":kiln_main"],
)

# The same tool over the plugin's library, so that a package holds its code once.
cc_binary(
    name = "kiln-launcher",
    srcs = [
        "kiln.cc",
        "kiln_main.h",
        "//pjrt:libkiln.so",
    ],
    visibility = ["//python:__pkg__"],
)

kiln_cc_test(
    name = "kiln_test",
    srcs = ["kiln_test.cc"],
    data = [
        ":kiln",
        ":samples",
        "//examples",
        "//runtime/cuda/testing:libcuda.so.1",
    ],
    env = LAVAPIPE_ENV,
    deps = [
        "//base",
        "//base:file",
        "//base:npy",
        "//base:sanitizer",
        "@env//:mlir",
    ],
)

kiln_cc_library(
    name = "kiln_main",
    srcs = [
        "aot.cc",
        "bench.cc",
        "commands.h",
        "compile.cc",
        "devices.cc",
        "explain.cc",
        "kiln_main.cc",
        "pack.cc",
        "run.cc",
        "sweep.cc",
        "sweep.h",
        "translate.cc",
    ],
    hdrs = ["kiln_main.h"],
    pch = "mlir",
    visibility = ["//:products"],
    deps = [
        ":check",
        ":command_line",
        ":file_channels",
        ":job",
        ":output",
        ":program",
        "//backend:compiler",
        "//backend:input_program",
        "//backend:kernel_cache",
        "//backend:open_device",
        "//backend:options",
        "//backend:report",
        "//backend:version",
        "//backend/aot",
        "//backend/explain",
        "//backend/sim_device",
        "//base",
        "//base:file",
        "//base:npy",
        "//buffer_assignment:packer",
        "//buffer_assignment:packing_csv",
        "//hlo",
        "//runtime:benchmark",
        "//runtime:executable",
        "//runtime:executable_file",
        "//runtime:run",
        "//runtime/cuda:cuda_device",
        "//runtime/sim",
        "//runtime/vulkan:vulkan_device",
        "//target:device_spec",
        "@env//:mlir",
    ],
)

kiln_cc_library(
    name = "command_line",
    srcs = ["command_line.cc"],
    hdrs = ["command_line.h"],
    deps = ["//base"],
)

kiln_cc_library(
    name = "output",
    srcs = ["output.cc"],
    hdrs = ["output.h"],
    deps = [
        ":command_line",
        "//base",
        "//base:file",
    ],
)

kiln_cc_library(
    name = "program",
    srcs = ["program.cc"],
    hdrs = ["program.h"],
    deps = [
        ":command_line",
        "//backend:input_program",
        "//backend:options",
        "//base",
        "//base:collective",
        "//base:file",
        "//base:npy",
        "//base:sanitizer",
        "//hlo",
        "//hlo/proto:reader",
        "//hlo/stablehlo:reader",
        "//runtime:executable",
        "//runtime:executable_file",
    ],
)

kiln_cc_library(
    name = "job",
    srcs = [
        "inputs.cc",
        "inputs.h",
        "job.cc",
    ],
    hdrs = ["job.h"],
    deps = [
        ":command_line",
        ":output",
        ":program",
        "//backend:compiler",
        "//backend:fallback",
        "//backend:open_device",
        "//backend:options",
        "//backend:report",
        "//base",
        "//base:file",
        "//base:npz",
        "//base:random_literal",
        "//hlo",
        "//hlo/analysis:replicas",
        "//optimizer/spmd",
        "//runtime:device",
        "//runtime:executable",
        "//runtime:run",
        "//runtime/sim",
        "//target:device_spec",
    ],
)

kiln_cc_library(
    name = "check",
    srcs = ["check.cc"],
    hdrs = ["check.h"],
    deps = [
        ":file_channels",
        "//base",
        "//base:host_channels",
        "//base:literal_compare",
        "//hlo",
        "//hlo/evaluator",
    ],
)

kiln_cc_binary(
    name = "kiln-opt",
    srcs = ["kiln_opt.cc"],
    pch = "mlir",
    visibility = ["//visibility:public"],
    deps = [
        "//lowering",
        "//lowering/host",
        "//lowering/nvvm",
        "//lowering/spirv",
        "@env//:mlir",
    ],
)

kiln_cc_binary(
    name = "op_table",
    srcs = ["op_table.cc"],
    deps = ["//hlo"],
)

sh_test(
    name = "op_table_test",
    size = "small",
    srcs = ["op_table_test.sh"],
    args = [
        "$(rootpath :op_table)",
        "$(rootpath //:docs/ops.md)",
    ],
    data = [
        ":op_table",
        "//:docs/ops.md",
    ],
)

kiln_cc_library(
    name = "file_channels",
    srcs = ["file_channels.cc"],
    hdrs = ["file_channels.h"],
    deps = [
        ":program",
        "//base",
        "//base:host_channels",
    ],
)

filegroup(
    name = "samples",
    srcs = glob(["testdata/*"]),
    visibility = ["//tests/readers:__pkg__"],
)
