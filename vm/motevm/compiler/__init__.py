"""Turns a Program into an Image: passes, lowering, memory planning and linking."""

from motevm.compiler.image import Image
from motevm.compiler.link import Options, link

__all__ = ["Image", "Options", "link"]
