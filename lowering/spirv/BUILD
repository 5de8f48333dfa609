load("//third_party/rules:cc.bzl", "kiln_cc_library")
load("//third_party/rules:tablegen.bzl", "mlir_tablegen")

mlir_tablegen(
    name = "generated",
    outputs = {"passes.h.inc": "-gen-pass-decls -name KilnSpirv"},
    td_file = "passes.td",
)

kiln_cc_library(
    name = "spirv",
    srcs = [
        "bind_launch.cc",
        "convert_to_spirv.cc",
        "declare_entry.cc",
        "exact_math.cc",
        "expand_math.cc",
        "exponentials.cc",
        "float_format.cc",
        "float_format.h",
        "lower_memory.cc",
        "math_library.cc",
        "math_library.h",
        "number.cc",
        "number.h",
        "passes.h",
        "pipeline.cc",
        "scalarize_vectors.cc",
        "storage.cc",
        "storage.h",
        "trigonometry.cc",
        "widen_scalars.cc",
    ],
    hdrs = ["pipeline.h"],
    pch = "mlir",
    textual_hdrs = [":generated"],
    visibility = ["//:products"],
    deps = [
        "//base",
        "//dialects/kernel",
        "//lowering",
        "//target:device_spec",
        "@env//:mlir",
    ],
)
