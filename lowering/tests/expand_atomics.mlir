// RUN: kiln-opt %s --kiln-expand-atomics --split-input-file --verify-diagnostics | FileCheck %s

// CHECK-LABEL: func @either_order
// CHECK: memref.atomic_rmw maxu
// CHECK: kernel.atomic_xor
// CHECK: memref.atomic_rmw addf
// CHECK-NOT: scf.while
func.func @either_order(%ints: memref<8xi32>, %floats: memref<8xf32>, %i: index, %n: i32, %x: f32) {
  kernel.atomic_update %n into %ints[%i] : i32, memref<8xi32> {
  ^bb0(%old: i32, %new: i32):
    %r = arith.maxui %new, %old : i32
    kernel.yield %r : i32
  }
  kernel.atomic_update %n into %ints[%i] : i32, memref<8xi32> {
  ^bb0(%old: i32, %new: i32):
    %r = arith.xori %old, %new : i32
    kernel.yield %r : i32
  }
  kernel.atomic_update %x into %floats[%i] : f32, memref<8xf32> {
  ^bb0(%old: f32, %new: f32):
    %r = arith.addf %old, %new : f32
    kernel.yield %r : f32
  }
  return
}

// -----

// The loop compares bits, since a NaN never equals itself.
// CHECK-LABEL: func @loop
// CHECK: scf.while (%[[EXPECTED:.*]] = %{{.*}}) : (i16) -> i16
// CHECK: arith.maximumf
// CHECK: %[[FOUND:.*]] = kernel.compare_and_swap %{{.*}}, %[[EXPECTED]],
// CHECK: arith.cmpi ne, %[[FOUND]], %[[EXPECTED]]
func.func @loop(%buffer: memref<8xf16>, %i: index, %x: f16) {
  kernel.atomic_update %x into %buffer[%i] : f16, memref<8xf16> {
  ^bb0(%old: f16, %new: f16):
    %r = arith.maximumf %old, %new : f16
    kernel.yield %r : f16
  }
  return
}

// -----

func.func @other_signature(%buffer: memref<8xi32>, %i: index, %n: i32) {
  // expected-error @below {{must combine}}
  kernel.atomic_update %n into %buffer[%i] : i32, memref<8xi32> {
  ^bb0(%old: i32):
    kernel.yield %old : i32
  }
  return
}
