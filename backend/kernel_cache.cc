#include "backend/kernel_cache.h"

#include <cstdint>
#include <iterator>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "backend/cache_folder.h"
#include "llvm/Support/DataExtractor.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/LEB128.h"
#include "llvm/Support/raw_ostream.h"

// An entry is the fields of a CompiledKernel in order. It needs no version,
// since only the build that wrote it has its key.

namespace kiln {
namespace {

// The bindings make a new field break the build here.
template <typename Compiled, typename Visitor>
void VisitFields(Compiled& compiled, Visitor& visit) {
  auto& [kernel, arguments] = compiled;
  auto& [name, grid, block, static_shared_bytes, dynamic_shared_bytes,
         argument_count, registers, spill_bytes, cubin, ptx, bitcode,
         cluster_blocks, scalars, spirv, bindings] = kernel;
  for (auto* number :
       {&grid.x, &grid.y, &grid.z, &block.x, &block.y, &block.z,
        &static_shared_bytes, &dynamic_shared_bytes, &argument_count,
        &registers, &spill_bytes, &cluster_blocks}) {
    visit(*number);
  }
  for (auto* bytes : {&name, &cubin, &ptx, &bitcode, &spirv}) visit(*bytes);
  visit(scalars);
  visit(bindings);
  visit(arguments);
}

struct Encoder {
  void operator()(int64_t number) { llvm::encodeULEB128(number, out); }
  void operator()(const std::string& bytes) {
    (*this)(std::ssize(bytes));
    out << bytes;
  }
  void operator()(const std::vector<int64_t>& numbers) {
    (*this)(std::ssize(numbers));
    for (int64_t number : numbers) (*this)(number);
  }

  llvm::raw_string_ostream out;
};

// Past the end of the input, the cursor fails and all that is read is empty.
struct Decoder {
  void operator()(int64_t& number) {
    number = static_cast<int64_t>(in.getULEB128(cursor));
  }
  void operator()(std::string& bytes) {
    bytes = in.getBytes(cursor, in.getULEB128(cursor));
  }
  void operator()(std::vector<int64_t>& numbers) {
    for (uint64_t left = in.getULEB128(cursor); left > 0 && cursor; --left) {
      (*this)(numbers.emplace_back());
    }
  }

  llvm::DataExtractor in;
  llvm::DataExtractor::Cursor cursor{0};
};

std::string Encode(const CompiledKernel& compiled) {
  std::string entry;
  Encoder encoder = {llvm::raw_string_ostream(entry)};
  VisitFields(compiled, encoder);
  entry.shrink_to_fit();
  return entry;
}

std::optional<CompiledKernel> Decode(const std::string& entry) {
  Decoder decoder = {llvm::DataExtractor(entry, /*IsLittleEndian=*/true,
                                         /*AddressSize=*/0)};
  CompiledKernel compiled;
  VisitFields(compiled, decoder);
  if (llvm::errorToBool(decoder.cursor.takeError())) return std::nullopt;
  return compiled;
}

}  // namespace

std::optional<CompiledKernel> KernelCache::Find(const std::string& key,
                                                const std::string& folder) {
  if (const auto entry = memory_.Find(key)) return Decode(*entry);
  if (folder.empty()) return std::nullopt;
  std::optional<std::string> entry = CacheFolder(folder).Read(key);
  if (!entry) return std::nullopt;
  std::optional<CompiledKernel> compiled = Decode(*entry);
  if (compiled) Remember(key, *std::move(entry));
  return compiled;
}

void KernelCache::Insert(const std::string& key, const CompiledKernel& compiled,
                         const std::string& folder) {
  std::string entry = Encode(compiled);
  if (!folder.empty()) CacheFolder(folder).Write(key, entry);
  Remember(key, std::move(entry));
}

void KernelCache::Remember(const std::string& key, std::string entry) {
  const int64_t size_bytes = std::ssize(key) + std::ssize(entry);
  memory_.Insert(key, std::make_shared<const std::string>(std::move(entry)),
                 size_bytes);
}

}  // namespace kiln
