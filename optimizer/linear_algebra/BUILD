load("//third_party/rules:cc.bzl", "kiln_cc_library")

kiln_cc_library(
    name = "linear_algebra",
    srcs = [
        "array_builder.cc",
        "array_builder.h",
        "fft.cc",
        "fft.h",
        "generated_fft.cc",
        "generated_fft.h",
        "generated_solvers.cc",
        "generated_solvers.h",
        "linear_algebra.cc",
        "matrices.cc",
        "matrices.h",
        "matrix_ops.cc",
        "matrix_ops.h",
        "permutation.cc",
        "permutation.h",
        "solve_rules.cc",
    ],
    hdrs = [
        "linear_algebra.h",
        "solve_rules.h",
    ],
    implementation_deps = [
        "//base/library:descriptor",
        "//base/library:fft",
        "//base/library:library_call",
        "//base/library:solver",
        "//hlo:library_call",
        "//hlo:matrix_op",
    ],
    visibility = ["//optimizer:__pkg__"],
    deps = [
        "//base",
        "//hlo",
        "//optimizer:rewrite",
    ],
)
