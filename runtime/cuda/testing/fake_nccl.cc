// It spells out NCCL's constants, so that it checks those of nccl_api.h.

#include "runtime/cuda/testing/fake_nccl.h"

#include <cuda.h>
#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "absl/log/check.h"
#include "runtime/cuda/testing/fake_cuda.h"

namespace kiln::cuda {
namespace {

constexpr int kInProgress = 7;

template <typename Function>
Function* DriverSymbol(const char* name) {
  static void* const kDriver =
      dlopen("runtime/cuda/testing/libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
  return reinterpret_cast<Function*>(dlsym(kDriver, name));
}

// The ranks that share an id.
struct World {
  std::mutex mutex;
  std::condition_variable changed;
  int joined = 0;
  // By sender and receiver.
  std::map<std::pair<int, int>, std::deque<std::string>> mail;
};

struct Comm {
  void Send(const void* data, size_t size_bytes, int peer) const {
    CHECK(peer >= 0 && peer < ranks);
    const std::lock_guard lock(world->mutex);
    world->mail[{rank, peer}].emplace_back(static_cast<const char*>(data),
                                           size_bytes);
    world->changed.notify_all();
  }

  void Receive(void* data, size_t size_bytes, int peer) const {
    std::unique_lock lock(world->mutex);
    std::deque<std::string>& box = world->mail[{peer, rank}];
    world->changed.wait(lock, [&] { return !box.empty(); });
    CHECK_EQ(box.front().size(), size_bytes);
    box.front().copy(static_cast<char*>(data), size_bytes);
    box.pop_front();
  }

  std::shared_ptr<World> world;
  int ranks;
  int rank;
  // Whether its last call has not yet been seen to end.
  bool is_busy = true;
};

struct UniqueId {
  std::array<int32_t, 32> words;
};

struct Config {
  size_t size;
  unsigned magic;
  unsigned version;
  int blocking;
};

// All that a group sends goes before all that it receives.
struct Group {
  bool is_open = false;
  Comm* comm = nullptr;
  CUstream stream = nullptr;
  std::vector<std::function<void()>> sends, receives;
};
thread_local Group group;

int Add(Comm* comm, CUstream stream, std::function<void()> send,
        std::function<void()> receive) {
  CHECK(group.is_open && !comm->is_busy);
  group.comm = comm;
  group.stream = stream;
  if (send) group.sends.push_back(std::move(send));
  if (receive) group.receives.push_back(std::move(receive));
  return 0;
}

// Of u8, s32 and f32.
size_t Bytes(size_t count, int type) {
  CHECK(type == 1 || type == 2 || type == 7);
  return type == 1 ? count : 4 * count;
}

template <typename T>
void ReduceInto(void* to, size_t count, int op, const Comm& comm) {
  std::vector<T> total(count), next(count);
  comm.Receive(total.data(), count * sizeof(T), 0);
  for (int peer = 1; peer < comm.ranks; ++peer) {
    comm.Receive(next.data(), count * sizeof(T), peer);
    std::ranges::transform(total, next, total.begin(), [&](T a, T b) -> T {
      return op == 0   ? a + b
             : op == 1 ? a * b
             : op == 2 ? std::max(a, b)
                       : std::min(a, b);
    });
  }
  std::memcpy(to, total.data(), count * sizeof(T));
}

// Each rank gets `count` elements, from `stride` further on than the last.
int Reduce(const char* from, void* to, size_t count, size_t stride, int type,
           int op, Comm* comm, CUstream stream) {
  auto send = [=] {
    for (int peer = 0; peer < comm->ranks; ++peer)
      comm->Send(from + Bytes(peer * stride, type), Bytes(count, type), peer);
  };
  auto* reduce = type == 1   ? ReduceInto<uint8_t>
                 : type == 2 ? ReduceInto<int32_t>
                             : ReduceInto<float>;
  return Add(comm, stream, send, [=] { reduce(to, count, op, *comm); });
}

}  // namespace

extern "C" {

FakeNccl* KilnFakeNccl() {
  static FakeNccl state;
  return &state;
}

const char* ncclGetErrorString(int result) {
  return result == 6 ? "remote process exited" : "an error";
}

int ncclGetUniqueId(UniqueId* id) {
  static std::atomic<int32_t> count = 0;
  id->words.fill(++count);
  return 0;
}

int ncclCommInitRankConfig(Comm** comm, int ranks, UniqueId id, int rank,
                           const Config* config) {
  CHECK(config->size >= sizeof(Config) && config->magic == 0xCAFEBEEF &&
        config->version >= 21400 && config->blocking == 0);
  CHECK(id.words[0] > 0 && id.words[0] == id.words.back());
  static std::mutex mutex;
  static auto* const worlds = new std::map<int32_t, std::shared_ptr<World>>;
  const std::lock_guard lock(mutex);
  std::shared_ptr<World>& world = (*worlds)[id.words[0]];
  if (!world) world = std::make_shared<World>();
  const std::lock_guard world_lock(world->mutex);
  ++world->joined;
  *comm = new Comm{world, ranks, rank};
  ++KilnFakeNccl()->communicators_made;
  ++KilnFakeNccl()->communicators_alive;
  return kInProgress;
}

int ncclCommGetAsyncError(Comm* comm, int* state) {
  const std::lock_guard lock(comm->world->mutex);
  comm->is_busy = comm->world->joined < comm->ranks;
  *state = comm->is_busy ? kInProgress : KilnFakeNccl()->async_error.load();
  return 0;
}

int ncclCommDestroy(Comm* comm) {
  delete comm;
  --KilnFakeNccl()->communicators_alive;
  return 0;
}

int ncclCommAbort(Comm* comm) {
  ncclCommDestroy(comm);
  ++KilnFakeNccl()->aborts;
  return 0;
}

int ncclGroupStart() {
  group = {.is_open = true};
  return 0;
}

int ncclGroupEnd() {
  const Group ended = std::exchange(group, {});
  if (ended.comm == nullptr) return 0;
  ++KilnFakeNccl()->groups;
  ended.comm->is_busy = true;
  auto run = [ended] {
    for (const auto& send : ended.sends) send();
    for (const auto& receive : ended.receives) receive();
  };
  auto* enqueue =
      DriverSymbol<decltype(KilnEnqueueFakeWork)>("KilnEnqueueFakeWork");
  const bool stalls = KilnFakeNccl()->stalls;
  if (ended.comm->ranks == 1 && !stalls) {
    CHECK_EQ(enqueue(ended.stream, run), CUDA_SUCCESS);
    return kInProgress;
  }
  CHECK_EQ(DriverSymbol<decltype(KilnAwaitFakeWork)>("KilnAwaitFakeWork")(
               ended.stream),
           CUDA_SUCCESS);
  if (!stalls) run();
  return kInProgress;
}

int ncclSend(const void* from, size_t count, int type, int peer, Comm* comm,
             CUstream stream) {
  return Add(
      comm, stream, [=] { comm->Send(from, Bytes(count, type), peer); },
      nullptr);
}

int ncclRecv(void* to, size_t count, int type, int peer, Comm* comm,
             CUstream stream) {
  return Add(comm, stream, nullptr,
             [=] { comm->Receive(to, Bytes(count, type), peer); });
}

int ncclAllGather(const void* from, char* to, size_t count, int type,
                  Comm* comm, CUstream stream) {
  for (int peer = 0; peer < comm->ranks; ++peer) {
    ncclSend(from, count, type, peer, comm, stream);
    ncclRecv(to + Bytes(peer * count, type), count, type, peer, comm, stream);
  }
  return 0;
}

int ncclBroadcast(const void* from, void* to, size_t count, int type, int root,
                  Comm* comm, CUstream stream) {
  for (int peer = 0; peer < comm->ranks && comm->rank == root; ++peer)
    ncclSend(from, count, type, peer, comm, stream);
  return ncclRecv(to, count, type, root, comm, stream);
}

int ncclAllReduce(const char* from, void* to, size_t count, int type, int op,
                  Comm* comm, CUstream stream) {
  return Reduce(from, to, count, 0, type, op, comm, stream);
}

int ncclReduceScatter(const char* from, void* to, size_t count, int type,
                      int op, Comm* comm, CUstream stream) {
  return Reduce(from, to, count, count, type, op, comm, stream);
}

}  // extern "C"

}  // namespace kiln::cuda
