#include "hlo/stablehlo/reader.h"

#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status.h"
#include "hlo/stablehlo/bytecode.h"
#include "hlo/stablehlo/fields.h"
#include "hlo/stablehlo/op_builder.h"
#include "hlo/stablehlo/ops.h"
#include "hlo/stablehlo/opset.h"
#include "hlo/stablehlo/shardy.h"
#include "hlo/stablehlo/signature.h"
#include "hlo/text/sharding.h"
#include "hlo/tuples.h"
#include "hlo/verifier.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringMap.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Transforms/RegionUtils.h"

namespace kiln {
namespace stablehlo {
namespace {

// Python's names may hold anything, and HLO's may not.
std::string Identifier(std::string_view text) {
  std::string name(text);
  for (char& c : name) c = absl::ascii_isalnum(c) ? c : '_';
  return name.empty() || absl::ascii_isdigit(name[0]) ? "_" + name : name;
}

const OpDefinition* DefinitionOf(mlir::Operation* op) {
  if (op == nullptr || op->getName().getDialectNamespace() != "vhlo")
    return nullptr;
  return FindOp(op->getName().stripDialect());
}

bool IsReturn(mlir::Operation& op) {
  const llvm::StringRef name = op.getName().getStringRef();
  return name == "vhlo.return_v1" || name == "sdy.return";
}

bool IsConstant(mlir::Value value) {
  const OpDefinition* definition = DefinitionOf(value.getDefiningOp());
  return definition != nullptr && definition->opcode == HloOpcode::kConstant;
}

absl::StatusOr<std::vector<Shape>> ShapesOfTypes(mlir::TypeRange types) {
  std::vector<Shape> shapes(types.size());
  for (size_t i = 0; i < shapes.size(); ++i) {
    KILN_ASSIGN_OR_RETURN(shapes[i], ShapeOf(types[i]));
  }
  return shapes;
}

// The verifier compares an instruction with its operands, but never sees the
// types that the op declares.
absl::Status CheckResults(mlir::Operation& op, const Instructions& results) {
  if (results.size() != op.getNumResults()) {
    return InvalidArgument("it has %d results; expected %d", op.getNumResults(),
                           results.size());
  }
  // Shardy's ops have builtin types.
  if (DefinitionOf(&op) == nullptr) return absl::OkStatus();

  KILN_ASSIGN_OR_RETURN(std::vector<Shape> declared,
                        ShapesOfTypes(op.getResultTypes()));
  const Shape expected = Shape::Tuple(std::move(declared));
  const Shape found = Shape::Tuple(ShapesOf(results));
  if (found.IsCompatible(expected)) return absl::OkStatus();
  return InvalidArgument("its results are declared as %v, but it gives %v",
                         expected, found);
}

// A computation that is being filled.
struct Scope {
  HloComputation& computation;
  // For ops that know no line of the user's, as those within JAX's own
  // functions do.
  OpMetadata caller;
  llvm::DenseMap<mlir::Value, HloInstruction*> values{};

  OpBuilder builder() const { return {computation, caller}; }
};

class Converter {
 public:
  Converter(mlir::ModuleOp source, HloModule& module)
      : module_(module), shardy_(source) {
    for (mlir::Operation& op : *source.getBody()) {
      const OpDefinition* definition = DefinitionOf(&op);
      auto name = op.getAttrOfType<mlir::StringAttr>("sym_name");
      if (definition && definition->stem() == "func" && name &&
          op.getNumRegions() == 1) {
        functions_[name.getValue()].op = &op;
      }
    }
  }

  absl::Status Run() {
    mlir::Operation* main = functions_.lookup("main").op;
    if (main == nullptr) {
      return InvalidArgument(
          "the module has no function `main` in VHLO; expected a portable "
          "artifact");
    }
    Scope scope = {*module_.AddComputation("main")};
    KILN_ASSIGN_OR_RETURN(const std::vector<std::string> of_arguments,
                          ShardingsOf(*main, "arg_attrs"));
    KILN_ASSIGN_OR_RETURN(std::vector<std::string> of_results,
                          ShardingsOf(*main, "res_attrs"));
    KILN_ASSIGN_OR_RETURN(
        Instructions results,
        ConvertWithParameters(main->getRegion(0), scope, of_arguments));
    InstructionSpec root = TupleSpec(std::move(results));
    if (!of_results.empty()) {
      absl::c_replace(of_results, std::string(), TileAssignment().ToString());
      root.annotations = ShardingAnnotations(
          absl::StrCat("{", absl::StrJoin(of_results, ", "), "}"));
    }
    scope.computation.set_root(scope.builder().Add(std::move(root)));
    module_.set_entry(&scope.computation);
    return ReadSignature(main, module_);
  }

 private:
  struct Function {
    mlir::Operation* op = nullptr;
    HloComputation* computation = nullptr;
  };

  // With one partition, shardings mean nothing.
  bool has_partitions() const { return module_.config().partition_count > 1; }

  // One for each dictionary in a list of the function's.
  absl::StatusOr<std::vector<std::string>> ShardingsOf(
      mlir::Operation& function, std::string_view list) const {
    std::vector<std::string> texts;
    if (!has_partitions()) return texts;
    for (const mlir::Attribute entry :
         Fields(function.getAttrDictionary()).List(list)) {
      KILN_ASSIGN_OR_RETURN(
          texts.emplace_back(),
          shardy_.TextIn(Fields(mlir::dyn_cast<mlir::DictionaryAttr>(entry))));
    }
    return texts;
  }

  absl::StatusOr<HloComputation*> ConvertFunction(mlir::Attribute symbol,
                                                  const OpMetadata& caller) {
    auto name = mlir::dyn_cast_or_null<mlir::StringAttr>(symbol);
    const auto it = functions_.find(name ? name.getValue() : "");
    if (it == functions_.end())
      return InvalidArgument("it calls a function that does not exist");
    Function& function = it->second;
    if (function.computation == nullptr) {
      KILN_ASSIGN_OR_RETURN(
          function.computation,
          ConvertCallee(function.op->getRegion(0), name.getValue(), caller));
    }
    return function.computation;
  }

  absl::StatusOr<HloComputation*> ConvertCallee(mlir::Region& region,
                                                std::string_view name,
                                                const OpMetadata& caller) {
    Scope scope = {*module_.AddComputation(Identifier(name)), caller};
    KILN_ASSIGN_OR_RETURN(Instructions results,
                          ConvertWithParameters(region, scope));
    scope.computation.set_root(scope.builder().OneOrTuple(std::move(results)));
    return &scope.computation;
  }

  absl::StatusOr<Instructions> ConvertWithParameters(
      mlir::Region& region, Scope& scope,
      absl::Span<const std::string> shardings = {}) {
    Instructions parameters;
    for (mlir::BlockArgument argument : region.getArguments()) {
      KILN_ASSIGN_OR_RETURN(Shape shape, ShapeOf(argument.getType()));
      const unsigned number = argument.getArgNumber();
      InstructionSpec spec = ParameterSpec(number, std::move(shape));
      if (number < shardings.size())
        spec.annotations = ShardingAnnotations(shardings[number]);
      parameters.push_back(scope.computation.Add(std::move(spec)));
    }
    return ConvertRegion(region, parameters, scope);
  }

  // Adds the region's ops to `scope`, and returns what it returns.
  absl::StatusOr<Instructions> ConvertRegion(
      mlir::Region& region, absl::Span<HloInstruction* const> arguments,
      Scope& scope) {
    if (region.empty())
      return InvalidArgument("a function or a region has no body");
    if (!region.hasOneBlock() || region.front().empty() ||
        !IsReturn(region.front().back()) ||
        region.getNumArguments() != arguments.size()) {
      return InvalidArgument(
          "a region is not one block with %d arguments and a return",
          arguments.size());
    }
    // This ends recursion too.
    if (depth_ == kMaxCallDepth) {
      return ResourceExhausted("calls and regions nest more than %d deep",
                               kMaxCallDepth);
    }
    ++depth_;
    const absl::Cleanup leave = [&] { --depth_; };
    for (mlir::BlockArgument argument : region.getArguments()) {
      scope.values[argument] = arguments[argument.getArgNumber()];
    }
    for (mlir::Operation& op : llvm::drop_end(region.front())) {
      // Made where they are used, which may be another computation.
      if (op.getNumResults() == 1 && IsConstant(op.getResult(0))) continue;
      KILN_RETURN_IF_ERROR(Convert(op, scope));
    }
    return Lookup(region.front().back().getOperands(), scope);
  }

  absl::StatusOr<Instructions> Lookup(mlir::ValueRange values, Scope& scope) {
    Instructions instructions;
    instructions.reserve(values.size());
    for (mlir::Value value : values) {
      if (!scope.values.contains(value)) {
        if (!IsConstant(value) || value.getDefiningOp()->getNumOperands() > 0) {
          return Unimplemented(
              "it uses a value from outside its region, which only a loop or a "
              "conditional may");
        }
        KILN_RETURN_IF_ERROR(Convert(*value.getDefiningOp(), scope));
      }
      instructions.push_back(scope.values.at(value));
    }
    return instructions;
  }

  absl::Status Convert(mlir::Operation& op, Scope& scope) {
    OpMetadata metadata = MetadataOf(op.getLoc());
    if (metadata.source_file.empty()) {
      metadata.source_file = scope.caller.source_file;
      metadata.source_line = scope.caller.source_line;
    }
    absl::StatusOr<std::string> sharding = "";
    if (has_partitions())
      sharding = shardy_.TextIn(Fields(op.getAttrDictionary()));
    if (!sharding.ok()) return Blame(op, metadata, sharding.status());
    const OpBuilder builder(scope.computation, std::move(metadata),
                            ShardingAnnotations(*std::move(sharding)));
    const absl::StatusOr<Instructions> results = ResultsOf(op, builder, scope);
    const absl::Status status =
        results.ok() ? CheckResults(op, *results) : results.status();
    if (!status.ok()) return Blame(op, builder.metadata(), status);
    for (mlir::OpResult result : op.getResults()) {
      scope.values[result] = (*results)[result.getResultNumber()];
    }
    return absl::OkStatus();
  }

  // Names only the innermost op that an error passes through.
  absl::Status Blame(mlir::Operation& op, const OpMetadata& where,
                     const absl::Status& error) {
    if (std::exchange(has_blamed_, true)) return error;
    std::string name = absl::CHexEscape(op.getName().getStringRef());
    if (!where.source_file.empty())
      absl::StrAppend(&name, " (", where.source_file, ":", where.source_line,
                      ")");
    return WithContext(error, name);
  }

  absl::StatusOr<Instructions> ResultsOf(mlir::Operation& source,
                                         const OpBuilder& builder,
                                         Scope& scope) {
    const OpDefinition* definition = DefinitionOf(&source);
    if (definition == nullptr)
      return ResultsOfForeignOp(source, builder, scope);

    mlir::NamedAttrList attributes(source.getAttrs());
    mlir::ValueRange operands = source.getOperands();
    const std::vector<std::string_view> late =
        Words(definition->operand_attributes);
    for (auto name = late.rbegin(); name != late.rend() && !operands.empty();
         ++name) {
      if (IsConstant(operands.back())) {
        if (mlir::Attribute value =
                operands.back().getDefiningOp()->getAttr("value"))
          attributes.set(*name, value);
      }
      operands = operands.drop_back();
    }
    Op op = {*definition,
             Fields(attributes.getDictionary(source.getContext()))};
    KILN_ASSIGN_OR_RETURN(op.operands, Lookup(operands, scope));
    KILN_ASSIGN_OR_RETURN(op.results, ShapesOfTypes(source.getResultTypes()));
    if (definition->opcode == HloOpcode::kWhile)
      return ConvertWhile(source, op, builder, scope);
    if (definition->opcode == HloOpcode::kConditional)
      return ConvertConditional(source, op, builder, scope);

    KILN_ASSIGN_OR_RETURN(op.callees,
                          CalleesOf(source, op, builder.metadata()));
    absl::StatusOr<Instructions> results = ConvertOp(op, builder);
    KILN_RETURN_IF_ERROR(op.fields.status());
    return results;
  }

  absl::StatusOr<std::vector<HloComputation*>> CalleesOf(
      mlir::Operation& source, Op& op, const OpMetadata& caller) {
    std::vector<HloComputation*> callees;
    for (mlir::Region& region : source.getRegions()) {
      KILN_ASSIGN_OR_RETURN(
          callees.emplace_back(),
          ConvertCallee(region, absl::StrCat(op.definition.stem(), "_region"),
                        caller));
    }
    std::vector<mlir::Attribute> symbols;
    if (op.definition.opcode == HloOpcode::kCall) {
      symbols = {op.fields.Find(
          op.definition.stem() == "call" ? "callee" : "decomposition")};
    } else if (op.definition.opcode == HloOpcode::kCustomCall) {
      symbols = op.fields.List("called_computations");
    }
    for (mlir::Attribute symbol : symbols) {
      KILN_ASSIGN_OR_RETURN(callees.emplace_back(),
                            ConvertFunction(symbol, caller));
    }
    return callees;
  }

  // Shardy's ops and the casts around them hand their operands on, through a
  // region if they have one.
  absl::StatusOr<Instructions> ResultsOfForeignOp(mlir::Operation& op,
                                                  const OpBuilder& builder,
                                                  Scope& scope) {
    if (op.getName().getDialectNamespace() != "sdy" &&
        !mlir::isa<mlir::UnrealizedConversionCastOp>(op)) {
      return WrongVersion("this op is unknown");
    }
    if (op.getNumRegions() == 0 && op.getNumResults() == 0)
      return Instructions();
    KILN_ASSIGN_OR_RETURN(Instructions operands,
                          Lookup(op.getOperands(), scope));
    const llvm::StringRef name = op.getName().stripDialect();
    if (op.getNumRegions() == 0) {
      if (has_partitions() && operands.size() == 1 &&
          (name == "sharding_constraint" || name == "reshard")) {
        KILN_ASSIGN_OR_RETURN(
            operands[0],
            shardy_.Constrain(operands[0], op.getAttr("sharding"), builder));
      }
      return operands;
    }
    if (!has_partitions() || name != "manual_computation")
      return ConvertRegion(op.getRegion(0), operands, scope);
    KILN_ASSIGN_OR_RETURN(const Instructions arguments,
                          shardy_.Enter(op, std::move(operands), builder));
    KILN_ASSIGN_OR_RETURN(Instructions returned,
                          ConvertRegion(op.getRegion(0), arguments, scope));
    return shardy_.Leave(op, std::move(returned), builder);
  }

  // What regions use from outside, which HLO must pass in.
  static std::vector<mlir::Value> Captures(
      llvm::MutableArrayRef<mlir::Region> regions) {
    llvm::SetVector<mlir::Value> used;
    mlir::getUsedValuesDefinedAbove(regions, used);
    std::vector<mlir::Value> captures(used.begin(), used.end());
    std::erase_if(captures, IsConstant);
    return captures;
  }

  // A computation of one tuple: the region's arguments, and then `captures`. A
  // loop's body returns those too.
  absl::StatusOr<HloComputation*> ConvertNested(
      mlir::Region& region, std::string_view name, const Shape& parameter,
      const std::vector<mlir::Value>& captures, const OpMetadata& caller,
      bool is_body = false) {
    Scope scope = {*module_.AddComputation(name), caller};
    const OpBuilder builder = scope.builder();
    const Instructions elements =
        builder.Elements(builder.Add(ParameterSpec(0, parameter)));
    const absl::Span<HloInstruction* const> captured =
        absl::MakeSpan(elements).last(captures.size());
    for (size_t i = 0; i < captures.size(); ++i)
      scope.values[captures[i]] = captured[i];
    KILN_ASSIGN_OR_RETURN(Instructions results,
                          ConvertRegion(region,
                                        absl::MakeSpan(elements).first(
                                            elements.size() - captures.size()),
                                        scope));
    if (is_body)
      results.insert(results.end(), captured.begin(), captured.end());
    scope.computation.set_root(is_body
                                   ? builder.Tuple(std::move(results))
                                   : builder.OneOrTuple(std::move(results)));
    return &scope.computation;
  }

  absl::StatusOr<Instructions> ConvertWhile(mlir::Operation& source, Op& op,
                                            const OpBuilder& builder,
                                            Scope& scope) {
    if (source.getNumRegions() != 2)
      return InvalidArgument("expected two regions");
    const std::vector<mlir::Value> captures = Captures(source.getRegions());
    KILN_ASSIGN_OR_RETURN(Instructions carries, Lookup(captures, scope));
    carries.insert(carries.begin(), op.operands.begin(), op.operands.end());
    HloInstruction* first = builder.Tuple(std::move(carries));
    KILN_ASSIGN_OR_RETURN(
        HloComputation * condition,
        ConvertNested(source.getRegion(0), "condition", first->shape(),
                      captures, builder.metadata()));
    KILN_ASSIGN_OR_RETURN(
        HloComputation * body,
        ConvertNested(source.getRegion(1), "body", first->shape(), captures,
                      builder.metadata(), /*is_body=*/true));
    Instructions results = builder.Elements(builder.Add({HloOpcode::kWhile,
                                                         first->shape(),
                                                         {first},
                                                         WhileAttrs{},
                                                         {condition, body}}));
    results.resize(op.operands.size());
    return results;
  }

  absl::StatusOr<Instructions> ConvertConditional(mlir::Operation& source,
                                                  Op& op,
                                                  const OpBuilder& builder,
                                                  Scope& scope) {
    InstructionSpec spec = {HloOpcode::kConditional, OneOrTuple(op.results),
                            op.operands};
    for (mlir::Region& region : source.getRegions()) {
      const std::vector<mlir::Value> captures = Captures(region);
      KILN_ASSIGN_OR_RETURN(Instructions captured, Lookup(captures, scope));
      spec.operands.push_back(builder.Tuple(std::move(captured)));
      KILN_ASSIGN_OR_RETURN(
          spec.called_computations.emplace_back(),
          ConvertNested(region, "branch", spec.operands.back()->shape(),
                        captures, builder.metadata()));
    }
    return builder.Results(builder.Add(std::move(spec)), op.results.size());
  }

  HloModule& module_;
  const Shardy shardy_;
  llvm::StringMap<Function> functions_;
  int depth_ = 0;
  bool has_blamed_ = false;
};

}  // namespace
}  // namespace stablehlo

bool LooksLikeStablehlo(std::string_view bytes) {
  return bytes.starts_with("ML\xefR");
}

absl::StatusOr<std::unique_ptr<HloModule>> ParseStablehlo(
    std::string_view bytes) {
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  KILN_ASSIGN_OR_RETURN(mlir::OwningOpRef<mlir::ModuleOp> source,
                        stablehlo::ParseBytecode(bytes, context));
  stablehlo::Fields fields(source.get()->getAttrDictionary());
  auto module = std::make_unique<HloModule>(
      stablehlo::Identifier(source->getName().value_or("module")));
  auto count = [&](std::string_view name) {
    return fields.Find(name) ? fields.Int(name) : 1;
  };
  module->mutable_config().replica_count = count("mhlo.num_replicas");
  module->mutable_config().partition_count = count("mhlo.num_partitions");
  KILN_RETURN_IF_ERROR(stablehlo::Converter(*source, *module).Run());
  module->RemoveUncalledComputations();
  KILN_RETURN_IF_ERROR(VerifyHlo(*module));
  return module;
}

}  // namespace kiln
