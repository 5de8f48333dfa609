#include "optimizer/spmd/split.h"

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"

namespace kiln::spmd {

Split::Split(const FactorRule& rule, const Mesh& mesh, Axes manual_axes)
    : rule_(&rule),
      mesh_(&mesh),
      manual_axes_(std::move(manual_axes)),
      axes_(rule.factors.size()) {}

bool Split::IsComplete(int64_t factor) const {
  return mesh_->SizeOf(axes_[factor]) == rule_->factors[factor].size;
}

void Split::Adopt(int64_t array, const Sharding& sharding,
                  absl::Span<const Factor::Kind> spared) {
  for (size_t dim = 0; dim < sharding.size(); ++dim) {
    absl::Span<const int64_t> rest = sharding[dim];
    for (const int64_t factor : rule_->arrays[array][dim]) {
      auto [left, kind] = rule_->factors[factor];
      size_t count = 0;
      for (; count < rest.size() && left % mesh_->SizeOf(rest[count]) == 0;
           ++count)
        left /= mesh_->SizeOf(rest[count]);
      const absl::Span<const int64_t> offered = rest.first(count);
      Axes& axes = axes_[factor];
      if (StartsWith(offered, axes) && !absl::c_contains(spared, kind)) {
        for (const int64_t axis : offered.subspan(axes.size())) {
          if (absl::c_contains(AllAxes(axes_), axis) ||
              (kind != Factor::Kind::kManual &&
               absl::c_contains(manual_axes_, axis)))
            break;
          axes.push_back(axis);
        }
      }
      if (left > 1) break;
      rest.remove_prefix(count);
    }
  }
}

void Split::Spread(const Axes& axes) {
  for (size_t factor = 0; factor < axes_.size(); ++factor) {
    const auto [size, kind] = rule_->factors[factor];
    for (const int64_t axis : axes) {
      if (kind == Factor::Kind::kParallel &&
          !absl::c_contains(UsedAxes(), axis) &&
          size % (mesh_->SizeOf(axes_[factor]) * mesh_->SizeOf(axis)) == 0) {
        axes_[factor].push_back(axis);
      }
    }
    DropGaps();
  }
}

void Split::DropGaps() {
  for (bool changed = true; std::exchange(changed, false);) {
    for (const std::vector<Dims>& dims : rule_->arrays) {
      for (const Dims& factors : dims) {
        for (size_t i = 1; i < factors.size(); ++i) {
          if (IsComplete(factors[i - 1]) || axes_[factors[i]].empty()) continue;
          axes_[factors[i]].clear();
          changed = true;
        }
      }
    }
  }
}

Sharding Split::ShardingOf(int64_t array) const {
  Sharding sharding;
  for (const Dims& factors : rule_->arrays[array]) {
    Axes& axes = sharding.emplace_back();
    for (const int64_t factor : factors) {
      axes.insert(axes.end(), axes_[factor].begin(), axes_[factor].end());
      if (!IsComplete(factor)) break;
    }
  }
  return sharding;
}

Axes Split::SummedAxes() const {
  Axes summed;
  for (size_t factor = 0; factor < axes_.size(); ++factor) {
    if (rule_->factors[factor].kind == Factor::Kind::kSummed)
      summed.insert(summed.end(), axes_[factor].begin(), axes_[factor].end());
  }
  absl::c_sort(summed);
  return summed;
}

}  // namespace kiln::spmd
