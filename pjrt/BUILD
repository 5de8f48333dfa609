load("//third_party/rules:cc.bzl", "kiln_cc_library")

genrule(
    name = "wire_proto",
    srcs = ["wire.proto"],
    outs = [
        "wire.pb.cc",
        "wire.pb.h",
    ],
    cmd = "$(location @env//:bin/protoc) --cpp_out=$(GENDIR) $<",
    tools = ["@env//:bin/protoc"],
)

kiln_cc_library(
    name = "wire",
    srcs = ["wire.pb.cc"],
    hdrs = ["wire.pb.h"],
    deps = ["@env//:protobuf"],
)

kiln_cc_library(
    name = "plugin",
    srcs = [
        "abi.h",
        "buffers.cc",
        "client.cc",
        "events.cc",
        "execution.cc",
        "extensions.cc",
        "job.cc",
        "job.h",
        "objects.h",
        "placement.cc",
        "placement.h",
        "plugin.cc",
        "program.cc",
        "program.h",
        "slots.h",
        "table.h",
    ],
    deps = [
        ":wire",
        "//backend:compiler",
        "//backend:fallback",
        "//backend:input_program",
        "//backend:kernel_cache",
        "//backend:open_device",
        "//backend:options",
        "//backend:version",
        "//base",
        "//base:collective",
        "//base:host_channels",
        "//hlo/analysis:flops",
        "//hlo/proto:writer",
        "//hlo/stablehlo:reader",
        "//hlo/text:sharding",
        "//optimizer/effects",
        "//optimizer/spmd",
        "//runtime:executable_file",
        "//runtime:team",
        "//runtime/async",
    ],
    alwayslink = True,
)

# The plugin, and all of the `kiln` tool but its main().
cc_binary(
    name = "libkiln.so",
    additional_linker_inputs = ["exports.lds"],
    linkopts = [
        "-Wl,-z,defs,--undefined=KilnMain,-soname=libkiln.so",
        "-Wl,--version-script=$(location exports.lds)",
    ],
    linkshared = True,
    visibility = ["//visibility:public"],
    deps = [
        # do not sort
        "@env//:private_mlir",
        ":plugin",
        "//third_party/rules:old_libstdcxx",
        "//tools:kiln_main",
    ],
)
