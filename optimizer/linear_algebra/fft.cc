#include "optimizer/linear_algebra/fft.h"

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <utility>
#include <vector>

#include "absl/types/span.h"
#include "base/arithmetic.h"
#include "base/element_type.h"
#include "base/library/fft.h"
#include "base/shape.h"
#include "base/status.h"
#include "hlo/attributes.h"
#include "hlo/opcode.h"
#include "optimizer/builder.h"
#include "optimizer/linear_algebra/generated_fft.h"

namespace kiln {
namespace {

using Array = ArrayBuilder::Array;
using Transform = FftCall::Transform;

// Transforms the last dimensions of `input` into an array of `shape`.
absl::StatusOr<Array> CallFft(const ArrayBuilder& builder, Transform transform,
                              absl::Span<const int64_t> lengths, Array input,
                              const Shape& shape) {
  const bool to_real = transform == Transform::kToReal;
  FftCall call = {
      .transform = transform,
      .type = to_real ? input->shape().type() : shape.type(),
      .batch = Product(shape.dims().first(shape.rank() - lengths.size()))};
  // A transform of one element is that element.
  std::ranges::copy_if(lengths, std::back_inserter(call.lengths),
                       [](int64_t length) { return length > 1; });
  if (call.lengths.empty()) return input;
  if (!builder.has_libraries()) return GenerateFft(builder, call, input, shape);
  std::vector<Shape> outputs = {shape};
  if (to_real) outputs.push_back(input->shape());
  KILN_ASSIGN_OR_RETURN(const std::vector<Array> arrays,
                        builder.Call({std::move(call)}, {input}, outputs));
  return arrays[0];
}

// The library assumes that its input is the spectrum of a real signal. NumPy
// instead inverts the outer dimensions as complex ones, and then ignores what
// is imaginary in the frequencies 0 and n / 2 of the last. Not normalized.
absl::StatusOr<Array> InvertToReal(const ArrayBuilder& builder,
                                   absl::Span<const int64_t> lengths,
                                   Array spectrum, const Shape& shape) {
  HloBuilder& hlo = builder.hlo();
  const absl::Span<const int64_t> outer = lengths.first(lengths.size() - 1);
  if (Product(outer) > 1) {
    Dims last_in_batch = FirstDims(shape.rank());
    std::rotate(last_in_batch.end() - std::ssize(lengths),
                last_in_batch.end() - 1, last_in_batch.end());
    spectrum = hlo.Transpose(spectrum, last_in_batch);
    KILN_ASSIGN_OR_RETURN(spectrum, CallFft(builder, Transform::kInverse, outer,
                                            spectrum, spectrum->shape()));
    spectrum = hlo.Transpose(spectrum, ArgSort(last_in_batch));
  }
  const int64_t n = lengths.back();
  Array real = builder.Real(spectrum);
  if (n == 1) return real;

  Array frequency =
      hlo.Iota(ElementType::kS64, real->shape().dims(), shape.rank() - 1);
  auto compare_to = [&](CompareDirection direction, int64_t bound) {
    return builder.Compare(
        direction, frequency,
        builder.Fill(frequency->shape(), static_cast<double>(bound)));
  };
  Array positive = compare_to(CompareDirection::kGt, 0);
  Array has_phase =
      hlo.Binary(HloOpcode::kAnd, positive,
                 compare_to(CompareDirection::kLt, CeilDiv(n, 2)));
  Array zero = builder.Fill(real->shape(), 0);
  Array imaginary = builder.Select(has_phase, builder.Imag(spectrum), zero);
  return CallFft(builder, Transform::kToReal, {n},
                 builder.Complex(real, imaginary), shape);
}

}  // namespace

absl::StatusOr<HloInstruction*> ExpandFft(const HloInstruction& fft,
                                          const ArrayBuilder& builder) {
  const auto& [type, lengths] = fft.attrs<FftAttrs>();
  const Shape& shape = fft.shape();
  Array input = fft.operand(0);
  if (shape.element_count() == 0 || input->shape().element_count() == 0) {
    return builder.Fill(shape, 0);
  }
  if (type == FftType::kRfft && lengths.back() > 1) {
    return CallFft(builder, Transform::kFromReal, lengths, input, shape);
  }
  if (type == FftType::kRfft || type == FftType::kFft) {
    return CallFft(builder, Transform::kForward, lengths,
                   builder.hlo().Convert(input, shape.type()), shape);
  }
  KILN_ASSIGN_OR_RETURN(
      Array sums,
      type == FftType::kIrfft
          ? InvertToReal(builder, lengths, input, shape)
          : CallFft(builder, Transform::kInverse, lengths, input, shape));
  return builder.Scale(sums, 1 / static_cast<double>(Product(lengths)));
}

}  // namespace kiln
