load("//third_party/rules:cc.bzl", "kiln_cc_library")

package(default_visibility = [
    "//:products",
    "//optimizer:__subpackages__",
])

kiln_cc_library(
    name = "sort",
    srcs = ["expand_sorts.cc"],
    hdrs = ["expand_sorts.h"],
    deps = [
        "//base",
        "//hlo",
        "//hlo/analysis:top_k",
        "//optimizer:rewrite",
    ],
)

kiln_cc_library(
    name = "pick_sorts",
    srcs = [
        "pick_sorts.cc",
        "sort_keys.cc",
        "sort_keys.h",
    ],
    hdrs = ["pick_sorts.h"],
    deps = [
        ":sort",
        "//base",
        "//hlo",
        "//hlo:shape_inference",
        "//hlo/analysis:control_flow",
        "//kernel_plan",
        "//optimizer:passes",
        "//optimizer:rewrite",
        "//optimizer/types",
        "//target:device_spec",
    ],
)

kiln_cc_library(
    name = "sort_scatters",
    srcs = ["sort_scatters.cc"],
    hdrs = ["sort_scatters.h"],
    visibility = ["//:products"],
    deps = [
        "//base",
        "//hlo",
        "//hlo/analysis:control_flow",
        "//optimizer:rewrite",
    ],
)
