load("//third_party/rules:cc.bzl", "kiln_cc_library")

package(default_visibility = ["//:products"])

# The page as one string literal.
genrule(
    name = "page",
    srcs = [
        "page.css",
        "page.html",
        "page.js",
    ],
    outs = ["page.inc"],
    cmd = """{
        printf 'R"page('
        sed -e '/<style>/r $(location page.css)' -e '/<script>/r $(location page.js)' $(location page.html)
        echo ')page"'
    } > $@""",
)

kiln_cc_library(
    name = "explain",
    srcs = [
        "explain.cc",
        "kernel_texts.cc",
        "kernel_texts.h",
        "page.inc",
    ],
    hdrs = ["explain.h"],
    pch = "mlir",
    deps = [
        "//backend:compiler",
        "//base",
        "//emitter",
        "//hlo",
        "//hlo/analysis:control_flow",
        "//hlo/text:printer",
        "//kernel_plan",
        "//lowering",
        "//lowering/nvvm",
        "//lowering/spirv",
        "@env//:mlir",
    ],
)
