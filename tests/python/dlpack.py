"""Passes arrays between rille and NumPy, PyTorch or CuPy: dlpack.py PREFIX PEER."""
import ctypes as c
import gc
import importlib
import sys
import weakref

peer = importlib.import_module(sys.argv[2])
rille = c.CDLL(sys.argv[1] + "/lib/librille.so")
is_torch, on_gpu = sys.argv[2] == "torch", sys.argv[2] != "numpy"
api = c.pythonapi
api.PyCapsule_GetPointer.restype = c.c_void_p
api.PyCapsule_New.restype = c.py_object
FRESH, USED = b"dltensor", b"used_dltensor"
STANDALONE, F32, I64, ADD = 3, 9, 7, 0


class Label(c.Structure):
    _fields_ = [("name", c.c_char_p), ("depth", c.c_int)]


def call(name, *arguments):
    function = getattr(rille, "rille_" + name)
    function.restype = c.c_void_p
    return c.c_void_p(function(*arguments))


def must(name, *arguments):
    error = c.c_void_p()
    result = call(name, *arguments, c.byref(error))
    assert not error.value, c.cast(error, c.POINTER(c.c_char_p))[1]
    return result


context = must("context_new", b"python", STANDALONE)
stream = must("default_stream", context) if on_gpu else must("stream_new", context, 0)
f32, i64 = call("scalar_type", F32), call("scalar_type", I64)


def build_doubler():
    b = must("builder_new", context, None, 0)
    call("argument_new", b, must("strided_type", f32, 2), b"a")
    body = call("function_new", b, b"double", None, (c.c_void_p * 2)(i64, i64), 2)
    label, i, j = Label(b"a", 0), call("parameter", b, 0), call("parameter", b, 1)
    row = call("index", b, call("argument", b, 0), i, label)
    value = call("index", b, row, j, label)
    call("store", b, row, j, call("binary", b, ADD, value, value), label)
    call("return", b, None)
    return must("loop_compile", b, body)


doubler = build_doubler()


def double(array, rows, columns):
    must("parallel_for_on", stream, doubler, (c.c_int64 * 2)(rows, columns), c.byref(array))


def take(tensor):
    handle = call("stream_handle", stream).value
    capsule = tensor.__dlpack__(stream=handle) if on_gpu else tensor.__dlpack__()
    managed = c.c_void_p(api.PyCapsule_GetPointer(c.py_object(capsule), FRESH))
    array = must("array_from_dlpack", stream, managed)
    api.PyCapsule_SetName(c.py_object(capsule), USED)
    return array


class Given:
    def __init__(self, array):
        self.array = array

    def __dlpack_device__(self):
        return (2 if on_gpu else 1, 0)

    def __dlpack__(self, **_):
        return api.PyCapsule_New(must("array_to_dlpack", self.array, None), FRESH, None)


def numbered(**how):
    return peer.arange(12, dtype=peer.float32, **how).reshape(3, 4)


def address(tensor):
    if is_torch:
        return tensor.data_ptr()
    return tensor.data.ptr if on_gpu else tensor.ctypes.data


# In, with strides: rille writes the peer's own memory.
tensor = numbered(device="cuda") if is_torch else numbered()
array = take(tensor.T[1:3])
double(array, 2, 3)
must("stream_wait", stream)
assert tensor.tolist() == [[0, 2, 4, 3], [4, 10, 12, 7], [8, 18, 20, 11]], tensor

# And out again, to the same address, after both earlier owners have let go.
start = address(tensor)
back = peer.from_dlpack(Given(array))
call("array_free", array)
del tensor
gc.collect()
assert address(back) == start + 4 and back.tolist() == [[2, 10, 18], [4, 12, 20]], back

# Out, of rille's own memory: each sees what the other writes.
array = must("array_new_on", stream, f32, 2, (c.c_int64 * 2)(1000, 1000))
seen = peer.from_dlpack(Given(array))
assert float(seen.sum()) == 0
if on_gpu:
    seen += 1
    float(seen.sum())
    double(array, 1000, 1000)
    must("stream_wait", stream)
    assert float(seen.sum()) == 2e6
call("array_free", array)

# The deleter runs when the last view goes, and not before.
if not on_gpu:
    tensor = numbered().copy()
    watcher, array = weakref.ref(tensor), take(tensor)
    del tensor
    assert watcher() is not None
    call("array_free", array)
    assert watcher() is None
