load("//third_party/rules:cc.bzl", "kiln_cc_library")

kiln_cc_library(
    name = "effects",
    srcs = [
        "external_calls.cc",
        "synchronous.cc",
    ],
    hdrs = [
        "external_calls.h",
        "synchronous.h",
    ],
    visibility = ["//:products"],
    deps = [
        "//base",
        "//hlo",
        "//hlo:host_transfer",
        "//hlo:library_call",
        "//hlo:matrix_op",
        "//hlo:tuples",
        "//hlo:uninitialized",
        "//hlo/analysis:top_k",
        "//hlo/text:sharding",
        "//optimizer:rewrite",
    ],
)
