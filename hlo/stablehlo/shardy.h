#ifndef KILN_HLO_STABLEHLO_SHARDY_H_
#define KILN_HLO_STABLEHLO_SHARDY_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "hlo/attributes.h"
#include "hlo/stablehlo/fields.h"
#include "hlo/stablehlo/op_builder.h"
#include "hlo/text/sharding.h"
#include "llvm/ADT/StringMap.h"
#include "mlir/IR/BuiltinOps.h"

namespace kiln::stablehlo {

// Turns Shardy's shardings, which name the axes of a mesh, into HLO's.
class Shardy {
 public:
  explicit Shardy(mlir::ModuleOp module);

  // The text of the sharding among the attributes of an argument, a result or
  // an op; empty if there is none.
  absl::StatusOr<std::string> TextIn(const Fields& attributes) const;

  // `value` under a constraint.
  absl::StatusOr<HloInstruction*> Constrain(HloInstruction* value,
                                            mlir::Attribute sharding,
                                            const OpBuilder& builder) const;

  // The arguments of a manual computation's region, given its operands; and its
  // results, given what the region returns.
  absl::StatusOr<Instructions> Enter(mlir::Operation& manual,
                                     Instructions values,
                                     const OpBuilder& builder) const;
  absl::StatusOr<Instructions> Leave(mlir::Operation& manual,
                                     Instructions values,
                                     const OpBuilder& builder) const;

 private:
  struct Sharding;

  absl::StatusOr<Sharding> Read(
      mlir::Attribute sharding,
      llvm::ArrayRef<mlir::Attribute> manual_axes = {}) const;
  absl::StatusOr<Instructions> Cross(mlir::Operation& manual, bool enters,
                                     Instructions values,
                                     const OpBuilder& builder) const;

  llvm::StringMap<mlir::Attribute> meshes_;
};

// None for empty text.
std::vector<Annotation> ShardingAnnotations(std::string text);

}  // namespace kiln::stablehlo

#endif  // KILN_HLO_STABLEHLO_SHARDY_H_
