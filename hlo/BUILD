load("//third_party/rules:cc.bzl", "kiln_cc_library", "kiln_cc_test")

package(default_visibility = [":users"])

package_group(
    name = "users",
    includes = ["//:products"],
    packages = [
        "//buffer_assignment/...",
        "//emitter/...",
        "//hlo/...",
        "//kernel_plan/...",
        "//optimizer/...",
    ],
)

kiln_cc_library(
    name = "hlo",
    srcs = [
        "computation.cc",
        "instruction.cc",
        "module.cc",
        "opcode.cc",
        "visitor.cc",
    ],
    hdrs = [
        "attributes.h",
        "computation.h",
        "instruction.h",
        "module.h",
        "name_table.h",
        "opcode.h",
        "visitor.h",
    ],
    deps = ["//base"],
)

kiln_cc_library(
    name = "shape_inference",
    srcs = [
        "shape_inference.cc",
        "shape_inference_combining.cc",
        "shape_inference_effects.cc",
        "shape_inference_elementwise.cc",
        "shape_inference_internal.h",
        "shape_inference_numeric.cc",
    ],
    hdrs = ["shape_inference.h"],
    deps = [
        ":hlo",
        ":tuples",
        "//base",
    ],
)

kiln_cc_library(
    name = "tuples",
    srcs = ["tuples.cc"],
    hdrs = ["tuples.h"],
    deps = [
        ":hlo",
        "//base",
    ],
)

kiln_cc_library(
    name = "uninitialized",
    hdrs = ["uninitialized.h"],
    deps = [":hlo"],
)

kiln_cc_library(
    name = "verifier",
    srcs = ["verifier.cc"],
    hdrs = ["verifier.h"],
    deps = [
        ":hlo",
        ":shape_inference",
        "//base",
        "//base:collective",
    ],
)

kiln_cc_test(
    name = "verifier_test",
    srcs = ["verifier_test.cc"],
    deps = [
        ":hlo",
        ":verifier",
        "//base",
        "//hlo/text:parser",
    ],
)

kiln_cc_library(
    name = "library_call",
    srcs = ["library_call.cc"],
    hdrs = ["library_call.h"],
    deps = [
        ":hlo",
        "//base",
        "//base/library:fields",
        "//base/library:library_call",
    ],
)

genrule(
    name = "matrix_op_proto",
    srcs = ["matrix_op.proto"],
    outs = [
        "matrix_op.pb.cc",
        "matrix_op.pb.h",
    ],
    cmd = "$(location @env//:bin/protoc) --cpp_out=$(GENDIR) $<",
    tools = ["@env//:bin/protoc"],
    visibility = ["//visibility:private"],
)

kiln_cc_library(
    name = "matrix_op_wire",
    srcs = ["matrix_op.pb.cc"],
    hdrs = ["matrix_op.pb.h"],
    visibility = ["//visibility:private"],
    deps = ["@env//:protobuf"],
)

kiln_cc_library(
    name = "matrix_op",
    srcs = ["matrix_op.cc"],
    hdrs = ["matrix_op.h"],
    implementation_deps = [":matrix_op_wire"],
    deps = [
        ":hlo",
        "//base",
    ],
)

kiln_cc_library(
    name = "host_transfer",
    srcs = ["host_transfer.cc"],
    hdrs = ["host_transfer.h"],
    deps = [
        ":hlo",
        "//base:host_channels",
    ],
)
