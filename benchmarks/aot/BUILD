load("//third_party/rules:cc.bzl", "kiln_c_binary")
load("//tools:kiln_library.bzl", "kiln_library")

# The example's softmax, at the sizes that aot_twins.c lists.
SIZES = [
    (64, 1024),
    (32768, 1024),
    (8192, 4096),
    (1024, 50257),
]

[
    (
        genrule(
            name = "softmax_%d_%d_text" % size,
            srcs = ["//examples/aot:softmax.hlo"],
            outs = ["softmax_%d_%d.hlo" % size],
            cmd = "sed -e 's/?,?/%d,%d/' -e 's/?/%d/' $< >$@" % (size + size[:1]),
        ),
        kiln_library(
            name = "softmax_%d_%d" % size,
            src = "softmax_%d_%d.hlo" % size,
            arch = [
                "sm_80",
                "sm_90",
                "sim",
            ],
        ),
    )
    for size in SIZES
]

kiln_c_binary(
    name = "aot_twins",
    srcs = ["aot_twins.c"],
    visibility = ["//benchmarks:__pkg__"],
    deps = ["//examples/aot:softmax"] + [":softmax_%d_%d" % size for size in SIZES],
)
