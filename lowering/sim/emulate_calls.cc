#include "lowering/sim/emulate_calls.h"

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/status.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"
#include "target/sim_functions.h"

namespace kiln::sim {
namespace {

using ::llvm::Value;

// The key of inline assembly in Emulations().
std::string Mnemonics(std::string_view assembly) {
  std::vector<std::string_view> mnemonics;
  for (std::string_view statement : absl::StrSplit(assembly, ';')) {
    const std::vector<std::string_view> words = absl::StrSplit(
        statement, absl::ByAnyChar("{} \t\n"), absl::SkipEmpty());
    if (!words.empty() && words[0] != ".reg" && !words[0].starts_with("mov.")) {
      mnemonics.push_back(words[0]);
    }
  }
  return absl::StrJoin(mnemonics, " ");
}

// What a call needs a stand-in for, if it needs one.
std::optional<std::string> ForeignName(const llvm::CallInst& call) {
  const Value* target = call.getCalledOperand();
  if (const auto* assembly = llvm::dyn_cast<llvm::InlineAsm>(target)) {
    return Mnemonics(assembly->getAsmString());
  }
  if (target->getName().starts_with(kImportPrefix)) return std::nullopt;
  const llvm::Function* callee = call.getCalledFunction();
  if (callee == nullptr) return "an indirect call";
  const bool is_portable =
      callee->getIntrinsicID() != llvm::Intrinsic::not_intrinsic &&
      !callee->isTargetIntrinsic() &&
      (call.doesNotAccessMemory() || llvm::isAssumeLikeIntrinsic(&call));
  if (is_portable || !callee->isDeclaration()) return std::nullopt;
  return callee->getName().str();
}

// These parse the part of a name after "llvm.nvvm.", or the end of that part.

std::optional<SpecialRegister> ParseRegister(llvm::StringRef name) {
  return llvm::StringSwitch<std::optional<SpecialRegister>>(name)
      .Case("tid", SpecialRegister::kThreadId)
      .Case("ntid", SpecialRegister::kBlockSize)
      .Case("ctaid", SpecialRegister::kBlockId)
      .Case("nctaid", SpecialRegister::kGridSize)
      .Case("cluster.ctaid", SpecialRegister::kBlockInCluster)
      .Case("cluster.nctaid", SpecialRegister::kClusterSize)
      .Case("clusterid", SpecialRegister::kClusterId)
      .Case("nclusterid", SpecialRegister::kClusterCount)
      .Default(std::nullopt);
}

std::optional<WarpOp> ParseWarpOp(llvm::StringRef name) {
  return llvm::StringSwitch<std::optional<WarpOp>>(name)
      .Case("bar.warp.sync", WarpOp::kBarrier)
      .Cases("shfl.sync.idx.i32", "shfl.sync.idx.f32", WarpOp::kShuffleIndex)
      .Cases("shfl.sync.up.i32", "shfl.sync.up.f32", WarpOp::kShuffleUp)
      .Cases("shfl.sync.down.i32", "shfl.sync.down.f32", WarpOp::kShuffleDown)
      .Cases("shfl.sync.bfly.i32", "shfl.sync.bfly.f32",
             WarpOp::kShuffleButterfly)
      .Case("vote.ballot.sync", WarpOp::kBallot)
      .Cases("match.any.sync.i32", "match.any.sync.i64", WarpOp::kMatchAny)
      .Case("redux.sync.add", WarpOp::kAdd)
      .Cases("redux.sync.and", "vote.all.sync", WarpOp::kAnd)
      .Cases("redux.sync.or", "vote.any.sync", WarpOp::kOr)
      .Case("redux.sync.xor", WarpOp::kXor)
      .Case("redux.sync.min", WarpOp::kSignedMin)
      .Case("redux.sync.max", WarpOp::kSignedMax)
      .Case("redux.sync.umin", WarpOp::kUnsignedMin)
      .Case("redux.sync.umax", WarpOp::kUnsignedMax)
      .Default(std::nullopt);
}

std::optional<Scope> ParseFence(llvm::StringRef name) {
  return llvm::StringSwitch<std::optional<Scope>>(name)
      .Case("membar.cta", Scope::kBlock)
      .Case("fence.sc.cluster", Scope::kCluster)
      .Cases("membar.gl", "membar.sys", Scope::kDevice)
      .Default(std::nullopt);
}

// The methods that return a value give null for what they do not know.
class Emulator {
 public:
  Emulator(llvm::LLVMContext& context, Program& program)
      : b_(context), program_(program) {}

  absl::Status Rewrite(llvm::Instruction& instruction) {
    b_.SetInsertPoint(&instruction);
    if (auto* fence = llvm::dyn_cast<llvm::FenceInst>(&instruction)) {
      Fence(ScopeOf(*fence), fence->getOrdering());
      fence->eraseFromParent();
    } else if (auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction)) {
      const std::optional<std::string> name = ForeignName(*call);
      if (!name) return absl::OkStatus();
      Value* replacement = Emulate(*name, *call);
      if (replacement == nullptr) {
        return Unimplemented("the simulator does not emulate '%s'", *name);
      }
      if (!call->use_empty()) call->replaceAllUsesWith(replacement);
      call->eraseFromParent();
    }
    return absl::OkStatus();
  }

 private:
  Value* Emulate(llvm::StringRef name, llvm::CallInst& call) {
    llvm::SmallVector<Value*> operands(call.args());
    if (Emulations().contains(std::string_view(name)))
      return b_.CallImport(name, call.getFunctionType(), operands);
    if (name == "llvm.trap") return b_.CallHook(&Hooks::trap, {});
    if (!name.consume_front("llvm.nvvm.")) return nullptr;
    if (name.consume_front("read.ptx.sreg.")) return ReadRegister(name);
    if (name.consume_front("barrier.cluster.")) return ClusterBarrier(name);
    if (name.starts_with("barrier")) return BlockBarrier(name, operands);
    if (const std::optional<WarpOp> op = ParseWarpOp(name)) {
      if (name.starts_with("redux")) std::swap(operands[0], operands[1]);
      return Warp(*op, operands, call.getType());
    }
    if (const std::optional<Scope> scope = ParseFence(name)) {
      return Fence(*scope, llvm::AtomicOrdering::AcquireRelease);
    }
    if (name.starts_with("mapa")) {
      Value* distance = b_.CallHook(&Hooks::shared_distance_bytes, operands[1]);
      return b_.CreateAddrSpaceCast(b_.CreatePtrAdd(operands[0], distance),
                                    call.getType());
    }
    return nullptr;
  }

  Value* Read(SpecialRegister which, int axis = 0) {
    return b_.CallHook(&Hooks::read_register,
                       {b_.Int32(which), b_.Int32(axis)});
  }

  Value* ReadRegister(llvm::StringRef name) {
    if (name == "laneid") return Read(SpecialRegister::kLane);
    if (name.consume_front("lanemask.")) return LaneMask(name);
    // Clusters extend along x alone.
    if (name == "cluster.ctarank") name = "cluster.ctaid.x";
    if (name == "cluster.nctarank") name = "cluster.nctaid.x";
    const auto [stem, axis] = name.rsplit('.');
    const std::optional<SpecialRegister> which = ParseRegister(stem);
    if (!which || (axis != "x" && axis != "y" && axis != "z")) return nullptr;
    return Read(*which, axis[0] - 'x');
  }

  Value* LaneMask(llvm::StringRef relation) {
    Value* own = b_.CreateShl(b_.Int32(1), Read(SpecialRegister::kLane));
    if (relation == "eq") return own;
    Value* below = b_.CreateSub(own, b_.Int32(1));
    if (relation == "le" || relation == "gt") below = b_.CreateOr(below, own);
    return relation.starts_with("l") ? below : b_.CreateNot(below);
  }

  Value* NewPoint() {
    program_.synchronizes = true;
    return b_.Int32(points_++);
  }

  Value* BlockBarrier(llvm::StringRef name, llvm::ArrayRef<Value*> operands) {
    const auto count = [&](Value* vote) {
      return b_.CallHook(&Hooks::barrier, {NewPoint(), Word(vote)});
    };
    if (name == "barrier.cta.sync.aligned.all") return count(b_.getFalse());
    if (name == "barrier0.popc") return count(b_.CreateIsNotNull(operands[0]));
    if (name == "barrier0.or") {
      return Word(b_.CreateIsNotNull(count(b_.CreateIsNotNull(operands[0]))));
    }
    if (name == "barrier0.and") {
      return Word(b_.CreateIsNull(count(b_.CreateIsNull(operands[0]))));
    }
    return nullptr;
  }

  Value* ClusterBarrier(llvm::StringRef name) {
    program_.synchronizes = true;
    if (name.starts_with("wait")) return b_.CallHook(&Hooks::cluster_wait, {});
    return b_.CallHook(&Hooks::cluster_arrive,
                       b_.Int32(!name.contains("relaxed")));
  }

  // The operands are the members, and then as many as the op has of a value, a
  // lane and a clamp.
  Value* Warp(WarpOp op, llvm::SmallVector<Value*> operands, llvm::Type* type) {
    operands.resize(4, b_.Int32(0));
    Value* bits = b_.CreateBitCast(
        operands[1],
        b_.getIntNTy(operands[1]->getType()->getScalarSizeInBits()));
    Value* result =
        b_.CallHook(&Hooks::warp, {NewPoint(), b_.Int32(op), operands[0],
                                   b_.CreateZExt(bits, b_.getInt64Ty()),
                                   operands[2], operands[3]});
    return type->isVoidTy() ? result : b_.CreateTruncOrBitCast(result, type);
  }

  Value* Fence(Scope scope, llvm::AtomicOrdering ordering) {
    program_.signals = true;
    return b_.CallHook(
        &Hooks::fence,
        {b_.Int32(scope), b_.Int32(llvm::isAcquireOrStronger(ordering)),
         b_.Int32(llvm::isReleaseOrStronger(ordering))});
  }

  Value* Word(Value* truth) { return b_.CreateZExt(truth, b_.getInt32Ty()); }

  HookBuilder b_;
  Program& program_;
  int points_ = 0;
};

}  // namespace

Scope ScopeOf(const llvm::Instruction& atomic) {
  const llvm::SyncScope::ID id =
      llvm::getAtomicSyncScopeID(&atomic).value_or(llvm::SyncScope::System);
  return llvm::StringSwitch<Scope>(
             atomic.getContext().getSyncScopeName(id).value_or(""))
      .Case("singlethread", Scope::kNone)
      .Case("block", Scope::kBlock)
      .Case("cluster", Scope::kCluster)
      .Default(Scope::kDevice);
}

absl::Status EmulateCalls(llvm::Module& module, Program& program) {
  Emulator emulator(module.getContext(), program);
  for (llvm::Function& function : module) {
    for (llvm::Instruction& instruction :
         llvm::make_early_inc_range(llvm::instructions(function))) {
      KILN_RETURN_IF_ERROR(emulator.Rewrite(instruction));
    }
  }
  return absl::OkStatus();
}

}  // namespace kiln::sim
