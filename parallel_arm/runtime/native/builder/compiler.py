"""Translate a kernel into LLVM code that suits any level, with numba."""

import re
import sys
from collections.abc import Callable, Iterator
from typing import Any

import llvmlite.binding as llvm
import numba
from llvmlite import ir
from numba.core import codegen, types
from numba.core.typing import arraydecl
from numba.cpython import slicing
from numba.extending import intrinsic, register_jitable
from numba.np import arrayobj

from parallel_arm.runtime.kernels import calling
from parallel_arm.runtime.native.builder import lowering
from parallel_arm.runtime.native.builder.checkout import key_symbol
from parallel_arm.runtime.native.loader import LISTENER_SYMBOL, symbol

# Without numba's runtime the code needs no symbol of numba's, so it loads on its own.
_OPTIONS: dict[str, Any] = {
    "_nrt": False,
    "error_model": "numpy",
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
}
_OUR_SYMBOLS = "_ZN12parallel_arm"
_SCALARS = {int: types.int64, bool: types.boolean, float: types.float64}

# Callbacks go through Python's own API, which tells whether one returned. One of ctypes would
# swallow an exception that struck on its way in or out, and hand the kernel any number.
_CALL_PYTHON = """
@word = private constant [2 x i8] c"L\\00"
declare i32 @PyGILState_Ensure()
declare void @PyGILState_Release(i32)
declare ptr @PyObject_CallFunction(ptr, ptr, ...)
declare void @Py_DecRef(ptr)

define i64 @call_python(i64 %address, i64 %value) noinline {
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
@"KEY" = constant i8 0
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


def set_up(checks_bounds: bool) -> None:
    """Prepare numba, once all modules with kernels are imported."""
    numba.config.BOUNDSCHECK = checks_bounds
    lowering.register()
    _widen_elements()
    for function, inlined in calling.HELPERS.items():
        register_jitable(forceinline=inlined, **_OPTIONS)(function)
    # Kernels use no negative indices, and the test for them slows every inner loop.
    slicing.fix_index = lambda builder, index, size: index
    # numba would optimise each function for this CPU, and make machine code of it to run here.
    library = codegen.JITCodeLibrary
    library._optimize_functions = library._optimize_final_module = lambda *arguments: None
    library._finalize_specific = lambda self: None
    library.get_pointer_to_function = lambda self, name: self._ensure_finalized() or 0
    codegen.JITCPUCodegen.set_env = lambda *arguments: None


def _widen_elements() -> None:
    """Have an array of any integers give 64-bit ones, as the `interpreter` does.

    Otherwise numba compiles each helper anew for every width of its arguments, and takes the sum of
    two bytes for unsigned.
    """
    type_index, load = arraydecl.GetItemBuffer.generic, arrayobj._getitem_array_generic

    def type_widened(template: Any, arguments: Any, keywords: Any) -> Any:
        signature = type_index(template, arguments, keywords)
        if signature and isinstance(signature.return_type, types.Integer):
            return signature.replace(return_type=types.int64)
        return signature

    def load_widened(context: Any, builder: Any, result: Any, array: Any, *rest: Any) -> Any:
        value = load(context, builder, result, array, *rest)
        return context.cast(builder, value, array.dtype, result) if result == types.int64 else value

    arraydecl.GetItemBuffer.generic, arrayobj._getitem_array_generic = type_widened, load_widened


def llvm_source(kernel: Callable[..., Any]) -> str:
    """Return a module in which the kernel is the function `symbol(kernel)`."""
    module, body = _on_words(kernel)
    for function in module.functions:  # an `@helper` keeps all registers for its own loops
        is_inline = any(b"alwaysinline" in attributes for attributes in function.attributes)
        if function.name.startswith(_OUR_SYMBOLS) and not is_inline:
            function.add_function_attribute("noinline")
    names = {"KERNEL": symbol(kernel), "KEY": key_symbol(kernel), "BODY": body}
    entry = re.sub("|".join(names), lambda found: names[found[0]], _WITHOUT_GIL)
    module.link_in(llvm.parse_assembly(entry + _CALL_PYTHON))
    exported = symbol(kernel), key_symbol(kernel), LISTENER_SYMBOL
    for value in (*module.functions, *module.global_variables):
        if not (value.is_declaration or value.name in exported):
            value.linkage = "internal"
    return str(module)


def _on_words(function: Callable[..., Any]) -> tuple[Any, str]:
    """Return a module, and its function that calls `function` on a block of argument words."""
    body = numba.njit(forceinline=True, **_OPTIONS)(function)
    arguments = types.Tuple([_numba_type(kind) for kind in calling.parameter_types(function)])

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
    compiled = numba.njit(signature, forceinline=True, **_OPTIONS)(entry)
    module = llvm.parse_assembly(compiled.inspect_llvm(signature))
    return module, compiled.overloads[signature].fndesc.llvm_func_name


def _numba_type(kind: Any) -> Any:
    if kind == calling.Callback:
        return types.int64
    if kind in _SCALARS:
        return _SCALARS[kind]
    if kind in calling.DTYPES:
        return types.Array(numba.from_dtype(calling.DTYPES[kind]), 1, "C")
    return types.NamedTuple([_numba_type(field) for field in calling.parameter_types(kind)], kind)


def _from_words(context: Any, builder: Any, kind: Any, words: Iterator[Any]) -> Any:
    """Build a value of a numba type from the words that `calling._pack` packed."""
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
