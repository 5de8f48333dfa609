include "dialects/kernel/kernel_attrs.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Kernel_ScalarOp : Op<Kernel_Dialect, "scalar", [Pure]> {
  let summary = "One of the numbers that a launch passes after its buffers";
  let description = [{
    Each has 64 bits, of which the result takes the lowest.
  }];
  let arguments = (ins ConfinedAttr<I64Attr, [IntNonNegative]>:$number);
  let results = (outs AnyTypeOf<[AnySignlessInteger, AnyFloat, Index]>:$value);
  let assemblyFormat = "$number attr-dict `:` type($value)";
}

// Numbering the block's `block_threads` threads from 0, a team is `width`
// threads that are `stride` apart. They combine in an order that is the same on
// every run. All the threads of the block must reach the op. The region takes
// two of each value, all the left ones first.
class Kernel_TeamOp<string mnemonic, dag operands, list<Trait> traits = []>
    : Op<Kernel_Dialect, mnemonic, traits # [SingleBlock]> {
  let arguments = !con(operands, (ins
    ConfinedAttr<I64Attr, [IntPositive]>:$width,
    ConfinedAttr<I64Attr, [IntPositive]>:$stride,
    ConfinedAttr<I64Attr, [IntPositive]>:$block_threads,
    ConfinedAttr<I64Attr, [IntPositive]>:$subgroup_size));
  let regions = (region SizedRegion<1>:$combiner);
  let assemblyFormat = [{
    operands attr-dict `:` functional-type(operands, results) $combiner
  }];
  let hasRegionVerifier = 1;
}

def Kernel_AllReduceOp : Kernel_TeamOp<"all_reduce", (ins
    Variadic<AnyType>:$values,
    DefaultValuedAttr<ConfinedAttr<I64Attr, [IntPositive]>, "1">:$cluster_blocks)> {
  let summary = "Gives each thread of a team the combination of its values";
  let description = [{
    With several `cluster_blocks`, the team is all the threads of that many
    neighbouring blocks.
  }];
  let results = (outs Variadic<AnyType>:$combined);
}

def Kernel_ScanOp : Kernel_TeamOp<"scan",
    (ins Variadic<AnyType>:$values, Variadic<AnyType>:$identities),
    [SameVariadicOperandSize, SameVariadicResultSize]> {
  let summary = "Combines the values of the threads before each, and of all";
  let results = (outs Variadic<AnyType>:$before, Variadic<AnyType>:$total);
}

def Kernel_AtomicUpdateOp : Op<Kernel_Dialect, "atomic_update", [SingleBlock]> {
  let summary = "Combines a value into an element that other threads update too";
  let description = [{
    The region takes the element and then the value. It has no side effects, and
    may run any number of times.
  }];
  let arguments = (ins
    AnyType:$value,
    Arg<MemRefRankOf<[AnyType], [1]>, "", [MemRead, MemWrite]>:$buffer,
    Index:$index);
  let regions = (region SizedRegion<1>:$combiner);
  let assemblyFormat = [{
    $value `into` $buffer `[` $index `]` attr-dict `:` type($value) `,`
    type($buffer) $combiner
  }];
}

def Kernel_CompareAndSwapOp : Op<Kernel_Dialect, "compare_and_swap",
    [AllTypesMatch<["expected", "desired", "found"]>]> {
  let summary = "Stores `desired` if an element's bits are `expected`";
  let description = [{
    It is atomic across the device, and gives the bits that were there.
  }];
  let arguments = (ins
    Arg<MemRefRankOf<[AnyType], [1]>, "", [MemRead, MemWrite]>:$buffer,
    Index:$index, AnySignlessInteger:$expected, AnySignlessInteger:$desired);
  let results = (outs AnySignlessInteger:$found);
  let assemblyFormat = [{
    $buffer `[` $index `]` `,` $expected `,` $desired attr-dict `:`
    type($buffer) `,` type($found)
  }];
}

def Kernel_BallotOp : Op<Kernel_Dialect, "ballot"> {
  let summary = "Gives each thread the predicates of its subgroup, as bits";
  let description = [{
    Bit i is that of the subgroup's thread i. All of them must reach the op.
  }];
  let arguments = (ins I1:$predicate);
  let results = (outs AnySignlessInteger:$votes);
  let assemblyFormat = "$predicate attr-dict `:` type($votes)";
}

class Kernel_ElementOp<string mnemonic, list<SideEffect> effects,
                       dag before = (ins), dag after = (ins),
                       list<Trait> traits = []>
    : Op<Kernel_Dialect, mnemonic, traits> {
  let arguments = !con(before, (ins
    Arg<MemRefRankOf<[AnyType], [1]>, "", effects>:$buffer, Index:$index), after);
}

def Kernel_Word : AnyTypeOf<[I32, I64]>;
def Kernel_WordIsElement : TypesMatchWith<
    "the word is an element of the buffer", "buffer", "word",
    "::llvm::cast<::mlir::MemRefType>($_self).getElementType()">;

def Kernel_AtomicXorOp : Kernel_ElementOp<"atomic_xor", [MemRead, MemWrite],
    (ins Kernel_Word:$word), (ins), [Kernel_WordIsElement]> {
  let summary = "The one bitwise atomic that `memref.atomic_rmw` lacks";
  let assemblyFormat = [{
    $word `into` $buffer `[` $index `]` attr-dict `:` type($buffer)
  }];
}

def Kernel_PublishOp : Kernel_ElementOp<"publish", [MemWrite],
    (ins Kernel_Word:$word), (ins), [Kernel_WordIsElement]> {
  let summary = "Stores a word, not zero, that other blocks may be waiting for";
  let assemblyFormat = [{
    $word `to` $buffer `[` $index `]` attr-dict `:` type($buffer)
  }];
}

def Kernel_PeekOp : Kernel_ElementOp<"peek", [MemRead, MemWrite],
    (ins), (ins), [Kernel_WordIsElement]> {
  let summary = "Loads a word that another block publishes; zero until it has";
  let description = [{
    The word is seen whole or not at all. No other memory is ordered by it.
  }];
  let results = (outs Kernel_Word:$word);
  let assemblyFormat = "$buffer `[` $index `]` attr-dict `:` type($buffer)";
}

def Kernel_TicketOp : Kernel_ElementOp<"ticket", [MemRead, MemWrite]> {
  let summary = "Has the launch number its blocks in the order in which they start";
  let description = [{
    The element counts them, from zero. A block may then wait for any with a
    lower number, whatever order the device starts them in.
  }];
  let assemblyFormat = "$buffer `[` $index `]` attr-dict `:` type($buffer)";
}

def Kernel_PrefetchOp : Kernel_ElementOp<"prefetch", [MemRead, MemWrite]> {
  let summary = "Starts to bring an element into the device's cache";
  let assemblyFormat = "$buffer `[` $index `]` attr-dict `:` type($buffer)";
}

def Kernel_ClusterStoreOp : Kernel_ElementOp<"cluster_store", [MemWrite],
    (ins I32:$word), (ins Index:$rank)> {
  let summary = "Stores in the shared memory of block `rank` of the cluster";
  let description = [{
    That block must have started, and must not end before a later barrier.
  }];
  let assemblyFormat = [{
    $word `to` $buffer `[` $index `]` `of` $rank attr-dict `:` type($buffer)
  }];
}

def Kernel_ClusterArriveOp : Op<Kernel_Dialect, "cluster_arrive"> {
  let summary = "The first half of a barrier for all the threads of a cluster";
  let description = [{
    Unless it is `relaxed`, earlier stores are seen after the second half.
  }];
  let arguments = (ins UnitAttr:$relaxed);
  let assemblyFormat = "(`relaxed` $relaxed^)? attr-dict";
}

def Kernel_ClusterWaitOp : Op<Kernel_Dialect, "cluster_wait"> {
  let summary = "Waits until all the threads of the cluster have arrived";
  let assemblyFormat = "attr-dict";
}

def Kernel_YieldOp : Op<Kernel_Dialect, "yield", [Pure, Terminator]> {
  let summary = "Ends a combiner";
  let arguments = (ins Variadic<AnyType>:$values);
  let assemblyFormat = "$values attr-dict `:` type($values)";
}
