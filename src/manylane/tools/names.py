"""Undoes what the translation of a Python kernel adds to its names."""

import re

# An array that helpers share; the storage of a private one; a word that C reserves.
_ADDED = re.compile(r"py_(\w+?)_\d*|(\w+)_memory(?:_\d+)?")
_ESCAPED = re.compile(r"v_(\w+)|(\w+)_")


def python_name(name: str, line: str = "") -> str:
    """Return the Python variable behind one of OpenCL C, given the Python line that uses it."""
    words = re.findall(r"\w+", line)
    if name in words:
        return name
    if added := _ADDED.fullmatch(name):
        name = added[1] or added[2]
    escaped = _ESCAPED.fullmatch(name)
    plain = escaped and (escaped[1] or escaped[2])
    return plain if plain and plain in words else name
