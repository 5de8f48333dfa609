load("//third_party/rules:cc.bzl", "CUDA_COPTS", "kiln_cc_library", "kiln_cc_test")

package(default_visibility = [
    "//:products",
    "//lowering:__subpackages__",
])

kiln_cc_library(
    name = "ptx",
    srcs = [
        "assemble_ptx.cc",
        "emit_ptx.cc",
        "libdevice.cc",
        "libdevice.h",
        "shared_memory.cc",
        "shared_memory.h",
    ],
    hdrs = [
        "assemble_ptx.h",
        "emit_ptx.h",
    ],
    copts = CUDA_COPTS,
    pch = "mlir",
    deps = [
        "//base",
        "//lowering:llvm_passes",
        "//target:device_spec",
        "//third_party/cuda:libdevice",
        "//third_party/cuda:nvptxcompiler",
        "@env//:mlir",
    ],
)

kiln_cc_library(
    name = "testing",
    testonly = True,
    srcs = ["testing.cc"],
    hdrs = ["testing.h"],
    pch = "mlir",
    deps = [
        ":ptx",
        "//base",
        "//target:device_spec",
        "@env//:mlir",
    ],
)

kiln_cc_test(
    name = "ptx_test",
    srcs = ["ptx_test.cc"],
    deps = [
        ":ptx",
        ":testing",
        "//target:device_spec",
    ],
)
