#include "emitter/aot/host_emitter.h"

#include <cstdint>
#include <iterator>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "dialects/framework/framework_dialect.h"
#include "emitter/aot/broadcast.h"
#include "emitter/aot/host_builder.h"
#include "emitter/point_emitter.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"
#include "mlir/Dialect/Affine/Utils.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace kiln {
namespace {

namespace arith = ::mlir::arith;
namespace memref = ::mlir::memref;
using ::mlir::AffineExpr;
using ::mlir::MemRefType;
using ::mlir::Value;
using ::mlir::func::FuncOp;
using Code = absl::StatusCode;
using Kind = AotOperand::Kind;
using Values = HostBuilder::Values;

constexpr int64_t kDynamic = mlir::ShapedType::kDynamic;

// Whether the operand's buffer is that input's.
bool IsInput(const AotOperand& operand, int64_t input) {
  return operand.kind == Kind::kInput && operand.input == input;
}

// The operand whose elements `output` must start with, if there is one.
std::optional<int> RequiredOperand(const AotProgram& program,
                                   absl::Span<const TargetKernels> targets,
                                   int64_t output) {
  for (const KernelVariant& variant : targets[0].variants) {
    for (const Overwrite& overwrite : variant.plan.overwrites) {
      if (overwrite.required &&
          program.output_numbers[overwrite.output] == output)
        return overwrite.operand;
    }
  }
  return std::nullopt;
}

// Empty for a constant.
std::string DescribeSize(AffineExpr size) {
  auto symbol = mlir::dyn_cast<mlir::AffineSymbolExpr>(size);
  if (!symbol) return "";
  const auto [input, dim] = DimensionOfSymbol(symbol.getPosition());
  return absl::StrFormat("dimension %d of input %d", dim, input);
}

class HostEmitter {
 public:
  HostEmitter(const AotProgram& program,
              absl::Span<const TargetKernels> targets, int64_t alignment_bytes,
              FuncOp function)
      : program_(program),
        targets_(targets),
        alignment_bytes_(alignment_bytes),
        function_(function),
        b_(function.getLoc(), function.addEntryBlock()) {}

  void Emit() {
    auto target = b_.create<framework::SelectTargetOp>(
        b_.getI32Type(), b_.getIndexType(), b_.context());
    b_.ExitOnError(target.getStatus());
    for (const int64_t i : llvm::seq(std::ssize(program_.inputs))) ReadInput(i);
    for (const int64_t i : llvm::seq(std::ssize(program_.outputs))) {
      Blame(*program_.outputs[i].source);
      RequireArray(OutputArray(i), absl::StrCat("output ", i));
    }
    RelateSizes();
    const Value choice = ChooseVariant(target.getTarget());

    Values buffers;
    for (const AotOperand& operand : program_.operands)
      buffers.push_back(BufferOf(operand));
    for (const int64_t i : llvm::seq(std::ssize(program_.outputs)))
      AllocateOutput(i, buffers);
    for (const int64_t output : program_.output_numbers)
      buffers.push_back(outputs_[output].buffer);
    Blame(*program_.outputs[0].source);
    if (choice) b_.ExitOnError(Launch(choice, buffers));

    for (const int64_t i : llvm::seq(std::ssize(program_.outputs)))
      b_.create<framework::PackOp>(Unranked(outputs_[i].buffer),
                                   OutputArray(i));
    b_.create<mlir::func::ReturnOp>(b_.Status(Code::kOk));
  }

 private:
  struct Array {
    Value buffer, count;
  };
  struct Input : Array {
    // A memref of them.
    Value sizes;
    // The buffer, or a copy of it that is aligned. Null until it is needed.
    Value aligned = {};
  };

  void Blame(const HloInstruction& instruction) {
    b_.setLoc(LocationOf(instruction, b_.getContext()));
  }

  Value OutputArray(int64_t number) {
    return function_.getArgument(1 + std::ssize(program_.inputs) + number);
  }

  // The host knows only how wide an element is.
  MemRefType BufferType(ElementType type, llvm::ArrayRef<int64_t> sizes) {
    return MemRefType::get(sizes, b_.getIntegerType(8 * ByteWidth(type)));
  }

  Value Evaluate(AffineExpr expr) {
    return mlir::affine::expandAffineExpr(b_, b_.getLoc(), expr, {}, symbols_);
  }

  Value IsValid(Value value) {
    return b_.create<framework::IsValidOp>(b_.getI1Type(), value);
  }
  Value AddressOf(Value buffer) {
    return b_.create<memref::ExtractAlignedPointerAsIndexOp>(buffer);
  }
  Value IsAligned(Value buffer) {
    return b_.Equal(b_.create<arith::RemUIOp>(AddressOf(buffer),
                                              b_.Number(alignment_bytes_)),
                    0);
  }
  Value BytesOf(const Array& array) {
    const auto type = mlir::cast<MemRefType>(array.buffer.getType());
    return b_.Mul(array.count, b_.Number(type.getElementTypeBitWidth() / 8));
  }
  Value NullLike(Value buffer) {
    return b_.create<framework::NullMemRefOp>(buffer.getType());
  }

  void RequireArray(Value array, std::string_view what) {
    b_.Require(IsValid(array), Code::kInvalidArgument,
               absl::StrCat(what, " is a null pointer"));
  }

  void ReadInput(int64_t number) {
    const auto& [shape, parameter] = program_.inputs[number];
    const std::string what = absl::StrCat("input ", number);
    const Value array = function_.getArgument(1 + number);
    Blame(*parameter);
    RequireArray(array, what);
    const Value sizes = b_.create<framework::SizesOp>(
        MemRefType::get({kDynamic}, b_.getIndexType()), array);
    const Value rank = b_.create<memref::DimOp>(sizes, 0);
    if (program_.sizing == Sizing::kAnyRank && !shape.is_scalar()) {
      b_.Require(b_.AtMost(rank, kMaxRank), Code::kInvalidArgument,
                 absl::StrCat(what, " has rank {}; expected 0 to ", kMaxRank),
                 rank);
    } else {
      b_.Require(b_.Equal(rank, shape.rank()), Code::kInvalidArgument,
                 absl::StrFormat("%s has rank {}; expected %v", what, shape),
                 rank);
      ReadSizes(number, sizes);
    }
    const Value count = b_.CountElements(sizes, what);
    const Value buffer = b_.create<framework::ElementsOp>(
        BufferType(shape.type(), kDynamic), array, count);
    b_.Require(IsValid(buffer), Code::kInvalidArgument,
               absl::StrCat(what, " has elements, but its data is null"));
    inputs_.push_back({{buffer, count}, sizes});
  }

  void ReadSizes(int64_t input, Value sizes) {
    const Shape& shape = program_.inputs[input].shape;
    symbols_.resize(SizeSymbol(input + 1, 0));
    for (int dim = 0; dim < shape.rank(); ++dim) {
      const Value size = symbols_[SizeSymbol(input, dim)] =
          b_.create<memref::LoadOp>(sizes, b_.Number(dim));
      if (shape.is_dynamic(dim) && shape.dim(dim) == 0) continue;
      b_.Require(shape.is_dynamic(dim) ? b_.AtMost(size, shape.dim(dim))
                                       : b_.Equal(size, shape.dim(dim)),
                 Code::kInvalidArgument,
                 absl::StrFormat("dimension %d of input %d is {}; expected %v",
                                 dim, input, shape),
                 size);
    }
  }

  void RelateSizes() {
    for (const auto& [found, expected, reason] : program_.checks) {
      Blame(*reason);
      const Values sizes = {Evaluate(found), Evaluate(expected)};
      const std::string origin = DescribeSize(expected);
      b_.Require(b_.Equal(sizes[0], sizes[1]), Code::kInvalidArgument,
                 absl::StrCat(DescribeSize(found), " is {}; expected {}",
                              origin.empty() ? "" : ", as in ", origin),
                 sizes);
    }
    Blame(*program_.outputs[0].source);
    if (program_.sizing == Sizing::kAnyRank) {
      Broadcast broadcast = EmitBroadcast(
          b_, llvm::map_to_vector(
                  inputs_, [](const Input& input) { return input.sizes; }));
      common_sizes_ = broadcast.sizes;
      symbols_ = std::move(broadcast.symbols);
    } else if (program_.sizing == Sizing::kDynamic) {
      // No product of extents can wrap after this.
      const Value extents = b_.create<memref::AllocaOp>(
          MemRefType::get({std::ssize(program_.extents)}, b_.getIndexType()));
      for (const int64_t i : llvm::seq(std::ssize(program_.extents)))
        b_.create<memref::StoreOp>(Evaluate(program_.extents[i]), extents,
                                   b_.Number(i));
      b_.CountElements(extents, "the kernel's space");
    }
  }

  // Its number among those of all targets. Null if there is no kernel.
  Value ChooseVariant(Value target) {
    if (program_.output_numbers.empty()) return nullptr;
    const Value none = b_.Number(-1);
    Value choice = none;
    int64_t number = 0;
    for (const int64_t i : llvm::seq(std::ssize(targets_))) {
      for (const KernelVariant& variant : targets_[i].variants) {
        Value serves = b_.And(b_.Equal(choice, none), b_.Equal(target, i));
        for (const auto& [value, most] : variant.limits)
          serves = b_.And(serves, b_.AtMost(Evaluate(value), most));
        choice = b_.Select(serves, b_.Number(number++), choice);
      }
    }
    if (program_.sizing == Sizing::kAnyRank) {
      const Value groups = symbols_[BroadcastSymbols::kGroupCount];
      b_.Require(
          b_.AtMost(groups, BroadcastSymbols::kMaxGroups), Code::kUnimplemented,
          absl::StrCat("the inputs broadcast in {} groups of dimensions; "
                       "expected at most ",
                       BroadcastSymbols::kMaxGroups),
          groups);
    }
    b_.Require(b_.Not(b_.Equal(choice, none)), Code::kResourceExhausted,
               "the arrays are too large for one launch");
    return choice;
  }

  void RequireMemory(Value buffer, Value is_valid, Value bytes,
                     std::string_view what) {
    b_.Require(is_valid, Code::kResourceExhausted,
               absl::StrCat("cannot allocate {} bytes for ", what), bytes);
    b_.Require(IsAligned(buffer), Code::kFailedPrecondition,
               absl::StrFormat("the buffer for %s is not aligned to %d bytes",
                               what, alignment_bytes_));
  }

  // Copies unless `is_there`.
  void Fill(Value destination, Value source, Value is_there) {
    b_.ExitOnError(b_.IfElse(
        is_there, [&] { return b_.Status(Code::kOk); },
        [&] {
          return b_.create<framework::CopyOp>(b_.getI32Type(), b_.context(),
                                              source, destination);
        }));
  }

  Value AlignedInput(int64_t number) {
    Input& input = inputs_[number];
    if (input.aligned) return input.aligned;
    Blame(*program_.inputs[number].parameter);
    const Value suits =
        b_.Or(IsAligned(input.buffer), b_.Equal(input.count, 0));
    const Value copy = b_.IfElse(
        suits, [&] { return NullLike(input.buffer); },
        [&] {
          return b_.create<framework::AllocOp>(
              input.buffer.getType(), b_.context(), input.count,
              mlir::ValueRange(), framework::kTemporary);
        });
    RequireMemory(copy, b_.Or(suits, IsValid(copy)), BytesOf(input),
                  absl::StrCat("an aligned copy of input ", number));
    Fill(copy, input.buffer, suits);
    return input.aligned = b_.Select(suits, input.buffer, copy);
  }

  Value BufferOf(const AotOperand& operand) {
    switch (operand.kind) {
      case Kind::kInput:
        return AlignedInput(operand.input);
      case Kind::kConstant: {
        Blame(*operand.constant);
        const absl::Span<const std::byte> bytes =
            operand.constant->literal().bytes();
        auto constant = b_.create<framework::ConstantOp>(
            b_.getI32Type(),
            MemRefType::get({std::ssize(bytes)}, b_.getI8Type()), b_.context(),
            llvm::StringRef(reinterpret_cast<const char*>(bytes.data()),
                            bytes.size()));
        b_.ExitOnError(constant.getStatus());
        return constant.getBuffer();
      }
      case Kind::kCoordinate:
      case Kind::kSize:
        return b_.create<framework::NullMemRefOp>(
            MemRefType::get({0}, b_.getI8Type()));
    }
  }

  // The input's buffer if an output of `count` elements may have it, and else
  // null. No other array may touch it: neither an input nor an earlier output.
  Value Candidate(const Input& input, Value count) {
    Value suits =
        b_.And(b_.And(b_.Equal(input.count, count), IsAligned(input.buffer)),
               b_.Not(b_.Equal(count, 0)));
    auto end_of = [&](const Array& array) {
      return b_.Add(AddressOf(array.buffer), BytesOf(array));
    };
    auto keep_clear_of = [&](const Array& other) {
      if (&other == &input) return;
      suits = b_.And(suits,
                     b_.Or(b_.AtMost(end_of(input), AddressOf(other.buffer)),
                           b_.AtMost(end_of(other), AddressOf(input.buffer))));
    };
    llvm::for_each(inputs_, keep_clear_of);
    llvm::for_each(outputs_, keep_clear_of);
    return b_.Select(suits, input.buffer, NullLike(input.buffer));
  }

  void AllocateOutput(int64_t number, const Values& operands) {
    const AotProgram::Output& output = program_.outputs[number];
    Blame(*output.source);
    Values sizes;
    if (program_.sizing == Sizing::kAnyRank)
      sizes.push_back(symbols_[BroadcastSymbols::kElementCount]);
    for (const AffineExpr size : output.sizes) sizes.push_back(Evaluate(size));
    Value count = b_.Number(1);
    for (const Value size : sizes) count = b_.Mul(count, size);

    const std::vector<int64_t> inputs =
        ForwardableInputs(program_, targets_, number);
    const Values candidates = llvm::map_to_vector(inputs, [&](int64_t input) {
      return Candidate(inputs_[input], count);
    });
    const Value buffer = b_.create<framework::AllocOp>(
        BufferType(output.type,
                   llvm::SmallVector<int64_t>(sizes.size(), kDynamic)),
        b_.context(), sizes, candidates, static_cast<int32_t>(number), inputs);
    outputs_.push_back({buffer, count});
    RequireMemory(buffer, IsValid(buffer), BytesOf(outputs_.back()),
                  absl::StrCat("output ", number));
    if (const auto operand = RequiredOperand(program_, targets_, number)) {
      const Value source = operands[*operand];
      Fill(buffer, source, b_.Equal(AddressOf(buffer), AddressOf(source)));
    }
  }

  Value Unranked(Value buffer) {
    const auto type = mlir::UnrankedMemRefType::get(
        mlir::cast<MemRefType>(buffer.getType()).getElementType(), nullptr);
    if (common_sizes_)
      return b_.create<memref::ReshapeOp>(type, buffer, common_sizes_);
    return b_.create<memref::CastOp>(type, buffer);
  }

  Value ValueOf(const LaunchScalar& scalar) {
    const Value value = Evaluate(scalar.of);
    if (scalar.role == LaunchScalar::Role::kValue) return value;
    const mlir::Type wide = b_.getIntegerType(128);
    auto constant = [&](int64_t number) -> Value {
      return b_.create<arith::ConstantOp>(b_.getIntegerAttr(wide, number));
    };
    const Value divisor = b_.create<arith::IndexCastUIOp>(
        wide, b_.create<arith::MaxUIOp>(value, b_.Number(1)));
    const Value shift = b_.Sub(constant(wide.getIntOrFloatBitWidth()),
                               b_.create<mlir::math::CountLeadingZerosOp>(
                                   b_.Sub(divisor, constant(1))));
    Value result = shift;
    if (scalar.role == LaunchScalar::Role::kMultiplier) {
      const Value power =
          b_.create<arith::ShLIOp>(constant(1), b_.Add(shift, constant(63)));
      result = b_.Add(b_.create<arith::DivUIOp>(power, divisor), constant(1));
    }
    return b_.create<arith::IndexCastUIOp>(b_.getIndexType(), result);
  }

  // Gives the status. The last variant is the switch's default.
  Value Launch(Value choice, const Values& buffers) {
    int64_t cases = -1;
    for (const TargetKernels& target : targets_)
      cases += std::ssize(target.variants);
    auto dispatch = b_.create<mlir::scf::IndexSwitchOp>(
        b_.getI32Type(), choice, llvm::to_vector(llvm::seq(cases)), cases);
    const mlir::OpBuilder::InsertionGuard guard(b_);
    int64_t number = 0;
    for (const TargetKernels& target : targets_) {
      mlir::ModuleOp kernels = *target.module;
      for (auto [variant, kernel] :
           llvm::zip_equal(target.variants, kernels.getOps<FuncOp>())) {
        b_.createBlock(number < cases ? &dispatch.getCaseRegions()[number++]
                                      : &dispatch.getDefaultRegion());
        const Value blocks = Evaluate(variant.blocks);
        const Values scalars = llvm::map_to_vector(
            variant.scalars,
            [&](const LaunchScalar& scalar) { return ValueOf(scalar); });
        const Value status = b_.create<framework::LaunchOp>(
            b_.getI32Type(), b_.context(),
            mlir::SymbolRefAttr::get(kernels.getSymNameAttr(),
                                     mlir::SymbolRefAttr::get(kernel)),
            blocks, buffers, scalars);
        b_.create<mlir::scf::YieldOp>(status);
      }
    }
    return dispatch.getResult(0);
  }

  const AotProgram& program_;
  absl::Span<const TargetKernels> targets_;
  int64_t alignment_bytes_;
  FuncOp function_;
  HostBuilder b_;
  std::vector<Input> inputs_;
  std::vector<Array> outputs_;
  // Those of the program's host expressions.
  Values symbols_;
  // For any rank: a memref of the outputs' sizes.
  Value common_sizes_;
};

}  // namespace

std::vector<int64_t> ForwardableInputs(const AotProgram& program,
                                       absl::Span<const TargetKernels> targets,
                                       int64_t output) {
  auto allows = [&](int64_t input, const KernelVariant& variant) {
    return absl::c_any_of(variant.plan.overwrites, [&](const Overwrite& way) {
      return program.output_numbers[way.output] == output &&
             IsInput(program.operands[way.operand], input);
    });
  };
  std::vector<int64_t> inputs;
  for (const int64_t input : llvm::seq(std::ssize(program.inputs))) {
    // The planner takes two operands for two arrays.
    bool suits =
        absl::c_count_if(program.operands, [&](const AotOperand& operand) {
          return IsInput(operand, input);
        }) == 1;
    for (const TargetKernels& target : targets) {
      for (const KernelVariant& variant : target.variants)
        suits = suits && allows(input, variant);
    }
    if (suits) inputs.push_back(input);
  }
  return inputs;
}

mlir::OwningOpRef<mlir::ModuleOp> EmitHostModule(
    const AotProgram& program, absl::Span<const TargetKernels> targets,
    std::string_view name, int64_t alignment_bytes,
    mlir::MLIRContext* context) {
  context->loadDialect<framework::FrameworkDialect, arith::ArithDialect,
                       mlir::func::FuncDialect, mlir::math::MathDialect,
                       memref::MemRefDialect, mlir::scf::SCFDialect>();
  mlir::ImplicitLocOpBuilder b(mlir::UnknownLoc::get(context), context);
  mlir::OwningOpRef<mlir::ModuleOp> module = mlir::ModuleOp::create(b.getLoc());
  b.setInsertionPointToEnd(module->getBody());
  llvm::SmallVector<mlir::Type> arguments = {
      b.getType<framework::ContextType>()};
  arguments.append(program.inputs.size() + program.outputs.size(),
                   b.getType<framework::ArrayType>());
  HostEmitter(program, targets, alignment_bytes,
              b.create<FuncOp>(llvm::StringRef(name),
                               b.getFunctionType(arguments, b.getI32Type())))
      .Emit();
  for (const TargetKernels& target : targets) b.clone(*target.module.get());
  return module;
}

}  // namespace kiln
