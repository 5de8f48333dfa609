#include "emitter/aot/broadcast.h"

#include <cstdint>
#include <iterator>

#include "kernel_plan/aot/program.h"
#include "llvm/ADT/STLExtras.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace kiln {
namespace {

namespace arith = ::mlir::arith;
namespace memref = ::mlir::memref;
using ::mlir::Value;
using Symbols = BroadcastSymbols;
using Values = HostBuilder::Values;

Value RankOf(HostBuilder& b, Value sizes) {
  return b.createOrFold<memref::DimOp>(sizes, 0);
}

// Dimensions are counted from the last, which is 0.
Value Place(HostBuilder& b, Value sizes, Value dim) {
  return b.Sub(b.Sub(RankOf(b, sizes), dim), b.Number(1));
}

// An array has the size 1 in the dimensions before its first.
Value SizeAt(HostBuilder& b, Value sizes, Value dim) {
  return b.IfElse(
      b.AtMost(RankOf(b, sizes), dim), [&] { return b.Number(1); },
      [&] { return b.create<memref::LoadOp>(sizes, Place(b, sizes, dim)); });
}

Value CommonSizes(HostBuilder& b, mlir::ValueRange inputs) {
  Value rank = b.Number(0);
  for (const Value sizes : inputs)
    rank = b.create<arith::MaxUIOp>(rank, RankOf(b, sizes));
  const Value common = b.create<memref::AllocaOp>(
      mlir::cast<mlir::MemRefType>(inputs[0].getType()), rank);

  // The first mismatch: the input, its dimension, its size and the others'.
  enum : uint8_t { kInput, kDim, kFound, kExpected, kFields };
  const Value none = b.Number(-1);
  const Values mismatch =
      b.For(rank, Values(kFields, none), [&](Value dim, Values& first) {
        Value size = b.Number(1);
        for (auto [i, sizes] : llvm::enumerate(inputs)) {
          const Value own = SizeAt(b, sizes, dim);
          const Value expected = size;
          size = b.Select(b.Equal(size, 1), own, size);
          const Value keeps = b.Or(b.Not(b.Equal(first[kInput], none)),
                                   b.Or(b.Equal(own, 1), b.Equal(own, size)));
          const Values here = {b.Number(static_cast<int64_t>(i)),
                               Place(b, sizes, dim), own, expected};
          for (auto [field, value] : llvm::zip_equal(first, here))
            field = b.Select(keeps, field, value);
        }
        b.create<memref::StoreOp>(size, common, Place(b, common, dim));
      });
  b.Require(b.Equal(mismatch[kInput], none), absl::StatusCode::kInvalidArgument,
            "dimension {} of input {} is {}; expected 1 or {} to broadcast",
            {mismatch[kDim], mismatch[kInput], mismatch[kFound],
             mismatch[kExpected]});
  return common;
}

}  // namespace

Broadcast EmitBroadcast(HostBuilder& b, mlir::ValueRange inputs) {
  const auto count = static_cast<int64_t>(inputs.size());
  const Value common = CommonSizes(b, inputs);
  const Value elements = b.CountElements(common, "the result");

  const int64_t symbol_count = Symbols::Stride(count, 0);
  const Value table = b.create<memref::AllocaOp>(
      mlir::MemRefType::get({symbol_count}, b.getIndexType()));
  for (int64_t i = Symbols::Extent(0); i < symbol_count; ++i) {
    b.create<memref::StoreOp>(b.Number(i < Symbols::Stride(0, 0) ? 1 : 0),
                              table, b.Number(i));
  }
  auto update = [&](int64_t first, Value group, auto function) {
    const Value place = b.Add(b.Number(first), group);
    b.create<memref::StoreOp>(function(b.create<memref::LoadOp>(table, place)),
                              table, place);
  };

  // The number of groups. For each input, its elements in the dimensions so
  // far, and whether it has those of the latest group.
  Values start = {b.Number(0)};
  for (int64_t i = 0; i < count; ++i)
    start.append({b.Number(1), b.Truth(false)});
  const Value groups =
      b.For(RankOf(b, common), start, [&](Value dim, Values& state) {
        const Value size = SizeAt(b, common, dim);
        const Value counts = b.Not(b.Equal(size, 1));
        Values own;
        Value begins = b.Truth(false);
        for (int64_t i = 0; i < count; ++i) {
          own.push_back(SizeAt(b, inputs[i], dim));
          Value& has = state[2 + 2 * i];
          const Value had = has;
          has = b.Select(counts, b.Equal(own.back(), size), had);
          begins = b.Or(begins, b.Not(b.Equal(has, had)));
        }
        state[0] = b.Select(begins, b.Add(state[0], b.Number(1)), state[0]);
        // Past the last group the table is wrong, but no kernel takes the call.
        const Value group = b.create<arith::MinUIOp>(
            b.Sub(state[0], b.Number(1)), b.Number(Symbols::kMaxGroups - 1));
        update(Symbols::Extent(0), group,
               [&](Value extent) { return b.Mul(extent, size); });
        for (int64_t i = 0; i < count; ++i) {
          Value& stride = state[1 + 2 * i];
          update(Symbols::Stride(i, 0), group, [&](Value old) {
            return b.Select(b.And(begins, state[2 + 2 * i]), stride, old);
          });
          stride = b.Mul(stride, own[i]);
        }
      })[0];

  Values symbols = {elements,
                    b.Select(b.Equal(elements, 0), b.Number(0), groups)};
  while (std::ssize(symbols) < symbol_count) {
    symbols.push_back(
        b.create<memref::LoadOp>(table, b.Number(std::ssize(symbols))));
  }
  return {common, symbols};
}

}  // namespace kiln
