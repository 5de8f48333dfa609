#include "backend/aot/c_header.h"

#include <dlfcn.h>

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <string>
#include <string_view>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/substitute.h"
#include "base/status.h"

namespace kiln {
namespace {

// With a suffix, it is still a file's name.
constexpr size_t kMaxNameLength = 200;

// The keywords of C and C++, and the names that every header relies on.
constexpr std::string_view kTakenNames =
    "NULL stdint "
    "alignas alignof and and_eq asm auto bitand bitor bool break case catch "
    "char class co_await co_return co_yield compl concept const const_cast "
    "consteval constexpr constinit continue decltype default delete do double "
    "dynamic_cast else enum explicit export extern false float for friend goto "
    "if inline int linux long main mutable namespace new noexcept not not_eq "
    "nullptr operator or or_eq private protected public register "
    "reinterpret_cast requires restrict return short signed sizeof static "
    "static_assert static_cast std struct switch template this thread_local "
    "throw true try typedef typeid typename typeof typeof_unqual union unix "
    "unsigned using virtual void volatile while xor xor_eq";

// A lookup in libm goes on to libc. Both are loaded for good.
bool IsInCLibrary(std::string_view name) {
  static void* const kLibrary = dlopen("libm.so.6", RTLD_LAZY);
  return dlsym(kLibrary, std::string(name).c_str()) != nullptr;
}

// "f32[input0->sizes[0], 8]"
std::string DescribeOutput(const AotProgram::Output& output) {
  auto append = [](std::string* out, mlir::AffineExpr size) {
    if (auto symbol = mlir::dyn_cast<mlir::AffineSymbolExpr>(size)) {
      const auto [input, dim] = DimensionOfSymbol(symbol.getPosition());
      absl::StrAppendFormat(out, "input%d->sizes[%d]", input, dim);
    } else {
      absl::StrAppend(out,
                      mlir::cast<mlir::AffineConstantExpr>(size).getValue());
    }
  };
  return absl::StrCat(output.type, "[",
                      absl::StrJoin(output.sizes, ", ", append), "]");
}

constexpr char kHeader[] =
    R"(/* Written by `kiln aot`. Link $0.o and the Kiln runtime. */
#ifndef KILN_AOT_$0_H_
#define KILN_AOT_$0_H_

#include "kiln_runtime.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Queues the work on the context's stream. Returns KILN_OK and fills in the
 * outputs, or reports one error and leaves them as they were.
 *
$1 */
int32_t $0(
    const KilnContext* context$2);

#ifdef __cplusplus
}
#endif

#endif
)";

}  // namespace

absl::Status CheckFunctionName(std::string_view name) {
  auto refuse = [&](std::string_view why) {
    return InvalidArgument("the name '%s' %s",
                           absl::CHexEscape(name.substr(0, kMaxNameLength)),
                           why);
  };
  if (name.empty() || name.size() > kMaxNameLength ||
      !absl::ascii_isalpha(name[0]) || !absl::c_all_of(name, [](char c) {
        return absl::ascii_isalnum(c) || c == '_';
      })) {
    return refuse(
        absl::StrCat("is no C identifier; expected a letter, and then "
                     "letters, digits and '_', at most ",
                     kMaxNameLength, " in all"));
  }
  const std::vector<std::string_view> taken = absl::StrSplit(kTakenNames, ' ');
  if (absl::c_contains(taken, name) || name.ends_with("_t"))
    return refuse("is reserved in C or C++");
  if (name.starts_with("Kiln") || name.starts_with("KILN_") ||
      name == "kiln_runtime")
    return refuse("is kept for the Kiln runtime");
  if (IsInCLibrary(name))
    return refuse("would replace a function of the C library; add a prefix");
  return absl::OkStatus();
}

std::string WriteCHeader(const AotProgram& program,
                         absl::Span<const TargetKernels> targets,
                         std::string_view name) {
  const bool any_rank = program.sizing == Sizing::kAnyRank;
  std::string comment, parameters;
  for (int64_t i = 0; i < std::ssize(program.inputs); ++i) {
    const Shape& shape = program.inputs[i].shape;
    absl::StrAppend(&comment, " * input", i, ": ",
                    any_rank && !shape.is_scalar()
                        ? absl::StrCat(shape.type(), " of any shape")
                        : shape.ToString(),
                    "\n");
    absl::StrAppend(&parameters, ",\n    const KilnArray* input", i);
  }
  for (int64_t i = 0; i < std::ssize(program.outputs); ++i) {
    const AotProgram::Output& output = program.outputs[i];
    absl::StrAppend(
        &comment, " * output", i, ": ",
        any_rank ? absl::StrCat(output.type, " of the inputs' broadcast shape")
                 : DescribeOutput(output));
    const std::vector<int64_t> inputs = ForwardableInputs(program, targets, i);
    if (!inputs.empty())
      absl::StrAppend(&comment, "; may overwrite input",
                      absl::StrJoin(inputs, " or input"));
    comment += '\n';
    absl::StrAppend(&parameters, ",\n    KilnArray* output", i);
  }
  return absl::Substitute(kHeader, name, comment, parameters);
}

}  // namespace kiln
