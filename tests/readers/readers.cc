#include "tests/readers/readers.h"

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "absl/crc/crc32c.h"
#include "absl/log/check.h"
#include "base/file.h"
#include "base/npy.h"
#include "base/npz.h"
#include "base/random_literal.h"
#include "buffer_assignment/packer.h"
#include "buffer_assignment/packing_csv.h"
#include "hlo/text/parser.h"
#include "hlo/text/printer.h"
#include "runtime/executable_file.h"

namespace kiln::tests {
namespace {

using Seeds = std::vector<std::string>;

Seeds FilesIn(const std::string& folder, std::string_view extension) {
  Seeds seeds;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    if (entry.path().extension() == extension)
      seeds.push_back(ReadFile(entry.path()).value());
  }
  return seeds;
}

bool FeedHlo(std::string_view bytes) {
  const auto module = ParseHlo(bytes);
  if (module.ok()) CHECK_OK(ParseHlo(PrintHlo(**module)));
  return module.ok();
}

bool FeedNpy(std::string_view bytes) {
  bool is_accepted = false;
  // A file cannot name bf16, and so the reader is told of it.
  for (const ElementType hint : {ElementType::kF32, ElementType::kBF16}) {
    const auto array = ParseNpy(bytes, hint);
    if (array.ok()) CHECK_OK(ParseNpy(ToNpy(*array), array->type()));
    is_accepted |= array.ok();
  }
  return is_accepted;
}

Seeds NpySeeds() {
  return {ToNpy(RandomLiteral(Shape(ElementType::kF32, {2, 3}), 1)),
          ToNpy(RandomLiteral(Shape(ElementType::kBF16, {5}), 2)),
          ToNpy(RandomLiteral(Shape(ElementType::kPred, {}), 3)),
          ToNpy(RandomLiteral(Shape(ElementType::kC64, {2, 1, 2}), 4))};
}

bool FeedNpz(std::string_view bytes) {
  const auto archive = NpzArchive::Open(bytes);
  if (!archive.ok()) return false;
  for (size_t member = 0; member < archive->size(); ++member) {
    CHECK(archive->NameOf(member).find('\n') == std::string::npos);
    const auto contents = archive->Read(member, /*max_bytes=*/1 << 20);
    if (!contents.ok() || !FeedNpy(*contents)) return false;
  }
  return true;
}

bool FeedCsv(std::string_view bytes) {
  const auto problem = ParsePackingCsv(bytes, "in.csv");
  if (!problem.ok()) return false;
  const auto packing =
      PackWithin(problem->items, /*capacity_bytes=*/12,
                 [asked = 0]() mutable { return ++asked < 2; });
  if (packing.ok())
    CHECK(!ToPackingCsv(*problem, packing->offsets_bytes).empty());
  return true;
}

Seeds CsvSeeds() {
  return {
      "id,lower,upper,size\nb1,0,3,4\nb2,3,9,4\nb3,0,9,4\nb4,9,21,4\nb5,0,21,"
      "4\n",
      "\xEF\xBB\xBFSize,ID,upper,lower\r\n7,\"a, "
      "\"\"b\"\"\",2,0\r\n5,c,4,1\r\n"};
}

// With the size and the checksum that the header should have, or no damage
// would get past it.
std::string Resealed(std::string bytes) {
  constexpr size_t kChecksumAt = 12, kSizeAt = 16, kBodyAt = 24;
  if (bytes.size() < kBodyAt) return bytes;
  const std::string_view body = std::string_view(bytes).substr(kBodyAt);
  const auto checksum = static_cast<uint32_t>(absl::ComputeCrc32c(body));
  const uint64_t size = body.size();
  std::memcpy(&bytes[kChecksumAt], &checksum, sizeof(checksum));
  std::memcpy(&bytes[kSizeAt], &size, sizeof(size));
  return bytes;
}

bool FeedExecutable(std::string_view bytes) {
  ParseExecutable(bytes).IgnoreError();
  const auto executable = ParseExecutable(Resealed(std::string(bytes)));
  if (executable.ok())
    CHECK(ParseExecutable(SerializeExecutable(*executable).value()).value() ==
          *executable);
  return executable.ok();
}

constexpr Reader kReaders[] = {
    {"hlo", FeedHlo, [] { return FilesIn("examples", ".hlo"); }},
    {"npy", FeedNpy, NpySeeds},
    {"npz", FeedNpz, [] { return FilesIn("tools/testdata", ".npz"); }},
    {"csv", FeedCsv, CsvSeeds},
    {"kiln", FeedExecutable, [] { return FilesIn("tools/testdata", ".kiln"); }},
};

}  // namespace

absl::Span<const Reader> Readers() { return kReaders; }

}  // namespace kiln::tests
