#include "hlo/stablehlo/bytecode.h"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/string_view.h"
#include "base/element_type.h"
#include "base/literal.h"
#include "base/status.h"
#include "hlo/stablehlo/opset.h"
#include "hlo/stablehlo/reader.h"
#include "llvm/Support/MemoryBufferRef.h"
#include "mlir/Bytecode/BytecodeImplementation.h"
#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/IR/AsmState.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/Diagnostics.h"
#include "mlir/IR/Dialect.h"

namespace kiln::stablehlo {
namespace {

using ::mlir::Attribute;
using ::mlir::Type;
using Reader = ::mlir::DialectBytecodeReader;

// By type code. Those that TypeCode names are empty.
constexpr std::string_view kScalarTypes[] = {
    "pred",     "",         "bf16",       "f16",        "f32",
    "f64",      "f8e4m3fn", "f8e5m2",     "",           "s64",
    "s4",       "s8",       "s16",        "s32",        "s64",
    "u4",       "u8",       "u16",        "u32",        "u64",
    "",         "",         "token",      "",           "",
    "",         "",         "f8e4m3fnuz", "f8e5m2fnuz", "f8e4m3b11fnuz",
    "",         "s2",       "u2",         "",           "tf32",
    "f8e4m3",   "f8e3m4",   "f4e2m1fn",   "f6e2m3fn",   "f6e3m2fn",
    "f8e8m0fnu"};

enum TypeCode : uint8_t {
  kComplexType = 1,
  kFunctionType = 8,
  kTensorType = 20,
  kBoundedTensorType = 21,
  kTupleType = 23,
  kQuantizedType = 24,
  kUnrankedType = 25,
  kPerAxisQuantizedType = 30,
  kNoneType = 33,
  kBufferType = 41,
};

enum AttributeCode : uint8_t {
  kArray = 1,
  kBoolean = 2,
  kCompareDirection = 3,
  kCompareType = 4,
  kApiVersion = 5,
  kDictionary = 6,
  kFftType = 7,
  kFloat = 8,
  kInteger = 9,
  kAlias = 10,
  kPrecision = 11,
  kRngAlgorithm = 12,
  kRngDistribution = 13,
  kString = 14,
  kTensor = 15,
  kTranspose = 16,
  kTypeAttribute = 17,
  kBounds = 18,
  kAccuracyMode = 19,
  kAccuracy = 20,
};

enum ShardyCode : uint8_t {
  kManualAxes = 0,
  kMeshAxis = 1,
  kMesh = 2,
  kSubAxis = 3,
  kAxisReference = 4,
  kDimensionSharding = 5,
  kSharding = 6,
  kShardings = 7,
  kUnreducedSharding = 15,
  kUnreducedShardings = 16,
  kUnreducedShardingWithKind = 17,
};

// MLIR demands that an entry is read to its end.
Attribute Skip(Reader& reader, mlir::MLIRContext* context) {
  const mlir::ScopedDiagnosticHandler ignore_the_end(
      context, [](mlir::Diagnostic&) { return mlir::success(); });
  for (bool byte = false; mlir::succeeded(reader.readBool(byte));) {
  }
  return mlir::UnitAttr::get(context);
}

// Reads one type or attribute. After a failure, all that it reads is zero.
class Decoder {
 public:
  Decoder(Reader& reader, mlir::MLIRContext* context)
      : reader_(reader), builder_(context) {}

  bool ok() const { return ok_; }

  Type DecodeType() {
    const uint64_t code = Unsigned();
    if (code < std::size(kScalarTypes) && !kScalarTypes[code].empty()) {
      return Named(kScalarTypes[code]);
    }
    switch (code) {
      case kComplexType: {
        const Type part = NextType();
        if (part == Named("f32")) return Named("c64");
        return Named(part == Named("f64") ? "c128" : "narrow complex");
      }
      case kFunctionType: {
        const llvm::SmallVector<Type> inputs = Types();
        return builder_.getFunctionType(inputs, Types());
      }
      case kBoundedTensorType:
        NextAttribute();
        Tensor();
        return Named("bounded dynamic");
      case kTensorType:
        return Tensor();
      case kTupleType:
        return builder_.getTupleType(Types());
      case kNoneType:
        return builder_.getNoneType();
      case kQuantizedType:
      case kPerAxisQuantizedType:
        return Unsupported("quantized");
      case kUnrankedType:
        return Unsupported("unranked");
      case kBufferType:
        return Unsupported("buffer");
      default:
        return Fail<Type>(absl::StrCat("type ", code, " is unknown"));
    }
  }

  Attribute DecodeAttribute() {
    switch (const uint64_t code = Unsigned()) {
      case kArray:
        return Attributes();
      case kDictionary:
        return Dictionary();
      case kBoolean:
        return builder_.getBoolAttr(Unsigned() != 0);
      case kCompareDirection:
      case kCompareType:
      case kApiVersion:
      case kFftType:
      case kPrecision:
      case kRngAlgorithm:
      case kRngDistribution:
      case kTranspose:
      case kAccuracyMode:
        return builder_.getI64IntegerAttr(static_cast<int64_t>(Unsigned()));
      case kFloat:
      case kInteger:
        return Number();
      case kAlias:
        return builder_.getArrayAttr(
            {builder_.getDenseI64ArrayAttr(Integers()),
             builder_.getI64IntegerAttr(Signed()),
             builder_.getDenseI64ArrayAttr(Integers())});
      case kString:
        return String();
      case kTensor: {
        const Type type = NextType();
        llvm::ArrayRef<char> blob;
        Check(reader_.readBlob(blob));
        return mlir::OpaqueAttr::get(builder_.getStringAttr("vhlo"),
                                     {blob.data(), blob.size()}, type);
      }
      case kTypeAttribute:
        return mlir::TypeAttr::get(NextType());
      case kBounds:
      case kAccuracy:
        return Skip(reader_, builder_.getContext());
      default:
        return Fail<Attribute>(absl::StrCat("attribute ", code, " is unknown"));
    }
  }

  // It may leave the end of the entry unread.
  Attribute DecodeShardyAttribute() {
    mlir::NamedAttrList fields;
    switch (const uint64_t code = Unsigned()) {
      case kManualAxes:
      case kShardings:
      case kUnreducedShardings:
        return Attributes();
      case kMeshAxis:
        fields.set("name", String());
        fields.set("size", builder_.getI64IntegerAttr(Signed()));
        break;
      case kMesh:
        fields.set("axes", Attributes());
        fields.set("devices", builder_.getDenseI64ArrayAttr(Integers()));
        break;
      case kSubAxis:
        fields.set("pre_size", builder_.getI64IntegerAttr(Signed()));
        fields.set("size", builder_.getI64IntegerAttr(Signed()));
        break;
      case kAxisReference: {
        fields.set("name", String());
        Attribute part;
        Check(reader_.readOptionalAttribute(part));
        if (part) fields.set("part", part);
        break;
      }
      case kDimensionSharding: {
        fields.set("axes", Attributes());
        bool is_closed = false;
        Check(reader_.readBool(is_closed));
        fields.set("closed", builder_.getI64IntegerAttr(is_closed ? 1 : 0));
        break;
      }
      case kSharding:
      case kUnreducedSharding:
      case kUnreducedShardingWithKind:
        fields.set("mesh", NextAttribute());
        fields.set("dimensions", Attributes());
        if (code == kSharding) break;
        // The axes that are replicated on purpose.
        Attributes();
        fields.set("unreduced", Attributes());
        break;
      default:
        return builder_.getUnitAttr();
    }
    return fields.getDictionary(builder_.getContext());
  }

 private:
  void Check(mlir::LogicalResult result) {
    ok_ = ok_ && mlir::succeeded(result);
  }

  template <typename T>
  T Fail(const std::string& message) {
    Check(reader_.emitError(message));
    return {};
  }

  uint64_t Unsigned() {
    uint64_t value = 0;
    Check(reader_.readVarInt(value));
    return ok_ ? value : 0;
  }

  int64_t Signed() {
    int64_t value = 0;
    Check(reader_.readSignedVarInt(value));
    return ok_ ? value : 0;
  }

  Type NextType() {
    Type type;
    Check(reader_.readType(type));
    return ok_ ? type : builder_.getNoneType();
  }

  Attribute NextAttribute() {
    Attribute attribute;
    Check(reader_.readAttribute(attribute));
    return ok_ ? attribute : builder_.getUnitAttr();
  }

  // Reads a counted list, without trusting the count to allocate for it.
  void Repeat(llvm::function_ref<void()> read_one) {
    for (uint64_t left = Unsigned(); left > 0 && ok_; --left) read_one();
  }

  llvm::SmallVector<int64_t> Integers() {
    llvm::SmallVector<int64_t> values;
    Repeat([&] { values.push_back(Signed()); });
    return values;
  }

  Attribute Attributes() {
    llvm::SmallVector<Attribute> elements;
    Repeat([&] { elements.push_back(NextAttribute()); });
    return builder_.getArrayAttr(elements);
  }

  Attribute String() {
    llvm::StringRef text;
    Check(reader_.readString(text));
    return builder_.getStringAttr(text);
  }

  llvm::SmallVector<Type> Types() {
    llvm::SmallVector<Type> types;
    Repeat([&] { types.push_back(NextType()); });
    return types;
  }

  Type Named(std::string_view name) {
    return mlir::OpaqueType::get(builder_.getStringAttr("vhlo"), name);
  }

  // It is refused later, where the op that has it can be named.
  Type Unsupported(std::string_view name) {
    Skip(reader_, builder_.getContext());
    return Named(name);
  }

  Type Tensor() {
    const llvm::SmallVector<int64_t> dims = Integers();
    const Type element = NextType();
    return mlir::RankedTensorType::getChecked(
        [&] { return reader_.emitError(); }, llvm::ArrayRef(dims), element,
        Attribute());
  }

  Attribute Dictionary() {
    mlir::NamedAttrList entries;
    Repeat([&] {
      auto name = mlir::dyn_cast<mlir::StringAttr>(NextAttribute());
      const Attribute value = NextAttribute();
      if (name && !name.empty()) entries.set(name, value);
    });
    return entries.getDictionary(builder_.getContext());
  }

  // An integer, or the bits of a float, after its type.
  Attribute Number() {
    auto name = mlir::dyn_cast<mlir::OpaqueType>(NextType());
    const auto type = ElementTypeFromName(name ? name.getTypeData() : "");
    if (!type || IsComplex(*type))
      return Fail<Attribute>("a number has no number's type");
    const mlir::FailureOr<llvm::APInt> read =
        reader_.readAPIntWithKnownWidth(BitWidth(*type));
    Check(read);
    const llvm::APInt bits = read.value_or(llvm::APInt());
    if (IsFloat(*type))
      return builder_.getF64FloatAttr(
          FloatFromBits(*type, bits.getZExtValue()));
    return builder_.getI64IntegerAttr(
        IsSigned(*type) ? bits.getSExtValue()
                        : static_cast<int64_t>(bits.getZExtValue()));
  }

  Reader& reader_;
  mlir::Builder builder_;
  bool ok_ = true;
};

struct VhloCodec : mlir::BytecodeDialectInterface {
  explicit VhloCodec(mlir::Dialect* dialect)
      : BytecodeDialectInterface(dialect) {}

  Attribute readAttribute(Reader& reader) const override {
    Decoder decoder(reader, getContext());
    const Attribute attribute = decoder.DecodeAttribute();
    return decoder.ok() ? attribute : nullptr;
  }

  Type readType(Reader& reader) const override {
    Decoder decoder(reader, getContext());
    const Type type = decoder.DecodeType();
    return decoder.ok() ? type : nullptr;
  }
};

struct ShardyCodec : mlir::BytecodeDialectInterface {
  explicit ShardyCodec(mlir::Dialect* dialect)
      : BytecodeDialectInterface(dialect) {}

  Attribute readAttribute(Reader& reader) const override {
    Decoder decoder(reader, getContext());
    const Attribute attribute = decoder.DecodeShardyAttribute();
    Skip(reader, getContext());
    return decoder.ok() ? attribute : nullptr;
  }

  std::unique_ptr<mlir::DialectVersion> readVersion(
      Reader& /*reader*/) const override {
    return std::make_unique<mlir::DialectVersion>();
  }
};

// Those of Shardy's ops whose attributes matter, and the names of these.
constexpr std::pair<std::string_view, std::string_view> kShardyOps[] = {
    {"sdy.manual_computation", "in_shardings manual_axes out_shardings"},
    {"sdy.mesh", "mesh sym_name"},
    {"sdy.reshard", "sharding"},
    {"sdy.sharding_constraint", "sharding"}};

std::string_view AttributeNames(mlir::OperationName op) {
  for (const auto& [name, attributes] : kShardyOps) {
    if (name == std::string_view(op.getStringRef())) return attributes;
  }
  const OpDefinition* definition = FindOp(op.stripDialect());
  return definition ? definition->attributes : "";
}

// Gives an op the attributes that its definition names.
struct Properties : mlir::BytecodeOpInterface::FallbackModel<Properties> {
  static mlir::LogicalResult readProperties(Reader& reader,
                                            mlir::OperationState& state) {
    for (std::string_view name : Words(AttributeNames(state.name))) {
      Attribute value;
      if (mlir::failed(reader.readAttribute(value))) return mlir::failure();
      state.attributes.set(name, value);
    }
    return mlir::success();
  }

  void writeProperties(mlir::Operation* /*op*/,
                       mlir::DialectBytecodeWriter& /*writer*/) const {}
};

struct VhloDialect : mlir::Dialect {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(VhloDialect)
  static constexpr llvm::StringLiteral getDialectNamespace() { return "vhlo"; }

  explicit VhloDialect(mlir::MLIRContext* context)
      : Dialect(getDialectNamespace(), context,
                mlir::TypeID::get<VhloDialect>()) {
    allowUnknownOperations();
    allowUnknownTypes();
    addInterfaces<VhloCodec>();
  }
};

struct ShardyDialect : mlir::Dialect {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ShardyDialect)
  static constexpr llvm::StringLiteral getDialectNamespace() { return "sdy"; }

  explicit ShardyDialect(mlir::MLIRContext* context)
      : Dialect(getDialectNamespace(), context,
                mlir::TypeID::get<ShardyDialect>()) {
    allowUnknownOperations();
    addInterfaces<ShardyCodec>();
  }
};

absl::Status Unreadable(std::string_view bytes, std::string_view problem) {
  // The producer follows the magic number and a byte for the format's version.
  constexpr size_t kProducerOffset = 5;
  const std::string_view rest = absl::ClippedSubstr(bytes, kProducerOffset);
  const size_t length = rest.find('\0');
  if (length == std::string_view::npos ||
      rest.substr(0, length) ==
          "StableHLO_v" + absl::StrJoin(kStablehloVersion, ".")) {
    return InvalidArgument("the StableHLO bytecode is damaged or cut short: %s",
                           absl::CHexEscape(problem));
  }
  constexpr size_t kMaxShownBytes = 40;
  return WrongVersion(absl::StrCat(
      "cannot read the bytecode, which is from ",
      absl::CHexEscape(rest.substr(0, std::min(length, kMaxShownBytes)))));
}

}  // namespace

absl::StatusOr<mlir::OwningOpRef<mlir::ModuleOp>> ParseBytecode(
    std::string_view bytes, mlir::MLIRContext& context) {
  context.loadDialect<VhloDialect, ShardyDialect>();
  // So that an op of another dialect can be refused by its name.
  context.allowUnregisteredDialects();
  for (const OpDefinition& op : OpDefinitions()) {
    mlir::OperationName(absl::StrCat("vhlo.", op.name), &context)
        .attachInterface<Properties>();
  }
  for (const auto& [name, attributes] : kShardyOps)
    mlir::OperationName(name, &context).attachInterface<Properties>();

  std::string problem;
  const mlir::ScopedDiagnosticHandler handler(
      &context, [&](mlir::Diagnostic& diagnostic) {
        if (problem.empty()) problem = diagnostic.str();
        return mlir::success();
      });
  mlir::Block block;
  if (mlir::failed(mlir::readBytecodeFile(
          llvm::MemoryBufferRef(bytes, ""), &block,
          mlir::ParserConfig(&context, /*verifyAfterParse=*/false)))) {
    return Unreadable(bytes, problem);
  }
  auto module = llvm::hasSingleElement(block)
                    ? mlir::dyn_cast<mlir::ModuleOp>(block.front())
                    : nullptr;
  if (!module || module->getNumRegions() != 1 ||
      !module.getBodyRegion().hasOneBlock()) {
    return InvalidArgument("the StableHLO bytecode does not hold one module");
  }
  module->remove();
  return mlir::OwningOpRef<mlir::ModuleOp>(module);
}

}  // namespace kiln::stablehlo
