"""All that the package takes from JAX's private API, and all that varies by version."""

import sys
import types
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from jax._src import callback, compilation_cache, source_info_util, xla_bridge
from jax._src.core import Primitive
from jax._src.interpreters import mlir
from jax.core import ShapedArray
from jax.interpreters import mlir as public_mlir
from jaxlib import _jax, xla_client
from jaxlib.mlir import ir

PLATFORM = "kiln"

Context = mlir.LoweringRuleContext
# Takes a context, the operands and the primitive's parameters; gives the results.
Rule = Callable[..., Any]


def load_plugin(path: Path) -> None:
    xla_client.load_pjrt_plugin_dynamically(PLATFORM, str(path))


def create_client() -> Any:
    # `jax.distributed` sets this from `local_device_ids`, or from the cluster.
    visible = xla_bridge.CUDA_VISIBLE_DEVICES.value
    options = {}
    if visible != "all":
        options["visible_devices"] = [int(ordinal) for ordinal in visible.split(",")]
    return xla_bridge.make_pjrt_c_api_client(PLATFORM, options)


def allow_donation() -> None:
    mlir._platforms_with_donation.append(PLATFORM)


def allow_persistent_cache() -> None:
    cache: Any = compilation_cache
    if hasattr(cache, "_SUPPORTED_PLATFORMS"):
        cache._SUPPORTED_PLATFORMS += (PLATFORM,)
        return
    # Up to jax 0.11 the list of platforms is local to this function.
    is_used, gpu = cache.is_cache_used, types.SimpleNamespace(platform="gpu")
    cache.is_cache_used = lambda backend: is_used(
        gpu if backend.platform == PLATFORM else backend
    )


def rule_of(primitive: Primitive | None, platform: str | None = None) -> Rule:
    """JAX's rule for one of its own platforms or, with none, its generic rule."""
    assert primitive is not None
    if platform is None:
        return mlir._lowerings[primitive].rule
    return mlir._platform_specific_lowerings[platform][primitive].rule


# The primitives that JAX does not export: their modules, and their names there.
_PRIVATE_PRIMITIVES = {
    "check": ("jax._src.checkify", "check_p"),
    "debug_callback": ("jax._src.debugging", "debug_callback_p"),
    "debug_print": ("jax._src.debugging", "debug_print_p"),
    "pallas_call": ("jax._src.pallas.pallas_call", "pallas_call_p"),
    "pbroadcast": ("jax._src.lax.parallel", "pbroadcast_p"),
    "scaled_matmul": ("jax._src.cudnn.scaled_matmul_stablehlo", "_scaled_matmul_p"),
    "spsolve": ("jax.experimental.sparse.linalg", "spsolve_p"),
}


class _RuleTable(dict[Primitive, Any]):
    """JAX's table of a platform's rules, filled when it meets each primitive.

    Thus nobody waits for the import of Pallas, say, who does not use it.
    """

    def __init__(self, rules: dict[str, Rule]) -> None:
        super().__init__(mlir._platform_specific_lowerings[PLATFORM])
        self._rules = rules

    def __contains__(self, primitive: Any) -> bool:
        name = primitive.name
        if name in self._rules and not super().__contains__(primitive):
            # A user's primitive may have the same name.
            module, attribute = _PRIVATE_PRIMITIVES.get(
                name, ("jax._src.lax.linalg", f"{name}_p")
            )
            own: Any = getattr(sys.modules.get(module), attribute, None)
            if primitive is own:
                mlir.register_lowering(primitive, self._rules[name], PLATFORM)
        return super().__contains__(primitive)

    def get(self, primitive: Primitive, default: Any = None) -> Any:
        return self[primitive] if primitive in self else default


def register_rules(rules: dict[str, Rule]) -> None:
    """Takes rules by the names of primitives: those above, and linear algebra's."""
    mlir._platform_specific_lowerings[PLATFORM] = _RuleTable(rules)


def lower_callbacks_with(emit: Rule) -> None:
    """Puts `emit` in the place of `emit_python_callback`, which refuses Kiln."""
    original = callback.emit_python_callback

    def dispatch(ctx: Context, *args: Any, **kwargs: Any) -> Any:
        is_ours = tuple(ctx.module_context.platforms) == (PLATFORM,)
        return (emit if is_ours else original)(ctx, *args, **kwargs)

    callback.emit_python_callback = public_mlir.emit_python_callback = dispatch


def emit_host_transfers(
    ctx: Context,
    function: Callable[..., Any],
    token: Any,
    operands: Sequence[Any],
    operand_avals: Sequence[ShapedArray],
    result_avals: Sequence[ShapedArray],
    sharding: Any,
) -> tuple[Sequence[Any], Any]:
    """Sends the operands to `function` and receives its results, none of them empty.

    Gives the results and the last token.
    """
    backend = ctx.module_context.get_backend()
    assert backend is not None
    return callback._emit_tpu_python_callback(
        backend,
        ctx,
        function,
        token,
        operands,
        operand_avals,
        [callback._aval_to_xla_shape(aval) for aval in operand_avals],
        result_avals,
        [callback._aval_to_xla_shape(aval) for aval in result_avals],
        # A send ends only when the function has returned, so no receive has to
        # wait for that.
        returns_token=False,
        sharding=sharding,
    )


def hide_from_locations(file: str) -> None:
    """An op that is traced through that file gets the line of its caller."""
    source_info_util.register_exclusion(file)


def serialize_stablehlo(source: Path, version: str) -> bytes:
    """Gives a portable artifact for a file of MLIR, with its CHLO expanded."""
    with mlir.make_ir_context():
        module = ir.Module.parseFile(str(source))
        if not module.body.operations:
            raise ValueError("it has no function")
        # It may itself be an artifact, of another version.
        if any(op.operation.name.startswith("vhlo.") for op in module.body.operations):
            module = _jax.mlir.deserialize_portable_artifact(source.read_bytes())
        artifact: bytes = _jax.mlir.serialize_portable_artifact(
            module, version, use_mixed_serialization=True
        )
    return artifact
