load("//third_party/rules:cc.bzl", "kiln_cc_library")

kiln_cc_library(
    name = "spmd",
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = ["partition.h"],
    ),
    hdrs = ["partition.h"],
    visibility = ["//:products"],
    deps = [
        "//base",
        "//base:collective",
        "//hlo",
        "//hlo:tuples",
        "//hlo:verifier",
        "//hlo/analysis:control_flow",
        "//hlo/text:sharding",
        "//optimizer:pass",
        "//optimizer:passes",
        "//optimizer:rewrite",
        "//optimizer/collectives:combiner",
    ],
)
