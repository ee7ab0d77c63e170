"""Runs a Python program without CAP_NET_RAW. What that starts has it again, as under sudo."""

import ctypes
import runpy
import sys

VERSION_3, NET_RAW = 0x20080522, 1 << 13
libc = ctypes.CDLL(None)
header, sets = (ctypes.c_uint32 * 2)(VERSION_3, 0), (ctypes.c_uint32 * 6)()
assert libc.capget(header, sets) == 0
sets[0] &= ~NET_RAW  # the effective set
assert libc.capset(header, sets) == 0
sys.argv = sys.argv[1:]
runpy.run_path(sys.argv[0], run_name="__main__")
