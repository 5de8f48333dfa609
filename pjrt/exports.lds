/* LLVM, MLIR and protobuf stay hidden from jaxlib, which has its own. */
{
  global: GetPjrtApi; KilnCancel; KilnIsIdle; KilnMain; KilnReleaseMemory; KilnWaitUntilIdle;
  local: *;
};
