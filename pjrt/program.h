#ifndef KILN_PJRT_PROGRAM_H_
#define KILN_PJRT_PROGRAM_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "backend/options.h"
#include "pjrt/abi.h"
#include "pjrt/objects.h"
#include "pjrt/placement.h"
#include "runtime/async/async_device.h"

namespace kiln::pjrt {

// The layouts of several arrays, in the form that the host asks for.
class Layouts {
 public:
  explicit Layouts(absl::Span<const Shape> shapes);
  Layouts(const Layouts&) = delete;
  Layouts& operator=(const Layouts&) = delete;

  CountedList<const Layout*> list() const {
    return {pointers_.size(), pointers_.data()};
  }

 private:
  std::vector<Layout> layouts_;
  std::vector<const Layout*> pointers_;
};

// A compiled program, and the answers about it that must outlive a call.
struct Compiled {
  Compiled(std::shared_ptr<const AsyncProgram> loaded, CompileOptions options,
           std::string host_options);

  const std::shared_ptr<const AsyncProgram> loaded;
  const CompileOptions options;
  // As the host gave them.
  const std::string host_options;
  int64_t launches = 0;
  int64_t bytes_accessed = 0;
  int64_t bytes_communicated = 0;
  int64_t gathered_ops = 0;
  Placement placement;
  bool has_collectives = false;
  // On each of the placement's entries. The first is `loaded`.
  std::vector<std::shared_ptr<const AsyncProgram>> copies;
  // The first form of a program that was compiled again without a library. It
  // is the one to store, since the library may be there next time.
  std::shared_ptr<const Executable> refused;

  const Layouts parameter_layouts;
  const Layouts result_layouts;
  Shardings parameter_shardings;
  Shardings result_shardings;
  std::vector<BufferType> result_types;
  std::vector<int64_t> result_dims;
  std::vector<size_t> result_ranks;
  // Long enough for the parameters, and for the results.
  std::vector<const char*> memory_kinds;
  std::vector<size_t> memory_kind_sizes;

  // These are made when they are first asked for.
  std::mutex mutex;
  std::string optimized_hlo;
  std::vector<NamedValue> costs;
};

// Both PJRT's executable and its loaded executable.
struct Program {
  Client* client;
  std::shared_ptr<Compiled> compiled;
  std::atomic<bool> is_deleted = false;
};

}  // namespace kiln::pjrt

#endif  // KILN_PJRT_PROGRAM_H_
