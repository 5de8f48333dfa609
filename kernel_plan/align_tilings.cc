#include "kernel_plan/align_tilings.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "base/arithmetic.h"
#include "kernel_plan/cost_model.h"
#include "kernel_plan/fusion.h"
#include "kernel_plan/tiling.h"

namespace kiln {
namespace {

constexpr double kToleratedLoss = 0.01;

// Whether its stages and its overwrites suit any tiling of its kind.
bool IsPlain(const KernelPlan& plan) {
  const Tiling& tiling = plan.tiling;
  auto is_special = [](const PlanNode& node) {
    return node.merge != Merge::kReplace || node.kind == NodeKind::kScan ||
           node.kind == NodeKind::kLookBack;
  };
  if (tiling.keeps_elements || tiling.threads() == 1 ||
      tiling.cluster_blocks > 1 || absl::c_any_of(plan.nodes, is_special)) {
    return false;
  }
  if (!plan.CombinesLines())
    return plan.space.axis == Axis::kColumns && !tiling.is_loop();
  return plan.stages.size() == 2;
}

void AppendForm(mlir::AffineExpr expr, std::vector<int64_t>& form) {
  form.push_back(static_cast<int64_t>(expr.getKind()));
  if (auto dim = mlir::dyn_cast<mlir::AffineDimExpr>(expr))
    form.push_back(dim.getPosition());
  auto binary = mlir::dyn_cast<mlir::AffineBinaryOpExpr>(expr);
  if (!binary) return;
  AppendForm(binary.getLHS(), form);
  AppendForm(binary.getRHS(), form);
  // Any other divisor stays in the code.
  if (expr.getKind() != mlir::AffineExprKind::Add &&
      expr.getKind() != mlir::AffineExprKind::Mul) {
    const int64_t divisor =
        mlir::cast<mlir::AffineConstantExpr>(binary.getRHS()).getValue();
    form.push_back(std::has_single_bit<uint64_t>(divisor) ? 0 : divisor);
  }
}

// A plan's work, without its numbers.
std::vector<int64_t> FormOf(const KernelPlan& plan) {
  std::vector<int64_t> form = {static_cast<int64_t>(plan.space.axis),
                               plan.tiling.lanes, plan.tiling.row_alignment,
                               plan.index_bits};
  for (const PlanNode& node : plan.nodes) {
    const bool computes = node.kind == NodeKind::kCompute;
    form.insert(
        form.end(),
        {static_cast<int64_t>(node.kind), static_cast<int64_t>(node.type),
         static_cast<int64_t>(node.access), node.number,
         computes ? static_cast<int64_t>(node.instruction->opcode()) : 0});
    form.insert(form.end(), node.inputs.begin(), node.inputs.end());
    if (node.index) AppendForm(node.index, form);
  }
  return form;
}

// A tiling, without the trips of its loop.
Tiling ShapeOf(Tiling tiling) {
  if (tiling.is_loop()) tiling.chunks = 2 * tiling.unroll;
  return tiling;
}

// The tiling of that shape which covers the plan's lines, if there is one.
std::optional<Tiling> Fit(Tiling shape, const KernelPlan& plan) {
  if (!plan.CombinesLines()) return shape;
  const int64_t chunks =
      plan.space.axis == Axis::kRows
          ? CeilDiv(plan.space.rows, shape.thread_rows)
          : CeilDiv(plan.space.columns / shape.lanes, shape.thread_columns);
  if (shape.is_loop())
    shape.chunks = std::max(shape.chunks, RoundUp(chunks, shape.unroll));
  return chunks <= shape.chunks ? std::optional(shape) : std::nullopt;
}

// The kernels of one form and one space.
struct Sibling {
  std::vector<PlannedKernel> kernels;
  // For each of the family's shapes, if it can afford that.
  std::vector<std::optional<TilingChoice>> offers;
};

void PriceShapes(Sibling& sibling, absl::Span<const Tiling> shapes,
                 double mean_seconds, const DeviceSpec& device) {
  const KernelPlan& plan = *sibling.kernels[0].plan;
  const Fusion fusion = Fusion::Of(*sibling.kernels[0].instruction);
  const CostModel model(plan, /*keeps_elements=*/false, fusion, device);
  const double most_seconds =
      plan.cost.seconds +
      kToleratedLoss * std::max(plan.cost.seconds, mean_seconds);
  for (const Tiling& shape : shapes) {
    std::optional<TilingChoice>& offer = sibling.offers.emplace_back();
    const std::optional<Tiling> tiling = Fit(shape, plan);
    if (!tiling || tiling->BlockCount(plan.space) > device.max_grid_x) continue;
    const KernelCost cost = model.Estimate(*tiling);
    if (cost.seconds <= most_seconds) offer = {*tiling, cost};
  }
}

// Again and again, takes the shape that most of those left can afford.
void AlignFamily(std::vector<Sibling> family, double mean_seconds,
                 const DeviceSpec& device) {
  if (family.size() == 1) return;
  std::vector<Tiling> shapes;
  for (const Sibling& sibling : family) {
    const Tiling shape = ShapeOf(sibling.kernels[0].plan->tiling);
    if (!absl::c_linear_search(shapes, shape)) shapes.push_back(shape);
  }
  for (Sibling& sibling : family)
    PriceShapes(sibling, shapes, mean_seconds, device);

  while (true) {
    std::vector<int> takers(shapes.size());
    for (const Sibling& sibling : family) {
      for (size_t i = 0; i < shapes.size(); ++i)
        takers[i] += sibling.offers[i] ? 1 : 0;
    }
    const auto best = absl::c_max_element(takers) - takers.begin();
    if (takers[best] < 2) return;
    std::erase_if(family, [&](const Sibling& sibling) {
      const std::optional<TilingChoice>& offer = sibling.offers[best];
      if (!offer) return false;
      for (const PlannedKernel& kernel : sibling.kernels) {
        KernelCost& cost = kernel.plan->cost;
        kernel.plan->tiling = offer->tiling;
        // Its traffic is its own, and does not depend on the tiling.
        cost = {cost.bytes_read,          cost.bytes_written,
                offer->cost.shared_bytes, offer->cost.registers,
                offer->cost.instructions, offer->cost.seconds};
      }
      return true;
    });
  }
}

}  // namespace

void AlignTilings(absl::Span<const PlannedKernel> kernels,
                  const DeviceSpec& device) {
  // By form, and then by rows and columns.
  std::map<std::vector<int64_t>, std::map<std::pair<int64_t, int64_t>, Sibling>>
      families;
  double mean_seconds = 0;
  for (const PlannedKernel& kernel : kernels) {
    const KernelPlan& plan = *kernel.plan;
    mean_seconds += plan.cost.seconds / static_cast<double>(kernels.size());
    if (!IsPlain(plan)) continue;
    families[FormOf(plan)][{plan.space.rows, plan.space.columns}]
        .kernels.push_back(kernel);
  }
  for (auto& [form, siblings] : families) {
    std::vector<Sibling> family;
    family.reserve(siblings.size());
    for (auto& [space, sibling] : siblings)
      family.push_back(std::move(sibling));
    AlignFamily(std::move(family), mean_seconds, device);
  }
}

}  // namespace kiln
