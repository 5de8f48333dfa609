#include <cstdint>
#include <iterator>
#include <string>
#include <utility>

#include "dialects/framework/framework_dialect.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/xxhash.h"
#include "lowering/host/passes.h"
#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/FuncToLLVM/ConvertFuncToLLVM.h"
#include "mlir/Conversion/LLVMCommon/ConversionTarget.h"
#include "mlir/Conversion/LLVMCommon/MemRefBuilder.h"
#include "mlir/Conversion/LLVMCommon/Pattern.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/MemRefToLLVM/MemRefToLLVM.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/ImplicitLocOpBuilder.h"
#include "mlir/IR/SymbolTable.h"
#include "target/aot_abi.h"

namespace kiln {

#define GEN_PASS_DEF_CONVERTHOSTTOLLVMPASS
#include "lowering/host/passes.h.inc"

namespace {

namespace LLVM = ::mlir::LLVM;
namespace fw = ::kiln::framework;
using ::mlir::MemRefDescriptor;
using ::mlir::MemRefType;
using ::mlir::Value;
using Values = llvm::SmallVector<Value>;

// The words of a ranked descriptor.
enum DescriptorWord : uint8_t { kAlignedWord = 1, kSizesWord = 3 };

// What the module's functions refer to, each declared once.
class Symbols {
 public:
  explicit Symbols(mlir::ModuleOp module)
      : b_(mlir::ImplicitLocOpBuilder::atBlockBegin(module.getLoc(),
                                                    module.getBody())) {}

  LLVM::GlobalOp Bytes(llvm::StringRef bytes) {
    LLVM::GlobalOp& global = strings_[bytes];
    if (global) return global;
    return global = b_.create<LLVM::GlobalOp>(
               LLVM::LLVMArrayType::get(b_.getI8Type(), bytes.size()),
               /*isConstant=*/true, LLVM::Linkage::Private,
               "kiln.bytes." + std::to_string(strings_.size()),
               b_.getStringAttr(bytes));
  }

  LLVM::GlobalOp External(llvm::StringRef name) {
    LLVM::GlobalOp& global = externals_[name];
    if (global) return global;
    return global = b_.create<LLVM::GlobalOp>(
               b_.getI8Type(), /*isConstant=*/true, LLVM::Linkage::External,
               name, mlir::Attribute());
  }

  LLVM::LLVMFuncOp Function(llvm::StringRef name, LLVM::LLVMFunctionType type) {
    LLVM::LLVMFuncOp& function = functions_[name];
    if (!function) function = b_.create<LLVM::LLVMFuncOp>(name, type);
    return function;
  }

 private:
  mlir::ImplicitLocOpBuilder b_;
  llvm::StringMap<LLVM::GlobalOp> strings_, externals_;
  llvm::StringMap<LLVM::LLVMFuncOp> functions_;
};

// "softmax: divide.3 (model.py:12)", as far as the op's location says.
std::string Where(mlir::Operation* op) {
  std::string text =
      op->getParentOfType<mlir::FunctionOpInterface>().getName().str();
  if (auto name = op->getLoc()->findInstanceOf<mlir::NameLoc>())
    text += ": " + name.getName().str();
  if (auto line = op->getLoc()->findInstanceOf<mlir::FileLineColLoc>()) {
    text += " (" + line.getFilename().str() + ":" +
            std::to_string(line.getLine()) + ")";
  }
  return text;
}

// Gives the results of one op. runtime/aot/object_calls.cc has the functions
// that it calls.
class OpLowering {
 public:
  OpLowering(mlir::Operation* op, mlir::OpBuilder& builder,
             const mlir::LLVMTypeConverter& types, Symbols& symbols)
      : b_(op->getLoc(), builder),
        types_(types),
        symbols_(symbols),
        word_(b_.getI64Type()),
        status_(b_.getI32Type()),
        pointer_(b_.getType<LLVM::LLVMPointerType>()),
        nothing_(b_.getType<LLVM::LLVMVoidType>()) {}

  Values Lower(fw::NullContextOp /*op*/, fw::NullContextOp::Adaptor /*in*/) {
    return {Null()};
  }

  Values Lower(fw::NullMemRefOp op, fw::NullMemRefOp::Adaptor /*in*/) {
    const auto type = mlir::cast<MemRefType>(op.getType());
    return {Describe(type, Null(), Values(type.getNumDynamicDims(), Word(1)))};
  }

  Values Lower(fw::IsValidOp /*op*/, fw::IsValidOp::Adaptor in) {
    return {b_.create<LLVM::ICmpOp>(LLVM::ICmpPredicate::ne, in.getValue(),
                                    Null())};
  }

  Values Lower(fw::AllocOp op, fw::AllocOp::Adaptor in) {
    Values candidates;
    for (auto [buffer, input] :
         llvm::zip_equal(in.getCandidates(), op.getInputs()))
      candidates.append({DataOf(buffer), Word(input)});
    const MemRefType type = op.getType();
    MemRefDescriptor buffer(Describe(type, Null(), in.getSizes()));
    const Value data =
        Call("KilnAotAlloc", pointer_,
             {in.getContextHandle(), CountOf(buffer, type),
              Word(ElementBytes(type)), Word(op.getOutput()),
              OnStack(candidates), Word(std::ssize(op.getInputs()))});
    buffer.setAllocatedPtr(b_, b_.getLoc(), data);
    buffer.setAlignedPtr(b_, b_.getLoc(), data);
    return {buffer};
  }

  Values Lower(fw::DeallocOp /*op*/, fw::DeallocOp::Adaptor in) {
    Call("KilnAotDealloc", nothing_,
         {in.getContextHandle(), DataOf(in.getBuffer())});
    return {};
  }

  Values Lower(fw::ReportErrorOp op, fw::ReportErrorOp::Adaptor in) {
    Call("KilnAotReportError", nothing_,
         {in.getContextHandle(), Text(Where(op)), Word(op.getCode()),
          Text(op.getMessage().str()), OnStack(in.getValues())});
    return {};
  }

  Values Lower(fw::SizesOp op, fw::SizesOp::Adaptor in) {
    const Value rank = Load(word_, in.getArray(), aot::kRankWord);
    return {Describe(op.getType(), WordAt(in.getArray(), aot::kFirstSizeWord),
                     rank)};
  }

  Values Lower(fw::ElementsOp op, fw::ElementsOp::Adaptor in) {
    return {Describe(op.getType(),
                     Load(pointer_, in.getArray(), aot::kDataWord),
                     in.getCount())};
  }

  Values Lower(fw::PackOp /*op*/, fw::PackOp::Adaptor in) {
    const mlir::UnrankedMemRefDescriptor buffer(in.getBuffer());
    const Value rank = buffer.rank(b_, b_.getLoc());
    const Value words = buffer.memRefDescPtr(b_, b_.getLoc());
    b_.create<LLVM::StoreOp>(Load(pointer_, words, kAlignedWord),
                             WordAt(in.getArray(), aot::kDataWord));
    b_.create<LLVM::StoreOp>(rank, WordAt(in.getArray(), aot::kRankWord));
    b_.create<LLVM::MemcpyOp>(
        mlir::TypeRange(),
        Values{WordAt(in.getArray(), aot::kFirstSizeWord),
               WordAt(words, kSizesWord), Times(rank, Word(sizeof(int64_t)))},
        b_.getNamedAttr("isVolatile", b_.getBoolAttr(false)));
    return {};
  }

  Values Lower(fw::SelectTargetOp op, fw::SelectTargetOp::Adaptor in) {
    const Value target = OnStack(Word(0));
    return {Call("KilnAotSelectTarget", status_,
                 {in.getContextHandle(), Text(Where(op)),
                  AddressOf(symbols_.External(kObjectSymbol)), target}),
            Load(word_, target, 0)};
  }

  Values Lower(fw::ConstantOp op, fw::ConstantOp::Adaptor in) {
    const llvm::StringRef bytes = op.getBytes();
    const Value data = OnStack(Null());
    return {
        Call("KilnAotConstant", status_,
             {in.getContextHandle(), Text(Where(op)),
              Word(static_cast<int64_t>(llvm::xxh3_64bits(bytes))),
              AddressOf(symbols_.Bytes(bytes)), Word(std::ssize(bytes)), data}),
        Describe(op.getBuffer().getType(), Load(pointer_, data, 0), {})};
  }

  Values Lower(fw::CopyOp op, fw::CopyOp::Adaptor in) {
    return {
        Call("KilnAotCopy", status_,
             {in.getContextHandle(), Text(Where(op)), DataOf(in.getSource()),
              DataOf(in.getDestination()),
              BytesOf(in.getDestination(), op.getDestination().getType())})};
  }

  Values Lower(fw::LaunchOp op, fw::LaunchOp::Adaptor in) {
    Values buffers;
    for (auto [buffer, type] :
         llvm::zip_equal(in.getBuffers(), op.getBuffers().getTypes())) {
      buffers.append(
          {DataOf(buffer), BytesOf(buffer, mlir::cast<MemRefType>(type))});
    }
    const std::string kernel = KernelSymbol(op.getKernel().getRootReference(),
                                            op.getKernel().getLeafReference());
    return {Call("KilnAotLaunch", status_,
                 {in.getContextHandle(), Text(Where(op)),
                  AddressOf(symbols_.External(kernel)), in.getBlocks(),
                  OnStack(buffers), OnStack(in.getScalars())})};
  }

 private:
  static int64_t ElementBytes(MemRefType type) {
    return llvm::divideCeilSigned(type.getElementTypeBitWidth(), 8);
  }

  Value Null() { return b_.create<LLVM::ZeroOp>(pointer_); }
  Value Word(int64_t value) {
    return b_.create<LLVM::ConstantOp>(word_, value);
  }
  Value Times(Value a, Value b) { return b_.create<LLVM::MulOp>(a, b); }
  Value AddressOf(LLVM::GlobalOp global) {
    return b_.create<LLVM::AddressOfOp>(global);
  }
  Value Text(const std::string& text) {
    return AddressOf(symbols_.Bytes({text.c_str(), text.size() + 1}));
  }
  Value WordAt(Value words, int32_t number) {
    return b_.create<LLVM::GEPOp>(pointer_, word_, words,
                                  llvm::ArrayRef<LLVM::GEPArg>{number});
  }
  Value Load(mlir::Type type, Value words, int32_t number) {
    return b_.create<LLVM::LoadOp>(type, WordAt(words, number));
  }

  // The address of these words in a row. Null if there are none.
  Value OnStack(mlir::ValueRange words) {
    if (words.empty()) return Null();
    const Value array = b_.create<LLVM::AllocaOp>(
        pointer_, word_, Word(static_cast<int64_t>(words.size())));
    for (auto [i, word] : llvm::enumerate(words))
      b_.create<LLVM::StoreOp>(word, WordAt(array, static_cast<int32_t>(i)));
    return array;
  }

  Value Call(llvm::StringRef name, mlir::Type result,
             mlir::ValueRange arguments) {
    const auto type = LLVM::LLVMFunctionType::get(
        result, llvm::to_vector(arguments.getTypes()));
    return b_.create<LLVM::CallOp>(symbols_.Function(name, type), arguments)
        .getResult();
  }

  // A whole descriptor, of a dense array.
  Value Describe(MemRefType type, Value data, mlir::ValueRange dynamic_sizes) {
    const mlir::Location at = b_.getLoc();
    auto buffer = MemRefDescriptor::poison(b_, at, types_.convertType(type));
    buffer.setAllocatedPtr(b_, at, data);
    buffer.setAlignedPtr(b_, at, data);
    buffer.setConstantOffset(b_, at, 0);
    Value stride = Word(1);
    for (unsigned dim = type.getRank(); dim-- > 0;) {
      const Value size = type.isDynamicDim(dim)
                             ? dynamic_sizes[type.getDynamicDimIndex(dim)]
                             : Word(type.getDimSize(dim));
      buffer.setSize(b_, at, dim, size);
      buffer.setStride(b_, at, dim, stride);
      stride = Times(stride, size);
    }
    return buffer;
  }

  Value DataOf(Value buffer) {
    return MemRefDescriptor(buffer).alignedPtr(b_, b_.getLoc());
  }
  Value CountOf(Value buffer, MemRefType type) {
    Value count = Word(1);
    for (unsigned dim = 0; dim < type.getRank(); ++dim)
      count = Times(count, MemRefDescriptor(buffer).size(b_, b_.getLoc(), dim));
    return count;
  }
  Value BytesOf(Value buffer, MemRefType type) {
    const Value count = CountOf(buffer, type);
    return Times(count, Word(ElementBytes(type)));
  }

  mlir::ImplicitLocOpBuilder b_;
  const mlir::LLVMTypeConverter& types_;
  Symbols& symbols_;
  mlir::Type word_, status_, pointer_, nothing_;
};

template <typename Op>
class Pattern : public mlir::ConvertOpToLLVMPattern<Op> {
 public:
  Pattern(const mlir::LLVMTypeConverter& types, Symbols& symbols)
      : mlir::ConvertOpToLLVMPattern<Op>(types), symbols_(symbols) {}

  mlir::LogicalResult matchAndRewrite(
      Op op, typename Op::Adaptor in,
      mlir::ConversionPatternRewriter& rewriter) const override {
    auto is_unranked = llvm::IsaPred<mlir::UnrankedMemRefType>;
    if (llvm::any_of(op->getResultTypes(), is_unranked) ||
        (mlir::isa<fw::IsValidOp>(op.getOperation()) &&
         !mlir::isa<fw::ArrayType>(op->getOperand(0).getType()))) {
      return rewriter.notifyMatchFailure(op, "nulls have not been expanded");
    }
    rewriter.replaceOp(
        op, OpLowering(op, rewriter, *this->getTypeConverter(), symbols_)
                .Lower(op, in));
    return mlir::success();
  }

 private:
  Symbols& symbols_;
};

struct ConvertHostToLlvmPass
    : impl::ConvertHostToLlvmPassBase<ConvertHostToLlvmPass> {
  void runOnOperation() override {
    mlir::ModuleOp module = getOperation();
    for (auto kernels :
         llvm::make_early_inc_range(module.getOps<mlir::ModuleOp>()))
      kernels.erase();

    mlir::LLVMTypeConverter types(&getContext());
    const auto pointer = LLVM::LLVMPointerType::get(&getContext());
    types.addConversion([&](fw::ArrayType) { return pointer; });
    types.addConversion([&](fw::ContextType) { return pointer; });
    Symbols symbols(module);
    mlir::RewritePatternSet patterns(&getContext());
    patterns
        .add<Pattern<fw::AllocOp>, Pattern<fw::ConstantOp>, Pattern<fw::CopyOp>,
             Pattern<fw::DeallocOp>, Pattern<fw::ElementsOp>,
             Pattern<fw::IsValidOp>, Pattern<fw::LaunchOp>,
             Pattern<fw::NullContextOp>, Pattern<fw::NullMemRefOp>,
             Pattern<fw::PackOp>, Pattern<fw::ReportErrorOp>,
             Pattern<fw::SelectTargetOp>, Pattern<fw::SizesOp>>(types, symbols);
    mlir::arith::populateArithToLLVMConversionPatterns(types, patterns);
    mlir::cf::populateControlFlowToLLVMConversionPatterns(types, patterns);
    mlir::populateFinalizeMemRefToLLVMConversionPatterns(types, patterns);
    mlir::populateFuncToLLVMConversionPatterns(types, patterns);
    mlir::populateMathToLLVMConversionPatterns(types, patterns);
    mlir::LLVMConversionTarget target(getContext());
    target.addLegalOp<mlir::ModuleOp>();
    if (mlir::failed(
            mlir::applyFullConversion(module, target, std::move(patterns))))
      signalPassFailure();
  }
};

}  // namespace
}  // namespace kiln
