load("//third_party/rules:cc.bzl", "kiln_cc_library")
load("//third_party/rules:tablegen.bzl", "mlir_tablegen")

mlir_tablegen(
    name = "generated",
    includes = ["//dialects/kernel:kernel_attrs.td"],
    outputs = {
        "lhlo_dialect.cc.inc": "-gen-dialect-defs -dialect=lhlo",
        "lhlo_dialect.h.inc": "-gen-dialect-decls -dialect=lhlo",
        "lhlo_interfaces.cc.inc": "-gen-op-interface-defs",
        "lhlo_interfaces.h.inc": "-gen-op-interface-decls",
        "lhlo_ops.cc.inc": "-gen-op-defs",
        "lhlo_ops.h.inc": "-gen-op-decls",
    },
    td_file = "lhlo_ops.td",
)

kiln_cc_library(
    name = "lhlo",
    srcs = ["lhlo_dialect.cc"],
    hdrs = ["lhlo_dialect.h"],
    pch = "mlir",
    textual_hdrs = [":generated"],
    visibility = ["//dialects:users"],
    deps = [
        "//base",
        "//base:collective",
        "//base/library:library_call",
        "//dialects/kernel",
        "@env//:mlir",
    ],
)
