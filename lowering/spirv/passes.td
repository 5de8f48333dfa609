include "mlir/Pass/PassBase.td"

def DropLaunchesPass : Pass<"kiln-drop-launches", "::mlir::ModuleOp"> {
  let summary = "Leaves only the `gpu.module` ops";
  let description = [{
    A shader has no arguments, so no launch could go on naming one.
  }];
}

def BindLaunchPass
    : Pass<"kiln-bind-spirv-launch", "::mlir::gpu::GPUModuleOp"> {
  let summary = "Reads a kernel's ids and scalars from builtins and push constants";
  let description = [{
    A grid may be longer than a dispatch is wide, so blocks are numbered along x
    and then y; see `target/vulkan.h`. Vulkan does not say which threads make a
    subgroup, so a kernel that shuffles numbers its threads by their subgroups.

    Needs: the grid and the block are one-dimensional.

    Guarantees: the arguments are all buffers. No ballot or prefetch is left. An
    op that waits for another block is an error.
  }];
  let options = [
    Option<"subgroupSize", "subgroup-size", "int", "32", "Its threads">];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::scf::SCFDialect",
    "::mlir::spirv::SPIRVDialect"];
}

def LowerMemoryPass
    : Pass<"kiln-lower-spirv-memory", "::mlir::gpu::GPUModuleOp"> {
  let summary = "Turns memrefs into SPIR-V variables, and accesses into words";
  let description = [{
    A buffer is a binding, with a variable for each type that it is accessed as.
    Buffers that a branch chooses among are an array of descriptors. Shared
    memory is arrays of words. Part of a word is stored by atomics, unless
    the device has stores that narrow.

    An atomic on a buffer has device scope and acquire-release order.

    Needs: each vector access is aligned to its size, or to 16 bytes. An array on
    the stack has one element.

    Guarantees: the kernel has no arguments. The module has `kernel.bindings`
    and `kernel.shared_bytes`.
  }];
  let options = [
    Option<"narrowStorage", "narrow-storage", "bool", "true",
           "Whether buffers can be accessed 8 and 16 bits at a time">];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::scf::SCFDialect",
    "::mlir::spirv::SPIRVDialect", "::mlir::vector::VectorDialect"];
}

def ScalarizeVectorsPass
    : Pass<"kiln-scalarize-vectors", "::mlir::gpu::GPUModuleOp"> {
  let summary = "Repeats the work on a vector for each lane";
  let description = [{
    SPIR-V's vectors end at four lanes, and a GPU computes on none.

    Guarantees: only SPIR-V's own ops have vectors.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect"];
}

def WidenScalarsPass : Pass<"kiln-widen-scalars", "::mlir::gpu::GPUModuleOp"> {
  let summary = "Computes narrow integers and floats in 32 bits";
  let description = [{
    Such a value becomes its bits, with zeros above them. An index takes 64 bits
    if the kernel makes a 64-bit number of one, and else 32.

    Needs: there are no vectors.

    Guarantees: values are i1, i32, i64, f32 or f64, and an i1 meets only logic.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::math::MathDialect"];
}

def ExpandMathPass
    : Pass<"kiln-expand-spirv-math", "::mlir::gpu::GPUModuleOp"> {
  let summary = "Replaces the math that Vulkan defines loosely, or not at all";
  let description = [{
    Each function is added to the module once; see `math_library.h`. An f32
    division marked `afn` is left to the device, with its divisor in range.

    Needs: scalars are widened.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::func::FuncDialect",
    "::mlir::math::MathDialect", "::mlir::scf::SCFDialect",
    "::mlir::spirv::SPIRVDialect"];
}

def ConvertToSpirvPass
    : Pass<"kiln-convert-to-spirv", "::mlir::gpu::GPUModuleOp"> {
  let summary = "Converts all that is left to a `spirv.module`, by upstream's patterns";
  let description = [{
    Needs: each loop is an `scf.while`. Upstream's form of `scf.for` has no
    results when it makes no trip.
  }];
  let options = [
    Option<"subgroupSize", "subgroup-size", "int", "32", "Its threads">];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::spirv::SPIRVDialect"];
}

def DeclareEntryPass
    : Pass<"kiln-declare-spirv-entry", "::mlir::gpu::GPUModuleOp"> {
  let summary = "Declares the entry point, and what it asks of the device";
  let description = [{
    Guarantees: the driver keeps NaNs, infinities and signed zeros, rounds to
    the nearest, and neither reorders nor contracts arithmetic. The module names
    only the capabilities that it uses; upstream's deduction would ask for 16-bit
    arithmetic wherever 16 bits are loaded.
  }];
  let options = [
    Option<"keepSubnormals", "keep-subnormals", "bool", "false",
           "Whether the device can be told to">];
}
