#include "backend/compile_kernels.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "backend/version.h"
#include "base/status.h"
#include "dialects/kernel/kernel_dialect.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/BLAKE3.h"
#include "llvm/Support/raw_ostream.h"
#include "lowering/nvvm/pipeline.h"
#include "lowering/passes.h"
#include "lowering/pipeline.h"
#include "lowering/ptx/assemble_ptx.h"
#include "lowering/spirv/pipeline.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/IR/OperationSupport.h"
#include "mlir/IR/SymbolTable.h"
#include "mlir/IR/Threading.h"

namespace kiln {
namespace {

using ::mlir::func::FuncOp;

constexpr size_t kSymbolDigits = 16;

std::string Hash(std::string_view bytes) {
  return llvm::toHex(llvm::BLAKE3::hash(llvm::arrayRefFromStringRef(bytes)),
                     /*LowerCase=*/true);
}

// Replaces the function's name by one such as "fusion_5d41402abc4b2a76", and
// returns the whole hash. Locations are not printed.
std::string NameByContent(FuncOp function) {
  const llvm::StringRef kind =
      function.front().front().getName().stripDialect();
  function.setName(kind);
  std::string text;
  llvm::raw_string_ostream stream(text);
  function->print(stream,
                  mlir::OpPrintingFlags().printGenericOpForm().useLocalScope());
  std::string hash = Hash(text);
  function.setName(
      absl::StrCat(kind.str(), "_", hash.substr(0, kSymbolDigits)));
  return hash;
}

// What a kernel depends on besides its function. Options and the rest of the
// device have had their say before LHLO.
std::string DescribeToolchain(const DeviceSpec& device) {
  return absl::StrCat(BuildId(), " ", device.name, " ", device.ptx_version, " ",
                      device.vector_bytes);
}

Dim3 ToDim3(mlir::gpu::KernelDim3 dims) {
  auto extent = [](mlir::Value value) {
    return value.getDefiningOp<mlir::arith::ConstantIndexOp>().value();
  };
  return {extent(dims.x), extent(dims.y), extent(dims.z)};
}

// All but the images, and the values of the scalars.
CompiledKernel ReadLaunch(FuncOp lowered) {
  mlir::gpu::LaunchFuncOp launch =
      *lowered.getOps<mlir::gpu::LaunchFuncOp>().begin();
  CompiledKernel compiled = {
      .kernel = {.name = launch.getKernelName().str(),
                 .grid = ToDim3(launch.getGridSizeOperandValues()),
                 .block = ToDim3(launch.getBlockSizeOperandValues())}};
  if (auto blocks = lowered->getAttrOfType<mlir::IntegerAttr>(
          kernel::kClusterBlocksAttr)) {
    compiled.kernel.cluster_blocks = blocks.getInt();
  }
  compiled.arguments.reserve(launch.getNumKernelOperands());
  for (mlir::Value operand : launch.getKernelOperands()) {
    if (auto buffer = mlir::dyn_cast<mlir::BlockArgument>(operand)) {
      compiled.arguments.push_back(buffer.getArgNumber());
    } else {
      compiled.kernel.scalars.push_back(0);
    }
  }
  compiled.kernel.argument_count = std::ssize(compiled.arguments);
  return compiled;
}

absl::Status AddCudaImages(Kernel& kernel, mlir::ModuleOp code,
                           const DeviceSpec& device) {
  KILN_ASSIGN_OR_RETURN(PtxKernel ptx, TranslateToPtx(code, device));
  KILN_ASSIGN_OR_RETURN(Cubin cubin, AssemblePtx(ptx.ptx, device));
  kernel.static_shared_bytes = ptx.static_shared_bytes;
  kernel.dynamic_shared_bytes = ptx.dynamic_shared_bytes;
  kernel.registers = cubin.registers;
  kernel.spill_bytes = cubin.spill_store_bytes;
  kernel.cubin = std::move(cubin.bytes);
  kernel.ptx = std::move(ptx.ptx);
  kernel.bitcode = std::move(ptx.bitcode);
  return absl::OkStatus();
}

absl::Status AddSpirvImage(Kernel& kernel, mlir::Operation* code) {
  KILN_ASSIGN_OR_RETURN(SpirvKernel spirv, SerializeSpirv(code));
  kernel.static_shared_bytes = spirv.shared_bytes;
  kernel.spirv = std::move(spirv.binary);
  kernel.bindings = std::move(spirv.bindings);
  return absl::OkStatus();
}

// Runs `add` on each kernel, and on the op of its name in `code`.
absl::Status AddImages(
    mlir::ModuleOp code, llvm::ArrayRef<ProgramKernel*> kernels,
    llvm::function_ref<absl::Status(Kernel&, mlir::Operation*)> add) {
  const mlir::SymbolTable symbols(code);
  std::vector<absl::Status> outcomes(kernels.size());
  mlir::parallelFor(code.getContext(), 0, kernels.size(), [&](size_t i) {
    Kernel& kernel = kernels[i]->compiled.kernel;
    outcomes[i] =
        WithContext(add(kernel, symbols.lookup(kernel.name)), kernels[i]->name);
  });
  absl::Status status;
  for (const absl::Status& outcome : outcomes) status.Update(outcome);
  return status;
}

// Compiles the functions of `batch` into `kernels`, which has one for each.
absl::Status CompileBatch(mlir::ModuleOp batch, const DeviceSpec& device,
                          llvm::ArrayRef<ProgramKernel*> kernels) {
  // For one kernel, threads would only add their start and their locks.
  if (kernels.size() > 1) batch.getContext()->enableMultithreading();
  KILN_RETURN_IF_ERROR(LowerOutlinedKernelsToGpu(batch, device));
  for (auto [kernel, function] :
       llvm::zip_equal(kernels, batch.getOps<FuncOp>())) {
    kernel->compiled = ReadLaunch(function);
  }
  if (device.api == DeviceApi::kVulkan) {
    KILN_RETURN_IF_ERROR(LowerKernelBodiesToSpirv(batch, device));
    return AddImages(batch, kernels, AddSpirvImage);
  }
  KILN_RETURN_IF_ERROR(LowerKernelBodiesToNvvm(batch, device));
  return AddImages(*ExtractKernelModule(batch), kernels,
                   [&](Kernel& kernel, mlir::Operation* code) {
                     return AddCudaImages(
                         kernel, mlir::cast<mlir::ModuleOp>(code), device);
                   });
}

absl::Status CheckBufferSizes(FuncOp function, const DeviceSpec& device) {
  for (const mlir::Type type : function.getArgumentTypes()) {
    auto buffer = mlir::cast<mlir::MemRefType>(type);
    if (!buffer.hasStaticShape()) continue;
    const int64_t size_bytes =
        buffer.getNumElements() * (buffer.getElementTypeBitWidth() / 8);
    if (size_bytes <= device.max_buffer_bytes) continue;
    return ResourceExhausted(
        "%s has an array of %d bytes; the limit on %s is %d",
        function.getName().str(), size_bytes, device.name,
        device.max_buffer_bytes);
  }
  return absl::OkStatus();
}

// Null unless the function's kernel is a shared one.
mlir::func::CallOp SharedCallIn(FuncOp function) {
  auto calls = function.getOps<mlir::func::CallOp>();
  return calls.empty() ? nullptr : *calls.begin();
}

absl::StatusOr<std::vector<ProgramKernel>> CompileFunctions(
    llvm::ArrayRef<FuncOp> functions, mlir::Location location,
    const DeviceSpec& device, KernelCache& cache,
    const std::string& cache_folder) {
  const std::string toolchain = DescribeToolchain(device);
  std::vector<ProgramKernel> kernels(functions.size());

  const mlir::OwningOpRef<mlir::ModuleOp> batch =
      mlir::ModuleOp::create(location);
  std::vector<ProgramKernel*> missing;
  std::vector<std::string> missing_keys;
  for (size_t i = 0; i < kernels.size(); ++i) {
    FuncOp function = functions[i];
    ProgramKernel& kernel = kernels[i];
    kernel.name = function.getName();
    mlir::OwningOpRef<FuncOp> copy = function.clone();
    std::string key = Hash(NameByContent(*copy) + toolchain);
    if (std::optional<CompiledKernel> found = cache.Find(key, cache_folder)) {
      kernel.compiled = *std::move(found);
      kernel.was_cached = true;
    } else {
      batch.get().push_back(copy.release());
      missing.push_back(&kernel);
      missing_keys.push_back(std::move(key));
    }
  }
  if (missing.empty()) return kernels;

  KILN_RETURN_IF_ERROR(CompileBatch(*batch, device, missing));
  for (auto [key, kernel] : llvm::zip_equal(missing_keys, missing)) {
    cache.Insert(key, kernel->compiled, cache_folder);
  }
  return kernels;
}

}  // namespace

absl::StatusOr<std::vector<ProgramKernel>> CompileKernels(
    mlir::ModuleOp module, const DeviceSpec& device, KernelCache& cache,
    const std::string& cache_folder) {
  std::vector<FuncOp> bodies, callers;
  for (FuncOp function : module.getOps<FuncOp>()) {
    if (!function.isPrivate()) continue;
    KILN_RETURN_IF_ERROR(CheckBufferSizes(function, device));
    (SharedCallIn(function) ? callers : bodies).push_back(function);
  }
  KILN_ASSIGN_OR_RETURN(
      std::vector<ProgramKernel> kernels,
      CompileFunctions(bodies, module.getLoc(), device, cache, cache_folder));

  llvm::DenseMap<llvm::StringRef, size_t> numbers;
  for (FuncOp body : bodies)
    numbers.try_emplace(body.getName(), numbers.size());
  llvm::StringSet<> shared;
  for (FuncOp caller : callers) {
    mlir::func::CallOp call = SharedCallIn(caller);
    shared.insert(call.getCallee());
    ProgramKernel member = kernels[numbers.at(call.getCallee())];
    member.name = caller.getName();
    Kernel& kernel = member.compiled.kernel;
    kernel.grid.x =
        call->getAttrOfType<mlir::IntegerAttr>(kBlocksAttr).getInt();
    std::copy_n(call->getAttrOfType<mlir::DenseI64ArrayAttr>(kScalarsAttr)
                    .asArrayRef()
                    .begin(),
                kernel.scalars.size(), kernel.scalars.begin());
    kernels.push_back(std::move(member));
  }
  std::erase_if(kernels, [&](const ProgramKernel& kernel) {
    return shared.contains(kernel.name);
  });
  return kernels;
}

}  // namespace kiln
