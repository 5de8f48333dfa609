#include "runtime/sim/cluster_memory.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/arithmetic.h"
#include "runtime/sim/host_memory.h"

namespace kiln::sim {
namespace {

// Returns each shared variable's offset, by region, and then the total size.
std::vector<int64_t> LayOutSharedMemory(const Launch& launch) {
  const std::vector<Region>& regions = launch.program->regions;
  std::vector<int64_t> offsets(regions.size() + 1);
  int64_t end = 0;
  int64_t dynamic_alignment = 1;
  for (size_t i = 0; i < regions.size(); ++i) {
    if (regions[i].kind == Region::Kind::kShared) {
      offsets[i] = RoundUp(end, regions[i].alignment_bytes);
      end = offsets[i] + regions[i].size_bytes;
    } else if (regions[i].kind == Region::Kind::kDynamicShared) {
      dynamic_alignment =
          std::max(dynamic_alignment, regions[i].alignment_bytes);
    }
  }
  end = RoundUp(end, dynamic_alignment);
  for (size_t i = 0; i < regions.size(); ++i) {
    if (regions[i].kind == Region::Kind::kDynamicShared) offsets[i] = end;
  }
  offsets.back() = end + launch.dynamic_shared_bytes;
  return offsets;
}

}  // namespace

int64_t ClusterMemory::SharedBytes(const Launch& launch) {
  return LayOutSharedMemory(launch).back();
}

ClusterMemory::ClusterMemory(const Launch& launch, std::byte* shared,
                             int64_t stride_bytes)
    : launch_(launch),
      shared_(shared),
      shared_bytes_(SharedBytes(launch)),
      stride_bytes_(stride_bytes),
      bounds_(launch.program->regions.size()),
      addresses_(launch.cluster_blocks * bounds_.size()),
      last_choices_(launch.program->accesses.size()) {
  const std::vector<int64_t> offsets = LayOutSharedMemory(launch);
  for (size_t i = 0; i < bounds_.size(); ++i) {
    const Region& region = launch.program->regions[i];
    Bounds& bounds = bounds_[i];
    bounds.size_bytes = region.size_bytes;
    uint64_t address = 0;
    switch (region.kind) {
      case Region::Kind::kArgument: {
        const KernelArgument& argument = launch.arguments[i];
        address = argument.memory.address;
        bounds.size_bytes = argument.memory.size_bytes;
        bounds.writable = argument.writable;
        // A kernel may load what it has stored.
        bounds.readable = argument.readable || argument.writable;
        break;
      }
      case Region::Kind::kScalar:
        address = launch.scalars[i - launch.arguments.size()];
        break;
      case Region::Kind::kDynamicShared:
        bounds.size_bytes = launch.dynamic_shared_bytes;
        [[fallthrough]];
      case Region::Kind::kShared:
        address = reinterpret_cast<uint64_t>(shared + offsets[i]);
        bounds.is_shared = true;
        break;
      case Region::Kind::kPrivate:
        break;
    }
    for (size_t entry = i; entry < addresses_.size(); entry += bounds_.size()) {
      addresses_[entry] = address;
      if (bounds.is_shared) address += stride_bytes;
    }
  }
}

void ClusterMemory::PoisonSharedMemory() {
  for (int64_t rank = 0; rank < launch_.cluster_blocks; ++rank) {
    std::memset(shared_ + rank * stride_bytes_, kPoisonByte, shared_bytes_);
  }
}

int ClusterMemory::Owner(int32_t region, int rank, uint64_t address) const {
  const Bounds& bounds = bounds_[region];
  if (!bounds.is_shared) return rank;
  const uint64_t middle = addresses_[region] + bounds.size_bytes / 2;
  const auto distance_bytes = static_cast<int64_t>(address - middle);
  return static_cast<int>(
      std::clamp<int64_t>((distance_bytes / (stride_bytes_ / 2) + 1) / 2, 0,
                          launch_.cluster_blocks - 1));
}

std::string ClusterMemory::DescribeBadAccess(const Access& access, int rank,
                                             uint64_t address) const {
  std::string problem = "is out of bounds";
  std::vector<std::string> places;
  places.reserve(access.regions.size());
  for (int32_t region : access.regions) {
    const int owner = access.is_remote ? Owner(region, rank, address) : rank;
    const auto offset =
        static_cast<int64_t>(address - Addresses(owner)[region]);
    const auto size = static_cast<int64_t>(bounds_[region].size_bytes);
    places.push_back(absl::StrFormat(
        "offset %d of %s%s, which has %d bytes", offset,
        launch_.program->regions[region].name,
        access.is_remote ? absl::StrFormat(" in block %d of a cluster of %d",
                                           owner, launch_.cluster_blocks)
                         : "",
        size));
    if (offset < 0 || offset > size - access.size_bytes) continue;
    if (address % access.alignment_bytes != 0) {
      problem =
          absl::StrFormat("is not aligned to %d bytes", access.alignment_bytes);
    } else if (access.stores) {
      problem = "is to read-only memory";
    } else {
      problem = "is from memory that is not marked as read";
    }
  }
  return absl::StrFormat("%s at address %#x %s: %s", Describe(access), address,
                         problem, absl::StrJoin(places, "; or "));
}

std::string Describe(const Access& access) {
  const char* verb = access.stores ? "store" : "load";
  return absl::StrFormat(
      "%s %s of %d bytes", access.is_atomic() ? "an atomic" : "a",
      access.loads && access.stores ? "update" : verb, access.size_bytes);
}

}  // namespace kiln::sim
