// RUN: kiln-opt %s --kiln-bind-spirv-launch=subgroup-size=8 --split-input-file --verify-diagnostics | FileCheck %s

gpu.module @scalars {
  // The scalar is its low word, and the blocks past the grid do nothing.
  // CHECK: gpu.func @kernel(%{{[a-z0-9]+}}: memref<8xi32>) kernel
  // CHECK-NOT: i64
  // CHECK: %[[RUNS:.+]] = arith.cmpi ult
  // CHECK: scf.if %[[RUNS]]
  // CHECK: memref.store
  gpu.func @kernel(%out: memref<8xi32>, %scalar: i64) kernel attributes {known_block_size = array<i32: 1, 1, 1>} {
    %block = gpu.block_id x
    %word = arith.trunci %scalar : i64 to i32
    memref.store %word, %out[%block] : memref<8xi32>
    gpu.return
  }
}

// -----

gpu.module @waits {
  gpu.func @kernel(%flags: memref<8xi32>) kernel attributes {known_block_size = array<i32: 8, 1, 1>} {
    %block = gpu.block_id x
    // expected-error @below {{makes a block wait for another}}
    %word = kernel.peek %flags[%block] : memref<8xi32>
    gpu.return
  }
}

// -----

gpu.module @ragged {
  // expected-error @below {{its block must be whole ones}}
  gpu.func @kernel() kernel attributes {known_block_size = array<i32: 12, 1, 1>} {
    %true = arith.constant true
    %votes = kernel.ballot %true : i8
    gpu.return
  }
}
