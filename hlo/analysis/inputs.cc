#include "hlo/analysis/inputs.h"

#include <cstdint>
#include <iterator>
#include <vector>

namespace kiln {
namespace {

void AppendLeaves(const HloInstruction& value,
                  std::vector<const HloInstruction*>& leaves) {
  if (value.shape().is_array()) return leaves.push_back(&value);
  for (const HloInstruction* element : value.operands())
    AppendLeaves(*element, leaves);
}

}  // namespace

InputNumbers NumberInputs(const HloComputation& computation) {
  InputNumbers numbers;
  int64_t count = 0;
  for (const HloInstruction* parameter : computation.Parameters()) {
    numbers[parameter] = count;
    count += std::ssize(parameter->shape().LeafIndices());
  }
  for (const HloInstruction* part : computation.PostOrder()) {
    const bool is_element = part->opcode() == HloOpcode::kGetTupleElement;
    if (!is_element && part->opcode() != HloOpcode::kBitcast) continue;
    const auto whole = numbers.find(part->operand(0));
    if (whole == numbers.end()) continue;
    int64_t number = whole->second;
    for (int64_t i = 0; is_element && i < part->tuple_index(); ++i)
      number += std::ssize(whole->first->shape().elements()[i].LeafIndices());
    numbers[part] = number;
  }
  return numbers;
}

std::vector<const HloInstruction*> ResultsOf(
    const HloComputation& computation) {
  std::vector<const HloInstruction*> results;
  AppendLeaves(*computation.root(), results);
  return results;
}

}  // namespace kiln
