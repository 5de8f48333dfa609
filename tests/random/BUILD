load("@env//:defs.bzl", "PREFIX")
load("//third_party/rules:cc.bzl", "kiln_cc_binary", "kiln_cc_library", "kiln_cc_test")

package(default_visibility = ["//tests:__subpackages__"])

kiln_cc_library(
    name = "generator",
    srcs = [
        "choices.h",
        "generator.cc",
        "scope.cc",
        "scope.h",
        "steps.cc",
        "steps.h",
    ],
    hdrs = ["generator.h"],
    deps = [
        "//base",
        "//tests/cases",
    ],
)

kiln_cc_library(
    name = "setting",
    srcs = ["setting.cc"],
    hdrs = ["setting.h"],
    deps = [
        "//backend:options",
        "//target:device_spec",
    ],
)

kiln_cc_library(
    name = "shrink",
    srcs = [
        "edits.cc",
        "edits.h",
        "shrink.cc",
    ],
    hdrs = ["shrink.h"],
    deps = [
        "//base",
        "//base:file",
        "//base:literal_compare",
        "//hlo",
        "//hlo:verifier",
        "//hlo/evaluator",
        "//hlo/text:parser",
        "//hlo/text:printer",
        "//optimizer:rewrite",
        "//tests/cases",
        "//tests/cases:case_files",
    ],
)

kiln_cc_binary(
    name = "fuzz",
    testonly = True,
    srcs = ["fuzz.cc"],
    opens_vulkan = True,
    deps = [
        ":generator",
        ":setting",
        ":shrink",
        "//backend:compiler",
        "//backend:fallback",
        "//backend:kernel_cache",
        "//base",
        "//base:file",
        "//hlo/text:parser",
        "//hlo/text:printer",
        "//runtime:executable_file",
        "//runtime/cuda:cuda_device",
        "//runtime/vulkan:vulkan_device",
        "//tests:simulate",
        "//tests/cases",
        "//tests/cases:case_files",
    ],
)

kiln_cc_test(
    name = "random_test",
    srcs = ["random_test.cc"],
    deps = [
        ":generator",
        ":shrink",
        "//base",
        "//base:file",
        "//base:npy",
        "//hlo",
        "//hlo/text:parser",
        "//hlo/text:printer",
        "//tests/cases",
    ],
)

kiln_cc_test(
    name = "plans_test",
    srcs = ["plans_test.cc"],
    deps = [
        ":generator",
        ":setting",
        "//backend:compiler",
        "//base",
        "//hlo/text:parser",
        "//tests:simulate",
    ],
)

sh_test(
    name = "judge_test",
    srcs = ["judge_test.sh"],
    args = [
        PREFIX,
        "$(location :fuzz)",
        "$(location judge.py)",
    ],
    data = [
        "judge.py",
        ":fuzz",
    ],
)
