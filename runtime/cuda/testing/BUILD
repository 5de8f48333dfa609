load("//third_party/rules:cc.bzl", "CUDA_COPTS", "kiln_cc_binary", "kiln_cc_library")

package(default_visibility = [
    "//runtime:__subpackages__",
    "//tests:__subpackages__",
    "//tools:__subpackages__",
])

kiln_cc_library(
    name = "fake_cuda",
    testonly = True,
    hdrs = [
        "fake_cuda.h",
        "fake_nccl.h",
    ],
)

# It has the real driver's name, so that LD_LIBRARY_PATH can select it too.
kiln_cc_binary(
    name = "libcuda.so.1",
    testonly = True,
    srcs = [
        "fake_driver.cc",
        "fake_entry.h",
        "fake_graph.cc",
        "fake_machine.cc",
        "fake_machine.h",
    ],
    copts = CUDA_COPTS,
    linkshared = True,
    deps = [":fake_cuda"],
)

# Its users need CUDA_COPTS.
kiln_cc_library(
    name = "fixture",
    testonly = True,
    hdrs = ["fixture.h"],
    data = [":libcuda.so.1"],
    deps = [
        ":fake_cuda",
        "//runtime:device",
        "//runtime/cuda:cuda_device",
    ],
)

kiln_cc_library(
    name = "numbers",
    testonly = True,
    hdrs = ["numbers.h"],
    deps = [
        "//base",
        "//runtime/sim/library:buffers",
    ],
)

# One file stands in for all of NVIDIA's libraries.
kiln_cc_binary(
    name = "libfake_libraries.so",
    testonly = True,
    srcs = [
        "fake_cublas_lt.cc",
        "fake_cudnn.cc",
        "fake_cufft.cc",
        "fake_lapack.cc",
        "fake_lapack.h",
        "fake_library.cc",
        "fake_library.h",
        "fake_solver.cc",
    ],
    copts = CUDA_COPTS,
    linkshared = True,
    deps = [
        ":fake_cuda",
        ":numbers",
        "//base",
        "//runtime/cuda/library:apis",
    ],
)

kiln_cc_binary(
    name = "libfake_nccl.so",
    testonly = True,
    srcs = ["fake_nccl.cc"],
    copts = CUDA_COPTS,
    linkshared = True,
    deps = [":fake_cuda"],
)

# Once it is loaded, it is what cuDNN finds by the driver's name.
kiln_cc_binary(
    name = "libplanning_driver.so",
    testonly = True,
    srcs = ["planning_driver.cc"],
    linkopts = ["-Wl,-soname,libcuda.so.1"],
    linkshared = True,
    pch = None,
)
