load("//third_party/rules:cc.bzl", "kiln_cc_library", "kiln_cc_test")

package(default_visibility = [
    "//:products",
    "//optimizer:__subpackages__",
])

kiln_cc_library(
    name = "schedule",
    srcs = ["schedule.cc"],
    hdrs = ["schedule.h"],
    deps = [
        "//hlo",
        "//hlo/analysis:alias_analysis",
        "//hlo/analysis:control_flow",
    ],
)

kiln_cc_test(
    name = "schedule_test",
    srcs = ["schedule_test.cc"],
    deps = [
        ":schedule",
        "//base",
        "//hlo",
        "//hlo/analysis:alias_analysis",
        "//hlo/text:parser",
    ],
)

kiln_cc_library(
    name = "rematerialize",
    srcs = ["rematerialize.cc"],
    hdrs = ["rematerialize.h"],
    deps = [
        ":schedule",
        "//hlo",
        "//hlo:library_call",
        "//hlo/analysis:alias_analysis",
        "//hlo/analysis:control_flow",
        "//optimizer:rewrite",
    ],
)
