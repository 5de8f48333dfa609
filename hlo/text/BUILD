load("//third_party/rules:cc.bzl", "kiln_cc_library", "kiln_cc_test")

package(default_visibility = ["//hlo:users"])

kiln_cc_library(
    name = "syntax",
    srcs = [
        "attribute_syntax.cc",
        "literal_syntax.cc",
        "scanner.cc",
        "shape_syntax.cc",
        "value_syntax.cc",
    ],
    hdrs = [
        "attribute_syntax.h",
        "literal_syntax.h",
        "scanner.h",
        "shape_syntax.h",
        "value_syntax.h",
    ],
    visibility = ["//hlo/proto:__pkg__"],
    deps = [
        "//base",
        "//hlo",
    ],
)

kiln_cc_library(
    name = "mixed_precision",
    srcs = ["mixed_precision.cc"],
    hdrs = ["mixed_precision.h"],
    visibility = ["//hlo/proto:__pkg__"],
    deps = [
        "//base",
        "//hlo",
        "//hlo:verifier",
    ],
)

kiln_cc_library(
    name = "parser",
    srcs = [
        "header_parser.cc",
        "header_parser.h",
        "parser.cc",
    ],
    hdrs = ["parser.h"],
    deps = [
        ":mixed_precision",
        ":syntax",
        "//base",
        "//hlo",
        "//hlo:shape_inference",
        "//hlo:verifier",
    ],
)

kiln_cc_library(
    name = "printer",
    srcs = ["printer.cc"],
    hdrs = ["printer.h"],
    deps = [
        ":syntax",
        "//base",
        "//hlo",
    ],
)

kiln_cc_test(
    name = "text_test",
    srcs = [
        "parser_test.cc",
        "printer_test.cc",
    ],
    deps = [
        ":parser",
        ":printer",
        "//base",
        "//hlo",
    ],
)

kiln_cc_library(
    name = "sharding",
    srcs = ["sharding.cc"],
    hdrs = ["sharding.h"],
    deps = [
        ":syntax",
        "//base",
        "//base:collective",
        "//hlo",
    ],
)
