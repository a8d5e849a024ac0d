"""Bindings that schema/generate makes with flatc."""
