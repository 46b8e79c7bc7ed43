"""Passes a library's arrays to cotan and back. Usage: dlpack_peers.py MODULE numpy|torch"""

import ctypes
import importlib
import sys
import weakref

try:
    peer = importlib.import_module(sys.argv[2])
except ImportError:
    print(f"Skipped: this Python lacks {sys.argv[2]}")
    sys.exit(77)

through_cotan = ctypes.PyDLL(sys.argv[1]).through_cotan
through_cotan.argtypes, through_cotan.restype = [ctypes.c_void_p, ctypes.c_bool], ctypes.c_void_p
api = ctypes.pythonapi
api.PyCapsule_GetPointer.restype, api.PyCapsule_New.restype = ctypes.c_void_p, ctypes.py_object
FRESH, USED = b"dltensor", b"used_dltensor"


class Returned:
    def __init__(self, array, flips=False):
        capsule = ctypes.py_object(array.__dlpack__())
        pointer = api.PyCapsule_GetPointer(capsule, FRESH)
        api.PyCapsule_SetName(capsule, USED)
        self.pointer = through_cotan(pointer, flips)

    def __dlpack__(self, **options):
        return api.PyCapsule_New(ctypes.c_void_p(self.pointer), FRESH, None)

    def __dlpack_device__(self):
        return 1, 0


is_torch = peer.__name__ == "torch"
names = ["bool", "float16", "float32", "float64"]
names += [f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)]
for name in names + ["bfloat16"] * is_torch:
    x = peer.asarray([[0, 1, 1], [1, 0, 1]], dtype=getattr(peer, name))
    same = peer.from_dlpack(Returned(x))
    assert same.dtype == x.dtype, name
    assert same.data_ptr() == x.data_ptr() if is_torch else same.ctypes.data == x.ctypes.data
    for view in x, x.T, x[:, ::2], x[1:], x[:0]:
        flipped = peer.from_dlpack(Returned(view, flips=True))
        assert flipped.shape == view.shape and flipped.tolist() == view.tolist()[::-1], name

assert peer.from_dlpack(Returned(peer.asarray(2.5))).tolist() == 2.5

lent, refused = peer.ones(3), peer.ones(3, dtype=peer.complex64)
watchers = weakref.ref(lent), weakref.ref(refused)
same = peer.from_dlpack(Returned(lent))
assert Returned(refused).pointer is None
del lent, refused
assert same.tolist() == [1, 1, 1] and watchers[1]() is None
del same
assert watchers[0]() is None
