#ifndef KILN_TOOLS_COMMANDS_H_
#define KILN_TOOLS_COMMANDS_H_

#include "tools/command_line.h"

// The commands of `kiln`, which docs/cli.md describes. Each has its own file.

namespace kiln::cli {

Command TranslateCommand();
Command CompileCommand();
Command RunCommand();
Command BenchCommand();
Command ExplainCommand();
Command AotCommand();
Command PackCommand();
Command DevicesCommand();

}  // namespace kiln::cli

#endif  // KILN_TOOLS_COMMANDS_H_
