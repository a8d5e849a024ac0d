"""Writes the source of the cffi extension, which offers mote.h as it stands."""

import re
import sys
from pathlib import Path

import cffi

header = (Path(__file__).parent.parent / "include" / "mote.h").read_text()
header = re.sub(r"^#ifdef __cplusplus\n.*\n|^#.*", "", header, flags=re.MULTILINE)
ffi = cffi.FFI()
# cffi cannot take the address of a constant whose type it does not know.
ffi.cdef(header.replace("extern const mote_ops mote_all_ops;", "const mote_ops *all_ops(void);"))
ffi.set_source(
    "motevm._core",
    '#include "mote.h"\nstatic const mote_ops *all_ops(void) { return &mote_all_ops; }',
)
ffi.emit_c_code(sys.argv[1])
