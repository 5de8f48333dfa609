#ifndef KILN_TESTS_READERS_READERS_H_
#define KILN_TESTS_READERS_READERS_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/types/span.h"

namespace kiln::tests {

// One of the parsers that take users' bytes.
struct Reader {
  std::string_view name;
  // Whether it accepts the bytes. It aborts if what it then writes of them is
  // refused.
  bool (*feed)(std::string_view bytes);
  // Valid inputs, to mutate.
  std::vector<std::string> (*seeds)();
};

absl::Span<const Reader> Readers();

}  // namespace kiln::tests

#endif  // KILN_TESTS_READERS_READERS_H_
