load("//third_party/rules:cc.bzl", "kiln_cc_library")
load("//third_party/rules:tablegen.bzl", "mlir_tablegen")

mlir_tablegen(
    name = "generated",
    outputs = {
        "framework_dialect.cc.inc": "-gen-dialect-defs",
        "framework_dialect.h.inc": "-gen-dialect-decls",
        "framework_ops.cc.inc": "-gen-op-defs",
        "framework_ops.h.inc": "-gen-op-decls",
        "framework_types.cc.inc": "-gen-typedef-defs",
        "framework_types.h.inc": "-gen-typedef-decls",
    },
    td_file = "framework_ops.td",
)

kiln_cc_library(
    name = "framework",
    srcs = ["framework_dialect.cc"],
    hdrs = ["framework_dialect.h"],
    pch = "mlir",
    textual_hdrs = [":generated"],
    visibility = ["//dialects:users"],
    deps = ["@env//:mlir"],
)
