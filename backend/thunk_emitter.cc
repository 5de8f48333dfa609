#include "backend/thunk_emitter.h"

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "dialects/lhlo/lhlo_dialect.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/iterator.h"
#include "lowering/passes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/SymbolTable.h"

namespace kiln {
namespace {

using ::kiln::lhlo::LhloDialect;
using ::mlir::func::FuncOp;

int64_t SizeBytes(mlir::Value buffer) {
  auto type = mlir::cast<mlir::MemRefType>(buffer.getType());
  return type.getNumElements() * (type.getElementTypeBitWidth() / 8);
}

int64_t SizeBytes(mlir::OperandRange buffers) {
  int64_t total = 0;
  for (mlir::Value buffer : buffers) total += SizeBytes(buffer);
  return total;
}

int64_t ConstantOf(mlir::Value value) {
  return value.getDefiningOp<mlir::arith::ConstantIndexOp>().value();
}

unsigned ArgumentNumber(mlir::Value value) {
  return mlir::cast<mlir::BlockArgument>(value).getArgNumber();
}

BufferSlice SliceOf(mlir::Value buffer) {
  auto view = buffer.getDefiningOp<mlir::memref::ViewOp>();
  return {ArgumentNumber(view.getSource()), ConstantOf(view.getByteShift()),
          SizeBytes(buffer)};
}

std::string NameOf(mlir::Operation* op) {
  auto location = mlir::dyn_cast<mlir::NameLoc>(op->getLoc());
  return location ? location.getName().str()
                  : op->getName().getStringRef().str();
}

std::vector<std::byte> BytesOf(mlir::memref::GlobalOp global,
                               int64_t size_bytes) {
  // A splat keeps one element.
  const llvm::ArrayRef<char> raw =
      mlir::cast<mlir::DenseElementsAttr>(global.getInitialValueAttr())
          .getRawData();
  const auto* first = reinterpret_cast<const std::byte*>(raw.data());
  std::vector<std::byte> bytes;
  bytes.reserve(size_bytes);
  while (bytes.size() < size_bytes)
    bytes.insert(bytes.end(), first, first + raw.size());
  return bytes;
}

Allocation AllocationOf(FuncOp main, unsigned argument,
                        mlir::SymbolTable& symbols) {
  auto number = [&](llvm::StringRef tag) -> std::optional<int64_t> {
    auto attr = main.getArgAttrOfType<mlir::IntegerAttr>(argument, tag);
    return attr ? std::optional(attr.getInt()) : std::nullopt;
  };
  Allocation allocation{.size_bytes = SizeBytes(main.getArgument(argument)),
                        .parameter = number(LhloDialect::kParameterAttr),
                        .result = number(LhloDialect::kOutputAttr)};
  if (auto name = main.getArgAttrOfType<mlir::FlatSymbolRefAttr>(
          argument, LhloDialect::kConstantAttr)) {
    allocation.constant =
        BytesOf(symbols.lookup<mlir::memref::GlobalOp>(name.getAttr()),
                allocation.size_bytes);
  }
  allocation.is_state =
      main.getArgAttr(argument, LhloDialect::kStateAttr) != nullptr;
  return allocation;
}

LibraryThunk LibraryThunkOf(mlir::Operation* op) {
  LibraryThunk thunk{.call = *lhlo::CallOf(op)};
  thunk.buffers.reserve(op->getNumOperands());
  for (mlir::Value buffer : op->getOperands()) {
    thunk.buffers.push_back(SliceOf(buffer));
  }
  return thunk;
}

Thunk ExternalThunkOf(lhlo::ExternalOp op) {
  std::vector<ArraySlice> inputs, outputs;
  for (auto [i, buffer] : llvm::enumerate(op->getOperands())) {
    const auto dims = mlir::cast<mlir::MemRefType>(buffer.getType()).getShape();
    (i < op.getInputs().size() ? inputs : outputs)
        .push_back({SliceOf(buffer), Shape(lhlo::ElementTypeOf(op, i),
                                           {dims.data(), dims.size()})});
  }
  if (mlir::isa<lhlo::CollectiveOp>(*op)) {
    return {NameOf(op), CollectiveThunk{*lhlo::CollectiveOf(op),
                                        std::move(inputs), std::move(outputs)}};
  }
  if (auto call = mlir::dyn_cast<lhlo::CustomCallOp>(*op)) {
    return {NameOf(op),
            CustomCallThunk{call.getTarget().str(), call.getConfig().str(),
                            std::move(inputs), std::move(outputs)}};
  }
  if (auto send = mlir::dyn_cast<lhlo::OutfeedOp>(*op)) {
    return {NameOf(op), TransferThunk{/*to_host=*/true, send.getChannel(),
                                      std::move(inputs)}};
  }
  return {NameOf(op),
          TransferThunk{/*to_host=*/false,
                        mlir::cast<lhlo::InfeedOp>(*op).getChannel(),
                        std::move(outputs)}};
}

// Makes the thunks of regions.
class SequenceEmitter {
 public:
  SequenceEmitter(const mlir::SymbolTable& symbols,
                  llvm::ArrayRef<ProgramKernel> kernels)
      : symbols_(symbols), kernels_(kernels) {
    for (auto [i, kernel] : llvm::enumerate(kernels)) {
      kernel_numbers_[kernel.name] = static_cast<int64_t>(i);
    }
  }

  std::vector<Thunk> Emit(mlir::Region& region) {
    std::vector<Thunk> thunks;
    for (mlir::Operation& op : region.front()) {
      if (auto copy = mlir::dyn_cast<lhlo::CopyOp>(op)) {
        thunks.push_back(
            {NameOf(&op), CopyThunk{SliceOf(copy.getSource()),
                                    SliceOf(copy.getDestination())}});
      }
      if (mlir::isa<lhlo::ReplicaIdOp, lhlo::PartitionIdOp>(op)) {
        thunks.push_back(
            {NameOf(&op), DeviceIdThunk{mlir::isa<lhlo::PartitionIdOp>(op),
                                        SliceOf(op.getOperand(0))}});
      }
      if (auto external = mlir::dyn_cast<lhlo::ExternalOp>(op)) {
        thunks.push_back(ExternalThunkOf(external));
      }
      if (auto call = mlir::dyn_cast<mlir::func::CallOp>(op)) {
        thunks.push_back({NameOf(call), EmitLaunch(call)});
      }
      if (mlir::isa<lhlo::LibraryOp>(op)) {
        thunks.push_back({NameOf(&op), LibraryThunkOf(&op)});
      }
      if (auto loop = mlir::dyn_cast<lhlo::WhileOp>(op)) {
        thunks.push_back({NameOf(loop), EmitWhile(loop)});
      }
      if (auto choice = mlir::dyn_cast<lhlo::CaseOp>(op)) {
        thunks.push_back({NameOf(choice), EmitCase(choice)});
      }
    }
    return thunks;
  }

 private:
  LaunchThunk EmitLaunch(mlir::func::CallOp call) {
    auto callee = symbols_.lookup<FuncOp>(call.getCallee());
    LaunchThunk thunk{.kernel = kernel_numbers_.at(call.getCallee())};
    for (const unsigned i : kernels_[thunk.kernel].compiled.arguments) {
      thunk.arguments.push_back(
          {.slice = SliceOf(call.getOperand(i)),
           .read = callee.getArgAttr(i, kReadsAttr) != nullptr,
           .written = callee.getArgAttr(i, kWritesAttr) != nullptr});
    }
    return thunk;
  }

  WhileThunk EmitWhile(lhlo::WhileOp loop) {
    WhileThunk thunk{.predicate = SliceOf(loop.getPredicate()),
                     .condition = Emit(loop.getCondition()),
                     .body = Emit(loop.getLoopBody())};
    if (const mlir::IntegerAttr trips = loop.getTripCountAttr()) {
      thunk.trip_count = trips.getInt();
    }
    return thunk;
  }

  ConditionalThunk EmitCase(lhlo::CaseOp choice) {
    ConditionalThunk thunk{.selector = SliceOf(choice.getSelector())};
    thunk.branches.reserve(choice->getNumRegions());
    for (mlir::Region& branch : choice.getBranches()) {
      thunk.branches.push_back(Emit(branch));
    }
    return thunk;
  }

  const mlir::SymbolTable& symbols_;
  llvm::ArrayRef<ProgramKernel> kernels_;
  llvm::DenseMap<llvm::StringRef, int64_t> kernel_numbers_;
};

std::string ToString(const SliceUse& use) {
  return absl::StrFormat("%s%s allocation %d [%d, %d)", use.read ? "r" : "-",
                         use.written ? "w" : "-", use.slice.allocation,
                         use.slice.offset_bytes,
                         use.slice.offset_bytes + use.slice.size_bytes);
}

void PrintSequence(const Executable& executable,
                   const std::vector<Thunk>& thunks, const std::string& indent,
                   std::string& text) {
  for (const Thunk& thunk : thunks) {
    text += indent;
    if (const auto* launch = std::get_if<LaunchThunk>(&thunk.op)) {
      const Kernel& kernel = executable.kernels[launch->kernel];
      absl::StrAppendFormat(
          &text, "%s: launch %s, %d blocks of %d threads%s%s\n", thunk.name,
          kernel.name, kernel.grid.count(), kernel.block.count(),
          kernel.scalars.empty() ? "" : ", with scalars ",
          absl::StrJoin(kernel.scalars, ", "));
    } else if (const auto* loop = std::get_if<WhileThunk>(&thunk.op)) {
      absl::StrAppendFormat(
          &text, "%s: while%s\n", thunk.name,
          loop->trip_count ? absl::StrFormat(", %d trips", *loop->trip_count)
                           : "");
    } else if (const auto* library = std::get_if<LibraryThunk>(&thunk.op)) {
      absl::StrAppendFormat(&text, "%s: %s\n", thunk.name,
                            library->call.ToString());
    } else if (const auto* call = std::get_if<CustomCallThunk>(&thunk.op)) {
      absl::StrAppendFormat(&text, "%s: custom call \"%s\"\n", thunk.name,
                            absl::CHexEscape(call->target));
    } else if (const auto* transfer = std::get_if<TransferThunk>(&thunk.op)) {
      absl::StrAppendFormat(&text, "%s: %s the host\n", thunk.name,
                            transfer->to_host ? "to" : "from");
    } else if (const auto* exchange = std::get_if<CollectiveThunk>(&thunk.op)) {
      absl::StrAppendFormat(&text, "%s: %s, in %d groups of %d\n", thunk.name,
                            exchange->collective.name(),
                            exchange->collective.groups.size(),
                            exchange->collective.group_size());
    } else if (const auto* id = std::get_if<DeviceIdThunk>(&thunk.op)) {
      absl::StrAppendFormat(&text, "%s: %s id\n", thunk.name,
                            id->of_partition ? "partition" : "replica");
    } else if (std::holds_alternative<ConditionalThunk>(thunk.op)) {
      absl::StrAppendFormat(&text, "%s: conditional\n", thunk.name);
    } else {
      absl::StrAppendFormat(&text, "%s: copy\n", thunk.name);
    }
    const std::vector<const std::vector<Thunk>*> inner = thunk.Sequences();
    for (size_t i = 0; i < inner.size(); ++i) {
      const std::string title = std::holds_alternative<WhileThunk>(thunk.op)
                                    ? (i == 0 ? "condition" : "body")
                                    : absl::StrFormat("branch %d", i);
      absl::StrAppendFormat(&text, "%s  %s:\n", indent, title);
      PrintSequence(executable, *inner[i], indent + "    ", text);
    }
    if (!inner.empty()) continue;
    for (const SliceUse& use : thunk.Uses()) {
      absl::StrAppendFormat(&text, "%s  %s\n", indent, ToString(use));
    }
  }
}

}  // namespace

CompileReport ReportOnLhlo(mlir::ModuleOp module) {
  CompileReport report;
  auto main = module.lookupSymbol<FuncOp>("main");
  for (mlir::BlockArgument argument : main.getArguments()) {
    report.device_bytes += SizeBytes(argument);
    if (main.getArgAttr(argument.getArgNumber(), LhloDialect::kTemporaryAttr)) {
      report.temp_bytes += SizeBytes(argument);
    }
  }
  // A condition, a body and each branch count once.
  std::vector<mlir::Operation*> steps;
  main.walk([&](mlir::Operation* op) {
    if (mlir::isa<FuncOp, lhlo::WhileOp, lhlo::CaseOp>(op->getParentOp())) {
      steps.push_back(op);
    }
  });
  for (mlir::Operation& op : llvm::make_pointee_range(steps)) {
    auto count = [&](int64_t bytes_read, int64_t bytes_written) {
      ++report.launches;
      report.thunk_bytes[NameOf(&op)] += bytes_read + bytes_written;
      report.bytes_read += bytes_read;
      report.bytes_written += bytes_written;
    };
    if (auto kernel = mlir::dyn_cast<lhlo::LaunchOp>(op)) {
      count(kernel.getBytesRead(), kernel.getBytesWritten());
    } else if (auto joint = mlir::dyn_cast<lhlo::JointOp>(op)) {
      count(joint.getBytesReadAttr().getInt(),
            joint.getBytesWrittenAttr().getInt());
    } else if (auto custom = mlir::dyn_cast<lhlo::CustomCallOp>(op)) {
      count(SizeBytes(custom.getInputs()), SizeBytes(custom.getOutputs()));
    } else if (mlir::isa<lhlo::LibraryOp>(op)) {
      const LibraryCall call = *lhlo::CallOf(&op);
      count(call.bytes_read(), call.bytes_written());
    } else if (auto copy = mlir::dyn_cast<lhlo::CopyOp>(op)) {
      count(SizeBytes(copy.getSource()), SizeBytes(copy.getDestination()));
    } else if (mlir::isa<lhlo::CollectiveOp>(op)) {
      const int64_t input_bytes =
          SizeBytes(mlir::cast<lhlo::ExternalOp>(op).getInputs());
      count(input_bytes, SizeBytes(op.getOperands()) - input_bytes);
      const Collective collective = *lhlo::CollectiveOf(&op);
      ++report.collectives;
      report.bytes_communicated +=
          BytesSent(collective.kind, collective.group_size(), input_bytes);
    }
  }
  return report;
}

Executable EmitThunks(mlir::ModuleOp module,
                      std::vector<ProgramKernel> kernels) {
  Executable executable;
  mlir::SymbolTable symbols(module);
  auto main = symbols.lookup<FuncOp>("main");
  for (unsigned i = 0; i < main.getNumArguments(); ++i) {
    executable.allocations.push_back(AllocationOf(main, i, symbols));
  }

  executable.thunks = SequenceEmitter(symbols, kernels).Emit(main.getBody());
  executable.kernels.reserve(kernels.size());
  for (ProgramKernel& kernel : kernels) {
    executable.kernels.push_back(std::move(kernel.compiled.kernel));
  }
  return executable;
}

std::string PrintThunks(const Executable& executable) {
  std::string text;
  PrintSequence(executable, executable.thunks, "", text);
  return text;
}

}  // namespace kiln
