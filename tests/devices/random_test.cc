// Programs keep their values under any shardings. Parameters and results are
// whole, and the arrays between them are constrained at random.
// --gtest_random_seed=N takes other programs and other shardings.

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "backend/compiler.h"
#include "backend/sim_device/create_sim_device.h"
#include "base/literal_compare.h"
#include "base/testing.h"
#include "gtest/gtest.h"
#include "hlo/analysis/control_flow.h"
#include "hlo/text/printer.h"
#include "hlo/text/sharding.h"
#include "runtime/run.h"
#include "tests/cases/cases.h"
#include "tests/random/generator.h"

namespace kiln::tests {
namespace {

TileAssignment RandomTiles(const Shape& shape, const Dims& mesh,
                           std::mt19937_64& random) {
  // The last dimension is the replicated one.
  std::vector<Dims> axes(shape.rank() + 1);
  TileAssignment tiles = {.kind = TileAssignment::Kind::kTiled,
                          .grid = Dims(axes.size(), 1),
                          .subgroups = {TileAssignment::Kind::kReplicated},
                          .iota_dims = mesh};
  for (int64_t axis = 0; axis < std::ssize(mesh); ++axis) {
    Dims fitting;
    for (int dim = 0; dim < shape.rank(); ++dim) {
      if (shape.dim(dim) % (tiles.grid[dim] * mesh[axis]) == 0)
        fitting.push_back(dim);
    }
    const int64_t dim = fitting.empty() || random() % 5 == 0
                            ? shape.rank()
                            : fitting[random() % fitting.size()];
    tiles.grid[dim] *= mesh[axis];
    axes[dim].insert(random() % 2 == 0 ? axes[dim].begin() : axes[dim].end(),
                     axis);
  }
  for (const Dims& own : axes)
    absl::c_copy(own, std::back_inserter(tiles.iota_order));
  return tiles;
}

void ShardAtRandom(HloModule& module, uint64_t seed) {
  std::mt19937_64 random(seed);
  const Dims meshes[] = {{2, 2}, {3, 2}, {2, 3, 2}, {5, 2, 3}, {7, 2}};
  const Dims& mesh = meshes[random() % std::size(meshes)];
  module.mutable_config().partition_count =
      Shape(ElementType::kU8, mesh).element_count();
  module.mutable_config().is_scheduled = false;
  for (HloComputation* computation : SequentialComputations(module)) {
    for (HloInstruction* op : computation->PostOrder()) {
      if (op->shape().is_tuple() || op->shape().is_scalar() ||
          random() % 3 == 0)
        continue;
      op->ReplaceAllUsesWith(computation->Add(
          {.opcode = HloOpcode::kCustomCall,
           .shape = op->shape(),
           .operands = {op},
           .attributes =
               CustomCallAttrs{.target = std::string(kShardingTarget)},
           .annotations = {
               {std::string(kShardingAnnotation),
                RandomTiles(op->shape(), mesh, random).ToString()}}}));
    }
  }
  HloComputation& entry = *module.entry();
  entry.set_root(entry.Add(
      {.opcode = HloOpcode::kCopy,
       .shape = entry.root()->shape(),
       .operands = {entry.root()},
       .annotations = {{std::string(kShardingAnnotation), "{replicated}"}}}));
}

absl::Status RunAndCompare(const Reference& reference) {
  KILN_ASSIGN_OR_RETURN(const Compiler compiler,
                        Compiler::Create({.partition = true}));
  KILN_ASSIGN_OR_RETURN(const Compilation compiled,
                        compiler.Compile(*reference.module));
  const auto owned = CreateSimDevices(compiled.executable.device_count());
  std::vector<Device*> devices(owned.size());
  absl::c_transform(owned, devices.begin(),
                    [](const auto& device) { return device.get(); });
  KILN_ASSIGN_OR_RETURN(
      const auto results,
      RunOnDevices(devices, compiled.executable,
                   std::vector(devices.size(), reference.arguments),
                   /*shuffle_seed=*/1));
  for (const std::vector<Literal>& own : results) {
    for (size_t i = 0; i < own.size(); ++i) {
      const auto& [label, value, tolerance] = reference.results[i];
      KILN_RETURN_IF_ERROR(
          WithContext(CompareLiterals(own[i], value, tolerance), label));
    }
  }
  return absl::OkStatus();
}

void Check(const Case& program, uint64_t seed) {
  ASSERT_OK_AND_ASSIGN(const Reference reference, program.MakeReference());
  ShardAtRandom(*reference.module, seed);
  EXPECT_OK(RunAndCompare(reference)) << program.name() << "\n"
                                      << PrintHlo(*reference.module);
}

TEST(RandomShardingTest, RandomPrograms) {
  constexpr uint64_t kCount = 20;
  const uint64_t first = kCount * GTEST_FLAG_GET(random_seed);
  for (uint64_t seed = first; seed < first + kCount; ++seed)
    Check(RandomCase(seed), seed);
}

TEST(RandomShardingTest, FixedPrograms) {
  uint64_t seed = GTEST_FLAG_GET(random_seed);
  for (const auto& programs :
       {DataMovementCases(), ScatterCases(), StructureCases(), WindowCases()}) {
    for (const Case& program : programs) Check(program, seed++);
  }
}

}  // namespace
}  // namespace kiln::tests
