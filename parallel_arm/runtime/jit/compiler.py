"""The child process that compiles modules' kernels to object code, with numba."""

import contextlib
import importlib
import sys
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection
from typing import Any

import llvmlite.binding as llvm
import numba
from llvmlite import ir
from numba.core import types
from numba.cpython import slicing
from numba.extending import intrinsic, register_jitable

from parallel_arm.runtime.jit import cache, kernels, lowering, probe
from parallel_arm.runtime.jit.fingerprint import sources_hash
from parallel_arm.runtime.jit.llvm import cpu, define_symbol, link, target_machine

# Without numba's runtime the code needs no symbol of numba's, so it loads on its own.
_OPTIONS: dict[str, Any] = {
    "_nrt": False,
    "error_model": "numpy",
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
}
_SCALARS = {int: types.int64, bool: types.boolean, float: types.float64}

# Callbacks go through Python's own API, which tells whether one returned. One of ctypes would
# swallow an exception that struck on its way in or out, and hand the kernel any number.
_CALL_PYTHON = """
@word = private constant [2 x i8] c"L\\00"
declare i32 @PyGILState_Ensure()
declare void @PyGILState_Release(i32)
declare ptr @PyObject_CallFunction(ptr, ptr, ...)
declare void @Py_DecRef(ptr)

define i64 @call_python(i64 %address, i64 %value) {
  %callback = inttoptr i64 %address to ptr
  %state = call i32 @PyGILState_Ensure()
  %result = call ptr (ptr, ptr, ...) @PyObject_CallFunction(ptr %callback, ptr @word, i64 %value)
  call void @Py_DecRef(ptr %result)
  call void @PyGILState_Release(i32 %state)
  %returned = icmp ne ptr %result, null
  %answer = zext i1 %returned to i64
  ret i64 %answer
}
"""
_WITHOUT_GIL = """
declare ptr @PyEval_SaveThread()
declare void @PyEval_RestoreThread(ptr)
declare i32 @"BODY"(ptr, ptr, ptr)

define i32 @"KERNEL"(ptr %result, ptr %exception, ptr %arguments) {
  %thread = call ptr @PyEval_SaveThread()
  %status = call i32 @"BODY"(ptr %result, ptr %exception, ptr %arguments)
  call void @PyEval_RestoreThread(ptr %thread)
  ret i32 %status
}
"""


def _set_up() -> None:
    lowering.register()
    define_symbol("call_python", 1)  # numba links its own copy of the code, which never runs
    # Kernels use no negative indices, and the test for them slows every inner loop.
    slicing.fix_index = lambda builder, index, size: index
    # Most loops are short. Unrolled, each becomes two whose ends the CPU mispredicts.
    llvm.set_option("", "-unroll-runtime=false")


def _compile_module(name: str) -> bytes:
    """Return an object file in which each kernel is the function `module.kernel`."""
    importlib.import_module(name)
    while kernels.HELPERS:
        function, inlined = kernels.HELPERS.popitem()
        register_jitable(forceinline=inlined, **_OPTIONS)(function)

    linked, *others = (_entry_point(function) for function in kernels.KERNELS[name])
    for other in (*others, llvm.parse_assembly(_CALL_PYTHON)):
        linked.link_in(other)
    # All modules share one engine, so only the kernels may have names there.
    for value in (*linked.functions, *linked.global_variables):
        if not (value.is_declaration or value.name.startswith(f"{name}.")):
            value.linkage = "internal"
    return bytes(target_machine(*cpu()).emit_object(linked))


def _entry_point(function: Callable[..., Any]) -> Any:
    """Return an LLVM module that calls `function` on a block of argument words."""
    body = numba.njit(**_OPTIONS)(function)
    arguments = types.Tuple([_numba_type(kind) for kind in kernels.parameter_types(function)])

    @intrinsic
    def unpack(_: Any, block: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            def words() -> Iterator[Any]:
                for at in range(sys.maxsize):
                    yield builder.load(builder.gep(values[0], [ir.IntType(64)(at)]))

            return _from_words(context, builder, arguments, words())

        return arguments(block), generate

    def entry(block: Any) -> Any:
        return body(*unpack(block))

    signature = (types.CPointer(types.int64),)
    compiled = numba.njit(signature, **_OPTIONS)(entry)
    module = llvm.parse_assembly(compiled.inspect_llvm(signature))
    symbol = compiled.overloads[signature].fndesc.llvm_func_name
    name = f"{function.__module__}.{function.__name__}"
    module.link_in(
        llvm.parse_assembly(_WITHOUT_GIL.replace("KERNEL", name).replace("BODY", symbol))
    )
    return module


def _numba_type(kind: Any) -> Any:
    if kind == kernels.Callback:
        return types.int64
    if kind in _SCALARS:
        return _SCALARS[kind]
    if kind in kernels.DTYPES:
        return types.Array(numba.from_dtype(kernels.DTYPES[kind]), 1, "C")
    return types.NamedTuple([_numba_type(field) for field in kernels.parameter_types(kind)], kind)


def _from_words(context: Any, builder: Any, kind: Any, words: Iterator[Any]) -> Any:
    """Build a value of a numba type from the words that `kernels._pack` packed."""
    if isinstance(kind, types.BaseTuple):
        fields = [_from_words(context, builder, field, words) for field in kind]
        return context.make_tuple(builder, kind, fields)
    if isinstance(kind, types.Array):
        array = context.make_array(kind)(context, builder)
        step = context.get_constant(types.intp, kind.dtype.bitwidth // 8)
        data = builder.inttoptr(next(words), array.data.type)
        shape = [next(words)]
        context.populate_array(
            array, data=data, shape=shape, strides=[step], itemsize=step, meminfo=None
        )
        return array._getvalue()
    if kind == types.float64:
        return builder.bitcast(next(words), ir.DoubleType())
    return context.cast(builder, next(words), types.int64, kind)


def main(descriptor: str) -> None:
    """Answer each request, a module and the hash of its sources, with its code."""
    _set_up()
    parent = Connection(int(descriptor))
    with contextlib.suppress(EOFError):
        while True:
            module, expected = parent.recv_bytes().decode().split()
            if sources_hash(module) != expected:
                sys.exit("the package has changed on disk since it was imported. Restart Python.")
            code = _compile_module(module)
            if module == cache.PROBE and not probe.works(link(code)):
                sys.exit(f"numba {numba.__version__} compiles a known kernel to a wrong answer.")
            parent.send_bytes(code)


if __name__ == "__main__":
    main(*sys.argv[1:])
