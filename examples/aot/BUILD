load("//third_party/rules:cc.bzl", "kiln_c_binary")
load("//tools:kiln_library.bzl", "kiln_library")

exports_files(["softmax.hlo"])

kiln_library(
    name = "softmax",
    src = "softmax.hlo",
    arch = [
        "sm_80",
        "sm_90",
        "sim",
    ],
    visibility = ["//:products"],
)

kiln_c_binary(
    name = "pooled_softmax",
    srcs = ["pooled_softmax.c"],
    visibility = ["//:products"],
    deps = [":softmax"],
)
