// RUN: kiln-opt %s --kiln-place-deallocs --split-input-file --verify-diagnostics \
// RUN:   | FileCheck %s --implicit-check-not=framework.dealloc --implicit-check-not=exit_on_error

// CHECK-LABEL: @three_exits
// CHECK-SAME: %[[INPUT:[^ ]+]]: memref<8xf32>
// CHECK: cf.cond_br %{{.+}}, ^{{.+}}, ^[[NOTHING:[^(]+]](
// CHECK: %[[TEMPORARY:.+]] = framework.alloc {{.*}} output -1
// CHECK: cf.cond_br %{{.+}}, ^{{.+}}, ^[[ONE:[^(]+]](
// CHECK: %[[OUTPUT:.+]] = framework.alloc {{.*}} output 0
// CHECK: cf.cond_br %{{.+}}, ^{{.+}}, ^[[BOTH:[^(]+]](

// After success the output is the caller's.
// CHECK: framework.dealloc %{{.+}}, %[[TEMPORARY]] :
// CHECK-NEXT: return

// CHECK: ^[[BOTH]](
// CHECK: extract_aligned_pointer_as_index %[[INPUT]]
// CHECK: scf.if
// CHECK-NEXT: framework.dealloc %{{.+}}, %[[OUTPUT]] :
// CHECK: cf.br ^[[ONE]](
// CHECK: ^[[ONE]](
// CHECK-NEXT: framework.dealloc %{{.+}}, %[[TEMPORARY]] :
// CHECK-NEXT: cf.br ^[[NOTHING]](
// CHECK-NEXT: ^[[NOTHING]](%[[STATUS:.+]]: i32
// CHECK-NEXT: return %[[STATUS]]
func.func @three_exits(%context: !framework.context, %input: memref<8xf32>, %status: i32) -> i32 {
  framework.exit_on_error %status
  %temporary = framework.alloc %context() output -1 : memref<8xf32>
  framework.exit_on_error %status
  %output = framework.alloc %context() output 0 forwarding [0] (%input : memref<8xf32>) : memref<8xf32>
  framework.exit_on_error %status
  return %status : i32
}

// -----

func.func @nested_exit(%context: !framework.context, %bad: i1, %status: i32) -> i32 {
  scf.if %bad {
    // expected-error @+1 {{is nested where no exit can be placed}}
    framework.exit_on_error %status
  }
  return %status : i32
}

// -----

func.func @too_few_sizes(%context: !framework.context, %size: index) {
  // expected-error @+1 {{needs a size for each dynamic dimension}}
  %buffer = framework.alloc %context(%size) output 0 : memref<?x?xf32>
  return
}

// -----

func.func @too_few_values(%context: !framework.context, %size: index) {
  // expected-error @+1 {{needs a value for each}}
  framework.report_error %context, 3, "{} is not {}" (%size)
  return
}
