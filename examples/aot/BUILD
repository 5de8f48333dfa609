load("//third_party/rules:cc.bzl", "C_COPTS")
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

cc_binary(
    name = "pooled_softmax",
    srcs = ["pooled_softmax.c"],
    copts = C_COPTS,
    visibility = ["//:products"],
    deps = [":softmax"],
)
