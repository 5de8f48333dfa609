// libFuzzer's entry points. The first argument names a reader, and the second
// is a corpus, which gets that reader's seeds.

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <string>
#include <utility>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "base/file.h"
#include "tests/readers/readers.h"

namespace {
const kiln::tests::Reader* chosen = nullptr;
}  // namespace

// NOLINTNEXTLINE(readability-non-const-parameter): libFuzzer's signature.
extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
  for (const kiln::tests::Reader& reader : kiln::tests::Readers()) {
    if (*argc > 2 && reader.name == (*argv)[1]) chosen = &reader;
  }
  if (chosen == nullptr) {
    std::cerr << "usage: fuzzer hlo|npy|npz|csv|kiln CORPUS [FLAGS]\n";
    std::exit(EXIT_FAILURE);
  }
  const std::string corpus = (*argv)[2];
  int number = 0;
  for (std::string& seed : chosen->seeds())
    CHECK_OK(kiln::WriteFiles(
        {{absl::StrCat(corpus, "/seed", number++), std::move(seed)}}, corpus));
  (*argv)[1] = (*argv)[0];
  ++*argv;
  --*argc;
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  chosen->feed({reinterpret_cast<const char*>(data), size});
  return 0;
}
