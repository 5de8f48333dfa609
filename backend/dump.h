#ifndef KILN_BACKEND_DUMP_H_
#define KILN_BACKEND_DUMP_H_

#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "backend/options.h"
#include "hlo/module.h"

namespace kiln {

// The folder of one compilation, below CompileOptions::dump_folder. Its name
// comes from the program and the options, so processes may share the parent.
class Dump {
 public:
  // Saves the program, and a script that compiles it again. So those are there
  // whatever fails later.
  static absl::StatusOr<Dump> Create(const HloModule& module,
                                     const CompileOptions& options);

  absl::Status Save(std::string_view file, std::string text) const;

 private:
  explicit Dump(std::string folder) : folder_(std::move(folder)) {}

  std::string folder_;
};

}  // namespace kiln

#endif  // KILN_BACKEND_DUMP_H_
