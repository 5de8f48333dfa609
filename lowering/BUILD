load("//third_party/rules:cc.bzl", "kiln_cc_library")
load("//third_party/rules:tablegen.bzl", "mlir_tablegen")

mlir_tablegen(
    name = "generated",
    outputs = {"passes.h.inc": "-gen-pass-decls -name Kiln"},
    td_file = "passes.td",
)

kiln_cc_library(
    name = "lowering",
    srcs = [
        "apply_tiling_level.cc",
        "bind_scalars.cc",
        "bufferize.cc",
        "contraction.cc",
        "contraction.h",
        "expand_all_reduce.cc",
        "expand_atomics.cc",
        "expand_rng_state.cc",
        "expand_sorts.cc",
        "forward_stores.cc",
        "function_set.cc",
        "function_set.h",
        "generic_builder.cc",
        "generic_builder.h",
        "lanes.cc",
        "lanes.h",
        "look_back.cc",
        "look_back.h",
        "map_to_launch.cc",
        "merge_parts.cc",
        "open_fusions.cc",
        "outline_kernels.cc",
        "pipeline.cc",
        "share_kernels.cc",
        "sort/block_builder.cc",
        "sort/block_builder.h",
        "sort/block_sorts.cc",
        "sort/block_sorts.h",
        "sort/key_sort.cc",
        "sort/key_sort.h",
        "sort/selection.cc",
        "sort/sweeps.cc",
        "sort/whole_rows.cc",
        "thread_geometry.cc",
        "thread_geometry.h",
        "turns.cc",
        "turns.h",
        "unroll_linalg.cc",
    ],
    hdrs = [
        "passes.h",
        "pipeline.h",
    ],
    pch = "mlir",
    textual_hdrs = [":generated"],
    visibility = [
        "//:products",
        "//lowering:__subpackages__",
    ],
    deps = [
        "//base",
        "//dialects/kernel",
        "//dialects/lhlo",
        "//target:device_spec",
        "@env//:mlir",
    ],
)

kiln_cc_library(
    name = "llvm_passes",
    srcs = ["llvm_passes.cc"],
    hdrs = ["llvm_passes.h"],
    pch = "mlir",
    visibility = ["//lowering:__subpackages__"],
    deps = ["@env//:mlir"],
)
