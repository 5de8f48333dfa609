// The entry points of the fake driver; see fake_cuda.h.

#include <cuda.h>
#include <cudaTypedefs.h>

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <sstream>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "runtime/cuda/testing/fake_cuda.h"
#include "runtime/cuda/testing/fake_entry.h"
#include "runtime/cuda/testing/fake_machine.h"

namespace kiln::cuda::fake_driver {
namespace {

// Devices and contexts.

CUresult GetErrorName(CUresult error, const char** name) {
  *name = nullptr;
#define KILN_NAME(code) \
  if (error == (code)) *name = #code
  KILN_NAME(CUDA_ERROR_OUT_OF_MEMORY);
  KILN_NAME(CUDA_ERROR_NO_DEVICE);
  KILN_NAME(CUDA_ERROR_INVALID_HANDLE);
  KILN_NAME(CUDA_ERROR_INVALID_PTX);
  KILN_NAME(CUDA_ERROR_NOT_FOUND);
  KILN_NAME(CUDA_ERROR_ILLEGAL_ADDRESS);
#undef KILN_NAME
  return *name ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult GetErrorString(CUresult error, const char** text) {
  return GetErrorName(error, text);
}

CUresult Init(unsigned flags) {
  if (flags != 0) return machine.Violation("flags must be 0");
  machine.initialized = !machine.gpus.empty();
  return machine.initialized ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult DriverGetVersion(int* version) {
  *version = machine.version;
  return CUDA_SUCCESS;
}

CUresult DeviceGetCount(int* count) {
  *count = static_cast<int>(machine.gpus.size());
  return CUDA_SUCCESS;
}

CUresult DeviceGet(CUdevice* device, int ordinal) {
  if (ordinal >= machine.gpus.size()) return CUDA_ERROR_INVALID_DEVICE;
  *device = ordinal;
  return CUDA_SUCCESS;
}

CUresult DeviceGetName(char* name, int length, CUdevice device) {
  std::snprintf(name, length, "Fake GPU %d", device);
  return CUDA_SUCCESS;
}

CUresult DeviceGetAttribute(int* value, CUdevice_attribute attribute,
                            CUdevice device) {
  const FakeGpu& gpu = machine.gpus.at(device);
  const std::map<CUdevice_attribute, int> values = {
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
       gpu.compute_capability / 10},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
       gpu.compute_capability % 10},
      {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, kFakeCoreCount},
      {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, 2048},
      {CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR, 32},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN,
       gpu.shared_bytes_per_block},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR,
       gpu.shared_bytes_per_block + 1024},
      {CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, gpu.cache_bytes},
      // Four bytes on each edge of the clock, which is in kHz.
      {CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH, 32},
      {CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE,
       static_cast<int>(kFakeBytesPerSecond / 8e3)},
  };
  if (!values.contains(attribute)) return CUDA_ERROR_INVALID_VALUE;
  *value = values.at(attribute);
  return CUDA_SUCCESS;
}

CUresult DeviceTotalMem(size_t* bytes, CUdevice device) {
  *bytes = machine.gpus.at(device).memory_bytes;
  return CUDA_SUCCESS;
}

constexpr Id kNullStream = 0;

CUresult DevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  const FakeMachine::ContextId id = device + 1;
  if (machine.has_null_stream)
    machine.objects.insert({kNullStream, {id, Stream{}}});
  ++machine.contexts[id].references;
  *context = std::bit_cast<CUcontext>(id);
  return CUDA_SUCCESS;
}

CUresult DevicePrimaryCtxRelease(CUdevice device) {
  int& references = machine.contexts[device + 1].references;
  if (references == 0) return machine.Violation("it is not retained");
  if (--references == 0) machine.objects.erase(kNullStream);
  return CUDA_SUCCESS;
}

CUresult CtxSetCurrent(CUcontext context) {
  current = IdOf(context);
  return CUDA_SUCCESS;
}

CUresult CtxSynchronize() {
  for (const auto& [id, object] : machine.objects) {
    if (object.context == current &&
        std::holds_alternative<Stream>(object.state)) {
      machine.Drain(id);
    }
  }
  return Fault();
}

// Memory.

CUresult MemAlloc(CUdeviceptr* address, size_t size_bytes) {
  if (size_bytes == 0) return machine.Violation("the size is 0");
  auto& allocated_bytes = machine.contexts[current].allocated_bytes;
  if (size_bytes > CurrentGpu().memory_bytes - allocated_bytes) {
    return CUDA_ERROR_OUT_OF_MEMORY;
  }
  allocated_bytes += static_cast<int64_t>(size_bytes);
  *address = machine.Allocate(current, size_bytes, /*pinned=*/false);
  return CUDA_SUCCESS;
}

CUresult MemFree(CUdeviceptr address) {
  machine.contexts[current].allocated_bytes -=
      std::ssize(machine.MemoryAt(current, address, /*pinned=*/false));
  return Destroy<Memory>(address);
}

CUresult MemHostAlloc(void** address, size_t size_bytes, unsigned /*flags*/) {
  if (size_bytes == 0) return machine.Violation("the size is 0");
  *address = std::bit_cast<void*>(
      machine.Allocate(current, size_bytes, /*pinned=*/true));
  return CUDA_SUCCESS;
}

CUresult MemFreeHost(void* address) { return Destroy<Memory>(address); }

struct Side {
  Id address;
  bool on_host;
};

CUresult EnqueueCopy(Side to, Side from, size_t size_bytes, CUstream stream) {
  auto bytes_of = [size_bytes, context = current](Side side) {
    auto bytes = machine.MemoryAt(context, side.address, side.on_host);
    return bytes.first(bytes.size() < size_bytes ? 0 : size_bytes);
  };
  if (bytes_of(to).empty() || bytes_of(from).empty()) {
    return machine.Violation("the copy is empty, out of bounds or not pinned");
  }
  std::vector<std::byte> queued;
  if (from.on_host) queued.assign(bytes_of(from).begin(), bytes_of(from).end());
  auto run = [=, queued = std::move(queued)] {
    const auto source = bytes_of(from);
    const auto destination = bytes_of(to);
    if (source.empty() || destination.empty()) {
      return machine.Violation("a queued copy's memory was freed");
    }
    if (from.on_host &&
        std::memcmp(queued.data(), source.data(), size_bytes) != 0) {
      return machine.Violation("the host changed a queued copy's source");
    }
    std::ranges::copy(source, destination.begin());
    return CUDA_SUCCESS;
  };
  return machine.Enqueue(
      current, IdOf(stream),
      {.run = std::move(run),
       .seconds = 2 * static_cast<double>(size_bytes) / kFakeBytesPerSecond});
}

// From memory that is not pinned. It is done only once the null stream is.
CUresult MemcpyHtoD(CUdeviceptr to, const void* from, size_t size_bytes) {
  const auto destination = machine.MemoryAt(current, to, /*pinned=*/false);
  if (size_bytes == 0 || destination.size() < size_bytes)
    return machine.Violation("the copy is empty or out of bounds");
  const auto* first = static_cast<const std::byte*>(from);
  auto run = [=, staged = std::vector(first, first + size_bytes)] {
    std::ranges::copy(staged, destination.begin());
    return CUDA_SUCCESS;
  };
  return machine.Enqueue(current, kNullStream, {.run = std::move(run)});
}

CUresult MemcpyDtoH(void* to, CUdeviceptr from, size_t size_bytes) {
  const auto source = machine.MemoryAt(current, from, /*pinned=*/false);
  if (size_bytes == 0 || source.size() < size_bytes)
    return machine.Violation("the copy is empty or out of bounds");
  if (machine.has_null_stream) machine.Drain(kNullStream);
  std::memcpy(to, source.data(), size_bytes);
  return Fault();
}

CUresult MemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t size_bytes,
                         CUstream stream) {
  return EnqueueCopy({to, false}, {IdOf(from), true}, size_bytes, stream);
}

CUresult MemcpyDtoHAsync(void* to, CUdeviceptr from, size_t size_bytes,
                         CUstream stream) {
  return EnqueueCopy({IdOf(to), true}, {from, false}, size_bytes, stream);
}

CUresult MemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t size_bytes,
                         CUstream stream) {
  return EnqueueCopy({to, false}, {from, false}, size_bytes, stream);
}

CUresult CtxEnablePeerAccess(CUcontext peer, unsigned /*flags*/) {
  return IdOf(peer) == current ? machine.Violation("a context is its own peer")
                               : CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED;
}

CUresult MemcpyPeerAsync(CUdeviceptr to, CUcontext to_context, CUdeviceptr from,
                         CUcontext from_context, size_t size_bytes,
                         CUstream stream) {
  auto run = [=] {
    const auto source =
        machine.MemoryAt(IdOf(from_context), from, /*pinned=*/false);
    const auto destination =
        machine.MemoryAt(IdOf(to_context), to, /*pinned=*/false);
    if (std::min(source.size(), destination.size()) < size_bytes)
      return machine.Violation("a copy between contexts is out of bounds");
    std::ranges::copy(source.first(size_bytes), destination.begin());
    return CUDA_SUCCESS;
  };
  return machine.Enqueue(current, IdOf(stream), {.run = run});
}

// Streams and events.

CUresult StreamCreate(CUstream* stream, unsigned flags) {
  if (flags != CU_STREAM_NON_BLOCKING) {
    return machine.Violation("the stream would block on the null stream");
  }
  return Create(stream, Stream{});
}

CUresult StreamSynchronize(CUstream stream) {
  if (Find<Stream>(stream) == nullptr) return CUDA_ERROR_INVALID_HANDLE;
  machine.Drain(IdOf(stream));
  return Fault();
}

CUresult StreamDestroy(CUstream stream) {
  const Stream* state = Find<Stream>(stream);
  if (state == nullptr) return CUDA_ERROR_INVALID_HANDLE;
  if (!state->queue.empty()) machine.Violation("nothing can wait for its work");
  machine.Drain(IdOf(stream));
  return Destroy<Stream>(stream);
}

CUresult StreamWaitEvent(CUstream stream, CUevent event, unsigned /*flags*/) {
  const Event* state = Find<Event>(event);
  if (state == nullptr) return CUDA_ERROR_INVALID_HANDLE;
  return machine.Enqueue(current, IdOf(stream), {.waits_for = state->mark});
}

CUresult EventCreate(CUevent* event, unsigned flags) {
  return Create(event, Event{.timed = !(flags & CU_EVENT_DISABLE_TIMING)});
}

CUresult EventDestroy(CUevent event) { return Destroy<Event>(event); }

CUresult EventRecord(CUevent event, CUstream stream) {
  Event* state = Find<Event>(event);
  if (state == nullptr) return CUDA_ERROR_INVALID_HANDLE;
  state->mark = std::make_shared<FakeMachine::Mark>(IdOf(stream));
  return machine.Enqueue(current, IdOf(stream), {.reaches = state->mark});
}

// It runs nothing, so only a wait makes progress.
CUresult EventQuery(CUevent event) {
  const Event* state = Find<Event>(event);
  if (state == nullptr) return CUDA_ERROR_INVALID_HANDLE;
  return !state->mark || state->mark->reached ? CUDA_SUCCESS
                                              : CUDA_ERROR_NOT_READY;
}

CUresult EventSynchronize(CUevent event) {
  const Event* state = Find<Event>(event);
  if (state == nullptr) return CUDA_ERROR_INVALID_HANDLE;
  if (state->mark) machine.RunTo(*state->mark);
  return Fault();
}

CUresult EventElapsedTime(float* milliseconds, CUevent start, CUevent stop) {
  const Event* first = Find<Event>(start);
  const Event* last = Find<Event>(stop);
  for (const Event* event : {first, last}) {
    if (!event || !event->timed || !event->mark) {
      return CUDA_ERROR_INVALID_HANDLE;
    }
    if (!event->mark->reached) return CUDA_ERROR_NOT_READY;
  }
  *milliseconds =
      static_cast<float>((last->mark->seconds - first->mark->seconds) * 1e3);
  return CUDA_SUCCESS;
}

// Kernels.

CUresult ModuleLoadDataEx(CUmodule* module, const void* image,
                          unsigned option_count, CUjit_option* options,
                          void** values) {
  const std::string text = static_cast<const char*>(image);
  if (text.starts_with("\177ELF")) return Create(module, Module{});
  constexpr std::string_view kEntry = ".entry ";
  if (size_t at = text.find(kEntry); at != std::string::npos) {
    at += kEntry.size();
    return Create(module,
                  Module{.kernel = text.substr(at, text.find('(', at) - at),
                         .is_for_graphs = true});
  }
  std::string kind;
  int capability = 0;
  std::string kernel;
  std::istringstream(text) >> kind >> capability >> kernel;
  const int gpu = CurrentGpu().compute_capability;
  if (capability > gpu || (kind == "cubin" && capability / 10 != gpu / 10)) {
    return machine.Violation("the image is for another GPU",
                             CUDA_ERROR_NO_BINARY_FOR_GPU);
  }
  if (!machine.kernels.contains(kernel)) {
    std::map<CUjit_option, void*> given;
    for (unsigned i = 0; i < option_count; ++i) given[options[i]] = values[i];
    std::snprintf(static_cast<char*>(given[CU_JIT_ERROR_LOG_BUFFER]),
                  IdOf(given[CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES]),
                  "line 1: syntax error\n");
    return CUDA_ERROR_INVALID_PTX;
  }
  machine.loaded_images.push_back(text);
  return Create(module, Module{.kernel = kernel});
}

CUresult ModuleUnload(CUmodule module) { return Destroy<Module>(module); }

CUresult ModuleGetFunction(CUfunction* function, CUmodule module,
                           const char* name) {
  const Module* state = Find<Module>(module);
  if (state == nullptr) return CUDA_ERROR_INVALID_HANDLE;
  if (!state->kernel.empty() && state->kernel != name) {
    return CUDA_ERROR_NOT_FOUND;
  }
  *function = reinterpret_cast<CUfunction>(module);
  return CUDA_SUCCESS;
}

CUresult FuncSetAttribute(CUfunction function, CUfunction_attribute attribute,
                          int value) {
  Module* state = Find<Module>(function);
  if (state == nullptr) return CUDA_ERROR_INVALID_HANDLE;
  if (attribute == CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED) {
    state->max_cluster_blocks = value != 0 ? 16 : 8;
    return CUDA_SUCCESS;
  }
  if (attribute != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES ||
      value > CurrentGpu().shared_bytes_per_block) {
    return machine.Violation("a bad attribute or value");
  }
  state->max_dynamic_shared_bytes = value;
  return CUDA_SUCCESS;
}

bool IsWithinLimits(const CUlaunchConfig& config, const Module& module) {
  auto within = [](uint64_t value, uint64_t limit) {
    return value >= 1 && value <= limit;
  };
  for (const CUlaunchAttribute& attribute :
       std::span(config.attrs, config.numAttrs)) {
    const auto& [x, y, z] = attribute.value.clusterDim;
    if (attribute.id != CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION ||
        CurrentGpu().compute_capability < 90 ||
        !within(x, module.max_cluster_blocks) || y != 1 || z != 1 ||
        config.gridDimX % x != 0) {
      return false;
    }
  }
  return within(config.gridDimX, (1U << 31) - 1) &&
         within(config.gridDimY, 65535) && within(config.gridDimZ, 65535) &&
         within(config.blockDimZ, 64) &&
         within(
             uint64_t{config.blockDimX} * config.blockDimY * config.blockDimZ,
             1024) &&
         config.sharedMemBytes <= module.max_dynamic_shared_bytes;
}

CUresult LaunchKernelEx(const CUlaunchConfig* config, CUfunction function,
                        void** arguments, void** extra) {
  if (extra != nullptr) return machine.Violation("extra arguments");
  FakeMachine::Work work;
  const CUresult result = PrepareLaunch(*config, function, arguments, work);
  if (result != CUDA_SUCCESS) return result;
  return machine.Enqueue(current, IdOf(config->hStream), std::move(work));
}

EntryPoints AllEntryPoints() {
  EntryPoints all = {
      KILN_ENTRY(GetErrorName, 6000, kNothing),
      KILN_ENTRY(GetErrorString, 6000, kNothing),
      KILN_ENTRY(Init, 2000, kNothing),
      KILN_ENTRY(DriverGetVersion, 2020, kNothing),
      KILN_ENTRY(DeviceGetCount, 2000, kInit),
      KILN_ENTRY(DeviceGet, 2000, kInit),
      KILN_ENTRY(DeviceGetName, 2000, kInit),
      KILN_ENTRY(DeviceGetAttribute, 2000, kInit),
      KILN_ENTRY(DeviceTotalMem, 3020, kInit),
      KILN_ENTRY(DevicePrimaryCtxRetain, 7000, kInit),
      KILN_ENTRY(DevicePrimaryCtxRelease, 11000, kInit),
      KILN_ENTRY(CtxSetCurrent, 4000, kInit),
      KILN_ENTRY(CtxSynchronize, 2000, kContext),
      KILN_ENTRY(MemAlloc, 3020, kHealthyContext),
      KILN_ENTRY(MemFree, 3020, kContext),
      KILN_ENTRY(MemHostAlloc, 2020, kHealthyContext),
      KILN_ENTRY(MemFreeHost, 2000, kContext),
      KILN_ENTRY(MemcpyHtoD, 3020, kHealthyContext),
      KILN_ENTRY(MemcpyDtoH, 3020, kHealthyContext),
      KILN_ENTRY(MemcpyHtoDAsync, 3020, kHealthyContext),
      KILN_ENTRY(MemcpyDtoHAsync, 3020, kHealthyContext),
      KILN_ENTRY(CtxEnablePeerAccess, 4000, kHealthyContext),
      KILN_ENTRY(MemcpyPeerAsync, 4000, kHealthyContext),
      KILN_ENTRY(MemcpyDtoDAsync, 3020, kHealthyContext),
      KILN_ENTRY(StreamCreate, 2000, kHealthyContext),
      KILN_ENTRY(StreamDestroy, 4000, kContext),
      KILN_ENTRY(StreamSynchronize, 2000, kContext),
      KILN_ENTRY(StreamWaitEvent, 3020, kHealthyContext),
      KILN_ENTRY(EventCreate, 2000, kHealthyContext),
      KILN_ENTRY(EventDestroy, 4000, kContext),
      KILN_ENTRY(EventRecord, 2000, kHealthyContext),
      KILN_ENTRY(EventQuery, 2000, kHealthyContext),
      KILN_ENTRY(EventSynchronize, 2000, kHealthyContext),
      KILN_ENTRY(EventElapsedTime, 2000, kHealthyContext),
      KILN_ENTRY(ModuleLoadDataEx, 2010, kHealthyContext),
      KILN_ENTRY(ModuleUnload, 2000, kContext),
      KILN_ENTRY(ModuleGetFunction, 2000, kHealthyContext),
      KILN_ENTRY(FuncSetAttribute, 9000, kHealthyContext),
      KILN_ENTRY(LaunchKernelEx, 11060, kHealthyContext),
  };
  all.merge(GraphEntryPoints());
  return all;
}

}  // namespace

CUresult PrepareLaunch(const CUlaunchConfig& config, CUfunction function,
                       void** arguments, FakeMachine::Work& work) {
  const Module* module = Find<Module>(function);
  if (module == nullptr) return CUDA_ERROR_INVALID_HANDLE;
  if (!IsWithinLimits(config, *module))
    return machine.Violation("a bad launch configuration");
  if (module->is_for_graphs) {
    work = RunGraphKernel(module->kernel, config, arguments);
    return CUDA_SUCCESS;
  }
  const FakeKernel kernel = module->kernel.empty()
                                ? FakeKernel{.seconds = 1e-6}
                                : machine.kernels.at(module->kernel);
  std::vector<CUdeviceptr> addresses(kernel.argument_count);
  for (size_t i = 0; i < addresses.size(); ++i) {
    addresses[i] = *static_cast<CUdeviceptr*>(arguments[i]);
  }
  std::vector<int64_t> scalars(kernel.scalar_count);
  for (size_t i = 0; i < scalars.size(); ++i) {
    scalars[i] = *static_cast<int64_t*>(arguments[addresses.size() + i]);
  }
  auto run = [=, context = current] {
    if (!machine.Find<Module>(context, IdOf(function))) {
      return CUDA_ERROR_ILLEGAL_INSTRUCTION;
    }
    machine.scalars.insert(machine.scalars.end(), scalars.begin(),
                           scalars.end());
    std::vector<std::span<std::byte>> memory(addresses.size());
    for (size_t i = 0; i < addresses.size(); ++i) {
      memory[i] = machine.MemoryAt(context, addresses[i], /*pinned=*/false);
    }
    return kernel.run ? kernel.run(memory) : CUDA_SUCCESS;
  };
  work = {.run = run, .seconds = kernel.seconds};
  return CUDA_SUCCESS;
}

extern "C" CUresult cuGetProcAddress_v2(const char* name, void** address,
                                        int version, cuuint64_t /*flags*/,
                                        CUdriverProcAddressQueryResult*) {
  static const auto* const kEntryPoints = new auto(AllEntryPoints());
  std::lock_guard lock(mutex);
  machine.function = name;
  *address = nullptr;
  if (version > machine.version) return CUDA_ERROR_INVALID_VALUE;
  const auto it = kEntryPoints->find(name);
  if (it == kEntryPoints->end() || machine.missing_function == name) {
    return CUDA_SUCCESS;
  }
  if (version != it->second.version) {
    return machine.Violation("that version may have another signature");
  }
  *address = it->second.address;
  return CUDA_SUCCESS;
}

extern "C" FakeCuda* KilnFakeCuda() { return &machine; }

extern "C" CUresult KilnEnqueueFakeWork(CUstream stream,
                                        const std::function<void()>& work) {
  std::lock_guard lock(mutex);
  machine.function = "a library";
  auto run = [work] {
    work();
    return CUDA_SUCCESS;
  };
  return machine.Enqueue(current, IdOf(stream), {.run = run, .seconds = 1e-4});
}

extern "C" CUresult KilnAwaitFakeWork(CUstream stream) {
  std::lock_guard lock(mutex);
  machine.function = "a library";
  return StreamSynchronize(stream);
}

extern "C" void KilnFindFakeMemory(const void* address,
                                   std::span<std::byte>* memory) {
  *memory = machine.MemoryAt(current, IdOf(address), /*pinned=*/false);
}

extern "C" void KilnResetFakeCuda(std::vector<std::string>* violations) {
  machine.function = "at the end";
  if (!machine.objects.empty()) {
    machine.Violation(std::to_string(machine.objects.size()) + " leaks");
  }
  for (const auto& [id, context] : machine.contexts) {
    if (context.references > 0) machine.Violation("a context is retained");
  }
  *violations = std::move(machine.violations);
  machine = {};
  current = 0;
}

}  // namespace kiln::cuda::fake_driver
