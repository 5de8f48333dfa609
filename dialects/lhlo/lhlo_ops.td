include "dialects/kernel/kernel_attrs.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Lhlo_Dialect : Dialect {
  let name = "lhlo";
  let cppNamespace = "::kiln::lhlo";
  let summary = "HLO over assigned buffers";
  let description = [{
    A program is a function with one `memref<Nxi8>` argument per allocation.
    Its attributes say what the allocation is:

    | Attribute | Meaning |
    |---|---|
    | `lhlo.parameter = N` | Array N of the flattened parameters |
    | `lhlo.output = N` | Array N of the flattened result |
    | `lhlo.constant = @name` | Holds that global |
    | `lhlo.state` | Holds its `lhlo.constant` at load, and then what runs leave |
    | `lhlo.temporary` | Holds nothing before or after a run |

    Ops run in order, on views of those arguments. A `pred` is an `i8`.
  }];
  let dependentDialects = ["::kiln::kernel::KernelDialect"];
  let extraClassDeclaration = [{
    static constexpr ::llvm::StringLiteral kParameterAttr = "lhlo.parameter";
    static constexpr ::llvm::StringLiteral kOutputAttr = "lhlo.output";
    static constexpr ::llvm::StringLiteral kConstantAttr = "lhlo.constant";
    static constexpr ::llvm::StringLiteral kStateAttr = "lhlo.state";
    static constexpr ::llvm::StringLiteral kTemporaryAttr = "lhlo.temporary";
  }];
}

class Lhlo_Op<string mnemonic, list<Trait> traits = []>
    : Op<Lhlo_Dialect, mnemonic, traits>;

def Lhlo_Buffer : StaticShapeMemRefOf<[AnySignlessInteger, AnyFloat]>;
// A kernel that serves several sizes has buffers of none.
def Lhlo_KernelBuffer : MemRefOf<[AnySignlessInteger, AnyFloat]>;
def Lhlo_Scalar : AnyTypeOf<[AnySignlessInteger, AnyFloat]>;
def Lhlo_Position : AnyTypeOf<[I32, I64]>;

def Lhlo_LaunchOpInterface : OpInterface<"LaunchOp"> {
  let cppNamespace = "::kiln::lhlo";
  let description = [{
    An op that becomes one launch, whatever its plan. Its operands are its
    inputs and then its outputs, and it predicts its traffic.
  }];
  let methods = [
    InterfaceMethod<"", "::mlir::OperandRange", "getInputs">,
    InterfaceMethod<"", "int64_t", "getBytesRead", (ins), "",
                    "return $_op.getPlan().getBytesRead();">,
    InterfaceMethod<"", "int64_t", "getBytesWritten", (ins), "",
                    "return $_op.getPlan().getBytesWritten();">,
  ];
}

def Lhlo_KernelOpInterface : OpInterface<"KernelOp"> {
  let cppNamespace = "::kiln::lhlo";
  let description = [{
    An op that becomes one kernel. Its region is the scalar code for one point
    of the plan's space, and takes (row, column, lane): the point is at
    `column + lane`, where `column` is the first of its vector. So whatever does
    not use `lane` is computed once for a vector.

    Each `lhlo.combine` ends a stage. A value that is used in a later stage than
    its own stays on chip.
  }];
  let methods = [
    InterfaceMethod<"", "::mlir::OperandRange", "getInputs">,
    InterfaceMethod<"", "::mlir::OperandRange", "getOutputs">,
    InterfaceMethod<"", "::kiln::kernel::PlanAttr", "getPlan">,
    InterfaceMethod<"", "void", "setPlanAttr",
                    (ins "::kiln::kernel::PlanAttr":$plan)>,
    InterfaceMethod<"", "::mlir::Region&", "getPoint">,
  ];
  let verify = [{ return VerifyKernelOp($_op); }];
}

class Lhlo_KernelOp<string mnemonic, dag attributes = (ins)>
    : Lhlo_Op<mnemonic, [AttrSizedOperandSegments, IsolatedFromAbove,
                         Lhlo_KernelOpInterface, Lhlo_LaunchOpInterface,
                         NoTerminator, SingleBlock]> {
  let arguments = !con((ins
    Arg<Variadic<Lhlo_KernelBuffer>, "", [MemRead]>:$inputs,
    Arg<Variadic<Lhlo_KernelBuffer>, "", [MemWrite]>:$outputs,
    Kernel_PlanAttr:$plan), attributes);
  let regions = (region SizedRegion<1>:$point);
  let assemblyFormat = [{
    (`ins` `(` $inputs^ `:` type($inputs) `)`)?
    `outs` `(` $outputs `:` type($outputs) `)`
    `plan` `` $plan attr-dict-with-keyword $point
  }];
}

def Lhlo_FusionOp : Lhlo_KernelOp<"fusion"> {
  let summary = "A fusion, or an instruction that has no op of its own";
}

def Lhlo_ReduceOp
    : Lhlo_KernelOp<"reduce", (ins DenseI64ArrayAttr:$dimensions)> {
  let summary = "A reduce. The inputs are its arrays, then their identities";
}

def Lhlo_ScatterOp : Lhlo_KernelOp<"scatter"> {
  let summary = "A scatter. Its first inputs are also its outputs";
}

def Lhlo_DotOp : Lhlo_KernelOp<"dot"> {
  let summary = "A dot that Kiln generates";
}

def Lhlo_CompareOp : Lhlo_KernelOp<"compare",
    (ins StrAttr:$direction, UnitAttr:$total_order)> {
  let summary = "A compare";
}

def Lhlo_MapOp : Lhlo_KernelOp<"map"> {
  let summary = "A map";
}

def Lhlo_ReducePrecisionOp : Lhlo_KernelOp<"reduce_precision",
    (ins I64Attr:$exponent_bits, I64Attr:$mantissa_bits)> {
  let summary = "A reduce-precision";
}

def Lhlo_SortOp : Lhlo_Op<"sort", [IsolatedFromAbove, Lhlo_LaunchOpInterface,
                                   SameVariadicOperandSize, SingleBlock]> {
  let summary = "One launch of a sort of each row";
  let description = [{
    Runs the plan's part of a sorting network, and moves the elements of all
    arrays alike. An output may be its own input. The region takes two elements
    of each array in turn, and yields whether the first must precede the second.
  }];
  let arguments = (ins
    Arg<Variadic<Lhlo_Buffer>, "", [MemRead]>:$inputs,
    Arg<Variadic<Lhlo_Buffer>, "", [MemWrite]>:$outputs,
    Kernel_SortPlanAttr:$plan);
  let regions = (region SizedRegion<1>:$comparator);
  let assemblyFormat = [{
    `ins` `(` $inputs `:` type($inputs) `)`
    `outs` `(` $outputs `:` type($outputs) `)`
    `plan` `` $plan attr-dict-with-keyword $comparator
  }];
  let hasRegionVerifier = 1;
}

def Lhlo_SortByKeyOp : Lhlo_Op<"sort_by_key",
    [AttrSizedOperandSegments, IsolatedFromAbove, Lhlo_LaunchOpInterface,
     SingleBlock]> {
  let summary = "One launch of a stable sort of each row by unsigned keys";
  let description = [{
    The region makes the key of an element of the first input. The outputs are
    the sorted inputs, but for the first unless `keeps_keys`, and then their
    former columns if `gives_places`. A step that reads counters or candidates
    has them as its last input, and one that writes them as its last output.
  }];
  let arguments = (ins
    Arg<Variadic<Lhlo_Buffer>, "", [MemRead]>:$inputs,
    Arg<Variadic<Lhlo_Buffer>, "", [MemWrite]>:$outputs,
    Kernel_KeySortPlanAttr:$plan, UnitAttr:$keeps_keys, UnitAttr:$gives_places);
  let regions = (region SizedRegion<1>:$key);
  let assemblyFormat = [{
    (`ins` `(` $inputs^ `:` type($inputs) `)`)?
    `outs` `(` $outputs `:` type($outputs) `)`
    `plan` `` $plan attr-dict-with-keyword $key
  }];
  let hasRegionVerifier = 1;
}

def Lhlo_RngState : Type<
    And<[MemRefRankOf<[I64], [1]>.predicate,
         CPred<"::llvm::cast<::mlir::MemRefType>($_self).getDimSize(0) == 2">]>,
    "memref<2xi64>", "::mlir::MemRefType">,
    BuildableType<"::mlir::MemRefType::get({2}, $_builder.getI64Type())">;

def Lhlo_RngGetAndUpdateStateOp
    : Lhlo_Op<"rng_get_and_update_state", [Lhlo_LaunchOpInterface]> {
  let summary = "Reads a 128-bit counter, low word first, and advances it";
  let arguments = (ins
    Arg<Lhlo_RngState, "", [MemRead]>:$state,
    Arg<Lhlo_RngState, "", [MemWrite]>:$next_state,
    Arg<Lhlo_RngState, "", [MemWrite]>:$output,
    I64Attr:$delta);
  let assemblyFormat = [{
    $state `plus` $delta `to` $next_state `outs` `(` $output `)` attr-dict
  }];
  let extraClassDeclaration = [{
    static constexpr int64_t kStateBytes = 16;
    ::mlir::OperandRange getInputs() { return getOperands().take_front(); }
    int64_t getBytesRead() { return kStateBytes; }
    int64_t getBytesWritten() { return 2 * kStateBytes; }
  }];
}

def Lhlo_JointOp
    : Lhlo_Op<"joint", [NoRegionArguments, NoTerminator, SingleBlock]> {
  let summary = "Runs its parts in one launch";
  let description = [{
    A part is a kernel op, or a call of one that is outlined. Each has a run of
    the launch's blocks, and none touches memory that another writes. The
    predicted traffic counts once what several parts read.
  }];
  let arguments = (ins I64Attr:$bytes_read, I64Attr:$bytes_written);
  let regions = (region SizedRegion<1>:$parts);
  let assemblyFormat = [{
    `reads` $bytes_read `writes` $bytes_written attr-dict-with-keyword $parts
  }];
  let hasRegionVerifier = 1;
}

def Lhlo_CopyOp : Lhlo_Op<"copy", [SameTypeOperands]> {
  let summary = "Copies a buffer's bytes to another that it does not overlap";
  let arguments = (ins
    Arg<Lhlo_Buffer, "", [MemRead]>:$source,
    Arg<Lhlo_Buffer, "", [MemWrite]>:$destination);
  let assemblyFormat = "$source `to` $destination attr-dict `:` type($source)";
}

def Lhlo_WhileOp : Lhlo_Op<"while", [NoRegionArguments, NoTerminator,
                                     SingleBlock]> {
  let summary = "Runs its body while its condition sets the predicate";
  let description = [{
    The carried arrays are no operands: each has one slice, which the body
    updates. With a `trip_count`, the condition need not run.
  }];
  let arguments = (ins
    MemRefRankOf<[I8], [0]>:$predicate,
    OptionalAttr<ConfinedAttr<I64Attr, [IntNonNegative]>>:$trip_count);
  let regions = (region SizedRegion<1>:$condition, SizedRegion<1>:$loop_body);
  let assemblyFormat = [{
    $predicate `:` type($predicate) (`trips` $trip_count^)?
    attr-dict-with-keyword $condition `do` $loop_body
  }];
}

def Lhlo_CaseOp : Lhlo_Op<"case", [NoRegionArguments, NoTerminator,
                                   SingleBlock]> {
  let summary = "Runs one of its branches";
  let description = [{
    An `i8` selector is a pred, and picks the first of two branches if it is
    true. An `i32` that is out of range picks the last branch. All branches
    leave their results in the same slices.
  }];
  let arguments = (ins MemRefRankOf<[I8, I32], [0]>:$selector);
  let regions = (region VariadicRegion<SizedRegion<1>>:$branches);
  let assemblyFormat = [{
    $selector `:` type($selector) attr-dict-with-keyword $branches
  }];
}

def Lhlo_LibraryOpInterface : OpInterface<"LibraryOp"> {
  let cppNamespace = "::kiln::lhlo";
  let description = [{
    A call to a vendor's library. The op's name and its config are those of a
    `LibraryCall`, and the last output is the workspace if the call has one.
  }];
  let methods = [InterfaceMethod<"", "::llvm::StringRef", "getConfig">];
  let verify = [{ return VerifyLibraryOp($_op); }];
}

class Lhlo_LibraryOp<string mnemonic, string what>
    : Lhlo_Op<mnemonic, [AttrSizedOperandSegments, Lhlo_LibraryOpInterface]> {
  let summary = what;
  let arguments = (ins
    Arg<Variadic<Lhlo_Buffer>, "", [MemRead]>:$inputs,
    Arg<Variadic<Lhlo_Buffer>, "", [MemWrite]>:$outputs,
    StrAttr:$config);
  let assemblyFormat = [{
    `ins` `(` $inputs `:` type($inputs) `)`
    `outs` `(` $outputs `:` type($outputs) `)` $config attr-dict
  }];
}

def Lhlo_GemmOp : Lhlo_LibraryOp<"gemm", "Matrix products">;
def Lhlo_ConvolutionOp
    : Lhlo_LibraryOp<"convolution", "A convolution, or a gradient of one">;
def Lhlo_BatchNormOp
    : Lhlo_LibraryOp<"batch_norm", "A batch normalization, or its gradient">;
def Lhlo_AttentionOp
    : Lhlo_LibraryOp<"attention", "Softmax attention, or its gradient">;
def Lhlo_CholeskyOp : Lhlo_LibraryOp<"cholesky", "Cholesky factorizations">;
def Lhlo_TriangularSolveOp
    : Lhlo_LibraryOp<"triangular_solve", "Solves triangular systems">;
def Lhlo_LuOp : Lhlo_LibraryOp<"lu", "LU factorizations, with pivoting">;
def Lhlo_QrOp : Lhlo_LibraryOp<"qr", "QR factorizations, as reflectors">;
def Lhlo_HouseholderOp
    : Lhlo_LibraryOp<"householder", "Products of Householder reflectors">;
def Lhlo_EighOp
    : Lhlo_LibraryOp<"eigh", "Eigenvectors of Hermitian matrices">;
def Lhlo_FftOp : Lhlo_LibraryOp<"fft", "Discrete Fourier transforms">;

def Lhlo_ExternalOpInterface : OpInterface<"ExternalOp"> {
  let cppNamespace = "::kiln::lhlo";
  let description = [{
    An op that the host, a user's code or NCCL serves. Those see more of a type
    than a memref holds, so `element_types` has HLO's name for each buffer's.
  }];
  let methods = [
    InterfaceMethod<"", "::mlir::OperandRange", "getInputs">,
    InterfaceMethod<"", "::mlir::ArrayAttr", "getElementTypes">,
  ];
  let verify = [{ return VerifyExternalOp($_op); }];
}

class Lhlo_ExternalOp<string mnemonic, string what, dag attributes = (ins),
                      list<Trait> traits = []>
    : Lhlo_Op<mnemonic,
              [AttrSizedOperandSegments, Lhlo_ExternalOpInterface] # traits> {
  let summary = what;
  let arguments = !con((ins
    Variadic<Lhlo_Buffer>:$inputs, Variadic<Lhlo_Buffer>:$outputs,
    StrArrayAttr:$element_types), attributes);
  let assemblyFormat = [{
    (`ins` `(` $inputs^ `:` type($inputs) `)`)?
    (`outs` `(` $outputs^ `:` type($outputs) `)`)? `as` $element_types attr-dict
  }];
}

def Lhlo_InfeedOp : Lhlo_ExternalOp<"infeed",
    "Fills its outputs from the host; with a channel, it is a recv",
    (ins OptionalAttr<I64Attr>:$channel)>;
def Lhlo_OutfeedOp : Lhlo_ExternalOp<"outfeed",
    "Hands its inputs to the host; with a channel, it is a send",
    (ins OptionalAttr<I64Attr>:$channel)>;
def Lhlo_CustomCallOp : Lhlo_ExternalOp<"custom_call",
    "Calls a target that the user has registered",
    (ins StrAttr:$target, StrAttr:$config)>;

def Lhlo_CollectiveOpInterface : OpInterface<"CollectiveOp"> {
  let cppNamespace = "::kiln::lhlo";
  let description = [{
    An exchange among devices, with an output for each input. `groups` has a
    list of devices for each group, and `reduction` is a name; see
    base/collective.h.
  }];
  let methods = [
    InterfaceMethod<"", "::mlir::ArrayAttr", "getGroups">,
    InterfaceMethod<"", "::llvm::StringRef", "getReduction">,
  ];
  let verify = [{ return VerifyCollectiveOp($_op); }];
}

class Lhlo_CollectiveOp<string mnemonic> : Lhlo_ExternalOp<mnemonic,
    "HLO's " # !subst("_", "-", mnemonic),
    (ins TypedArrayAttrBase<DenseI64ArrayAttr, "lists of devices">:$groups,
         DefaultValuedStrAttr<StrAttr, "none">:$reduction),
    [Lhlo_CollectiveOpInterface]>;

class Lhlo_DeviceIdOp<string mnemonic> : Lhlo_Op<mnemonic> {
  let summary = "HLO's " # !subst("_", "-", mnemonic);
  let arguments = (ins Arg<MemRefRankOf<[I32], [0]>, "", [MemWrite]>:$output);
  let assemblyFormat = "$output attr-dict `:` type($output)";
}

def Lhlo_ReplicaIdOp : Lhlo_DeviceIdOp<"replica_id">;
def Lhlo_PartitionIdOp : Lhlo_DeviceIdOp<"partition_id">;

def Lhlo_AllGatherOp : Lhlo_CollectiveOp<"all_gather">;
def Lhlo_AllReduceOp : Lhlo_CollectiveOp<"all_reduce">;
def Lhlo_AllToAllOp : Lhlo_CollectiveOp<"all_to_all">;
def Lhlo_CollectiveBroadcastOp : Lhlo_CollectiveOp<"collective_broadcast">;
def Lhlo_CollectivePermuteOp : Lhlo_CollectiveOp<"collective_permute">;
def Lhlo_ReduceScatterOp : Lhlo_CollectiveOp<"reduce_scatter">;

def Lhlo_ReadOp : Lhlo_Op<"read", [MemoryEffects<[MemRead]>]> {
  let summary = "An element of one of the kernel's inputs";
  let description = [{
    Reads the input at a row-major `position`. Where `mask` is false it touches
    no memory and gives zero.

    `contiguous`: `position` is that of lane 0, and a multiple of the number of
    lanes. The other lanes follow it.

    `transposed`: `position` is a function of row and column alone, and is
    contiguous along the rows. The block reads its tile that way, and turns it
    in shared memory.
  }];
  let arguments = (ins
    I64Attr:$input, Lhlo_Position:$position, Optional<I1>:$mask,
    UnitAttr:$contiguous, UnitAttr:$transposed);
  let results = (outs Lhlo_Scalar:$value);
  let assemblyFormat = [{
    (`contiguous` $contiguous^)? (`transposed` $transposed^)?
    $input `[` $position `:` type($position) `]` (`if` $mask^)? attr-dict
    `:` type($value)
  }];
  let hasVerifier = 1;
}

def Lhlo_WriteOp : Lhlo_Op<"write", [MemoryEffects<[MemWrite]>]> {
  let summary = "Stores an element of one of the kernel's outputs";
  let description = [{
    `mask` and `contiguous` are as for `lhlo.read`. A `per_line` write happens once
    for each line of points that a reduction would combine, not at each point.
  }];
  let arguments = (ins
    Lhlo_Scalar:$value, I64Attr:$output, Lhlo_Position:$position,
    Optional<I1>:$mask, UnitAttr:$contiguous, UnitAttr:$per_line);
  let assemblyFormat = [{
    (`contiguous` $contiguous^)? (`per_line` $per_line^)? $value `to`
    $output `[` $position `:` type($position) `]` (`if` $mask^)? attr-dict
    `:` type($value)
  }];
  let hasVerifier = 1;
}

def Lhlo_UpdateOp : Lhlo_Op<"update",
    [MemoryEffects<[MemRead, MemWrite]>, SingleBlock]> {
  let summary = "Combines a value into an element of each output";
  let description = [{
    The region takes the elements and then the values. `mask` and `contiguous`
    are as for `lhlo.read`. Unless the update is `atomic`, no other thread
    touches the elements. An atomic one has one value and one lane.
  }];
  let arguments = (ins
    Lhlo_Position:$position, I1:$mask, Variadic<Lhlo_Scalar>:$values,
    UnitAttr:$contiguous, UnitAttr:$atomic);
  let regions = (region SizedRegion<1>:$combiner);
  let assemblyFormat = [{
    (`contiguous` $contiguous^)? (`atomic` $atomic^)? $values `at`
    `[` $position `:` type($position) `]` `if` $mask attr-dict `:` type($values)
    $combiner
  }];
  let hasRegionVerifier = 1;
}

def Lhlo_ContractOp : Lhlo_Op<"contract",
    [IsolatedFromAbove, RecursiveMemoryEffects, SingleBlock]> {
  let summary = "Gives each point its element of a matrix product";
  let description = [{
    The plan's groups of rows are the batch. Each region is like the kernel's
    own, with one lane, and yields an element of an operand: `lhs` at (row, k),
    and `rhs` at (group * depth + k, column). A block stages `step` values of k
    at a time. Neighbouring threads load neighbouring k of an operand that is
    `along_depth`.
  }];
  let arguments = (ins
    ConfinedAttr<I64Attr, [IntPositive]>:$depth,
    ConfinedAttr<I64Attr, [IntPositive]>:$step,
    UnitAttr:$lhs_along_depth, UnitAttr:$rhs_along_depth);
  let results = (outs Lhlo_Scalar:$product);
  let regions = (region SizedRegion<1>:$lhs, SizedRegion<1>:$rhs);
  let assemblyFormat = "attr-dict `:` type($product) $lhs `by` $rhs";
  let hasRegionVerifier = 1;
}

// The region takes two of each value, all the left ones first. Identities must
// not vary along the line.
class Lhlo_LineOp<string mnemonic> : Lhlo_Op<mnemonic, [
    Pure, SameVariadicOperandSize, SingleBlock,
    TypesMatchWith<"identities match", "values", "identities", "$_self",
                   "::llvm::equal">]> {
  let arguments = (ins
    Variadic<Lhlo_Scalar>:$values, Variadic<Lhlo_Scalar>:$identities);
  let results = (outs Variadic<Lhlo_Scalar>:$combined);
  let regions = (region SizedRegion<1>:$combiner);
  let assemblyFormat = [{
    $values `identity` `(` $identities `)` attr-dict
    `:` functional-type($values, $combined) $combiner
  }];
  let hasRegionVerifier = 1;
}

def Lhlo_CombineOp : Lhlo_LineOp<"combine"> {
  let summary = "Gives each point the combination of its line, and ends a stage";
}

def Lhlo_ScanOp : Lhlo_LineOp<"scan"> {
  let summary = "Gives each point the combination of its line up to itself";
  let description = [{
    No read of the same stage may depend on it, and rows must have no edge.
  }];
}

def Lhlo_AccumulateOp : Lhlo_Op<"accumulate", [
    AllTypesMatch<["value", "identity"]>, MemoryEffects<[MemWrite]>, SingleBlock]> {
  let summary = "Combines each column over the rows that are taken in turn";
  let description = [{
    The output has a row of results for each `turns` rows of the plan. The
    identity is a constant, and a thread's vectors are all on chip at once.
  }];
  let arguments = (ins Lhlo_Scalar:$value, Lhlo_Scalar:$identity, I64Attr:$output);
  let regions = (region SizedRegion<1>:$combiner);
  let assemblyFormat = [{
    $value `identity` `(` $identity `)` `to` $output attr-dict `:` type($value)
    $combiner
  }];
  let hasRegionVerifier = 1;
}

def Lhlo_LookBackOp : Lhlo_Op<"look_back", [
    AllTypesMatch<["value", "identity", "before"]>,
    MemoryEffects<[MemRead, MemWrite]>, SingleBlock]> {
  let summary = "Gives each row the combination of a value of the rows before it";
  let description = [{
    The rows are in runs of `rows`, each scanned by itself, and a block has one
    row. The value has at most 32 bits and does not vary along the row. Blocks
    hand values on through the kernel's last output, which must hold zeros: an
    `i64` for each row, one for each block's worth of threads in each run, and
    one more.
  }];
  let arguments = (ins
    Lhlo_Scalar:$value, Lhlo_Scalar:$identity,
    ConfinedAttr<I64Attr, [IntPositive]>:$rows);
  let results = (outs Lhlo_Scalar:$before);
  let regions = (region SizedRegion<1>:$combiner);
  let assemblyFormat = [{
    $value `identity` `(` $identity `)` attr-dict `:` type($value) $combiner
  }];
  let hasRegionVerifier = 1;
}
