#include "target/sim_abi.h"

#include <cstdint>
#include <iomanip>
#include <iterator>
#include <locale>
#include <sstream>
#include <string>
#include <type_traits>
#include <vector>

namespace kiln::sim {
namespace {

// Offers `visit` each number and string, and each list's length before its
// items. The bindings break the build if a field is added.
template <typename Visit>
void VisitFields(Program& program, Visit visit) {
  auto each = [&](auto&... fields) { (visit(fields), ...); };
  auto list = [&](auto& items, auto visit_item) {
    int64_t count = std::ssize(items);
    visit(count);
    items.resize(count);
    for (auto& item : items) visit_item(item);
  };
  auto& [entry, code, regions, accesses, synchronizes, signals, cluster_blocks,
         max_threads_per_block, stack_bytes] = program;
  each(synchronizes, signals, cluster_blocks, max_threads_per_block);
  list(regions, [&](Region& region) {
    auto& [kind, name, size_bytes, alignment_bytes, may_coincide] = region;
    each(kind, name, size_bytes, alignment_bytes, may_coincide);
  });
  list(accesses, [&](Access& access) {
    auto& [loads, stores, scope, acquires, releases, polls, is_remote,
           size_bytes, alignment_bytes, numbers] = access;
    each(loads, stores, scope, acquires, releases, polls, is_remote, size_bytes,
         alignment_bytes);
    list(numbers, visit);
  });
}

}  // namespace

std::string DescribeProgram(Program program) {
  std::ostringstream out;
  out.imbue(std::locale::classic());
  VisitFields(program, [&]<typename Field>(const Field& field) {
    if constexpr (std::is_same_v<Field, std::string>) {
      out << std::quoted(field) << ' ';
    } else {
      out << static_cast<int64_t>(field) << ' ';
    }
  });
  return out.str();
}

Program ReadProgram(const std::string& description) {
  std::istringstream in(description);
  in.imbue(std::locale::classic());
  Program program;
  VisitFields(program, [&]<typename Field>(Field& field) {
    if constexpr (std::is_same_v<Field, std::string>) {
      in >> std::quoted(field);
    } else {
      int64_t number = 0;
      in >> number;
      field = static_cast<Field>(number);
    }
  });
  return program;
}

}  // namespace kiln::sim
