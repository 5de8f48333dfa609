// RUN: kiln-opt %s --mlir-print-debuginfo | kiln-opt --kiln-lower-host-to-llvm --canonicalize > %t
// RUN: FileCheck %s < %t
// RUN: test "$(grep -c 'llvm.mlir.global .*"{} is odd' %t)" = 1
// RUN: grep -F '"errors: add (model.py:7)' %t

// CHECK-LABEL: llvm.func @errors(
// CHECK: %[[NULL:.+]] = llvm.mlir.zero : !llvm.ptr
// CHECK-COUNT-2: llvm.call @KilnAotReportError(%[[NULL]],
func.func @errors(%size: index, %status: i32) -> i32 {
  %context = framework.null_context
  framework.report_error %context, 3, "{} is odd" (%size) loc("add"("model.py":7:0))
  framework.report_error %context, 9, "{} is odd" (%size)
  return %status : i32
}

// The descriptor has the strides too, and there are no candidates.
// CHECK-LABEL: llvm.func @strides(
// CHECK-SAME: %[[CONTEXT:[^ ]+]]: !llvm.ptr, %[[COLUMNS:[^ ]+]]: i64
// CHECK-DAG: %[[NULL:.+]] = llvm.mlir.zero
// CHECK-DAG: %[[FOUR:.+]] = llvm.mlir.constant(4 : i64)
// CHECK-DAG: %[[TEMPORARY:.+]] = llvm.mlir.constant(-1 : i64)
// CHECK: %[[STRIDE:.+]] = llvm.mul %[[COLUMNS]],
// CHECK: llvm.call @KilnAotAlloc(%[[CONTEXT]], %{{[^,]+}}, %[[FOUR]], %[[TEMPORARY]], %[[NULL]],
// CHECK: llvm.call @KilnAotDealloc(%[[CONTEXT]],
func.func @strides(%context: !framework.context, %columns: index, %row: index) -> i32 {
  %buffer = framework.alloc %context(%columns) output -1 : memref<3x?xi32>
  %first = memref.load %buffer[%row, %row] : memref<3x?xi32>
  return %first : i32
}

// A null buffer is valid only if it is empty.
// CHECK-LABEL: llvm.func @null_ranked(
// CHECK: llvm.mlir.zero : !llvm.ptr
// CHECK: llvm.icmp "ne"
func.func @null_ranked() -> i32 {
  %null = framework.null_memref : memref<?x4xf32>
  %valid = framework.is_valid %null : memref<?x4xf32>
  %status = arith.extui %valid : i1 to i32
  return %status : i32
}

// CHECK-LABEL: llvm.func @null_unranked(
// CHECK: %[[DESCRIPTOR:.+]] = llvm.alloca {{.*}} !llvm.struct<(ptr, ptr, i64)>
// CHECK: llvm.store %{{.+}}, %[[DESCRIPTOR]]
// CHECK: llvm.icmp "ne"
// CHECK: llvm.cond_br
func.func @null_unranked() -> i32 {
  %null = framework.null_memref : memref<*xf32>
  %valid = framework.is_valid %null : memref<*xf32>
  %status = arith.extui %valid : i1 to i32
  return %status : i32
}
