load("//third_party/rules:cc.bzl", "kiln_cc_library", "kiln_cc_test")

package(default_visibility = ["//:products"])

kiln_cc_library(
    name = "compiler",
    srcs = [
        "compiler.cc",
        "dump.cc",
        "dump.h",
        "plan_choice.cc",
        "plan_choice.h",
        "thunk_emitter.cc",
        "thunk_emitter.h",
    ],
    hdrs = [
        "compiler.h",
        "decisions.h",
    ],
    pch = "mlir",
    deps = [
        ":compile_kernels",
        ":hlo_to_lhlo",
        ":kernel_cache",
        ":options",
        ":progress_line",
        ":report",
        ":version",
        "//base",
        "//base:file",
        "//buffer_assignment",
        "//dialects/kernel",
        "//dialects/lhlo",
        "//emitter",
        "//hlo",
        "//hlo/analysis:control_flow",
        "//hlo/text:printer",
        "//kernel_plan",
        "//lowering",
        "//lowering/nvvm",
        "//lowering/ptx",
        "//lowering/spirv",
        "//optimizer/fusion:fuse",
        "//runtime:executable",
        "//runtime:verifier",
        "//target:device_spec",
        "@env//:mlir",
    ],
)

kiln_cc_library(
    name = "compile_kernels",
    srcs = ["compile_kernels.cc"],
    hdrs = ["compile_kernels.h"],
    pch = "mlir",
    visibility = ["//backend:__subpackages__"],
    deps = [
        ":kernel_cache",
        ":version",
        "//base",
        "//dialects/kernel",
        "//lowering",
        "//lowering/nvvm",
        "//lowering/ptx",
        "//lowering/spirv",
        "//target:device_spec",
        "@env//:mlir",
    ],
)

kiln_cc_library(
    name = "hlo_to_lhlo",
    srcs = [
        "fit_memory.cc",
        "hlo_to_lhlo.cc",
    ],
    hdrs = [
        "fit_memory.h",
        "hlo_to_lhlo.h",
    ],
    pch = "mlir",
    deps = [
        ":options",
        "//base",
        "//buffer_assignment",
        "//emitter",
        "//hlo",
        "//hlo:verifier",
        "//hlo/text:parser",
        "//kernel_plan",
        "//optimizer:pipeline",
        "//optimizer/attention",
        "//optimizer/collectives",
        "//optimizer/dots",
        "//optimizer/effects",
        "//optimizer/fusion:fuse",
        "//optimizer/fusion:prepare",
        "//optimizer/horizontal",
        "//optimizer/library:expand_calls",
        "//optimizer/library:pick_calls",
        "//optimizer/loops",
        "//optimizer/schedule",
        "//optimizer/schedule:rematerialize",
        "//optimizer/sort:pick_sorts",
        "//optimizer/sort:sort_scatters",
        "//optimizer/spmd",
        "//optimizer/types",
        "//optimizer/windows",
        "//target:device_spec",
        "@env//:mlir",
    ],
)

kiln_cc_library(
    name = "options",
    srcs = ["options.cc"],
    hdrs = ["options.h"],
    deps = [
        "//base",
        "//target:device_spec",
    ],
)

kiln_cc_test(
    name = "options_test",
    srcs = ["options_test.cc"],
    deps = [
        ":options",
        "//target:device_spec",
    ],
)

kiln_cc_library(
    name = "report",
    srcs = ["report.cc"],
    hdrs = ["report.h"],
    pch = "mlir",
    deps = ["@env//:mlir"],
)

kiln_cc_test(
    name = "compiler_test",
    srcs = ["compiler_test.cc"],
    pch = "mlir",
    deps = [
        ":compiler",
        ":hlo_to_lhlo",
        "//dialects/lhlo",
        "//emitter",
        "//hlo",
        "//hlo/text:parser",
        "//kernel_plan",
        "//target:device_spec",
        "@env//:mlir",
    ],
)

kiln_cc_test(
    name = "approximation_test",
    srcs = ["approximation_test.cc"],
    deps = [
        ":compiler",
        "//backend/sim_device",
        "//base",
        "//hlo/evaluator",
        "//hlo/text:parser",
        "//runtime:run",
    ],
)

kiln_cc_library(
    name = "fallback",
    srcs = ["fallback.cc"],
    hdrs = ["fallback.h"],
    deps = [
        ":compiler",
        ":input_program",
        ":options",
        "//base",
        "//base/library:library_call",
        "//hlo",
        "//runtime:device",
        "//runtime:executable",
        "//target:device_spec",
    ],
)

kiln_cc_library(
    name = "version",
    srcs = ["version.cc"],
    hdrs = ["version.h"],
    linkopts = ["-Wl,--build-id"],
    deps = ["//base"],
)

kiln_cc_library(
    name = "open_device",
    srcs = ["open_device.cc"],
    hdrs = ["open_device.h"],
    deps = [
        ":options",
        "//backend/sim_device",
        "//base",
        "//runtime:device",
        "//runtime:team",
        "//runtime/cuda:cuda_device",
        "//runtime/sim",
        "//runtime/vulkan:vulkan_device",
        "//target:device_spec",
    ],
)

kiln_cc_library(
    name = "input_program",
    srcs = ["input_program.cc"],
    hdrs = ["input_program.h"],
    deps = [
        "//base",
        "//hlo",
        "//hlo/proto:reader",
        "//hlo/stablehlo:reader",
        "//hlo/text:parser",
        "//runtime:executable",
    ],
)

kiln_cc_library(
    name = "cache_folder",
    srcs = ["cache_folder.cc"],
    hdrs = ["cache_folder.h"],
    deps = ["//base:file"],
)

kiln_cc_library(
    name = "kernel_cache",
    srcs = ["kernel_cache.cc"],
    hdrs = ["kernel_cache.h"],
    deps = [
        ":cache_folder",
        "//base:lru_cache",
        "//runtime:executable",
        "@env//:mlir",
    ],
)

kiln_cc_test(
    name = "kernel_cache_test",
    srcs = [
        "cache_folder_test.cc",
        "kernel_cache_test.cc",
    ],
    deps = [
        ":cache_folder",
        ":compiler",
        ":kernel_cache",
        "//base:file",
        "//hlo/text:parser",
    ],
)

kiln_cc_library(
    name = "progress_line",
    srcs = ["progress_line.cc"],
    hdrs = ["progress_line.h"],
)

kiln_cc_test(
    name = "progress_line_test",
    srcs = ["progress_line_test.cc"],
    deps = [":progress_line"],
)
