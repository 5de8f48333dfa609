load("//third_party/rules:cc.bzl", "kiln_cc_library", "kiln_cc_test")

kiln_cc_library(
    name = "reader",
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = [
            "reader.h",
            "reader_test.cc",
        ],
    ),
    hdrs = ["reader.h"],
    pch = "mlir",
    visibility = ["//hlo:users"],
    deps = [
        "//base",
        "//base:collective",
        "//hlo",
        "//hlo:tuples",
        "//hlo:verifier",
        "//hlo/text:sharding",
        "@env//:mlir",
    ],
)

kiln_cc_test(
    name = "reader_test",
    srcs = ["reader_test.cc"],
    data = glob(["testdata/*.mlirbc"]),
    deps = [
        ":reader",
        "//base",
        "//base:file",
        "//hlo",
        "//hlo/evaluator",
    ],
)
