load("//third_party/rules:cc.bzl", "kiln_cc_library")
load("//third_party/rules:tablegen.bzl", "mlir_tablegen")

mlir_tablegen(
    name = "generated",
    outputs = {"passes.h.inc": "-gen-pass-decls -name KilnHost"},
    td_file = "passes.td",
)

kiln_cc_library(
    name = "host",
    srcs = [
        "convert_to_llvm.cc",
        "expand_nulls.cc",
        "object_file.cc",
        "passes.h",
        "pipeline.cc",
        "place_deallocs.cc",
    ],
    hdrs = [
        "object_file.h",
        "pipeline.h",
    ],
    pch = "mlir",
    textual_hdrs = [":generated"],
    visibility = ["//:products"],
    deps = [
        "//base",
        "//dialects/framework",
        "//lowering",
        "//lowering:llvm_passes",
        "//lowering/sim",
        "//target:aot_abi",
        "@env//:mlir",
    ],
)
