include "mlir/Pass/PassBase.td"

def PlaceDeallocsPass : Pass<"kiln-place-deallocs", "::mlir::func::FuncOp"> {
  let summary = "Makes the function's exits, and frees buffers on each";
  let description = [{
    Needs: the function has one block, and takes the context first. Each
    `framework.exit_on_error` is in that block. So is each `framework.alloc`,
    unless it is what an `scf.if` there yields, whose other result is null.

    Guarantees: there is no `framework.exit_on_error`. A return after an error
    has freed all buffers that were allocated, and the last has freed the
    temporaries. A buffer that was forwarded is never freed.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::cf::ControlFlowDialect",
    "::mlir::memref::MemRefDialect", "::mlir::scf::SCFDialect"];
}

def ExpandNullsPass : Pass<"kiln-expand-nulls", "::mlir::func::FuncOp"> {
  let summary = "Writes tests of buffers, and unranked nulls, as `memref` ops";
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::memref::MemRefDialect",
    "::mlir::scf::SCFDialect"];
}

def ConvertHostToLlvmPass : Pass<"kiln-convert-host-to-llvm", "::mlir::ModuleOp"> {
  let summary = "Takes host functions to LLVM, with calls to the runtime";
  let description = [{
    Equal strings become one global. The modules of kernels are dropped: a
    launch names an external global, which describes its kernel.

    Needs: `kiln-place-deallocs`, `kiln-expand-nulls` and `convert-scf-to-cf`
    have run.
  }];
  let dependentDialects = ["::mlir::LLVM::LLVMDialect"];
}
