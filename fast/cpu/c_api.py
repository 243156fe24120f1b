"""Python's and NumPy's C interfaces, for compiled code. An object is its address, and every argument a 64-bit word."""

import ctypes
from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, register_jitable

from opgold.fast.cpu.machine import at

# The words of an object. NumPy keeps those of an array, a dtype and a ufunc the same in every release.
TYPE = object.__basicsize__ // 8 - 1
DATA, RANK, SHAPE, STRIDES, BASE, DTYPE, FLAGS = range(TYPE + 1, TYPE + 8)
DTYPE_CODES = TYPE + 2  # Its kind, byte order and number.
_LOOPS = TYPE + 3  # Of a ufunc.
ALIGNED, WRITEABLE = 0x100, 0x400
ONE_ARGUMENT, ARGUMENTS_IN_A_ROW = 0x8, 0x80  # METH_O and METH_FASTCALL.


def _function(name: str, arguments: int, result: Any = types.int64) -> Any:
    return types.ExternalFunction(name, result(*[types.int64] * arguments))


def _numpy_function(name: str, slot: int, arguments: int, result: Any = types.int64) -> Any:
    """NumPy exports no symbols, only a table of functions."""
    opened = ctypes.PYFUNCTYPE(ctypes.POINTER(ctypes.c_void_p), ctypes.py_object, ctypes.c_char_p)
    table = opened(("PyCapsule_GetPointer", ctypes.pythonapi))(import_module("numpy._core.multiarray")._ARRAY_API, None)
    binding.add_symbol(f"opgold_{name}", table[slot])
    return _function(f"opgold_{name}", arguments, result)


def _object(name: str, value: object) -> Any:
    """A function that gives an object's address. That differs from run to run, so cached code must link to it."""
    symbol = f"opgold_{name}"
    binding.add_symbol(symbol, id(value))

    def emit(_: Any, builder: Any, *__: Any) -> Any:
        found = builder.module.globals.get(symbol) or ir.GlobalVariable(builder.module, ir.IntType(8), symbol)
        return builder.ptrtoint(found, cgutils.intp_t)

    return intrinsic(lambda _: (types.int64(), emit))


ndarray_type, tuple_type, list_type, dict_type, int_type, float_type, str_type, bool_type = (
    _object(kind.__name__, kind) for kind in (np.ndarray, tuple, list, dict, int, float, str, bool)
)
none, byte_dtype = _object("none", None), _object("byte", np.dtype(np.uint8))

incref, decref = _function("Py_IncRef", 1, types.void), _function("Py_DecRef", 1, types.void)
clear_error = _function("PyErr_Clear", 0, types.void)
release_gil, regain_gil = _function("PyEval_SaveThread", 0), _function("PyEval_RestoreThread", 1, types.void)
new_tuple, tuple_size = _function("PyTuple_New", 1), _function("PyTuple_Size", 1)
tuple_item, set_tuple_item = _function("PyTuple_GetItem", 2), _function("PyTuple_SetItem", 3, types.int32)
list_size, list_item = _function("PyList_Size", 1), _function("PyList_GetItem", 2)
append = _function("PyList_Append", 2, types.int32)
dict_size, next_in_dict = _function("PyDict_Size", 1), _function("PyDict_Next", 4, types.int32)
as_integer, as_float = _function("PyLong_AsLongLongAndOverflow", 2), _function("PyFloat_AsDouble", 1, types.float64)
as_utf8, new_bytes = _function("PyUnicode_AsUTF8AndSize", 2), _function("PyBytes_FromStringAndSize", 2)
as_index, call_object = _function("PyLong_AsSsize_t", 1), _function("PyObject_CallNoArgs", 1)
getenv = _function("getenv", 1)
# Only Linux has these three.
own_core = _function("sched_getcpu", 0, types.int32)
read_affinity, set_affinity = (_function(f"sched_{verb}affinity", 3, types.int32) for verb in ("get", "set"))
# Locks that need no GIL, and that any thread may release.
acquire_lock = _function("PyThread_acquire_lock", 2, types.int32)
release_lock = _function("PyThread_release_lock", 1, types.void)
new_lock = ctypes.PYFUNCTYPE(ctypes.c_void_p)(("PyThread_allocate_lock", ctypes.pythonapi))
zeroed_memory = ctypes.PYFUNCTYPE(*[ctypes.c_size_t] * 3)(("PyMem_RawCalloc", ctypes.pythonapi))

_new_from_dtype = _numpy_function("PyArray_NewFromDescr", 94, 8)
_set_base = _numpy_function("PyArray_SetBaseObject", 282, 2, types.int32)


@register_jitable(forceinline=True)
def words_at(address: int) -> Any:
    return at(address, np.int64(0))


@intrinsic
def address_in(_: Any, pointer: Any) -> Any:
    return types.int64(pointer), lambda _, builder, __, values: builder.ptrtoint(values[0], cgutils.intp_t)


@register_jitable
def new_memory(size_address: int) -> int:
    """An array of bytes, or 0 with an exception set."""
    incref(byte_dtype())
    return _new_from_dtype(ndarray_type(), byte_dtype(), 1, size_address, 0, 0, 0, 0)


@register_jitable
def new_view(base: int, data: int, dtype: int, rank: int, shape: int, strides: int) -> int:
    """An array over the memory of another, and writable if that is. Or 0, with an exception set."""
    incref(dtype)
    view = _new_from_dtype(ndarray_type(), dtype, rank, shape, strides, data, words_at(base)[FLAGS] & WRITEABLE, 0)
    if view:
        incref(base)
        _set_base(view, base)
    return view


def inner_loop(ufunc: np.ufunc, dtypes: str) -> int:
    """The address of `loop(addresses, extents, steps, data)` for such `dtypes` as "ff->f". It needs no GIL."""
    loops = ctypes.POINTER(ctypes.c_size_t).from_address(id(ufunc) + 8 * _LOOPS)
    return loops[ufunc.types.index(dtypes)]


class Method(ctypes.Structure):
    """A PyMethodDef. It must outlive the functions that are made from it."""

    _fields_ = (
        ("name", ctypes.c_char_p),
        ("code", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )

    def bound_to(self, first: object) -> Callable[..., Any]:
        """A built-in function, which costs a tenth as much to call as one of numba's or ctypes'."""
        return _new_builtin(self, first, None)


_new_builtin = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.POINTER(Method), ctypes.py_object, ctypes.c_void_p)(
    ("PyCFunction_NewEx", ctypes.pythonapi)
)
