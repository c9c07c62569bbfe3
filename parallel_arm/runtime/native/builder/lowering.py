"""The LLVM instructions behind `machine`."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import lower_builtin, models, register_model, type_callable

from parallel_arm.runtime.kernels import machine
from parallel_arm.runtime.native.builder.linking import PEXT_SYMBOL
from parallel_arm.runtime.native.loader import LISTENER_SYMBOL

_BYTE, _INT, _WORD = ir.IntType(8), ir.IntType(32), ir.IntType(64)
_LANES = ir.VectorType(_WORD, machine.LANES)
_STEPS_A_PULSE = 1 << 22


class _VectorType(types.Type):
    pass


_VECTOR = _VectorType("Vector")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _LANES)


class _Operation:
    """One call of an operation: its arguments, with every integer widened to a word."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: Any) -> None:
        self.context, self.builder, self.kinds = context, builder, signature.args
        self.values = [
            context.cast(builder, value, kind, types.int64)
            if isinstance(kind, types.Integer)
            else value
            for kind, value in zip(self.kinds, values, strict=True)
        ]

    def pointer(self, argument: int, kind: Any, size: int) -> Any:
        """Point to `size` bytes of the array `argument`, at the position that follows it."""
        array = self.context.make_array(self.kinds[argument])(
            self.context, self.builder, self.values[argument]
        )
        at = self.values[argument + 1]
        if self.context.enable_boundscheck and size:
            last = size * 8 // self.kinds[argument].dtype.bitwidth - 1
            for index in (at, self.builder.add(at, _WORD(last))):
                cgutils.do_boundscheck(self.context, self.builder, index, array.nitems)
        return self.builder.bitcast(self.builder.gep(array.data, [at]), kind.as_pointer())

    def load(self, argument: int, kind: Any, size: int) -> Any:
        return self.builder.load(self.pointer(argument, kind, size), align=1)

    def store(self, value: Any, size: int) -> None:
        self.builder.store(value, self.pointer(0, value.type, size), align=1)

    def llvm(self, name: str, result: Any, *values: Any) -> Any:
        kind = ir.FunctionType(result, [value.type for value in values])
        function = cgutils.get_or_insert_function(self.builder.module, kind, name)
        return self.builder.call(function, values)

    def splat(self, value: Any, kind: Any) -> Any:
        first = self.builder.insert_element(kind(ir.Undefined), value, _INT(0))
        return self.builder.shuffle_vector(first, first, ir.VectorType(_INT, kind.count)(None))

    def ones(self) -> Any:
        (value,) = self.values
        suffix = "i64" if value.type == _WORD else "v8i64"
        return self.llvm(f"llvm.ctpop.{suffix}", value.type, value)

    def spread(self) -> Any:
        builder, halves = self.builder, ir.VectorType(_INT, 2 * machine.LANES)
        bits = builder.trunc(self.values[0], ir.IntType(halves.count))
        chosen = builder.bitcast(bits, ir.VectorType(ir.IntType(1), halves.count))
        value = self.splat(builder.trunc(self.values[1], _INT), halves)
        return builder.bitcast(builder.select(chosen, value, halves(None)), _LANES)

    def shift_right(self) -> Any:
        value, bits = self.values
        return self.builder.lshr(value, bits if value.type == _WORD else self.splat(bits, _LANES))

    def copy(self, size: int) -> None:
        self.store(self.load(2, ir.VectorType(_BYTE, size), size), size)

    def compare(self, relation: str) -> Any:
        element = self.kinds[0].dtype
        kind = ir.VectorType(ir.IntType(element.bitwidth), 512 // element.bitwidth)
        other = self.splat(self.builder.trunc(self.values[2], kind.element), kind)
        compare = self.builder.icmp_signed if element.signed else self.builder.icmp_unsigned
        flags = compare(relation, self.load(0, kind, 64), other)
        return self.builder.zext(self.builder.bitcast(flags, ir.IntType(kind.count)), _WORD)

    def prefetch(self) -> None:
        read, keep, data = _INT(0), _INT(3), _INT(1)
        self.llvm("llvm.prefetch.p0", ir.VoidType(), self.pointer(0, _BYTE, 0), read, keep, data)

    def try_call(self) -> Any:
        return self.llvm("call_python", _WORD, *self.values)

    def try_pulse(self) -> Any:
        builder = self.builder
        steps = self.variable("steps_since_pulse", _WORD(0))
        total = builder.add(builder.load(steps), self.values[0])
        builder.store(total, steps)
        went_well = cgutils.alloca_once_value(builder, _WORD(1))
        with builder.if_then(builder.icmp_unsigned(">", total, _WORD(_STEPS_A_PULSE)), False):
            builder.store(_WORD(0), steps)
            listener = builder.load(self.variable(LISTENER_SYMBOL, _WORD(0)))
            builder.store(self.llvm("call_python", _WORD, listener, total), went_well)
        return builder.load(went_well)

    def variable(self, name: str, first: Any = None) -> Any:
        """Return a global word. Without a `first` value, the linker brings it."""
        module = self.builder.module
        if name not in module.globals:
            variable = ir.GlobalVariable(module, _WORD, name)
            variable.initializer, variable.linkage = first, "weak" if first else "external"
        return module.globals[name]


def _define(function: Any, result: Any, emit: Callable[[_Operation], Any], *kinds: Any) -> None:
    """Type and lower a stub of `machine`. A `result` of None is the type of the argument."""

    def typer(*arguments: Any) -> Any:
        if all(map(isinstance, arguments, kinds)):
            return result or (_VECTOR if arguments[0] == _VECTOR else types.int64)
        return None

    typers = [lambda: typer(), lambda a: typer(a), lambda a, b: typer(a, b)]
    typers += [lambda a, b, c: typer(a, b, c), lambda a, b, c, d: typer(a, b, c, d)]
    type_callable(function)(lambda context: typers[len(kinds)])

    @lower_builtin(function, *kinds)
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        value = emit(_Operation(context, builder, signature, values))
        return context.get_dummy_value() if value is None else value


def register() -> None:
    """Teach numba every operation of `machine`."""
    array, number, vector = types.Array, types.Integer, _VectorType
    word, nothing = types.int64, types.none
    m = machine

    _define(m.load, _VECTOR, lambda s: s.load(0, _LANES, 64), array, number)
    _define(m.store, nothing, lambda s: s.store(s.values[2], 64), array, number, vector)
    _define(m.zeros, _VECTOR, lambda s: _LANES(None))
    _define(m.repeated, _VECTOR, lambda s: s.splat(s.values[0], _LANES), number)
    _define(m.spread, _VECTOR, _Operation.spread, number, number)
    _define(m.ones, None, _Operation.ones, types.Type)
    add_lanes = "llvm.vector.reduce.add.v8i64"
    _define(m.total, word, lambda s: s.llvm(add_lanes, _WORD, *s.values), vector)
    _define(operator.and_, _VECTOR, lambda s: s.builder.and_(*s.values), vector, vector)
    _define(operator.or_, _VECTOR, lambda s: s.builder.or_(*s.values), vector, vector)
    _define(operator.xor, _VECTOR, lambda s: s.builder.xor(*s.values), vector, vector)
    _define(operator.add, _VECTOR, lambda s: s.builder.add(*s.values), vector, vector)
    _define(operator.iadd, _VECTOR, lambda s: s.builder.add(*s.values), vector, vector)
    _define(
        operator.lshift,
        _VECTOR,
        lambda s: s.builder.shl(s.values[0], s.splat(s.values[1], _LANES)),
        vector,
        number,
    )

    _define(m.lowest_bit, word, lambda s: s.builder.cttz(*s.values, cgutils.false_bit), number)
    _define(m.shift_right, None, _Operation.shift_right, types.Type, number)
    _define(m.load_word, word, lambda s: s.load(0, _WORD, 8), array, number)
    _define(m.store_word, nothing, lambda s: s.store(s.values[2], 8), array, number, number)
    _define(m.copy_16, nothing, lambda s: s.copy(16), array, number, array, number)
    _define(m.copy_32, nothing, lambda s: s.copy(32), array, number, array, number)
    _define(m.copy_64, nothing, lambda s: s.copy(64), array, number, array, number)
    _define(m.equal_bits, word, lambda s: s.compare("=="), array, number, number)
    _define(m.less_bits, word, lambda s: s.compare("<"), array, number, number)
    _define(m.prefetch, nothing, _Operation.prefetch, array, number)
    _define(m.try_call, word, _Operation.try_call, number, number)
    _define(m.try_pulse, word, _Operation.try_pulse, number)
    _define(m.has_fast_pext, word, lambda s: s.builder.load(s.variable(PEXT_SYMBOL)))
    pext = "llvm.x86.bmi.pext.64"
    _define(m.pext, word, lambda s: s.llvm(pext, _WORD, *s.values), number, number)
