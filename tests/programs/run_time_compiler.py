"""Hands a file to NVRTC or nvJitLink, loaded as CuPy and Numba load them: LIBRARY FILE."""

import ctypes
import sys
from pathlib import Path

library = ctypes.CDLL(sys.argv[1])
text = Path(sys.argv[2]).read_bytes()
handle = ctypes.c_void_p()
options = (ctypes.c_char_p * 2)(b"-arch=sm_90", b"-lineinfo")
if "nvrtc" in sys.argv[1]:
    library.nvrtcCreateProgram(ctypes.byref(handle), text, b"mix.cu", 0, None, None)
    print(library.nvrtcCompileProgram(handle, 2, options))
else:
    PTX = 2
    library["__nvJitLinkCreate_13_0"](ctypes.byref(handle), 2, options)
    library["__nvJitLinkAddData_13_0"](handle, PTX, text, ctypes.c_size_t(len(text)), b"mix.ptx")
    print(library["__nvJitLinkComplete_13_0"](handle))
