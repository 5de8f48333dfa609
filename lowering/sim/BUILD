load("//third_party/rules:cc.bzl", "kiln_cc_library")

kiln_cc_library(
    name = "sim",
    srcs = [
        "compile.cc",
        "embed.cc",
        "emulate_calls.cc",
        "emulate_calls.h",
        "instrument.cc",
        "instrument.h",
    ],
    hdrs = [
        "compile.h",
        "embed.h",
    ],
    pch = "mlir",
    visibility = [
        "//:products",
        "//lowering/host:__pkg__",
    ],
    deps = [
        "//base",
        "//target:sim_abi",
        "//target:sim_functions",
        "@env//:mlir",
    ],
)
