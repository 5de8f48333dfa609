"""StableHLO text goes through the plugin and through `kiln`.

In the programs, `f32[2,3]` is short for `tensor<2x3xf32>`, and `hlo.` for `stablehlo.`.
"""

import re
import subprocess
from pathlib import Path

import jax
import ml_dtypes
import numpy as np
import pytest
from jax._src import compiler
from jax_kiln import convert
from jaxlib import xla_client

STABLEHLO_OP_COUNT = 117
TOKEN = "!hlo.token"
ONE_GROUP = "replica_groups = dense<0> : i64[1,1]"


def expand(text):
    def tensor(match):
        extents = "".join(f"{n}x" for n in match[2].split(",") if n)
        return f"tensor<{extents}{match[1].replace('c64', 'complex<f32>')}>"

    text = re.sub(r"\b([a-z]+\d\w*|index)\[([\d,?]*)\]", tensor, text)
    return re.sub(r"\bhlo\b", "stablehlo", text)


def function(parameters, body, name="main"):
    """Its results are those of the last line, which is a return."""
    results = body.strip().splitlines()[-1].partition(" : ")[2]
    return f"func.func @{name}({parameters}) -> ({results}) {{\n{body}\n}}\n"


def region(op, type_):
    return f"""{{
      ^bb0(%lhs: {type_}[], %rhs: {type_}[]):
        %out = hlo.{op} %lhs, %rhs : {type_}[]
        hlo.return %out : {type_}[]
    }}"""


def ordering(direction, type_):
    return f"""{{
      ^bb0(%lhs: {type_}[], %rhs: {type_}[]):
        %out = hlo.compare {direction}, %lhs, %rhs : ({type_}[], {type_}[]) -> i1[]
        hlo.return %out : i1[]
    }}"""


def floats(*shape):
    return np.random.default_rng(shape).uniform(0.5, 2, shape).astype(np.float32)


def execute(text, arguments=(), platform="kiln"):
    device = jax.devices(platform)[0]
    options = compiler.get_compile_options(1, 1, device_assignment=[[device]])
    program = device.client.compile_and_load(
        expand(text), xla_client.DeviceList((device,)), options
    )
    with jax.enable_x64(True):
        results = program.execute([jax.device_put(a, device) for a in arguments])
        return [np.asarray(result) for result in results]


# By name: the text, its arguments, and its results. Those are JAX's CPU's if None.
PROGRAMS = {}


def program(name, parameters, body, arguments=(), results=None, callees=""):
    PROGRAMS[name] = function(parameters, body) + callees, arguments, results


def elementwise(name, type_, unary, binary, arguments):
    calls = [f"{op} %x" for op in unary.split()]
    calls += [f"{op} %x, %y" for op in binary.split()]
    values = ", ".join(f"%{i}" for i in range(len(calls)))
    types = ", ".join([f"{type_}[7]"] * len(calls))
    all_ = f"{type_}[{7 * len(calls)}]"
    body = "".join(f"%{i} = hlo.{c} : {type_}[7]\n" for i, c in enumerate(calls))
    body += f"%all = hlo.concatenate {values}, dim = 0 : ({types}) -> {all_}\n"
    body += f"return %all : {all_}"
    program(name, f"%x: {type_}[7], %y: {type_}[7]", body, arguments)


X = floats(3, 5)
V = floats(7)
N = np.array([0, 1, -1, 7, -100, 2**31 - 1, 12345], np.int32)

elementwise(
    "floats",
    "f32",
    "abs cbrt ceil cosine exponential exponential_minus_one floor log log_plus_one "
    "logistic negate round_nearest_afz round_nearest_even rsqrt sign sine sqrt tan tanh",
    "add atan2 divide maximum minimum multiply power remainder subtract",
    [V, V[::-1] + 1],
)
elementwise(
    "integers",
    "i32",
    "count_leading_zeros not popcnt",
    "and or shift_left shift_right_arithmetic shift_right_logical xor",
    [N, np.arange(7, dtype=np.int32) * 5],
)

program(
    "conversions",
    "%x: f32[7]",
    """
    %low = hlo.constant dense<0.75> : f32[]
    %high = hlo.constant dense<1.5> : f32[]
    %clamped = hlo.clamp %low, %x, %high : (f32[], f32[7], f32[]) -> f32[7]
    %z = hlo.complex %x, %clamped : c64[7]
    %re = hlo.real %z : (c64[7]) -> f32[7]
    %im = hlo.imag %z : (c64[7]) -> f32[7]
    %finite = hlo.is_finite %re : (f32[7]) -> i1[7]
    %chosen = hlo.select %finite, %re, %im : i1[7], f32[7]
    %coarse = hlo.reduce_precision %chosen, format = e5m2 : f32[7]
    %bytes = hlo.bitcast_convert %coarse : (f32[7]) -> ui8[7,4]
    %half = hlo.convert %im : (f32[7]) -> f16[7]
    %less = hlo.compare LT, %im, %x, TOTALORDER : (f32[7], f32[7]) -> i1[7]
    return %bytes, %half, %less : ui8[7,4], f16[7], i1[7]""",
    [np.append(V[:6], np.float32(np.inf))],
)

program(
    "movement",
    "%x: f32[3,5], %at: i32[]",
    """
    %fill = hlo.constant dense<-1.0> : f32[]
    %0 = hlo.pad %x, %fill, low = [1, -1], high = [0, 2], interior = [1, 0]
        : (f32[3,5], f32[]) -> f32[6,6]
    %1 = hlo.reverse %0, dims = [1] : f32[6,6]
    %2 = hlo.slice %1 [1:6:2, 2:6] : (f32[6,6]) -> f32[3,4]
    %3 = hlo.transpose %2, dims = [1, 0] : (f32[3,4]) -> f32[4,3]
    %4 = hlo.dynamic_slice %3, %at, %at, sizes = [3, 2] : (f32[4,3], i32[], i32[]) -> f32[3,2]
    %5 = hlo.dynamic_update_slice %x, %4, %at, %at
        : (f32[3,5], f32[3,2], i32[], i32[]) -> f32[3,5]
    %6 = hlo.reshape %5 : (f32[3,5]) -> f32[5,1,3]
    %7 = hlo.broadcast_in_dim %6, dims = [3, 1, 0] : (f32[5,1,3]) -> f32[3,2,2,5]
    %8 = hlo.iota dim = 1 : i32[2,3]
    %9 = hlo.get_dimension_size %x, dim = 1 : (f32[3,5]) -> i32[]
    return %7, %8, %9 : f32[3,2,2,5], i32[2,3], i32[]""",
    [X, np.int32(1)],
)

GATHER = """dimension_numbers = #hlo.gather<offset_dims = [1], collapsed_slice_dims = [0],
    start_index_map = [0], index_vector_dim = 1>"""
SCATTER = """scatter_dimension_numbers = #hlo.scatter<inserted_window_dims = [0],
    scatter_dims_to_operand_dims = [0], index_vector_dim = 1>"""
PAIRS = "window_dimensions = array<i64: 2>"

program(
    "gather_and_sort",
    "%x: f32[3,5], %at: i32[2]",
    f"""
    %0 = "hlo.gather"(%x, %at) {{{GATHER}, slice_sizes = array<i64: 1, 4>}}
        : (f32[3,5], i32[2]) -> f32[2,4]
    %1 = "hlo.sort"(%0) ({ordering("GT", "f32")}) : (f32[2,4]) -> f32[2,4]
    return %1 : f32[2,4]""",
    [X, np.array([2, 0], np.int32)],
)

A = floats(3, 3) + 3 * np.eye(3, dtype=np.float32)
A += A.T
program(
    "linear_algebra",
    "%a: f32[3,3], %x: f32[3,5]",
    """
    %l = hlo.cholesky %a, lower = true : f32[3,3]
    %y = "hlo.triangular_solve"(%l, %x) {left_side = true, lower = true,
        unit_diagonal = false, transpose_a = #hlo<transpose TRANSPOSE>}
        : (f32[3,3], f32[3,5]) -> f32[3,5]
    %f = hlo.fft %x, type = RFFT, length = [5] : (f32[3,5]) -> c64[3,3]
    %p = hlo.dot_general %a, %x, contracting_dims = [0] x [0],
        algorithm = <lhs_precision_type = f32, rhs_precision_type = f32,
        accumulation_type = f32, lhs_component_count = 1, rhs_component_count = 1,
        num_primitive_operations = 1, allow_imprecise_accumulation = false>
        : (f32[3,3], f32[3,5]) -> f32[3,5]
    return %y, %f, %p : f32[3,5], c64[3,3], f32[3,5]""",
    [A, X],
    [np.linalg.solve(np.linalg.cholesky(A).T, X), np.fft.rfft(X), A.T @ X],
)

EXACT = "precision_config = [#hlo<precision HIGHEST>, #hlo<precision HIGH>]"
T = floats(2, 3, 5)
program(
    "dot_and_broadcast",
    "%x: f32[3,5], %v: f32[5]",
    f"""
    %0 = "hlo.dot"(%x, %v) {{{EXACT}}} : (f32[3,5], f32[5]) -> f32[3]
    %1 = "hlo.dot"(%0, %x) {{{EXACT}}} : (f32[3], f32[3,5]) -> f32[5]
    %2 = hlo.broadcast %1, sizes = [2, 1] : (f32[5]) -> f32[2,1,5]
    return %2 : f32[2,1,5]""",
    [X, V[:5]],
    [np.broadcast_to(X @ V[:5] @ X, (2, 1, 5))],
)
program(
    "einsum",
    "%t: f32[2,3,5], %x: f32[3,5]",
    """
    %0 = hlo.einsum %t, %x, config = "abc,bc->ba" : (f32[2,3,5], f32[3,5]) -> f32[3,2]
    %1 = hlo.einsum %t, %x, config = "abc,de->ec" : (f32[2,3,5], f32[3,5]) -> f32[5,5]
    %2 = hlo.unary_einsum %t, config = "abc->ca" : (f32[2,3,5]) -> f32[5,2]
    return %0, %1, %2 : f32[3,2], f32[5,5], f32[5,2]""",
    [T, X],
    [np.einsum("abc,bc->ba", T, X), np.einsum("abc,de->ec", T, X), T.sum(1).T],
)

PICKS = np.array([[2, 0], [1, 1]], np.int32)
program(
    "torch_index_select",
    "%t: f32[2,3,5], %at: i32[2,2]",
    """
    %0 = "hlo.torch_index_select"(%t, %at) {dim = 1, batch_dims = 0}
        : (f32[2,3,5], i32[2,2]) -> f32[2,2,2,5]
    %1 = "hlo.torch_index_select"(%t, %at) {dim = -1, batch_dims = 1}
        : (f32[2,3,5], i32[2,2]) -> f32[2,3,2]
    return %0, %1 : f32[2,2,2,5], f32[2,3,2]""",
    [T, PICKS],
    [T[:, PICKS], np.take_along_axis(T, PICKS[:, None], 2)],
)

program(
    "map_and_tuples",
    "%x: f32[7], %n: i32[7]",
    """
    %inner = hlo.tuple %n : tuple<i32[7]>
    %outer = hlo.tuple %x, %inner : tuple<f32[7], tuple<i32[7]>>
    %0 = hlo.get_tuple_element %outer[1] : (tuple<f32[7], tuple<i32[7]>>) -> tuple<i32[7]>
    %1 = hlo.get_tuple_element %0[0] : (tuple<i32[7]>) -> i32[7]
    %2:2 = hlo.optimization_barrier %x, %1 : f32[7], i32[7]
    %half = hlo.constant dense<0.5> : f32[]
    %3 = "hlo.map"(%2#0, %2#1) ({
      ^bb0(%a: f32[], %b: i32[]):
        %c = hlo.convert %b : (i32[]) -> f32[]
        %d = hlo.multiply %c, %half : f32[]
        %e = hlo.add %a, %d : f32[]
        hlo.return %e : f32[]
    }) {dimensions = array<i64: 0>} : (f32[7], i32[7]) -> f32[7]
    return %3 : f32[7]""",
    [V, N],
    [V + N.astype(np.float32) / 2],
)

program(
    "dynamic_ops_of_constants",
    "%x: f32[3,5], %at: i32[2]",
    f"""
    %zero = hlo.constant dense<0.0> : f32[]
    %ones = hlo.constant dense<1> : i64[2]
    %dims = hlo.constant dense<[5, 3]> : i32[2]
    %more = hlo.constant dense<[2, 3, 5]> : i64[3]
    %ends = hlo.constant dense<[3, 5]> : i64[2]
    %low = hlo.constant dense<[0, 1]> : i64[2]
    %row = hlo.constant dense<[1, 2]> : i64[2]
    %0 = hlo.dynamic_reshape %x, %dims : (f32[3,5], i32[2]) -> f32[5,3]
    %1 = hlo.dynamic_iota %dims, dim = 1 : (i32[2]) -> i32[5,3]
    %2 = hlo.dynamic_broadcast_in_dim %x, %more, dims = [1, 2] : (f32[3,5], i64[3]) -> f32[2,3,5]
    %3 = hlo.real_dynamic_slice %x, %ones, %ends, %row
        : (f32[3,5], i64[2], i64[2], i64[2]) -> f32[2,2]
    %4 = hlo.dynamic_pad %3, %zero, %low, %row, %ones
        : (f32[2,2], f32[], i64[2], i64[2], i64[2]) -> f32[4,6]
    %5 = "hlo.dynamic_gather"(%x, %at, %row) {{{GATHER}}}
        : (f32[3,5], i32[2], i64[2]) -> f32[2,2]
    return %0, %1, %2, %4, %5 : f32[5,3], i32[5,3], f32[2,3,5], f32[4,6], f32[2,2]""",
    [X, PICKS[0]],
    [
        X.reshape(5, 3),
        np.tile(np.arange(3, dtype=np.int32), (5, 1)),
        np.stack([X, X]),
        np.pad(np.kron(X[1:, 1::2], np.float32([[1, 0], [0, 0]])), [(0, 0), (1, 1)]),
        X[PICKS[0], :2],
    ],
)

CONVOLUTION = f"""dimension_numbers = #hlo.conv<[b, f, 0]x[o, i, 0]->[b, f, 0]>,
    feature_group_count = 1, batch_group_count = 1, {EXACT}"""
program(
    "convolutions",
    "%x: f32[1,1,7], %w: f32[1,1,3]",
    f"""
    %padding = hlo.constant dense<[[2, 0]]> : i64[1,2]
    %0 = "hlo.dynamic_conv"(%x, %w, %padding) {{{CONVOLUTION}}}
        : (f32[1,1,7], f32[1,1,3], i64[1,2]) -> f32[1,1,7]
    %1 = "hlo.convolution"(%x, %w) {{{CONVOLUTION}, window_reversal = array<i1: true>,
        window_strides = array<i64: 2>}} : (f32[1,1,7], f32[1,1,3]) -> f32[1,1,3]
    return %0, %1 : f32[1,1,7], f32[1,1,3]""",
    [V[None, None], X[None, :1, :3]],
    [
        np.correlate(V, X[0, :3], "full")[None, None, :7],
        np.convolve(V, X[0, :3], "valid")[None, None, ::2],
    ],
)

program(
    "collectives",
    "%x: f32[3,5], %v: f32[7]",
    f"""
    %0:2 = "hlo.all_reduce"(%x, %v) ({region("add", "f32")}) {{{ONE_GROUP}}}
        : (f32[3,5], f32[7]) -> (f32[3,5], f32[7])
    %1:2 = "hlo.all_gather"(%0#0, %0#1) {{all_gather_dim = 0, {ONE_GROUP}}}
        : (f32[3,5], f32[7]) -> (f32[3,5], f32[7])
    %2:2 = "hlo.all_to_all"(%1#0, %1#0) {{split_dimension = 1, concat_dimension = 0,
        split_count = 1, {ONE_GROUP}}} : (f32[3,5], f32[3,5]) -> (f32[3,5], f32[3,5])
    %3 = "hlo.reduce_scatter"(%2#1) ({region("add", "f32")})
        {{scatter_dimension = 1, {ONE_GROUP}}} : (f32[3,5]) -> f32[3,5]
    %4 = "hlo.collective_broadcast"(%3) {{{ONE_GROUP}}} : (f32[3,5]) -> f32[3,5]
    %5 = "hlo.cross-replica-sum"(%1#1) {{{ONE_GROUP}}} : (f32[7]) -> f32[7]
    %6 = "hlo.collective_permute"(%5) {{source_target_pairs = dense<0> : i64[1,2]}}
        : (f32[7]) -> f32[7]
    %7 = "hlo.collective_permute"(%5) {{source_target_pairs = dense<> : i64[0,2]}}
        : (f32[7]) -> f32[7]
    %8 = hlo.replica_id : ui32[]
    %9 = hlo.partition_id : ui32[]
    return %4, %6, %7, %8, %9 : f32[3,5], f32[7], f32[7], ui32[], ui32[]""",
    [X, V],
    [X, V, 0 * V, np.uint32(0), np.uint32(0)],
)

program(
    "random_bits",
    "%state: ui64[2]",
    """
    %0:2 = hlo.rng_bit_generator %state, algorithm = THREE_FRY : (ui64[2]) -> (ui64[2], ui32[7])
    %1:2 = hlo.rng_bit_generator %0#0, algorithm = PHILOX : (ui64[2]) -> (ui64[2], ui32[7])
    return %0#1, %1#0, %1#1 : ui32[7], ui64[2], ui32[7]""",
    [np.array([3, 2**40], np.uint64)],
)

NORM = "{epsilon = 0.25 : f32, feature_index = 1}"
program(
    "batch_norm",
    "%x: f32[3,5], %dy: f32[3,5], %a: f32[5], %b: f32[5]",
    f"""
    %y, %mean, %var = "hlo.batch_norm_training"(%x, %a, %b) {NORM}
        : (f32[3,5], f32[5], f32[5]) -> (f32[3,5], f32[5], f32[5])
    %z = "hlo.batch_norm_inference"(%y, %b, %a, %mean, %var) {NORM}
        : (f32[3,5], f32[5], f32[5], f32[5], f32[5]) -> f32[3,5]
    %d:3 = "hlo.batch_norm_grad"(%x, %a, %mean, %var, %dy) {NORM}
        : (f32[3,5], f32[5], f32[5], f32[5], f32[3,5]) -> (f32[3,5], f32[5], f32[5])
    return %z, %d#0, %d#1, %d#2 : f32[3,5], f32[3,5], f32[5], f32[5]""",
    [X, T[0], V[:5], V[2:]],
)

# Each sum overflows the operands' type.
BYTES = np.array([100, 120, 90, 127], np.int8)
program(
    "promoted_combiners",
    "%x: i8[4], %source: i8[3], %at: i32[3]",
    f"""
    %zero = hlo.constant dense<0> : i8[]
    %0 = "hlo.reduce"(%x, %zero) ({region("add", "i32")}) {{dimensions = array<i64: 0>}}
        : (i8[4], i8[]) -> i32[]
    %1 = "hlo.reduce_window"(%x, %zero) ({region("add", "i32")}) {{{PAIRS}}}
        : (i8[4], i8[]) -> i32[3]
    %2 = "hlo.scatter"(%x, %at, %source) ({region("add", "i32")}) {{{SCATTER}}}
        : (i8[4], i32[3], i8[3]) -> i32[4]
    %3 = "hlo.select_and_scatter"(%x, %source, %zero)
        ({ordering("GE", "i8")}, {region("add", "i32")}) {{{PAIRS}}}
        : (i8[4], i8[3], i8[]) -> i32[4]
    %4 = "hlo.all_reduce"(%x) ({region("add", "i32")}) {{{ONE_GROUP}}} : (i8[4]) -> i32[4]
    %5 = "hlo.reduce_scatter"(%x) ({region("add", "i32")})
        {{scatter_dimension = 0, {ONE_GROUP}}} : (i8[4]) -> i32[4]
    return %0, %1, %2, %3, %4, %5 : i32[], i32[3], i32[4], i32[4], i32[4], i32[4]""",
    [BYTES, BYTES[:3], np.array([3, 0, 3], np.int32)],
    [
        np.int32(values)
        for values in [
            437,
            [220, 210, 217],
            [220, 120, 90, 317],
            [0, 220, 0, 90],
            BYTES,
            BYTES,
        ]
    ],
)

program(
    "captures",
    "%x: f32[7], %n: i32[]",
    """
    %one = hlo.constant dense<1> : i32[]
    %zero = hlo.constant dense<0> : i32[]
    %square = hlo.multiply %x, %x : f32[7]
    %loop:2 = hlo.while(%i = %zero, %sum = %x) : i32[], f32[7] cond {
      %more = hlo.compare LT, %i, %n : (i32[], i32[]) -> i1[]
      hlo.return %more : i1[]
    } do {
      %term = "hlo.case"(%i) ({
        hlo.return %square : f32[7]
      }, {
        %is_one = hlo.compare EQ, %i, %one : (i32[], i32[]) -> i1[]
        %either = "hlo.if"(%is_one) ({
          hlo.return %sum : f32[7]
        }, {
          hlo.return %x : f32[7]
        }) : (i1[]) -> f32[7]
        hlo.return %either : f32[7]
      }) : (i32[]) -> f32[7]
      %next = hlo.add %i, %one : i32[]
      %total = hlo.add %sum, %term : f32[7]
      hlo.return %next, %total : i32[], f32[7]
    }
    return %loop#1 : f32[7]""",
    [V, np.int32(4)],
    [2 * (V + V * V) + 2 * V],
)

CONSTANTS = [
    ("i1", np.bool_, [True]),
    ("i1", np.bool_, [True] * 4),
    ("i1", np.bool_, [True, False, False, False]),
    ("i1", np.bool_, [False] * 8),
    ("i1", np.bool_, [True] * 9),
    ("i1", np.bool_, [False, True]),
    ("i1", np.bool_, [i % 3 == 0 for i in range(19)]),
    ("i4", ml_dtypes.int4, [-8, -1, 7]),
    ("i4", ml_dtypes.int4, [-3, -3]),
    ("ui2", ml_dtypes.uint2, [3, 0, 2]),
    ("i64", np.int64, [-(2**40), 5]),
    ("f8E4M3FN", ml_dtypes.float8_e4m3fn, [-0.5, 448.0]),
    ("f4E2M1FN", ml_dtypes.float4_e2m1fn, [-6.0, 0.5]),
    ("bf16", ml_dtypes.bfloat16, [1.5] * 3),
    ("f32", np.float32, []),
]
TYPES = [f"{type_}[{len(values)}]" for type_, _, values in CONSTANTS]
program(
    "constants",
    "",
    "".join(
        f"%{i} = hlo.constant dense<{str(values or '').lower()}> : {TYPES[i]}\n"
        for i, (_, _, values) in enumerate(CONSTANTS)
    )
    + f"return {', '.join(f'%{i}' for i in range(len(TYPES)))} : {', '.join(TYPES)}",
    results=[np.array(values, dtype) for _, dtype, values in CONSTANTS],
)

program(
    "calls",
    "%x: f32[7]",
    """
    %0:2 = hlo.composite "my.outer" %x {decomposition = @outer, version = 2 : i32,
        composite_attributes = {scale = 2.0 : f32, names = ["a", "b"], on = true}}
        : (f32[7]) -> (f32[7], f32[7])
    %1 = chlo.sinh %0#1 : f32[7] -> f32[7]
    %2:2 = chlo.top_k(%x, k = 2) : f32[7] -> (f32[2], i32[2])
    %3:2 = hlo.custom_call @mhlo.topk(%x) {mhlo.attributes = {k = 2, largest = false}}
        : (f32[7]) -> (f32[2], i32[2])
    return %0#0, %1, %2#0, %3#0 : f32[7], f32[7], f32[2], f32[2]""",
    [V],
    [2 * V, np.sinh(4 * V), np.sort(V)[:-3:-1], np.sort(V)[:2]],
    function(
        "%x: f32[7]",
        """
        %0 = hlo.composite "my.twice" %x {decomposition = @twice} : (f32[7]) -> f32[7]
        %1 = func.call @twice(%0) : (f32[7]) -> f32[7]
        return %0, %1 : f32[7], f32[7]""",
        "outer",
    )
    + function(
        "%x: f32[7]", "%0 = hlo.add %x, %x : f32[7]\nreturn %0 : f32[7]", "twice"
    ),
)


@pytest.mark.parametrize("name", PROGRAMS)
def test_values(name):
    text, arguments, expected = PROGRAMS[name]
    expected = expected or execute(text, arguments, "cpu")
    for got, want in zip(execute(text, arguments), expected, strict=True):
        if want.dtype in (np.float32, np.complex64):
            np.testing.assert_allclose(got, want, 1e-5, 1e-5, strict=True)
        else:
            np.testing.assert_array_equal(got, want, strict=True)


RNG = function(
    "%low: f32[], %high: f32[]",
    """
    %shape = hlo.constant dense<[2, 1000]> : i64[2]
    %0 = hlo.rng %low, %high, %shape, distribution = UNIFORM : (f32[], f32[], i64[2]) -> f32[2,1000]
    %1 = hlo.rng %low, %high, %shape, distribution = NORMAL : (f32[], f32[], i64[2]) -> f32[2,1000]
    return %0, %1 : f32[2,1000], f32[2,1000]""",
)


def test_rng():
    uniform, normal = execute(RNG, [np.float32(1), np.float32(3)])
    assert 1 <= uniform.min() < 1.1 and 2.9 < uniform.max() < 3
    assert (normal.mean(), normal.std()) == pytest.approx((1, 3), abs=0.3)


QUANTIZED = "tensor<7x!quant.uniform<i8:f32, 0.5:1>>"
REFUSALS = {
    r"uniform_quantize.*quantized types are not supported": function(
        "%x: f32[7]",
        f"""
        %0 = hlo.uniform_quantize %x : (f32[7]) -> {QUANTIZED}
        %1 = hlo.uniform_dequantize %0 : ({QUANTIZED}) -> f32[7]
        return %1 : f32[7]""",
    ),
    r"set_dimension_size.*\(model.py:12\): bounded dynamic types are not supported": function(
        "%x: f32[7], %n: i32[]",
        """
        %0 = hlo.set_dimension_size %x, %n, dim = 0
            : (f32[7], i32[]) -> tensor<?xf32, #hlo.bounds<7>> loc("model.py":12:4)
        %1 = hlo.get_dimension_size %0, dim = 0 : (tensor<?xf32, #hlo.bounds<7>>) -> i32[]
        return %1 : i32[]""",
    ),
    r"not supported with dynamic dimensions, except by `kiln aot`": function(
        "%x: f32[?]", "return %x : f32[?]"
    ),
    r"f6e2m3fn types are not supported": function(
        "%x: f6E2M3FN[2]", "return %x : f6E2M3FN[2]"
    ),
    r"start_indices is not a constant": function(
        "%x: f32[7], %n: i32[1]",
        """
        %0 = hlo.real_dynamic_slice %x, %n, %n, %n : (f32[7], i32[1], i32[1], i32[1]) -> f32[2]
        return %0 : f32[2]""",
    ),
    r"einsum 'aa->a' is not supported": function(
        "%x: f32[2,2]",
        """
        %0 = hlo.unary_einsum %x, config = "aa->a" : (f32[2,2]) -> f32[2]
        return %0 : f32[2]""",
    ),
    r"declared as \(f32\[3\]\), but it gives \(f32\[2\]\)": function(
        "%x: f32[2,3]",
        """
        %0 = hlo.unary_einsum %x, config = "ab->a" : (f32[2,3]) -> f32[3]
        return %0 : f32[3]""",
    ),
    r"nest more than 256 deep": function(
        "%x: f32[]", "%0 = func.call @main(%x) : (f32[]) -> f32[]\nreturn %0 : f32[]"
    ),
    r"exceed the limit of 16384 devices": (
        "module attributes {mhlo.num_partitions = 20000 : i32} {"
        + function("%x: f32[]", "return %x : f32[]")
        + "}"
    ),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_refusals(message):
    with pytest.raises(jax.errors.JaxRuntimeError, match=message):
        execute(REFUSALS[message])


def bytecode(folder, text):
    source, target = folder / "program.mlir", folder / "program.mlirbc"
    source.write_text(expand(text))
    convert.main([str(source), str(target)])
    return target


def kiln(*arguments):
    return subprocess.run(
        ["kiln", *arguments], capture_output=True, text=True, timeout=60
    )


HOST = "channel_handle = #hlo.channel_handle<handle = {}, type = {}>, is_host_transfer = true"
TRANSFERS = function(
    "",
    f"""
    %start = hlo.create_token : {TOKEN}
    %in:3 = "hlo.infeed"(%start) : ({TOKEN}) -> (f32[7], i32[7], {TOKEN})
    %got:2 = "hlo.recv"(%in#2) {{{HOST.format(1, 3)}}} : ({TOKEN}) -> (f32[7], {TOKEN})
    %sum = hlo.add %in#0, %got#0 : f32[7]
    %both = hlo.after_all %in#2, %got#1 : {TOKEN}
    %out = "hlo.outfeed"(%in#1, %sum, %both) : (i32[7], f32[7], {TOKEN}) -> {TOKEN}
    %sent = "hlo.send"(%in#0, %out) {{{HOST.format(2, 2)}}} : (f32[7], {TOKEN}) -> {TOKEN}
    return %got#0 : f32[7]""",
)


def test_transfers(tmp_path):
    flags = ["--output-dir", tmp_path]
    for i, array in enumerate([V, N, 2 * V]):
        np.save(tmp_path / f"in{i}.npy", array)
        flags += ["--infeed", tmp_path / f"in{i}.npy"]
    done = kiln("run", bytecode(tmp_path, TRANSFERS), *flags)
    assert done.returncode == 0, done.stderr
    expected = {"0": 2 * V, "outfeed-0": N, "outfeed-1": V + 2 * V, "outfeed-2": V}
    for name, array in expected.items():
        np.testing.assert_array_equal(np.load(tmp_path / f"{name}.npy"), array)


def test_custom_call_keeps_its_layouts_and_aliases(tmp_path):
    body = """
    %0 = hlo.custom_call @target(%x) {backend_config = "bytes", has_side_effect = true,
        operand_layouts = [dense<[0, 1]> : index[2]], result_layouts = [dense<[0, 1]> : index[2]],
        output_operand_aliases = [#hlo.output_operand_alias<output_tuple_indices = [],
            operand_index = 0, operand_tuple_indices = []>]} : (f32[3,5]) -> f32[3,5]
    return %0 : f32[3,5]"""
    path = bytecode(tmp_path, function("%x: f32[3,5]", body))
    text = kiln("translate", path, "--to", "hlo").stdout
    for part in [
        "f32[3,5]{0,1} custom-call",
        "operand_layout_constraints={f32[3,5]{0,1}}",
        "output_to_operand_aliasing={{}: (0, {})}",
        'backend_config="bytes"',
        "custom_call_has_side_effect=true",
        "->(f32[3,5]{1,0})",
    ]:
        assert part in text


def test_these_programs_have_every_op(tmp_path):
    texts = [text for text, _, _ in PROGRAMS.values()]
    # Python's parser lacks the quantized types.
    texts += [text for text in REFUSALS.values() if QUANTIZED not in text]
    names = {b"uniform_quantize_v1", b"uniform_dequantize_v1"}
    for text in [*texts, RNG, TRANSFERS]:
        strings = bytecode(tmp_path, text).read_bytes().split(b"\0")
        names.update(s for s in strings if re.fullmatch(rb"[a-z][\w-]*_v\d", s))
    assert len(names) == STABLEHLO_OP_COUNT


def refusal(path):
    done = kiln("translate", path, "--to", "hlo")
    assert (done.returncode, done.stdout) == (1, "")
    [message] = done.stderr.splitlines()
    assert str(path) in message
    return message


def test_command_says_how_to_convert_text(tmp_path):
    path = bytecode(tmp_path, RNG).with_suffix(".mlir")
    assert "python -m jax_kiln.convert" in refusal(path)


@pytest.mark.parametrize(
    ("version", "name"), [("1.0.0", "floats"), ("1.14.0", "calls")]
)
def test_command_says_how_to_convert_other_versions(
    tmp_path, monkeypatch, version, name
):
    with monkeypatch.context() as patch:
        patch.setattr(convert, "VERSION", version)
        path = bytecode(tmp_path, PROGRAMS[name][0])
    assert "python -m jax_kiln.convert" in refusal(path)
    convert.main([str(path), str(path)])
    assert kiln("translate", path, "--to", "hlo").returncode == 0


def test_command_refuses_damaged_bytecode(tmp_path, monkeypatch):
    # The bytecode holds its source's name. A long one could take all the damage.
    monkeypatch.chdir(tmp_path)
    path = tmp_path / bytecode(Path(), PROGRAMS["captures"][0])
    whole = path.read_bytes()
    for length in [4, 10, 30, len(whole) // 2, len(whole) - 1]:
        path.write_bytes(whole[:length])
        assert "damaged or cut short" in refusal(path)
    for start in range(30, len(whole), len(whole) // 8):
        path.write_bytes(whole[:start] + bytes(60) + whole[start + 60 :])
        refusal(path)
