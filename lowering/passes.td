include "mlir/Pass/PassBase.td"

def OutlineKernelsPass : Pass<"kiln-outline-kernels", "::mlir::ModuleOp"> {
  let summary = "Moves each LHLO kernel op into a function of flat buffers";
  let description = [{
    Needs: the op's operands are views at constant offsets.

    Guarantees: a function takes each slice once, so its arguments do not alias
    unless all are only read. `lhlo.reads` and `lhlo.writes` tag them. Views and
    offsets stay with the caller, and equal ops call one function. Its name is
    an identifier in every target language.
  }];
  let dependentDialects = [
    "::mlir::func::FuncDialect", "::mlir::memref::MemRefDialect"];
}

def ShareKernelsPass : Pass<"kiln-share-kernels", "::mlir::ModuleOp"> {
  let summary = "Gives one body to kernels that differ only in numbers";
  let description = [{
    Those are the extents of the space, the trips of a loop, and the constant
    operands of plain arithmetic. The shared function takes each that differs
    from a `kernel.scalar`. The kernels become calls of it, with the attributes
    `kernel.scalars` and `kernel.blocks`.

    Only elementwise kernels and plain reductions share.

    Needs: kernels are outlined.
  }];
  let options = [
    Option<"maxScalars", "max-scalars", "int64_t", "64",
           "The most that one kernel may take">];
  let dependentDialects = [
    "::kiln::kernel::KernelDialect", "::mlir::arith::ArithDialect",
    "::mlir::memref::MemRefDialect"];
}

def BindScalarsPass : Pass<"kiln-bind-scalars", "::mlir::ModuleOp"> {
  let summary = "Turns each `kernel.scalar` of a `gpu.func` into an argument";
  let description = [{
    Guarantees: after its buffers, a kernel takes an `i64` for each number up to
    the highest that it uses, and its launch passes those scalars. It has its
    caller's `kernel.may_coincide`, in its own order of buffers.
  }];
  let dependentDialects = [
    "::kiln::kernel::KernelDialect", "::mlir::arith::ArithDialect"];
}

def OutlinePartsPass : Pass<"kiln-outline-parts", "::mlir::ModuleOp"> {
  let summary = "Moves each part of an `lhlo.joint` into a function";
  let description = [{
    Needs: the joint is outlined.

    Guarantees: a part is lowered as any other kernel is, and equal parts call
    one function, which only parts call.
  }];
  let dependentDialects = ["::mlir::func::FuncDialect"];
}

def MergePartsPass : Pass<"kiln-merge-parts", "::mlir::ModuleOp"> {
  let summary = "Merges the launches of an `lhlo.joint`'s parts into one";
  let description = [{
    A block finds its part by a binary search for its number. Parts that differ
    only in their buffers, their grid and the integers that they compare with
    share one copy of the code, and the search chooses those values. All parts
    use the same shared memory.

    The launch has the largest of the parts' blocks. One of its blocks runs as
    many of a smaller part's as fit.

    Needs: each part's function is one `gpu.launch` of a constant size, without
    clusters. A part with a barrier has the largest block.

    Guarantees: the joints and their parts' functions are gone.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::gpu::GPUDialect",
    "::mlir::memref::MemRefDialect", "::mlir::scf::SCFDialect"];
}

def OpenFusionsPass : Pass<"kiln-open-fusions", "::mlir::func::FuncOp"> {
  let summary = "Rewrites an outlined kernel op as linalg on tensors";
  let description = [{
    Each stage becomes a few `linalg.generic` ops over (block, thread row,
    thread column, chunk), whose elements are a thread's vectors. They load, map,
    and then store and accumulate, so a stage's loads precede its stores.
    Buffers are never operands: the bodies compute addresses and guard accesses.

    Guarantees: all shapes are static, and each op has its lowering config.
  }];
  let dependentDialects = [
    "::kiln::kernel::KernelDialect", "::mlir::arith::ArithDialect",
    "::mlir::gpu::GPUDialect", "::mlir::linalg::LinalgDialect",
    "::mlir::math::MathDialect",
    "::mlir::memref::MemRefDialect", "::mlir::scf::SCFDialect",
    "::mlir::tensor::TensorDialect", "::mlir::vector::VectorDialect"];
}

def ExpandSortsPass : Pass<"kiln-expand-sorts", "::mlir::func::FuncOp"> {
  let summary = "Rewrites an outlined sort as a `gpu.launch`";
  let description = [{
    For `lhlo.sort`, a block loads its tile into shared memory, loops over the
    plan's steps with a barrier after each, and stores the tile. The comparator
    appears once. `lhlo.sort_by_key` has a kernel for each step of its plan.
  }];
  let dependentDialects = [
    "::kiln::kernel::KernelDialect", "::mlir::arith::ArithDialect",
    "::mlir::gpu::GPUDialect", "::mlir::math::MathDialect",
    "::mlir::memref::MemRefDialect", "::mlir::scf::SCFDialect",
    "::mlir::vector::VectorDialect"];
}

def ExpandRngStatePass : Pass<"kiln-expand-rng-state", "::mlir::func::FuncOp"> {
  let summary = "Rewrites the random state's update as a launch of one thread";
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::gpu::GPUDialect",
    "::mlir::memref::MemRefDialect"];
}

def ApplyTilingLevelPass
    : Pass<"kiln-apply-tiling-level", "::mlir::func::FuncOp"> {
  let summary = "Tiles the linalg ops whose lowering config has one level";
  let description = [{
    Those ops are the roots. The block, subgroup and thread levels make an
    `scf.forall` with linear GPU mappings, innermost dimension fastest, which
    neighbouring roots share if they tile alike. The turn level makes an
    `scf.for` that they share in the same way, and the reduction level one for
    each root. That one ends early, at a scalar, if the root has a
    `kernel.loop_end_scalar`.

    Linalg producers are fused into the tile, each once, and one that is also
    used later is yielded. Fusion stops at another root, at a destination
    operand, and at anything else, a pad included. A short list of sizes is
    padded with zeros. A long one, or a size that does not divide its loop, is
    an error.

    Guarantees: no config has the level any more.
  }];
  let options = [
    Option<"level", "level", "std::string", "\"block\"",
           "block, subgroup, thread, turn or reduction">];
  let dependentDialects = [
    "::kiln::kernel::KernelDialect",
    "::mlir::affine::AffineDialect", "::mlir::arith::ArithDialect",
    "::mlir::gpu::GPUDialect", "::mlir::scf::SCFDialect",
    "::mlir::tensor::TensorDialect"];
}

def ExpandAllReducePass
    : Pass<"kiln-expand-all-reduce", "::mlir::func::FuncOp"> {
  let summary = "Expands kernel.all_reduce and kernel.scan";
  let description = [{
    They become shuffles within a subgroup, and shared memory between subgroups.
    In a cluster, each subgroup stores its result in all the blocks.

    Needs: all of a function's all-reduces span as many blocks, and each runs
    once, or once in each trip of one loop.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::gpu::GPUDialect",
    "::mlir::memref::MemRefDialect", "::mlir::scf::SCFDialect",
    "::mlir::vector::VectorDialect"];
}

def ExpandAtomicsPass : Pass<"kiln-expand-atomics", "::mlir::func::FuncOp"> {
  let summary = "Turns the combiner of kernel.atomic_update into an update";
  let description = [{
    A combiner `(T, T) -> T` that is one add, minimum, maximum or bitwise op of
    32- or 64-bit integers, in either operand order, becomes one atomic; so does
    a float add where the target has one. Any other becomes a loop around a
    compare-and-swap of the element's bits, which a NaN cannot keep from ending.
    Other signatures are refused.
  }];
  let options = [
    Option<"floatAdd", "float-add", "bool", "true",
           "Whether the target adds floats atomically">,
    Option<"doubleAdd", "double-add", "bool", "true",
           "Whether those include f64">];
  let dependentDialects = [
    "::kiln::kernel::KernelDialect",
    "::mlir::arith::ArithDialect", "::mlir::memref::MemRefDialect",
    "::mlir::scf::SCFDialect"];
}

def BufferizePass : Pass<"kiln-bufferize", "::mlir::func::FuncOp"> {
  let summary = "Gives each thread's tensors arrays on its stack";
  let description = [{
    Needs: all tiling levels are applied.
  }];
  let dependentDialects = [
    "::mlir::bufferization::BufferizationDialect",
    "::mlir::memref::MemRefDialect"];
}

def UnrollLinalgPass : Pass<"kiln-unroll-linalg", "::mlir::func::FuncOp"> {
  let summary = "Turns linalg on buffers into straight-line code";
  let description = [{
    Guarantees: the only loops left are those that tiling made.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::memref::MemRefDialect"];
}

def ForwardStoresPass : Pass<"kiln-forward-stores", "::mlir::func::FuncOp"> {
  let summary = "Replaces stack arrays by the values stored in them";
  let description = [{
    Needs: indices are folded to constants.

    Guarantees: an array is left only if it is used in several blocks, as the
    accumulator of a loop is, and then has one element.
  }];
}

def MapToLaunchPass : Pass<"kiln-map-to-launch", "::mlir::func::FuncOp"> {
  let summary = "Turns a nest of mapped scf.forall ops into a gpu.launch";
  let description = [{
    Needs: the nest is bufferized. Its outer loop maps to blocks, and each loop
    holds at most one more.

    Guarantees: grid and block are one-dimensional. The inner loops coalesce
    into the thread's number, the innermost varying fastest. Allocations in
    workgroup memory are attributions of the launch. After a `kernel.ticket`,
    blocks take the outer loop's trips in the order in which they start.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::gpu::GPUDialect",
    "::mlir::memref::MemRefDialect", "::mlir::scf::SCFDialect"];
}
