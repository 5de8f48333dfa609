load("//third_party/rules:filecheck.bzl", "filecheck_tests")

filecheck_tests(
    name = "tests",
    srcs = glob([
        "*.hlo",
        "*.mlir",
    ]),
)
