"""Models as a C library that builds with no Python."""

from motevm.device.export.folder import write_folder
from motevm.device.export.library import Library, make_library

__all__ = ["Library", "make_library", "write_folder"]
