#include "tools/kiln_main.h"

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <new>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_format.h"
#include "absl/types/span.h"
#include "backend/version.h"
#include "base/status.h"
#include "llvm/Support/ErrorHandling.h"
#include "tools/command_line.h"
#include "tools/commands.h"
#include "tools/output.h"

namespace kiln::cli {
namespace {

std::string Overview(absl::Span<const Command> commands) {
  std::string text =
      "usage: kiln COMMAND [FILE] [FLAGS]\n\n"
      "Kiln compiles HLO to GPU kernels, and runs them.\n\n";
  for (const Command& command : commands) {
    absl::StrAppendFormat(&text, "  %-11s%s\n", command.name, command.summary);
  }
  return text +
         "\n`kiln COMMAND --help` lists a command's flags, and `kiln "
         "--version` prints\nthe version.\n";
}

absl::Status Dispatch(absl::Span<const std::string_view> words) {
  const Command commands[] = {
      TranslateCommand(), CompileCommand(), RunCommand(),  BenchCommand(),
      ExplainCommand(),   AotCommand(),     PackCommand(), DevicesCommand()};
  if (words.empty()) {
    return InvalidArgument("expected a command; see `kiln --help`");
  }
  if (IsHelpFlag(words[0])) return Print(Overview(commands));
  if (words[0] == "--version") {
    return Print(absl::StrFormat("kiln %s\n", kVersion));
  }
  const auto* command = std::ranges::find(commands, words[0], &Command::name);
  if (command == std::ranges::end(commands)) {
    return InvalidArgument("unknown command '%s'; see `kiln --help`", words[0]);
  }
  const absl::StatusOr<Arguments> arguments =
      Arguments::Parse(*command, words.subspan(1));
  if (!arguments.ok()) {
    return InvalidArgument("%s; see `kiln %s --help`",
                           arguments.status().message(), command->name);
  }
  if (arguments->wants_help()) return Print(command->Help());
  return command->run(*arguments);
}

// Must not allocate. Outputs are written last, so none is left half done.
[[noreturn]] void ExitOutOfMemory() {
  std::fputs("kiln: the host is out of memory\n", stderr);
  std::_Exit(EXIT_FAILURE);
}

// Turns what would kill the process into errors like any other.
void InstallHandlers() {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  std::set_new_handler(ExitOutOfMemory);
  llvm::install_bad_alloc_error_handler(
      [](void*, const char*, bool) { ExitOutOfMemory(); });
}

}  // namespace
}  // namespace kiln::cli

int KilnMain(int argc, char** argv) {
  kiln::cli::InstallHandlers();
  const std::vector<std::string_view> words(argv, argv + argc);
  const absl::Status status =
      kiln::cli::Dispatch(absl::MakeSpan(words).subspan(1));
  if (status.ok()) return EXIT_SUCCESS;
  kiln::cli::Tell(status.message());
  return EXIT_FAILURE;
}
