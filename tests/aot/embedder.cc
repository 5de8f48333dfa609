#include "tests/aot/embedder.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "base/arithmetic.h"
#include "base/file.h"
#include "base/literal_compare.h"
#include "base/random_literal.h"
#include "base/testing.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "hlo/evaluator/evaluator.h"
#include "hlo/text/parser.h"
#include "tests/cases/case.h"

namespace kiln::tests {
namespace {

std::unique_ptr<HloModule> StaticTwin(const std::string& program,
                                      const Dims& sizes) {
  std::string text = ReadFile("tests/aot/programs/" + program + ".hlo").value();
  absl::StrReplaceAll({{"<=", ""}}, &text);
  std::string marker = "?/*a*/";
  for (const int64_t size : sizes) {
    absl::StrReplaceAll({{marker, absl::StrCat(size)}}, &text);
    ++marker[3];
  }
  return ParseHlo(text).value();
}

Literals RandomInputs(const HloModule& module) {
  Literals inputs;
  for (const Shape& parameter : module.config().parameter_shapes) {
    for (const ShapeIndex& index : parameter.LeafIndices()) {
      const Shape& shape = parameter.Subshape(index);
      inputs.push_back(IsInteger(shape.type())
                           ? RandomBits(shape, inputs.size())
                           : RandomLiteral(shape, inputs.size()));
    }
  }
  return inputs;
}

// The elements that `to` has after broadcasting, in a row.
Literal Spread(const Literal& from, const Dims& to) {
  const Shape& shape = from.shape();
  Literal spread(Shape(from.type(), {Product(to)}));
  for (int64_t i = 0; i < spread.element_count(); ++i) {
    int64_t rest = i, source = 0, stride = 1;
    for (int dim = 1; dim <= shape.rank(); ++dim) {
      const int64_t own = shape.dim(shape.rank() - dim),
                    size = to[to.size() - dim];
      source += rest % size % own * stride;
      stride *= own;
      rest /= size;
    }
    spread.SetBits(i, from.GetBits(source));
  }
  return spread;
}

}  // namespace

Example ExampleOf(const std::string& program, const Dims& sizes) {
  const std::unique_ptr<HloModule> twin = StaticTwin(program, sizes);
  const Literals inputs = RandomInputs(*twin);
  return {inputs, Evaluate(*twin, inputs).value()};
}

Example BroadcastExample(const std::string& program,
                         const std::vector<Dims>& inputs) {
  Dims common;
  for (const Dims& sizes : inputs) {
    if (sizes.size() > common.size())
      common.insert(common.begin(), sizes.size() - common.size(), 1);
    std::transform(sizes.rbegin(), sizes.rend(), common.rbegin(),
                   common.rbegin(),
                   [](int64_t a, int64_t b) { return a == 1 ? b : a; });
  }
  const std::unique_ptr<HloModule> twin =
      StaticTwin(program, {Product(common)});
  Literals flat = RandomInputs(*twin);
  Example example = {flat, {}};
  for (size_t i = 0; i < inputs.size(); ++i) {
    example.inputs[i] = RandomLiteral(Shape(flat[i].type(), inputs[i]), i);
    flat[i] = Spread(example.inputs[i], common);
  }
  const Literals results = Evaluate(*twin, flat).value();
  example.results.reserve(results.size());
  for (const Literal& result : results)
    example.results.push_back(
        FromPhysicalBytes(result.bytes(), Shape(result.type(), common)));
  return example;
}

void ExpectMatch(const Literals& got, const Literals& want) {
  ASSERT_EQ(got.size(), want.size());
  for (size_t i = 0; i < got.size(); ++i) {
    ASSERT_EQ(got[i].shape(), want[i].shape());
    EXPECT_OK(
        CompareLiterals(got[i], want[i], DefaultTolerance(want[i].type())))
        << "result " << i << " is " << want[i].shape().ToString();
  }
}

Embedder::Embedder(KilnDevice* device)
    : context{.version = KILN_CONTEXT_VERSION,
              .device = device,
              .user = this,
              .alloc =
                  [](void* self, int64_t count, int64_t element_bytes,
                     int32_t output, const KilnForwardable* forwardable,
                     int32_t forwardable_count) {
                    EXPECT_EQ(forwardable == nullptr, forwardable_count == 0);
                    Request request = {count, element_bytes, output, {}};
                    for (int i = 0; i < forwardable_count; ++i)
                      request.forwardable.push_back(forwardable[i].input);
                    return static_cast<Embedder*>(self)->Alloc(request,
                                                               forwardable);
                  },
              .dealloc =
                  [](void* self, void* data) {
                    static_cast<Embedder*>(self)->Dealloc(data);
                  },
              .report_error =
                  [](void* self, int32_t code, const char* message) {
                    static_cast<Embedder*>(self)->errors_.emplace_back(
                        static_cast<absl::StatusCode>(code), message);
                  }} {
  if (device != nullptr) return;
  CHECK_EQ(KilnOpenDevice("sim", 0, KILN_COUNT_BYTES | KILN_CHECK_RACES,
                          &context.device),
           0);
}

Embedder::~Embedder() {
  for (void* data : uploads_) KilnFree(&context, data);
  KilnCloseDevice(context.device);
}

void* Embedder::Alloc(Request request, const KilnForwardable* forwardable) {
  const size_t number = requests.size();
  const int64_t size_bytes = request.count * request.element_bytes;
  requests.push_back(std::move(request));
  if (refuses == number || size_bytes == 0) return nullptr;
  if (forwards && forwardable != nullptr) return forwardable->data;
  ++allocations;
  auto* memory =
      static_cast<std::byte*>(KilnAllocate(&context, size_bytes + 1));
  void* data = memory + (misaligns == number ? 1 : 0);
  lent_[data] = memory;
  return data;
}

void Embedder::Dealloc(void* data) {
  const auto loan = lent_.extract(data);
  ASSERT_TRUE(loan) << "it was not lent, or is back already";
  KilnFree(&context, loan.mapped());
}

KilnArray Embedder::Upload(const Literal& literal, int64_t offset_bytes) {
  const int64_t size_bytes = std::ssize(literal.bytes());
  uploads_.push_back(KilnAllocate(&context, offset_bytes + size_bytes));
  KilnArray array = {
      size_bytes == 0 ? nullptr
                      : static_cast<std::byte*>(uploads_.back()) + offset_bytes,
      literal.shape().rank(),
      {}};
  std::ranges::copy(literal.shape().dims(), array.sizes);
  EXPECT_EQ(
      KilnUpload(&context, array.data, literal.bytes().data(), size_bytes), 0);
  return array;
}

Literal Embedder::Download(const KilnArray& array, ElementType type) {
  Literal literal(Shape(type, absl::MakeSpan(array.sizes, array.rank)));
  EXPECT_EQ(KilnDownload(&context, literal.mutable_bytes().data(), array.data,
                         std::ssize(literal.bytes())),
            0);
  return literal;
}

absl::StatusOr<Literals> Embedder::Call(const Function& function,
                                        std::vector<KilnArray> inputs,
                                        const Literals& like) {
  constexpr int64_t kUntouched = -7;
  requests.clear();
  errors_.clear();
  allocations = 0;
  std::vector<KilnArray> arrays = std::move(inputs);
  const size_t first = arrays.size();
  arrays.resize(first + like.size(), {nullptr, kUntouched, {}});
  const int32_t code = function(&context, arrays.data());

  Literals results;
  for (size_t i = 0; i < like.size(); ++i) {
    const KilnArray& output = arrays[first + i];
    EXPECT_EQ(output.rank == kUntouched, code != KILN_OK);
    if (code != KILN_OK) continue;
    results.push_back(Download(output, like[i].type()));
    if (lent_.contains(output.data)) Dealloc(output.data);
  }
  EXPECT_THAT(lent_, testing::IsEmpty());
  EXPECT_EQ(errors_.size(), code == KILN_OK ? 0 : 1);
  if (errors_.empty()) return results;
  EXPECT_EQ(errors_[0].raw_code(), code);
  EXPECT_EQ(errors_[0].message(), KilnLastError());
  return errors_[0];
}

void Embedder::Check(const Function& function, const Example& example) {
  std::vector<KilnArray> inputs;
  inputs.reserve(example.inputs.size());
  for (const Literal& input : example.inputs) inputs.push_back(Upload(input));
  ASSERT_OK_AND_ASSIGN(const Literals results,
                       Call(function, inputs, example.results));
  ExpectMatch(results, example.results);
}

}  // namespace kiln::tests
