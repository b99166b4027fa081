"""Prints files as NumPy saves them, a JSON line each, for `suite/files.rs`.

A line is a name, a file, and the file of the same array in this machine's byte order and the oldest format, which is
what saving it again must give. The archives have no second file.
"""

import io
import json
import warnings

import numpy as np

warnings.simplefilter("ignore")  # NumPy warns that old versions of it cannot read format 3.

MIXED = [("a", "f8"), ("b", "i4"), ("c", "c8"), ("d", "U5")]
NESTED = [("x", "i4"), ("y", [("i", "i4"), ("j", "f4", (3, 3))])]
PADDED = [("flag", "?"), ("weight", "f8"), ("half", "f2")]


def counting(dtype, shape=(2, 3)):
    """Each number, in every field, is its element's index in C order."""
    array = np.zeros(shape, dtype)
    array[...] = np.arange(array.size).reshape(shape)
    return array


def npy(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


def show(name, array, version=None):
    native = np.zeros_like(array, array.dtype.newbyteorder("="))
    native.reshape(-1, order="A").view("u1")[...] = 0
    native[...] = array
    print(json.dumps([name, npy(array, version).hex(), npy(native).hex()]))


for code in ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16", "U3"]:
    for order in "<>":
        show(order + code, counting(order + code))
for major in [1, 2, 3]:
    show(f"version {major}", counting("f4"), (major, 0))
show("fortran", np.asfortranarray(counting(">f4")))
show("no axes", counting("f4", ()) + 7)
show("empty", counting("f4", (2, 0, 3)))
show("mixed", counting(np.dtype(MIXED, align=True)))
show("mixed, packed and big-endian", counting(np.dtype(MIXED).newbyteorder(">")))
show("mixed, reordered with shorter text", counting([("d", "U2"), *MIXED[2::-1]]))
show("nested", counting(NESTED))
show("padded", counting(np.dtype(PADDED, align=True)))
show("odd names", counting([("it's ] \"", "u1"), ("größe", "i2"), ("π", "f4")]))
show("nameless", counting(np.dtype(dict(names=["", "b"], formats=["i4", "f4"]))))
print(json.dumps(["titled", npy(counting([(("Title", "a"), "f4")])).hex(), npy(counting([("a", "f4")])).hex()]))
plain = npy(counting("f4"))
print(json.dumps(["from Python 2", plain.replace(b"(2, 3), }  ", b"(2L, 3L), }").hex(), plain.hex()]))
print(json.dumps(["objects", npy(np.array([None])).hex(), ""]))

for name, save in [("stored", np.savez), ("compressed", np.savez_compressed)]:
    file = io.BytesIO()
    save(file, x=counting("f4"), nested=counting(NESTED))
    print(json.dumps([name, file.getvalue().hex(), ""]))
