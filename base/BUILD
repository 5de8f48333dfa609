load("//third_party/rules:cc.bzl", "kiln_cc_library", "kiln_cc_test")

package(default_visibility = ["//visibility:public"])

kiln_cc_library(
    name = "base",
    srcs = [
        "element_type.cc",
        "literal.cc",
        "shape.cc",
    ],
    hdrs = [
        "arithmetic.h",
        "element_type.h",
        "literal.h",
        "shape.h",
        "status.h",
    ],
)

kiln_cc_library(
    name = "testing",
    testonly = True,
    hdrs = ["testing.h"],
    deps = [":base"],
)

kiln_cc_test(
    name = "literal_test",
    srcs = ["literal_test.cc"],
    deps = [":base"],
)

kiln_cc_library(
    name = "literal_compare",
    srcs = ["literal_compare.cc"],
    hdrs = ["literal_compare.h"],
    deps = [":base"],
)

kiln_cc_library(
    name = "random_literal",
    srcs = ["random_literal.cc"],
    hdrs = ["random_literal.h"],
    deps = [":base"],
)

kiln_cc_library(
    name = "file",
    srcs = ["file.cc"],
    hdrs = ["file.h"],
    deps = [":base"],
)

kiln_cc_library(
    name = "npy",
    srcs = ["npy.cc"],
    hdrs = ["npy.h"],
    deps = [":base"],
)

kiln_cc_test(
    name = "io_test",
    srcs = [
        "file_test.cc",
        "npy_test.cc",
    ],
    deps = [
        ":base",
        ":file",
        ":npy",
    ],
)

kiln_cc_test(
    name = "literal_compare_test",
    srcs = [
        "literal_compare_test.cc",
        "random_literal_test.cc",
    ],
    deps = [
        ":base",
        ":literal_compare",
        ":random_literal",
    ],
)

kiln_cc_library(
    name = "host_channels",
    srcs = ["host_channels.cc"],
    hdrs = ["host_channels.h"],
    deps = [":base"],
)

kiln_cc_library(
    name = "lru_cache",
    hdrs = ["lru_cache.h"],
)

kiln_cc_test(
    name = "lru_cache_test",
    srcs = ["lru_cache_test.cc"],
    deps = [":lru_cache"],
)

kiln_cc_library(
    name = "npz",
    srcs = ["npz.cc"],
    hdrs = ["npz.h"],
    implementation_deps = ["@extras//:miniz"],
    deps = [":base"],
)

kiln_cc_library(
    name = "sanitizer",
    hdrs = ["sanitizer.h"],
)

kiln_cc_library(
    name = "collective",
    srcs = ["collective.cc"],
    hdrs = ["collective.h"],
    deps = [":base"],
)
