"""Feeds damaged input to each of our parsers, which must answer with a result or an error."""

from collections.abc import Callable
from random import Random

from fuzz.parsers import directives, in_c, in_python, live

Hunter = Callable[[Random, int], int]
"""Tries so many inputs and returns how many were accepted, or raises AssertionError with one."""

# Each with the number of inputs in one round, which takes a few seconds at most.
HUNTERS: dict[str, tuple[Hunter, int]] = {
    "options": (in_python.hunt_options, 3000),
    "ir": (in_python.hunt_ir, 500),
    "binaries-python": (in_python.hunt_binaries, 3000),
    "requests": (in_python.hunt_requests, 3000),
    "directives": (directives.hunt_directives, 3000),
    "directives-in-use": (directives.hunt_directives_in_use, 200),
    "binaries-c": (in_c.hunt_binaries, 3000),
    "entries": (in_c.hunt_entries, 3000),
    "printf-buffers": (in_c.hunt_printf_buffers, 3000),
    "printf-kernels": (live.hunt_printf_kernels, 40),
    "server": (live.hunt_server, 25),
}
