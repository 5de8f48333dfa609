#ifndef KILN_BASE_LIBRARY_ATTENTION_H_
#define KILN_BASE_LIBRARY_ATTENTION_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "base/element_type.h"
#include "base/library/fields.h"
#include "base/shape.h"

namespace kiln {

// | Phase     | Inputs                       | Outputs       |
// | --------- | ---------------------------- | ------------- |
// | kForward  | q, k, v, [bias], [lengths]   | o             |
// | kTraining | q, k, v                      | o, statistics |
// | kGradient | q, k, v, d_o, o, statistics  | d_q, d_k, d_v |
//
// The statistics are an f32[batch, heads, queries]: for each row of scores, the
// logarithm of the sum of their exponentials.
enum class AttentionPhase : uint8_t { kForward, kTraining, kGradient };

// Where an array [batch, head, position, feature] is in its buffer. Its
// features are adjacent, and all numbers count elements.
struct AttentionArray {
  // For the first three dimensions.
  Dims strides;
  // Only q, k, v and d_o may be part of a buffer; the others fill theirs, and
  // leave these 0.
  int64_t offset = 0;
  int64_t buffer_elements = 0;
};

// o = softmax(scale q k^T + bias) v, over the keys that each query sees; or the
// gradients of that. Neighbouring heads share a key head. Every query must see
// a key. The elements of other keys and values may go unread.
struct AttentionCall {
  static constexpr std::string_view kKind = "attention";

  AttentionPhase phase = AttentionPhase::kForward;
  ElementType type = ElementType::kBF16;
  int64_t batch = 0;
  int64_t heads = 0;
  int64_t key_heads = 0;
  int64_t queries = 0;
  int64_t keys = 0;
  // The features of q and k, and those of v and o.
  int64_t depth = 0;
  int64_t value_depth = 0;
  double scale = 1;

  // If set, query i sees no key after i + diagonal; and of the others only the
  // last `window`, unless that is 0.
  bool causal = false;
  int64_t diagonal = 0;
  int64_t window = 0;
  // Unless empty, the first two extents of an f32[_, _, queries, keys]. Each is
  // that of the scores, or 1.
  Dims bias;
  // If set, there are two s32[batch]. The first repeats `queries`, and the
  // second says how many of the first keys are seen.
  bool lengths = false;

  AttentionArray q, k, v, o;
  AttentionArray d_q, d_k, d_v, d_o;
  int64_t workspace_bytes = 0;
  // Whether every run must give the same bits. Only a gradient may not.
  bool deterministic = false;

  std::vector<Field> Fields();
  absl::StatusOr<CallSignature> Signature() const;

  // The extents of each array, and of its gradient.
  Dims QueryDims() const { return {batch, heads, queries, depth}; }
  Dims KeyDims() const { return {batch, key_heads, keys, depth}; }
  Dims ValueDims() const { return {batch, key_heads, keys, value_depth}; }
  Dims OutputDims() const { return {batch, heads, queries, value_depth}; }
};

}  // namespace kiln

#endif  // KILN_BASE_LIBRARY_ATTENTION_H_
