include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Framework_Dialect : Dialect {
  let name = "framework";
  let cppNamespace = "::kiln::framework";
  let summary = "How ahead-of-time host code calls its embedder";
  let description = [{
    A host function takes a context, and then an array for each input and each
    output. It returns a status, which is 0 or one of abseil's codes. An op that
    gives a status has reported any error itself, at its own location.

    A buffer is in the device's memory, and the host never touches its elements.
  }];
  let useDefaultTypePrinterParser = 1;
}

def Framework_Context : TypeDef<Framework_Dialect, "Context"> {
  let mnemonic = "context";
  let summary = "A `KilnContext*`, which is opaque here";
}

def Framework_Array : TypeDef<Framework_Dialect, "Array"> {
  let mnemonic = "array";
  let summary = "A `KilnArray*`: the caller's record of an input or an output";
}

def Framework_Buffer : Type<
    And<[AnyMemRef.predicate,
         CPred<"::llvm::cast<::mlir::MemRefType>($_self).getLayout().isIdentity()">]>,
    "a dense, row-major memref", "::mlir::MemRefType">;
def Framework_AnyBuffer : AnyTypeOf<[Framework_Buffer, AnyUnrankedMemRef]>;

class Framework_Op<string mnemonic, list<Trait> traits = []>
    : Op<Framework_Dialect, mnemonic, traits>;

def Framework_NullContextOp : Framework_Op<"null_context", [Pure]> {
  let summary = "The context that stands for the default device and hooks";
  let results = (outs Framework_Context:$result);
  let assemblyFormat = "attr-dict";
}

def Framework_NullMemRefOp : Framework_Op<"null_memref", [Pure]> {
  let summary = "A buffer with no memory";
  let description = [{
    Its dynamic sizes are 1. An unranked one has rank 0.
  }];
  let results = (outs Framework_AnyBuffer:$result);
  let assemblyFormat = "attr-dict `:` type($result)";
}

def Framework_IsValidOp : Framework_Op<"is_valid", [Pure]> {
  let summary = "Whether a buffer has memory or needs none, or an array exists";
  let arguments = (ins AnyTypeOf<[Framework_AnyBuffer, Framework_Array]>:$value);
  let results = (outs I1:$result);
  let assemblyFormat = "$value attr-dict `:` type($value)";
}

def Framework_AllocOp : Framework_Op<"alloc", [AttrSizedOperandSegments]> {
  let summary = "Asks the embedder for the buffer of an output, or of -1";
  let description = [{
    Output -1 is a temporary. The result is invalid if there is no memory. It may
    have the memory of one of the `candidates` that is not null; those are the
    buffers of the `inputs` with these numbers.
  }];
  let arguments = (ins
    Framework_Context:$context_handle, Variadic<Index>:$sizes,
    Variadic<Framework_Buffer>:$candidates, SI32Attr:$output,
    DefaultValuedAttr<DenseI64ArrayAttr, "{}">:$inputs);
  let results = (outs Framework_Buffer:$result);
  let assemblyFormat = [{
    $context_handle `(` $sizes `)` `output` $output
    (`forwarding` $inputs `(` $candidates^ `:` type($candidates) `)`)?
    attr-dict `:` type($result)
  }];
  let hasVerifier = 1;
}

def Framework_DeallocOp : Framework_Op<"dealloc"> {
  let summary = "Gives a buffer back to the embedder, unless it is null";
  let arguments = (ins Framework_Context:$context_handle, Framework_Buffer:$buffer);
  let assemblyFormat = "$context_handle `,` $buffer attr-dict `:` type($buffer)";
}

def Framework_ReportErrorOp : Framework_Op<"report_error"> {
  let summary = "Tells the embedder of an error at the op's location";
  let description = [{
    Each `{}` in the message stands for the next of the values.
  }];
  let arguments = (ins
    Framework_Context:$context_handle, ConfinedAttr<I32Attr, [IntPositive]>:$code,
    StrAttr:$message, Variadic<Index>:$values);
  let assemblyFormat = [{
    $context_handle `,` $code `,` $message (`(` $values^ `)`)? attr-dict
  }];
  let hasVerifier = 1;
}

def Framework_ExitOnErrorOp : Framework_Op<"exit_on_error"> {
  let summary = "Returns the status from the function, unless it is 0";
  let arguments = (ins I32:$status);
  let assemblyFormat = "$status attr-dict";
}

def Framework_SizesOp : Framework_Op<"sizes"> {
  let summary = "The sizes in an array's record, as many as its rank says";
  let arguments = (ins Framework_Array:$array);
  let results = (outs MemRefRankOf<[Index], [1]>:$result);
  let assemblyFormat = "$array attr-dict `:` type($result)";
}

def Framework_ElementsOp : Framework_Op<"elements"> {
  let summary = "An array's buffer, taken to have `count` elements";
  let arguments = (ins Framework_Array:$array, Index:$count);
  let results = (outs Framework_Buffer:$result);
  let assemblyFormat = "$array `(` $count `)` attr-dict `:` type($result)";
}

def Framework_PackOp : Framework_Op<"pack"> {
  let summary = "Puts a buffer's address, rank and sizes in an array's record";
  let arguments = (ins AnyUnrankedMemRef:$buffer, Framework_Array:$array);
  let assemblyFormat = "$buffer `to` $array attr-dict `:` type($buffer)";
}

def Framework_SelectTargetOp : Framework_Op<"select_target"> {
  let summary = "Which of the object's targets suits the context's device";
  let arguments = (ins Framework_Context:$context_handle);
  let results = (outs I32:$status, Index:$target);
  let assemblyFormat = "$context_handle attr-dict";
}

def Framework_ConstantOp : Framework_Op<"constant"> {
  let summary = "A buffer that holds these bytes, and that the device keeps";
  let arguments = (ins Framework_Context:$context_handle, StrAttr:$bytes);
  let results = (outs I32:$status, StaticShapeMemRefOf<[I8]>:$buffer);
  let assemblyFormat = "$context_handle `,` $bytes attr-dict `:` type($buffer)";
}

def Framework_CopyOp : Framework_Op<"copy"> {
  let summary = "Queues a copy that fills `destination`";
  let arguments = (ins
    Framework_Context:$context_handle, Framework_Buffer:$source,
    Framework_Buffer:$destination);
  let results = (outs I32:$status);
  let assemblyFormat = [{
    $context_handle `,` $source `to` $destination attr-dict
    `:` type($source) `to` type($destination)
  }];
}

def Framework_LaunchOp : Framework_Op<"launch", [AttrSizedOperandSegments]> {
  let summary = "Queues a kernel, unless it has no blocks";
  let description = [{
    The kernel is a function in a nested module. There is a buffer for each of
    its arguments, and a scalar for each `kernel.scalar`.
  }];
  let arguments = (ins
    Framework_Context:$context_handle, SymbolRefAttr:$kernel, Index:$blocks,
    Variadic<Framework_Buffer>:$buffers, Variadic<Index>:$scalars);
  let results = (outs I32:$status);
  let assemblyFormat = [{
    $context_handle `,` $kernel `blocks` $blocks
    `buffers` `(` $buffers `:` type($buffers) `)` (`scalars` `(` $scalars^ `)`)?
    attr-dict
  }];
}
