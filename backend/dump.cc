#include "backend/dump.h"

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "backend/version.h"
#include "base/file.h"
#include "base/status.h"
#include "hlo/text/printer.h"
#include "llvm/Support/xxhash.h"

namespace kiln {
namespace {

constexpr size_t kMaxNameLength = 64;

// No value is a user's own text, so none needs quotes.
std::string Reproducer(const CompileOptions& options) {
  std::string script = absl::StrFormat(
      "#!/bin/sh\n# Saved by Kiln %s, build %s.\ncd \"$(dirname \"$0\")\" && "
      "exec kiln compile input.hlo -o program.kiln --cache off",
      kVersion, BuildId());
  for (const auto& [name, value] : ValuesOf(options))
    absl::StrAppend(&script, " \\\n  --", name, " ", value);
  return script + " \"$@\"\n";
}

}  // namespace

absl::StatusOr<Dump> Dump::Create(const HloModule& module,
                                  const CompileOptions& options) {
  std::string program = PrintHlo(module), script = Reproducer(options);
  std::string name(std::string_view(module.name()).substr(0, kMaxNameLength));
  for (char& letter : name) {
    if (!absl::ascii_isalnum(letter)) letter = '_';
  }
  Dump dump(absl::StrFormat("%s/%s-%016x", options.dump_folder, name,
                            llvm::xxh3_64bits(program + script)));
  KILN_RETURN_IF_ERROR(dump.Save("input.hlo", std::move(program)));
  KILN_RETURN_IF_ERROR(dump.Save("reproduce.sh", std::move(script)));
  return dump;
}

absl::Status Dump::Save(std::string_view file, std::string text) const {
  return WriteFiles({{absl::StrCat(folder_, "/", file), std::move(text)}},
                    folder_);
}

}  // namespace kiln
