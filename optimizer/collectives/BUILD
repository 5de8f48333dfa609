load("//third_party/rules:cc.bzl", "kiln_cc_library")

package(default_visibility = [
    "//:products",
    "//optimizer:__subpackages__",
])

kiln_cc_library(
    name = "combiner",
    hdrs = ["combiner.h"],
    deps = [
        "//base",
        "//hlo",
    ],
)

kiln_cc_library(
    name = "collectives",
    srcs = [
        "combine_collectives.cc",
        "lower_collectives.cc",
        "overlap_collectives.cc",
    ],
    hdrs = [
        "combine_collectives.h",
        "lower_collectives.h",
        "overlap_collectives.h",
    ],
    deps = [
        ":combiner",
        "//base",
        "//base:collective",
        "//hlo",
        "//hlo:tuples",
        "//hlo/analysis:alias_analysis",
        "//hlo/analysis:control_flow",
        "//hlo/analysis:replicas",
        "//optimizer:rewrite",
    ],
)
