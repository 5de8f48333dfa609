load("//third_party/rules:cc.bzl", "kiln_cc_library", "kiln_cc_test")

package(default_visibility = [":users"])

package_group(
    name = "users",
    includes = ["//:products"],
    packages = ["//emitter/..."],
)

kiln_cc_library(
    name = "buffer_assignment",
    srcs = ["buffer_assignment.cc"],
    hdrs = ["buffer_assignment.h"],
    deps = [
        ":allocation",
        ":boundaries",
        ":buffer_set",
        ":copy_insertion",
        ":in_place",
        ":in_place_table",
        ":placement",
        ":verifier",
        "//base",
        "//hlo",
        "//hlo/analysis:alias_analysis",
        "//hlo/analysis:control_flow",
        "//hlo/analysis:liveness",
    ],
)

kiln_cc_library(
    name = "allocation",
    hdrs = ["allocation.h"],
    deps = [
        "//base",
        "//hlo",
    ],
)

kiln_cc_library(
    name = "in_place",
    hdrs = ["in_place.h"],
    deps = ["//hlo"],
)

kiln_cc_library(
    name = "packer",
    srcs = [
        "exact_packer.cc",
        "packer.cc",
    ],
    hdrs = [
        "exact_packer.h",
        "packer.h",
    ],
    deps = ["//base"],
)

kiln_cc_library(
    name = "verifier",
    srcs = ["verifier.cc"],
    hdrs = ["verifier.h"],
    deps = [
        ":allocation",
        ":in_place",
        "//base",
        "//hlo",
        "//hlo/analysis:control_flow",
    ],
)

kiln_cc_library(
    name = "in_place_table",
    srcs = ["in_place_table.cc"],
    hdrs = ["in_place_table.h"],
    visibility = ["//visibility:private"],
    deps = [
        ":in_place",
        "//base",
        "//hlo",
        "//hlo/analysis:alias_analysis",
    ],
)

kiln_cc_library(
    name = "buffer_set",
    srcs = ["buffer_set.cc"],
    hdrs = ["buffer_set.h"],
    visibility = ["//visibility:private"],
    deps = [
        ":in_place",
        ":in_place_table",
        "//base",
        "//hlo",
        "//hlo/analysis:alias_analysis",
        "//hlo/analysis:liveness",
    ],
)

kiln_cc_library(
    name = "boundaries",
    srcs = ["boundaries.cc"],
    hdrs = ["boundaries.h"],
    visibility = ["//visibility:private"],
    deps = [
        ":in_place",
        ":in_place_table",
        "//hlo",
        "//hlo/analysis:alias_analysis",
        "//hlo/analysis:liveness",
    ],
)

kiln_cc_library(
    name = "copy_insertion",
    srcs = ["copy_insertion.cc"],
    hdrs = ["copy_insertion.h"],
    visibility = ["//visibility:private"],
    deps = [
        ":buffer_set",
        ":in_place",
        ":in_place_table",
        "//base",
        "//hlo",
        "//hlo:tuples",
        "//hlo/analysis:alias_analysis",
        "//hlo/analysis:liveness",
    ],
)

kiln_cc_library(
    name = "placement",
    srcs = ["placement.cc"],
    hdrs = ["placement.h"],
    visibility = ["//visibility:private"],
    deps = [
        ":allocation",
        ":buffer_set",
        ":in_place_table",
        ":packer",
        "//base",
        "//hlo",
        "//hlo/analysis:alias_analysis",
        "//hlo/analysis:liveness",
    ],
)

kiln_cc_test(
    name = "packer_test",
    srcs = ["packer_test.cc"],
    deps = [":packer"],
)

kiln_cc_test(
    name = "verifier_test",
    srcs = ["verifier_test.cc"],
    deps = [
        ":allocation",
        ":in_place",
        ":verifier",
        "//base",
        "//hlo",
        "//hlo/text:parser",
    ],
)

kiln_cc_test(
    name = "buffer_assignment_test",
    srcs = ["buffer_assignment_test.cc"],
    deps = [
        ":buffer_assignment",
        ":in_place",
        "//base",
        "//hlo",
        "//hlo/analysis:alias_analysis",
        "//hlo/text:parser",
    ],
)

kiln_cc_library(
    name = "packing_csv",
    srcs = ["packing_csv.cc"],
    hdrs = ["packing_csv.h"],
    deps = [
        ":packer",
        "//base",
    ],
)
