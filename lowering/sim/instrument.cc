#include "lowering/sim/instrument.h"

#include <cstdint>
#include <functional>
#include <iterator>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/DiagnosticHandler.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/ReplaceConstant.h"
#include "llvm/Support/NVPTXAddrSpace.h"
#include "lowering/sim/emulate_calls.h"

namespace kiln::sim {
namespace {

// The product of the extents in the first of these attributes that the kernel
// has, or else 0.
int64_t StatedCount(const llvm::Function& kernel,
                    llvm::ArrayRef<llvm::StringRef> attributes) {
  for (llvm::StringRef name : attributes) {
    if (!kernel.hasFnAttribute(name)) continue;
    int64_t count = 1;
    for (llvm::StringRef text :
         llvm::split(kernel.getFnAttribute(name).getValueAsString(), ',')) {
      if (int64_t extent = 0; !text.getAsInteger(10, extent)) count *= extent;
    }
    return count;
  }
  return 0;
}

// What `instruction` does to memory, but for its size and place. To PTX, a
// volatile access is a relaxed atomic one.
Access Classify(const llvm::Instruction& instruction) {
  Access access = {
      .loads = !llvm::isa<llvm::StoreInst>(instruction),
      .stores = !llvm::isa<llvm::LoadInst>(instruction),
  };
  if (instruction.isAtomic()) {
    access.scope = ScopeOf(instruction);
  } else if (instruction.isVolatile()) {
    access.scope = Scope::kDevice;
  }
  // LLVM 21 emits every atomicrmw as relaxed, whatever its ordering says.
  const llvm::AtomicOrdering ordering =
      llvm::TypeSwitch<const llvm::Instruction*, llvm::AtomicOrdering>(
          &instruction)
          .Case<llvm::LoadInst, llvm::StoreInst>(
              [](const auto* op) { return op->getOrdering(); })
          .Case([](const llvm::AtomicCmpXchgInst* swap) {
            return swap->getSuccessOrdering();
          })
          .Default(llvm::AtomicOrdering::Monotonic);
  access.acquires = access.loads && llvm::isAcquireOrStronger(ordering);
  access.releases = access.stores && llvm::isReleaseOrStronger(ordering);
  access.polls = access.is_atomic() && !instruction.use_empty();
  return access;
}

// The objects that `pointer` may be derived from. Sets `is_remote` if it may
// have been mapped to another block on the way.
llvm::SmallVector<const llvm::Value*> Trace(const llvm::Value* pointer,
                                            bool& is_remote) {
  llvm::SmallVector<const llvm::Value*> nearest, objects;
  llvm::getUnderlyingObjects(pointer, nearest, /*LI=*/nullptr, /*MaxLookup=*/0);
  for (const llvm::Value* object : nearest) {
    const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(object);
    if (call != nullptr &&
        call->getCalledFunction()->getName().starts_with("llvm.nvvm.mapa")) {
      is_remote = true;
      llvm::getUnderlyingObjects(call->getArgOperand(0), objects,
                                 /*LI=*/nullptr, /*MaxLookup=*/0);
    } else {
      objects.push_back(object);
    }
  }
  llvm::erase_if(objects, llvm::IsaPred<llvm::UndefValue>);
  return objects;
}

class Instrumenter {
 public:
  explicit Instrumenter(llvm::Module& module)
      : module_(module), builder_(module.getContext()) {}

  absl::StatusOr<Program> Run(llvm::Function& kernel) && {
    program_.max_threads_per_block =
        StatedCount(kernel, {"nvvm.reqntid", "nvvm.maxntid"});
    program_.cluster_blocks = StatedCount(kernel, {"nvvm.cluster_dim"});
    KILN_RETURN_IF_ERROR(AddRegions(kernel));
    std::vector<llvm::Instruction*> instructions;
    for (llvm::Function& function : module_) {
      llvm::append_range(
          instructions, llvm::make_pointer_range(llvm::instructions(function)));
    }
    for (llvm::Instruction* instruction : instructions) {
      builder_.SetInsertPoint(instruction);
      KILN_RETURN_IF_ERROR(Rewrite(*instruction));
    }
    // Only now, because Rewrite traces pointers through calls and back to
    // these.
    KILN_RETURN_IF_ERROR(EmulateCalls(module_, program_));
    BindSharedVariables();
    for (llvm::Argument& argument : kernel.args()) Bind(argument);
    ReplaceByEntry(kernel);
    for (llvm::Function& function : module_) {
      if (function.isDeclaration()) continue;
      function.setAttributes(
          function.getAttributes().removeFnAttributes(module_.getContext()));
      function.setDoesNotThrow();
    }
    return std::move(program_);
  }

 private:
  void AddRegion(const llvm::Value& object, Region::Kind kind, std::string name,
                 uint64_t size_bytes, llvm::Align alignment) {
    regions_[&object] = static_cast<int32_t>(program_.regions.size());
    program_.regions.push_back({
        .kind = kind,
        .name = std::move(name),
        .size_bytes = static_cast<int64_t>(size_bytes),
        .alignment_bytes = static_cast<int64_t>(alignment.value()),
    });
  }

  absl::Status AddRegions(llvm::Function& kernel) {
    const llvm::DataLayout& layout = module_.getDataLayout();
    bool has_scalars = false;
    for (llvm::Argument& argument : kernel.args()) {
      const bool is_scalar = argument.getType()->isIntegerTy(64);
      if (!is_scalar && (!argument.getType()->isPointerTy() || has_scalars)) {
        return Unimplemented(
            "argument %d is not a pointer, or an i64 after the pointers",
            argument.getArgNo());
      }
      has_scalars = is_scalar;
      AddRegion(argument,
                is_scalar ? Region::Kind::kScalar : Region::Kind::kArgument,
                absl::StrCat("argument ", argument.getArgNo()), 0,
                argument.getParamAlign().valueOrOne());
      program_.regions.back().may_coincide = !argument.hasNoAliasAttr();
    }
    for (llvm::GlobalVariable& global : module_.globals()) {
      Region::Kind kind = Region::Kind::kPrivate;
      const char* description = "table";
      if (global.getAddressSpace() == llvm::NVPTXAS::ADDRESS_SPACE_SHARED) {
        kind = global.isDeclaration() ? Region::Kind::kDynamicShared
                                      : Region::Kind::kShared;
        description = "shared variable";
        shared_variables_.push_back(&global);
      }
      AddRegion(global, kind,
                absl::StrCat(description, " '", global.getName().str(), "'"),
                layout.getTypeAllocSize(global.getValueType()),
                layout.getPreferredAlign(&global));
    }
    for (llvm::Function& function : module_) {
      for (llvm::Instruction& instruction : llvm::instructions(function)) {
        auto* array = llvm::dyn_cast<llvm::AllocaInst>(&instruction);
        if (array == nullptr) continue;
        const std::optional<llvm::TypeSize> size =
            array->getAllocationSize(layout);
        if (!size || !array->isStaticAlloca()) {
          return Unimplemented("the simulator has no dynamic 'alloca'");
        }
        AddRegion(*array, Region::Kind::kPrivate, "a local array", *size,
                  array->getAlign());
      }
    }
    return absl::OkStatus();
  }

  absl::Status Rewrite(llvm::Instruction& instruction) {
    if (llvm::isa<llvm::LoadInst, llvm::StoreInst>(instruction)) {
      return CheckAccess(instruction,
                         llvm::getLoadStorePointerOperand(&instruction),
                         llvm::getLoadStoreType(&instruction),
                         llvm::getLoadStoreAlignment(&instruction));
    }
    if (auto* update = llvm::dyn_cast<llvm::AtomicRMWInst>(&instruction)) {
      return CheckAccess(*update, update->getPointerOperand(),
                         update->getType(), update->getAlign());
    }
    if (auto* swap = llvm::dyn_cast<llvm::AtomicCmpXchgInst>(&instruction)) {
      return CheckAccess(*swap, swap->getPointerOperand(),
                         swap->getNewValOperand()->getType(), swap->getAlign());
    }
    if (instruction.mayReadOrWriteMemory() &&
        !llvm::isa<llvm::CallInst, llvm::FenceInst>(instruction)) {
      return Unimplemented("the simulator has no '%s'",
                           instruction.getOpcodeName());
    }
    if (instruction.isIntDivRem()) GuardDivision(instruction);
    if (instruction.isShift()) ClampShift(instruction);
    if (llvm::isa<llvm::UnreachableInst>(instruction)) {
      builder_.CallHook(&Hooks::trap, {});
    }
    return absl::OkStatus();
  }

  absl::Status CheckAccess(llvm::Instruction& instruction, llvm::Value* pointer,
                           llvm::Type* type, llvm::Align alignment) {
    llvm::Value* address =
        builder_.CreatePtrToInt(pointer, builder_.getInt64Ty());
    Access access = Classify(instruction);
    access.size_bytes =
        static_cast<int64_t>(module_.getDataLayout().getTypeStoreSize(type));
    access.alignment_bytes = static_cast<int64_t>(alignment.value());
    const llvm::SmallVector<const llvm::Value*> objects =
        Trace(pointer, access.is_remote);
    for (const llvm::Value* object : objects) {
      const auto found = regions_.find(object);
      const bool is_private =
          found != regions_.end() &&
          program_.regions[found->second].kind == Region::Kind::kPrivate;
      if (found == regions_.end() || (is_private && objects.size() > 1)) {
        return Unimplemented(
            "the simulator cannot trace the pointer of a %s to arguments and "
            "shared variables, or to one local array or table",
            instruction.getOpcodeName());
      }
      if (is_private) {
        address = builder_.CreateSub(
            address, builder_.CreatePtrToInt(const_cast<llvm::Value*>(object),
                                             builder_.getInt64Ty()));
      } else if (access.is_atomic()) {
        program_.signals |=
            access.loads != access.stores || access.acquires || access.releases;
      }
      access.regions.push_back(found->second);
    }
    builder_.CallHook(&Hooks::access,
                      {builder_.Int32(program_.accesses.size()), address});
    program_.accesses.push_back(std::move(access));
    // It stays atomic, since blocks share the host's cores.
    if (instruction.isAtomic()) {
      llvm::setAtomicSyncScopeID(&instruction, llvm::SyncScope::System);
    }
    // An invariant load could move ahead of its check.
    instruction.dropUnknownNonDebugMetadata();
    return absl::OkStatus();
  }

  // Where x86 would trap, a GPU gives some value; here, that of dividing by 1.
  void GuardDivision(llvm::Instruction& division) {
    if (llvm::isSafeToSpeculativelyExecute(&division)) return;
    llvm::Type* type = division.getType();
    const auto equals = [&](llvm::Value* value, const llvm::APInt& constant) {
      return builder_.CreateICmpEQ(value,
                                   llvm::ConstantInt::get(type, constant));
    };
    const unsigned bits = type->getScalarSizeInBits();
    llvm::Value* dividend = builder_.CreateFreeze(division.getOperand(0));
    llvm::Value* divisor = builder_.CreateFreeze(division.getOperand(1));
    llvm::Value* traps = equals(divisor, llvm::APInt::getZero(bits));
    if (division.getOpcode() == llvm::Instruction::SDiv ||
        division.getOpcode() == llvm::Instruction::SRem) {
      llvm::Value* lowest =
          equals(dividend, llvm::APInt::getSignedMinValue(bits));
      llvm::Value* minus_one = equals(divisor, llvm::APInt::getAllOnes(bits));
      traps = builder_.CreateOr(traps, builder_.CreateAnd(lowest, minus_one));
    }
    division.setOperand(0, dividend);
    division.setOperand(
        1,
        builder_.CreateSelect(traps, llvm::ConstantInt::get(type, 1), divisor));
  }

  // Past the width, x86 wraps the amount while PTX shifts everything out. LLVM
  // leaves the case open, but libdevice's pow relies on PTX.
  void ClampShift(llvm::Instruction& shift) {
    llvm::Value* amount = shift.getOperand(1);
    if (llvm::isa<llvm::Constant>(amount)) return;
    llvm::Type* type = shift.getType();
    llvm::Value* value = shift.getOperand(0);
    llvm::Value* most =
        llvm::ConstantInt::get(type, type->getScalarSizeInBits() - 1);
    llvm::Value* too_far = builder_.CreateICmpUGT(amount, most);
    shift.setOperand(1, builder_.CreateSelect(too_far, most, amount));
    if (shift.getOpcode() != llvm::Instruction::AShr) {
      shift.setOperand(
          0, builder_.CreateSelect(too_far, llvm::Constant::getNullValue(type),
                                   value));
    }
  }

  // The table of regions, which each function asks for once.
  llvm::Instruction* TableOf(llvm::Function& function) {
    llvm::Instruction*& table = tables_[&function];
    if (table == nullptr) {
      builder_.SetInsertPointPastAllocas(&function);
      table = llvm::cast<llvm::Instruction>(builder_.CreateIntToPtr(
          builder_.CallHook(&Hooks::region_table, {}), builder_.getPtrTy()));
    }
    return table;
  }

  // Looks up an argument or a variable in each basic block that uses it, since
  // a thread may need few of hundreds. On x86-64 the GPU's address spaces all
  // mean plain memory.
  void Bind(llvm::Value& object) {
    llvm::DenseMap<llvm::BasicBlock*, llvm::Value*> addresses;
    for (llvm::Use& use : llvm::make_early_inc_range(object.uses())) {
      auto* user = llvm::dyn_cast<llvm::Instruction>(use.getUser());
      if (user == nullptr) continue;
      auto* phi = llvm::dyn_cast<llvm::PHINode>(user);
      llvm::BasicBlock* block =
          phi != nullptr ? phi->getIncomingBlock(use) : user->getParent();
      llvm::Value*& address = addresses[block];
      if (address == nullptr) {
        llvm::Instruction* table = TableOf(*block->getParent());
        builder_.SetInsertPoint(block, block->isEntryBlock()
                                           ? std::next(table->getIterator())
                                           : block->getFirstInsertionPt());
        address = builder_.CreateLoad(
            object.getType(),
            builder_.CreateConstGEP1_32(builder_.getInt64Ty(), table,
                                        regions_.at(&object)));
      }
      use.set(address);
    }
  }

  void BindSharedVariables() {
    llvm::convertUsersOfConstantsToInstructions(shared_variables_);
    for (llvm::Constant* variable : shared_variables_) {
      Bind(*variable);
      llvm::cast<llvm::GlobalVariable>(variable)->eraseFromParent();
    }
  }

  void ReplaceByEntry(llvm::Function& kernel) {
    llvm::Function* entry = llvm::Function::Create(
        llvm::FunctionType::get(builder_.getVoidTy(), /*isVarArg=*/false),
        llvm::GlobalValue::ExternalLinkage, kEntryName, module_);
    entry->splice(entry->end(), &kernel);
    kernel.eraseFromParent();
  }

  llvm::Module& module_;
  HookBuilder builder_;
  Program program_;
  llvm::DenseMap<const llvm::Value*, int32_t> regions_;
  std::vector<llvm::Constant*> shared_variables_;
  llvm::DenseMap<llvm::Function*, llvm::Instruction*> tables_;
};

using NoteFrame = std::function<void(const llvm::Function&, int64_t bytes)>;

// LLVM tells the size of a frame only by warning that it passes a limit.
class FrameWatcher : public llvm::DiagnosticHandler {
 public:
  explicit FrameWatcher(NoteFrame note) : note_(std::move(note)) {}

  bool handleDiagnostics(const llvm::DiagnosticInfo& info) override {
    const auto* frame = llvm::dyn_cast<llvm::DiagnosticInfoStackSize>(&info);
    if (frame == nullptr) return false;
    note_(frame->getFunction(), static_cast<int64_t>(frame->getStackSize()));
    return true;
  }

 private:
  NoteFrame note_;
};

}  // namespace

void WatchFrames(llvm::Module& module, NoteFrame note) {
  for (llvm::Function& function : module) {
    if (!function.isDeclaration()) function.addFnAttr("warn-stack-size", "0");
  }
  module.getContext().setDiagnosticHandler(
      std::make_unique<FrameWatcher>(std::move(note)));
}

absl::StatusOr<Program> Instrument(llvm::Module& module) {
  for (llvm::Function& function : module) {
    if (function.getCallingConv() == llvm::CallingConv::PTX_Kernel &&
        !function.isDeclaration()) {
      return Instrumenter(module).Run(function);
    }
  }
  return InvalidArgument("the bitcode defines no kernel");
}

}  // namespace kiln::sim
