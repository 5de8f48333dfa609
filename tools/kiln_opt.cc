// Runs Kiln's MLIR passes, alone or in any order, on IR text.

#include "lowering/host/pipeline.h"
#include "lowering/nvvm/pipeline.h"
#include "lowering/pipeline.h"
#include "lowering/spirv/pipeline.h"
#include "mlir/IR/DialectRegistry.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"

int main(int argc, char** argv) {
  mlir::DialectRegistry registry;
  kiln::RegisterLoweringDialects(registry);
  kiln::RegisterNvvmDialects(registry);
  kiln::RegisterSpirvDialects(registry);
  kiln::RegisterHostDialects(registry);
  kiln::RegisterLoweringPasses();
  kiln::RegisterNvvmPasses();
  kiln::RegisterSpirvPasses();
  kiln::RegisterHostPasses();
  return mlir::asMainReturnCode(
      mlir::MlirOptMain(argc, argv, "Kiln's pass driver\n", registry));
}
