// Prints docs/ops.md.

#include <iostream>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "hlo/opcode.h"

namespace kiln {
namespace {

constexpr std::string_view kHeading = R"(# Ops

How each opcode runs. [HLO](hlo.md) has the syntax, the types and the limits on a whole module.
`ragged-all-to-all`, `ragged-dot`, `scaled-dot` and `scan` are not read.

To change this page, edit `tools/op_table.cc` and run
`./dev bazel run //tools:op_table > docs/ops.md`.

| Ops | Runs as | Limits |
|---|---|---|
)";

// Two cells of Markdown.
struct Support {
  std::string_view runs_as;
  std::string_view limits;
  bool operator==(const Support&) const = default;
};

Support SupportOf(HloOpcode opcode) {
  using enum HloOpcode;
  switch (opcode) {
    case kConstant:
    case kParameter:
      return {"A buffer", ""};
    case kIota:
      return {"Fused into a [kernel](kernels.md)", "Makes no `pred`"};
    case kCall:
      return {"Inlined", ""};
    case kFusion:
      return {"Inlined, whatever its kind, and fused anew", ""};
    case kGetTupleElement:
    case kTuple:
      return {"Names buffers; no work", ""};
      KILN_CASE_ELEMENTWISE
      return {"Fused into a [kernel](kernels.md)",
              "Each on [its types](hlo.md#ops). A `map`'s body is elementwise "
              "on scalars"};
      KILN_CASES(KILN_DATA_MOVEMENT_OPCODES)
      return {"Index arithmetic in a kernel, or a view of a buffer",
              "No `bitcast` of tiled layouts"};
    case kReduce:
      return {"A stage of a kernel",
              "The combiner is elementwise on scalars, associative and "
              "commutative"};
    case kReduceWindow:
      return {
          "A reduction in a kernel; a `cumulative` if it is a prefix or a "
          "suffix",
          "The combiner is elementwise on scalars"};
    case kCumulative:
      return {
          "A [scan](kernels.md#scans-scatters-and-dots) in a kernel, in linear "
          "work",
          "Kiln's own: XLA does not read it"};
    case kDot:
      return {"[cuBLASLt](libraries.md#dots), or a tiled kernel",
              "The kernel uses no tensor cores"};
    case kScatter:
      return {
          "A kernel that [combines in "
          "place](kernels.md#scans-scatters-and-dots)",
          "Several arrays without `unique_indices` take one thread"};
    case kSelectAndScatter:
      return {"A `reduce-window`, then elementwise work or a `scatter`",
              "Both computations are elementwise on scalars"};
    case kSort:
      return {
          "A `sort-by-key`, or else a [network of "
          "comparisons](kernels.md#sorts)",
          "At most 256 arrays. The comparator is elementwise on scalars"};
    case kSortByKey:
      return {"A [network, a radix sort or a selection](kernels.md#sorts)",
              "Kiln's own: XLA does not read it"};
    case kTopK:
      return {"A stable `sort` and a `slice`",
              "Sorts whole rows if `k` is over 2,048"};
    case kCholesky:
    case kTriangularSolve:
      return {"[cuSOLVER or cuBLAS](linear-algebra.md)", "Extents below 2^31"};
    case kFft:
      return {"[cuFFT](linear-algebra.md)",
              "One to three dimensions of `f32`, `f64`, `c64` or `c128`"};
    case kConvolution:
      return {"[cuDNN](libraries.md#convolutions), or a `dot` of patches",
              "At most 10 spatial dimensions; cuDNN takes 3"};
    case kCustomCall:
      return {
          "A library call, for [XLA's targets](libraries.md#xlas-custom-calls) "
          "and the [factorizations](linear-algebra.md#ops); `topk`, for "
          "`TopK`; its operand, for `Sharding` and "
          "`annotate_device_placement`; a [registered "
          "target](runtime.md#custom-calls)",
          "Any other target is an error"};
    case kConditional:
      return {"A thunk that runs one branch", ""};
    case kWhile:
      return {"A thunk that loops, with its carries in place",
              "Outside a [graph](graphs.md), reads the condition back on each "
              "trip, unless the trip count is "
              "known"};
    case kOptimizationBarrier:
      return {"No work; nothing is fused or folded across it", ""};
    case kAddDependency:
    case kDomain:
      return {"Its operand", ""};
    case kAfterAll:
      return {"No work; it orders effects", ""};
    case kInfeed:
    case kOutfeed:
    case kRecv:
    case kRecvDone:
    case kSend:
    case kSendDone:
      return {"A [transfer](runtime.md#transfers), for which the host waits",
              "Sends and recvs are host transfers"};
    case kAllGather:
    case kAllReduce:
    case kAllToAll:
    case kCollectiveBroadcast:
    case kCollectivePermute:
    case kReduceScatter:
      return {
          "A [collective](devices.md#collectives); within one device, its "
          "operands",
          "With several devices, the operands are arrays"};
    case kPartitionId:
    case kReplicaId:
      return {"Written by the runtime; the constant 0 if there is one", ""};
    case kAllGatherDone:
    case kAllGatherStart:
    case kAllReduceDone:
    case kAllReduceStart:
    case kAsyncDone:
    case kAsyncStart:
    case kAsyncUpdate:
    case kCollectivePermuteDone:
    case kCollectivePermuteStart:
    case kCopyDone:
    case kCopyStart:
      return {"As the synchronous op",
              "A start is used only by its update or its done"};
    case kBatchNormGrad:
    case kBatchNormInference:
    case kBatchNormTraining:
      return {"Reduces and elementwise ops, which fuse", ""};
    case kComplex:
      return {"A pair of real arrays", "Parts of `f32` or `f64`"};
    case kStochasticConvert:
      return {"Elementwise ops, which fuse", "No result of `f8e8m0fnu`"};
    case kRng:
      return {
          "[Philox](kernels.md#random-numbers) at a counter that the "
          "executable keeps",
          "The values are not XLA's, and `--check` refuses the op"};
    case kRngBitGenerator:
      return {"Elementwise ops, which fuse, with XLA's bits",
              "A state of `u64[2]`, or `u64[3]` for Philox"};
    case kRngGetAndUpdateState:
      return {"A kernel of one thread", ""};
    case kGetDimensionSize:
      return {"A constant", "Static dimensions"};
    case kDynamicReshape:
    case kSetDimensionSize:
      return {"Does not run",
              "Read, verified and printed back; compiling it is an error"};
  }
}

// Opcodes with the same support share a row.
std::string Page() {
  std::vector<std::pair<Support, std::vector<HloOpcode>>> rows;
  for (HloOpcode opcode : kAllOpcodes) {
    const Support support = SupportOf(opcode);
    auto row = absl::c_find_if(
        rows, [&](const auto& other) { return other.first == support; });
    if (row == rows.end()) row = rows.insert(row, {support, {}});
    row->second.push_back(opcode);
  }
  std::string page(kHeading);
  for (const auto& [support, opcodes] : rows) {
    absl::StrAppend(&page, "| `", absl::StrJoin(opcodes, "`, `"), "` | ",
                    support.runs_as, " | ", support.limits, " |\n");
  }
  return page;
}

}  // namespace
}  // namespace kiln

int main() { std::cout << kiln::Page(); }
