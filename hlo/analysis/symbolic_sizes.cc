#include "hlo/analysis/symbolic_sizes.h"

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "base/status.h"
#include "hlo/analysis/inputs.h"
#include "llvm/ADT/STLExtras.h"

namespace kiln {
namespace {

using ::mlir::AffineExpr;

absl::Status Refuse(const HloInstruction& op, std::string_view what) {
  return Unimplemented(
      "%s: with dynamic dimensions, %s is not supported; expected elementwise "
      "ops, broadcasts, and reduces over the last dimensions",
      op.Describe(), what);
}

// Keeps the dimensions of all arrays in disjoint sets of equal size.
class SizeSolver {
 public:
  SizeSolver(const HloComputation& entry, mlir::MLIRContext* context)
      : context_(context),
        inputs_(NumberInputs(entry)),
        dims_(entry.id_limit()) {}

  absl::Status Visit(const HloInstruction& op) {
    KILN_ASSIGN_OR_RETURN(dims_[op.id()], DimsOf(op));
    return absl::OkStatus();
  }

  SymbolicSizes Finish() && {
    SymbolicSizes sizes{.checks = std::move(checks_)};
    sizes.by_id.reserve(dims_.size());
    for (const Dims& dims : dims_) {
      sizes.by_id.push_back(llvm::map_to_vector<4>(
          dims, [&](int64_t dim) { return sets_[Find(dim)].size; }));
    }
    return sizes;
  }

 private:
  struct Set {
    int64_t parent;
    // Of a root. Null until something decides it.
    AffineExpr size;
  };

  absl::StatusOr<Dims> DimsOf(const HloInstruction& op) {
    const HloOpcode opcode = op.opcode();
    if (op.shape().is_array() && IsComplex(op.shape().type()))
      return Refuse(op, "a complex type");
    if (opcode == HloOpcode::kBitcast) return Refuse(op, "a bitcast");
    if (inputs_.contains(&op) || opcode == HloOpcode::kTuple ||
        opcode == HloOpcode::kConstant || opcode == HloOpcode::kIota ||
        opcode == HloOpcode::kGetDimensionSize) {
      return Declared(op);
    }
    if (opcode == HloOpcode::kGetTupleElement) return OperandDims(op);
    if (KeepsIndex(op)) return Common(op, op.operands());
    if (opcode == HloOpcode::kReshape) return Reshaped(op);
    if (opcode == HloOpcode::kReduce) return Reduced(op);
    if (opcode == HloOpcode::kBroadcast) {
      Dims dims = Declared(op);
      for (auto [from, to] : llvm::zip_equal(OperandDims(op), op.dimensions()))
        dims[to] = from;
      return dims;
    }
    if (opcode == HloOpcode::kTranspose) {
      Dims dims;
      for (int64_t dim : op.dimensions()) dims.push_back(OperandDims(op)[dim]);
      return dims;
    }
    return Refuse(op, OpcodeName(opcode));
  }

  const Dims& OperandDims(const HloInstruction& op) const {
    return dims_[op.operand(0)->id()];
  }

  // New sets, for the dimensions of the declared shape.
  Dims Declared(const HloInstruction& op) {
    const Shape& shape = op.shape();
    const auto input = inputs_.find(&op);
    Dims dims;
    for (int dim = 0; dim < shape.rank(); ++dim) {
      AffineExpr size;
      if (!shape.is_dynamic(dim)) {
        size = getAffineConstantExpr(shape.dim(dim), context_);
      } else if (input != inputs_.end()) {
        size = getAffineSymbolExpr(SizeSymbol(input->second, dim), context_);
      }
      dims.push_back(std::ssize(sets_));
      sets_.push_back({dims.back(), size});
    }
    return dims;
  }

  // Those of `arrays`, of which some may be scalars.
  Dims Common(const HloInstruction& op,
              absl::Span<HloInstruction* const> arrays) {
    Dims common;
    for (const HloInstruction* array : arrays) {
      const Dims& dims = dims_[array->id()];
      if (common.empty()) common = dims;
      for (auto [a, b] : llvm::zip(common, dims)) Unite(a, b, op);
    }
    return common;
  }

  absl::StatusOr<Dims> Reshaped(const HloInstruction& op) {
    auto is_unit = [&](int64_t dim) {
      return sets_[Find(dim)].size == getAffineConstantExpr(1, context_);
    };
    const Dims& from = OperandDims(op);
    Dims to = Declared(op);
    size_t next = 0;
    auto skip_units = [&] {
      while (next < from.size() && is_unit(from[next])) ++next;
      return next < from.size();
    };
    constexpr std::string_view kOther =
        "a reshape that does more than add or drop dimensions of size 1";
    for (int dim = 0; dim < op.shape().rank(); ++dim) {
      if (is_unit(to[dim])) continue;
      if (!skip_units() || op.operand(0)->shape().dim(static_cast<int64_t>(
                               next)) != op.shape().dim(dim)) {
        return Refuse(op, kOther);
      }
      to[dim] = from[next++];
    }
    if (skip_units()) return Refuse(op, kOther);
    return to;
  }

  absl::StatusOr<Dims> Reduced(const HloInstruction& op) {
    Dims dims = Common(op, op.operands());
    const int64_t kept = std::ssize(dims) - std::ssize(op.dimensions());
    if (absl::c_any_of(op.dimensions(),
                       [&](int64_t dim) { return dim < kept; })) {
      return Refuse(op, "a reduce of columns");
    }
    dims.resize(kept);
    return dims;
  }

  int64_t Find(int64_t dim) {
    while (sets_[dim].parent != dim)
      dim = sets_[dim].parent = sets_[sets_[dim].parent].parent;
    return dim;
  }

  // Two constants are equal already, since the verifier compares extents.
  void Unite(int64_t a, int64_t b, const HloInstruction& reason) {
    Set* root = &sets_[Find(a)];
    Set* other = &sets_[Find(b)];
    if (!root->size ||
        mlir::isa_and_present<mlir::AffineConstantExpr>(other->size))
      std::swap(root, other);
    if (other->size && other->size != root->size)
      checks_.push_back({other->size, root->size, &reason});
    other->parent = root->parent;
  }

  mlir::MLIRContext* context_;
  const InputNumbers inputs_;
  // By instruction: a member of each dimension's set.
  std::vector<Dims> dims_;
  std::vector<Set> sets_;
  std::vector<SizeCheck> checks_;
};

}  // namespace

bool KeepsIndex(const HloInstruction& instruction) {
  return IsElementwise(instruction.opcode()) ||
         instruction.opcode() == HloOpcode::kStochasticConvert ||
         (instruction.opcode() == HloOpcode::kBitcastConvert &&
          instruction.shape().rank() == instruction.operand(0)->shape().rank());
}

absl::StatusOr<SymbolicSizes> InferSizes(const HloComputation& entry,
                                         mlir::MLIRContext* context) {
  SizeSolver solver(entry, context);
  for (const HloInstruction* instruction : entry.PostOrder())
    KILN_RETURN_IF_ERROR(solver.Visit(*instruction));
  return std::move(solver).Finish();
}

}  // namespace kiln
