"""Compiles a program ahead of time in a build; see docs/aot.md."""

def _kiln_object(ctx):
    obj = ctx.actions.declare_file(ctx.attr.function + ".o")
    header = ctx.actions.declare_file(ctx.attr.function + ".h")
    ctx.actions.run(
        executable = ctx.executable._kiln,
        arguments = [
            "aot",
            "--name=" + ctx.attr.function,
            "--arch=" + ",".join(ctx.attr.arch),
            "--cache=off",
            "--output-dir=" + obj.dirname,
            "--",
            ctx.file.src.path,
        ],
        inputs = [ctx.file.src],
        outputs = [obj, header],
        mnemonic = "KilnAot",
        progress_message = "Compiling %s ahead of time" % ctx.file.src.short_path,
    )
    return [OutputGroupInfo(object = [obj], header = [header])]

_kiln_aot = rule(
    _kiln_object,
    attrs = {
        "src": attr.label(allow_single_file = True, mandatory = True),
        "function": attr.string(mandatory = True),
        "arch": attr.string_list(allow_empty = False),
        # The host is the target, and a second configuration would build Kiln twice.
        "_kiln": attr.label(default = "//tools:kiln", executable = True, cfg = "target"),
    },
)

def kiln_library(name, src, arch = ["sm_90"], function = None, **kwargs):
    """Makes a cc_library with a C function that runs a program.

    Its header is `<function>.h`, and it links the runtime.

    Args:
      name: The library's.
      src: The program, as `kiln aot` takes it.
      arch: Architectures, and perhaps "sim".
      function: The C function; `name` by default.
      **kwargs: For the cc_library, such as `visibility`.
    """
    private = dict(testonly = kwargs.get("testonly", False), visibility = ["//visibility:private"])
    _kiln_aot(name = name + "_aot", src = src, function = function or name, arch = arch, **private)
    for group in ["object", "header"]:
        native.filegroup(
            name = name + "_" + group,
            srcs = [name + "_aot"],
            output_group = group,
            **private
        )
    native.cc_library(
        name = name,
        srcs = [name + "_object"],
        hdrs = [name + "_header"],
        deps = [Label("//runtime/aot")],
        strip_include_prefix = "/" + native.package_name(),
        linkstatic = True,
        **kwargs
    )
