"""Eight numbers at a time in compiled code, for loops too short for the compiler to vectorise well.

In `for j in lanes(count)`, `values[j]` reads or writes eight neighbours of a contiguous array, which must be
padded to a multiple of eight. Arithmetic, comparisons, `abs`, `min`, `max`, `math.floor` and `math.sqrt`
act on each lane, with the same bits as on single numbers; `where` stands in for `if`.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import RefType, iternext_impl
from numba.core.typing.templates import infer_global
from numba.extending import intrinsic, lower_builtin, models, register_model

from feeler.compiled.jit import inlined, operation

WIDTH = 8

Lanes = Any
"""Eight floats, or eight truth values."""

Group = Any
"""The index that `lanes` yields."""

_FLOATS, _FLAGS = ir.VectorType(ir.DoubleType(), WIDTH), ir.VectorType(ir.IntType(1), WIDTH)
_ORDER = ir.VectorType(ir.IntType(32), WIDTH)


def _machine_type(name: str, layout: ir.Type) -> Any:
    kind = type(name, (types.Type,), {})
    register_model(kind)(lambda manager, own: models.PrimitiveModel(manager, own, layout))
    return kind(name)


_floats, _flags = _machine_type("Lanes", _FLOATS), _machine_type("LaneFlags", _FLAGS)
_group = _machine_type("LaneGroup", ir.IntType(64))
_Groups = type("LaneGroups", (types.SimpleIteratorType,), {})
_groups = _Groups("LaneGroups", _group)
register_model(_Groups)(
    lambda manager, own: models.StructModel(
        manager, own, [("first", types.EphemeralPointer(types.int64)), ("count", types.int64)]
    )
)


def _instruction(typer: Callable[..., Any]) -> Callable[..., Any]:
    """Return a compiled function from one that takes types and gives a signature and its code."""
    return intrinsic(typer)  # type: ignore[no-any-return]


@_instruction
def lanes(typing: Any, count: Any) -> Any:
    """Iterate over the groups of eight that cover `count` numbers."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        groups = context.make_helper(builder, _groups)
        groups.first = cgutils.alloca_once_value(builder, ir.IntType(64)(0))
        groups.count = arguments[0]
        return groups._getvalue()

    return _groups(types.int64), emit


def _next_group(context: Any, builder: Any, signature: Any, arguments: Any, result: Any) -> None:
    groups = context.make_helper(builder, _groups, value=arguments[0])
    first = builder.load(groups.first)
    result.set_valid(builder.icmp_signed("<", first, groups.count))
    result.yield_(first)
    builder.store(builder.add(first, first.type(WIDTH)), groups.first)


lower_builtin("iternext", _Groups)(iternext_impl(RefType.UNTRACKED)(_next_group))


def _spread(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    """Return lanes as they are, and a single number in every lane."""
    if kind in (_floats, _flags):
        return value
    number = context.cast(builder, value, kind, types.float64)
    first = builder.insert_element(_FLOATS(None), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _ORDER(None))


def _on_lanes(build: Callable[..., Any]) -> Callable[..., Any]:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pairs = zip(signature.args, arguments, strict=True)
        return build(builder, *(_spread(context, builder, *pair) for pair in pairs))

    return emit


def _lanewise(result: Any, kinds: tuple[Any, ...], build: Callable[..., Any]) -> Any:
    return result(*kinds), _on_lanes(build)


def _extend(function: Any, result_of: Callable[..., Any], emit: Callable[..., Any], *patterns: Any) -> None:
    """Give one of Python's functions a meaning for lanes. An `overload` would compile a function for each."""
    infer_global(function, operation(function, result_of, emit, *patterns))


def _binary(functions: list[Any], operand: Any, result: Any, build: Callable[..., Any]) -> None:
    patterns = (operand, operand), (operand, types.Any), (types.Any, operand)
    for function in functions:
        _extend(function, lambda *kinds: result if operand in kinds else None, _on_lanes(build), *patterns)


def _unary(function: Any, build: Callable[..., Any]) -> None:
    _extend(function, lambda *kinds: _floats if kinds == (_floats,) else None, _on_lanes(build), (_floats,))


def _call(builder: Any, name: str, value: Any) -> Any:
    signature = ir.FunctionType(_FLOATS, [_FLOATS])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, f"{name}.v8f64"), [value])


def _comparison(sign: str) -> Callable[..., Any]:
    # Only "not equal" holds for a NaN.
    compare = ir.IRBuilder.fcmp_unordered if sign == "!=" else ir.IRBuilder.fcmp_ordered
    return lambda builder, a, b: compare(builder, sign, a, b)


def _choice(sign: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(sign, b, a), b, a)


_binary([operator.add, operator.iadd], _floats, _floats, ir.IRBuilder.fadd)
_binary([operator.sub, operator.isub], _floats, _floats, ir.IRBuilder.fsub)
_binary([operator.mul, operator.imul], _floats, _floats, ir.IRBuilder.fmul)
_binary([operator.truediv], _floats, _floats, ir.IRBuilder.fdiv)
_binary([operator.and_], _flags, _flags, ir.IRBuilder.and_)
_binary([operator.or_], _flags, _flags, ir.IRBuilder.or_)
_binary([min], _floats, _floats, _choice("<"))
_binary([max], _floats, _floats, _choice(">"))
for _name, _sign in (("lt", "<"), ("le", "<="), ("gt", ">"), ("ge", ">="), ("ne", "!=")):
    _binary([getattr(operator, _name)], _floats, _flags, _comparison(_sign))
_unary(operator.neg, ir.IRBuilder.fneg)
_unary(abs, lambda builder, a: _call(builder, "llvm.fabs", a))
for _floor in (math.floor, np.floor):  # On a single number, only the second gives a float.
    _unary(_floor, lambda builder, a: _call(builder, "llvm.floor", a))
_unary(math.sqrt, lambda builder, a: _call(builder, "llvm.sqrt", a))


@_instruction
def where(typing: Any, condition: Any, a: Any, b: Any) -> Any:
    """Return `a` where the condition holds and `b` elsewhere; on single numbers too."""
    if condition == _flags:
        return _lanewise(_floats, (condition, a, b), ir.IRBuilder.select)
    signature = types.float64(types.boolean, types.float64, types.float64)
    return signature, lambda context, builder, signature, arguments: builder.select(*arguments)


def _fold(combine: Callable[..., Any]) -> Callable[..., Any]:
    def build(builder: Any, values: Any) -> Any:
        for distance in (4, 2, 1):
            order = _ORDER([lane ^ distance for lane in range(WIDTH)])
            values = combine(builder, values, builder.shuffle_vector(values, values, order))
        return builder.extract_element(values, ir.IntType(32)(0))

    return build


@_instruction
def total(typing: Any, values: Any) -> Any:
    """Return the sum of the lanes."""
    return _lanewise(types.float64, (values,), _fold(ir.IRBuilder.fadd))


@_instruction
def least(typing: Any, values: Any) -> Any:
    """Return the smallest of the lanes."""
    return _lanewise(types.float64, (values,), _fold(_choice("<")))


def _bits_are(sign: str, pattern: int) -> Callable[..., Any]:
    bits = ir.IntType(WIDTH)
    return lambda builder, flags: builder.icmp_unsigned(sign, builder.bitcast(flags, bits), bits(pattern))


@_instruction
def any_lane(typing: Any, flags: Any) -> Any:
    """Return whether a condition holds in any lane."""
    return _lanewise(types.boolean, (flags,), _bits_are("!=", 0))


@_instruction
def all_lanes(typing: Any, flags: Any) -> Any:
    """Return whether a condition holds in every lane."""
    return _lanewise(types.boolean, (flags,), _bits_are("==", -1))


@inlined
def square(x: Lanes) -> Lanes:
    """Return x²."""
    return x * x


@inlined
def clamp(value: Lanes, lowest: Lanes, highest: Lanes) -> Lanes:
    """Return `value`, held between two bounds."""
    return max(lowest, min(highest, value))


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    place = context.data_model_manager[signature.args[0]].get_field_position("data")
    first = builder.gep(builder.extract_value(arguments[0], place), [arguments[1]])
    return builder.bitcast(first, _FLOATS.as_pointer())


def _load(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.load(_address(context, builder, signature, arguments), align=8)


def _store(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    values = _spread(context, builder, signature.args[2], arguments[2])
    builder.store(values, _address(context, builder, signature, arguments), align=8)


def _picks_lanes(array: Any, index: Any) -> bool:
    is_picked = index == _group and isinstance(array, types.Array)
    return is_picked and (array.dtype, array.ndim, array.layout) == (types.float64, 1, "C")


_extend(operator.getitem, lambda a, j: _floats if _picks_lanes(a, j) else None, _load, (types.Array, _group))
_extend(
    operator.setitem,
    lambda a, j, value: types.void if _picks_lanes(a, j) else None,
    _store,
    (types.Array, _group, types.Any),
)
