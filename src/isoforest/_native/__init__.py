"""Loops over rows, without the GIL. Each .pyx is an extension, with its types in a .pyi."""
