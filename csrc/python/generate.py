"""Writes the source of the cffi extension, which offers mote.h and extension.h as they stand."""

import re
import sys
from pathlib import Path

import cffi

here = Path(__file__).parent
headers = (here.parent / "include" / "mote.h").read_text() + (here / "extension.h").read_text()
ffi = cffi.FFI()
# cffi cannot take the address of a constant whose type it does not know, so `extern` goes too.
ffi.cdef(re.sub(r"^#ifdef __cplusplus\n.*\n|^#.*|^extern .*", "", headers, flags=re.MULTILINE))
ffi.cdef('extern "Python" mote_status mote_call_python(const mote_call *call);')
ffi.set_source("motevm._core", '#include "extension.h"')
ffi.emit_c_code(sys.argv[1])
