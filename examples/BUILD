load("//third_party/rules:cc.bzl", "kiln_cc_binary")

exports_files(["train_sharded.py"])

filegroup(
    name = "examples",
    srcs = glob(["*.hlo"]),
    visibility = ["//:products"],
)

kiln_cc_binary(
    name = "custom_call",
    srcs = ["custom_call.cc"],
    deps = [
        "//backend:compiler",
        "//backend/sim_device",
        "//base",
        "//hlo/text:parser",
        "//runtime:custom_call",
        "//runtime:run",
        "//runtime/cuda:cuda_device",
    ],
)

sh_test(
    name = "custom_call_test",
    srcs = ["custom_call_test.sh"],
    data = [":custom_call"],
)
