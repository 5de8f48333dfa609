#ifndef KILN_DIALECTS_KERNEL_KERNEL_ATTRS_TD
#define KILN_DIALECTS_KERNEL_KERNEL_ATTRS_TD

include "mlir/IR/AttrTypeBase.td"

def Kernel_Dialect : Dialect {
  let name = "kernel";
  let cppNamespace = "::kiln::kernel";
  let summary = "How a kernel's work is spread over threads";
  let useDefaultAttributePrinterParser = 1;
}

def Kernel_PlanAttr : AttrDef<Kernel_Dialect, "Plan"> {
  let mnemonic = "plan";
  let summary = "The iteration space and tiling that PlanKernel chose";
  let description = [{
    The kernel visits `rows` by `columns` points. A block is `thread_rows` by
    `thread_columns` threads. Each takes `chunks` vectors of `lanes` columns,
    `unroll` at a time. Chunks, and reductions, go along the rows if
    `along_rows`, and else along the columns.

    If `lanes` does not divide `columns`, a row's first vector starts where
    row * columns + column is a multiple of `row_alignment`. The columns outside
    the vectors are the row's edge.

    The rows are in `groups` equal runs, and no block has rows of two.

    With `cluster_blocks` above 1, that many blocks share a row. The threads of
    a row take `turns` neighbouring rows, one after another. If `prefetch`, they
    ask for each row while they work on the one before.

    `bytes_read` and `bytes_written` are the predicted traffic.

    With a `rows_scalar`, a `columns_scalar` or a `chunks_scalar`, that extent is
    the `kernel.scalar` of that number, and the plan's own is its bound. A launch
    may leave out the blocks that have no points. If `lanes` divides the bound
    on the columns, it divides the columns; `unroll` divides the chunks.
  }];
  let parameters = (ins
    "int64_t":$rows, "int64_t":$columns, "bool":$along_rows,
    "int64_t":$thread_rows, "int64_t":$thread_columns, "int64_t":$lanes,
    "int64_t":$chunks, "int64_t":$unroll, "int64_t":$row_alignment,
    "int64_t":$subgroup_size, "int64_t":$bytes_read, "int64_t":$bytes_written,
    DefaultValuedParameter<"int64_t", "1">:$groups,
    DefaultValuedParameter<"int64_t", "1">:$cluster_blocks,
    DefaultValuedParameter<"int64_t", "1">:$turns,
    DefaultValuedParameter<"bool", "false">:$prefetch,
    DefaultValuedParameter<"int64_t", "kNoScalar">:$rows_scalar,
    DefaultValuedParameter<"int64_t", "kNoScalar">:$columns_scalar,
    DefaultValuedParameter<"int64_t", "kNoScalar">:$chunks_scalar);
  let assemblyFormat = "`<` struct(params) `>`";
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    // The same tiling of another space, with no traffic predicted.
    PlanAttr WithExtents(Extent rows, Extent columns, Extent chunks) const;
  }];
}

def Kernel_SortPlanAttr : AttrDef<Kernel_Dialect, "SortPlan"> {
  let mnemonic = "sort_plan";
  let summary = "One launch of the bitonic network that PlanSort chose";
  let description = [{
    A block of `threads` holds a tile of 2^`tile_bits` slots in shared memory,
    and each of the `rows` is spread over `tiles_per_row` blocks. The low
    `column_bits` of a slot's number choose its column, and the rest its row. A
    column's number is that of the slot, with `gap_bits` of the tile's number
    let in above the `low_bits` lowest, and the tile's other bits on top.

    Stage s compares the slots that differ in bit s - 1, then in bit s - 2, and
    so on down to bit `low_bits`. The launch runs the stages from `first_stage`
    to `column_bits`. If `mirror`, a stage's first step pairs each column with
    its mirror image instead, which differs in all lower bits too.
  }];
  let parameters = (ins
    "int64_t":$rows, "int64_t":$columns, "int64_t":$blocks, "int64_t":$threads,
    "int64_t":$tiles_per_row, "int64_t":$tile_bits, "int64_t":$column_bits,
    "int64_t":$low_bits, "int64_t":$gap_bits, "int64_t":$first_stage,
    "bool":$mirror, "unsigned":$index_bits, "int64_t":$bytes_read,
    "int64_t":$bytes_written);
  let assemblyFormat = "`<` struct(params) `>`";
}

def Kernel_KeySortPlanAttr : AttrDef<Kernel_Dialect, "KeySortPlan"> {
  let mnemonic = "key_sort_plan";
  let summary = "One launch of the sort that PlanKeySort chose";
  let description = [{
    A block of `threads` holds a tile of `items` elements for each thread. Each
    of the `rows` is spread over `row_blocks` blocks. A word, of `word_bits`, is
    an element's key above its column.

    | `step` | A block |
    |---|---|
    | `network` | Sorts the words of whole rows, each padded to a power of two |
    | `radix` | Sorts one row, by one digit of the key after another |
    | `clear` | Zeroes part of the counters |
    | `count` | Adds the digits of its part of a row to the counters |
    | `scatter` | Moves a tile to where the next digit sends it |
    | `select` | Finds the `limit` least words of its part of a row |

    The counters are lines of 2^`digit_bits`. The first holds the number of
    scatter blocks that have started. Then there is one for each digit of each
    row, and then one for each of those blocks.

    A `select` loads `lanes` elements at a time. It has room for `capacity` words,
    and thins them to at most `kept`. If it shares its row it writes those out,
    and the next launch reads `candidates` of them for each row.
  }];
  let parameters = (ins
    StringRefParameter<>:$step, "int64_t":$rows, "int64_t":$columns,
    "int64_t":$limit, "int64_t":$blocks, "int64_t":$row_blocks,
    "int64_t":$threads, "int64_t":$items, "int64_t":$subgroup_size,
    "int64_t":$bytes_read, "int64_t":$bytes_written,
    DefaultValuedParameter<"int64_t", "0">:$digit_bits,
    DefaultValuedParameter<"int64_t", "0">:$word_bits,
    DefaultValuedParameter<"int64_t", "1">:$lanes,
    DefaultValuedParameter<"int64_t", "0">:$capacity,
    DefaultValuedParameter<"int64_t", "0">:$kept,
    DefaultValuedParameter<"int64_t", "0">:$candidates);
  let assemblyFormat = "`<` struct(params) `>`";
}

def Kernel_LoweringConfigAttr : AttrDef<Kernel_Dialect, "LoweringConfig"> {
  let mnemonic = "lowering_config";
  let summary = "An op's tile sizes at each level that is still to be applied";
  let description = [{
    The levels are `block`, `subgroup`, `thread`, `turn` and `reduction`. Each
    has a size for each loop of the op, where 0 or no size leaves the loop whole.

        #kernel.lowering_config<{block = array<i64: 1>, thread = array<i64: 0, 0, 1>}>
  }];
  let parameters = (ins "::mlir::DictionaryAttr":$levels);
  let assemblyFormat = "`<` $levels `>`";
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    // The name under which an op carries it.
    static constexpr ::llvm::StringLiteral kAttrName = "lowering_config";

    // Null if the level is absent.
    ::mlir::DenseI64ArrayAttr TileSizes(TilingLevel level) const;
    // Sets a level, or removes it if `sizes` is empty.
    LoweringConfigAttr With(TilingLevel level,
                            ::llvm::ArrayRef<int64_t> sizes) const;
  }];
}

#endif  // KILN_DIALECTS_KERNEL_KERNEL_ATTRS_TD
