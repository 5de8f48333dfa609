load("//third_party/rules:cc.bzl", "kiln_cc_binary", "kiln_cc_library", "kiln_cc_test")

kiln_cc_library(
    name = "readers",
    testonly = True,
    srcs = ["readers.cc"],
    hdrs = ["readers.h"],
    data = [
        "//examples",
        "//tools:samples",
    ],
    deps = [
        "//base",
        "//base:file",
        "//base:npy",
        "//base:npz",
        "//base:random_literal",
        "//buffer_assignment:packer",
        "//buffer_assignment:packing_csv",
        "//hlo/text:parser",
        "//hlo/text:printer",
        "//runtime:executable_file",
    ],
)

kiln_cc_test(
    name = "readers_test",
    srcs = ["readers_test.cc"],
    deps = [":readers"],
)

# Needs --config=fuzz; see docs/testing.md.
kiln_cc_binary(
    name = "fuzzer",
    testonly = True,
    srcs = ["fuzzer.cc"],
    linkopts = ["-fsanitize=fuzzer"],
    tags = ["manual"],
    deps = [
        ":readers",
        "//base:file",
    ],
)
