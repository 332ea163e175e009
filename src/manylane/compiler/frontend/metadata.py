"""Describes a module's kernels: arguments, attributes and memory."""

import re
from collections.abc import Iterator

from manylane.compiler.binary import (
    Access,
    Argument,
    ArgumentKind,
    ImageType,
    KernelInfo,
    Qualifier,
)
from manylane.compiler.frontend.errors import BuildError
from manylane.compiler.frontend.outline import Outline, Symbol, unescape

_LOCAL_SPACE = 3
_POINTER_KINDS = {1: ArgumentKind.GLOBAL, 2: ArgumentKind.CONSTANT, 3: ArgumentKind.LOCAL}
_HANDLE_SIZE = 8
_IMAGE_SIZE = 64

_PARAMETER = re.compile(r'((?:"[^"]*"|\((?:"[^"]*"|[^"()])*\)|[^,"()])+)(?:,|(?=\)))')
_BY_VALUE = re.compile(r"byval\((.*)\) align (\d+)")
_NUMBER = re.compile(r"i32 (\d+)")
_STRING = re.compile(r'!"([^"]*)"')
_ALLOCA = re.compile(r"= alloca (.*?)(?:, i\d+ (?:(\d+)|%\S+))?, align ")
_ELEMENT_NAMES = {"i8": "char", "i16": "short", "i32": "int", "i64": "long"}


def describe_kernels(outline: Outline) -> dict[str, KernelInfo]:
    """Describe each kernel, in the order of the source."""
    kernels = outline.kernels
    used = outline.reachable(kernels)
    private_types = {
        symbol.name: [f"[{count or 1} x {type}]" for type, count in _ALLOCA.findall(symbol.body)]
        for symbol in used
    }
    sizes = outline.type_sizes(
        [
            *(text for types in private_types.values() for text in types),
            *(_value_type(text)[0] for kernel in kernels for text in _parameters(kernel)),
        ]
    )
    frames = {name: sum(sizes[text] for text in types) for name, types in private_types.items()}
    return {unescape(kernel.name): _describe(outline, kernel, sizes, frames) for kernel in kernels}


def _describe(
    outline: Outline, kernel: Symbol, sizes: dict[str, int], frames: dict[str, int]
) -> KernelInfo:
    used = outline.reachable([kernel])
    required = _numbers(outline.metadata(kernel, "reqd_work_group_size"))
    return KernelInfo(
        name=unescape(kernel.name),
        arguments=tuple(_arguments(outline, kernel, sizes)),
        attributes=" ".join(_attributes(outline, kernel)),
        required_size=(required[0], required[1], required[2]) if required else None,
        local_bytes=sum(outline.variable_size(s) for s in used if s.address_space == _LOCAL_SPACE),
        private_bytes=sum(frames[symbol.name] for symbol in used),
        prints=any(symbol.name == "printf" for symbol in used),
        uniform_groups='"uniform-work-group-size"="true"' in outline.attributes(kernel),
    )


def _arguments(outline: Outline, kernel: Symbol, sizes: dict[str, int]) -> Iterator[Argument]:
    spaces = _numbers(outline.metadata(kernel, "kernel_arg_addr_space"))
    columns = (
        _strings(outline.metadata(kernel, f"kernel_arg_{column}"))
        for column in ("name", "type", "base_type", "access_qual", "type_qual")
    )
    end = 0
    for parameter, space, name, type_name, base_type, access, qualifiers in zip(
        _parameters(kernel), spaces, *columns, strict=True
    ):
        value_type, alignment = _value_type(parameter)
        image_type = ImageType.NONE
        if parameter.startswith('target("spirv.Image"'):
            image_type = _image_type(base_type, kernel)
            kind, size, alignment = ArgumentKind.IMAGE, _IMAGE_SIZE, _HANDLE_SIZE
        elif parameter.startswith('target("spirv.Sampler"'):
            kind, size = ArgumentKind.SAMPLER, _HANDLE_SIZE
        elif parameter.startswith("target("):
            raise BuildError(
                f"error: argument '{name}' of kernel '{kernel.name}' is a pipe or a queue, "
                "which Manylane does not support"
            )
        else:
            kind, size = _POINTER_KINDS.get(space, ArgumentKind.VALUE), sizes[value_type]
        offset = end + -end % (alignment or size)
        end = offset + size
        yield Argument(
            name,
            type_name,
            kind,
            offset,
            size,
            Access[access.upper()],
            Qualifier(sum(Qualifier[word.upper()] for word in qualifiers.split())),
            image_type,
            is_integer=value_type in _ELEMENT_NAMES,
        )


def _image_type(type_name: str, kernel: Symbol) -> ImageType:
    name = type_name.removesuffix("_t").removesuffix("_depth").upper()
    if name not in ImageType.__members__:
        raise BuildError(f"error: kernel '{kernel.name}' takes {type_name}, which is not supported")
    return ImageType[name]


def _attributes(outline: Outline, kernel: Symbol) -> Iterator[str]:
    if hint := outline.metadata(kernel, "vec_type_hint"):
        yield f"vec_type_hint({_hinted_type(hint)})"
    for name in ("work_group_size_hint", "reqd_work_group_size"):
        if size := _numbers(outline.metadata(kernel, name)):
            yield f"{name}({','.join(map(str, size))})"


def _hinted_type(node: str) -> str:
    """Spell `<4 x i32> poison, i32 0` as `uint4`: the last operand says whether it is signed."""
    words = node.replace("<", "").replace(">", "").split()
    width, element = (words[0], words[2]) if words[1] == "x" else ("", words[0])
    sign = "u" if element in _ELEMENT_NAMES and words[-1] == "0" else ""
    return f"{sign}{_ELEMENT_NAMES.get(element, element)}{width}"


def _parameters(kernel: Symbol) -> list[str]:
    position = kernel.heading.index("(", kernel.heading.index("@")) + 1
    parameters = []
    while match := _PARAMETER.match(kernel.heading, position):
        parameters.append(match[1].strip())
        position = match.end()
    return parameters


def _value_type(parameter: str) -> tuple[str, int]:
    """Give the type that a parameter passes, and its alignment, or 0 where that is its size."""
    if struct := _BY_VALUE.search(parameter):
        return struct[1], int(struct[2])
    if parameter.startswith("<"):
        return parameter[: parameter.index(">") + 1], 0
    return ("ptr" if parameter.startswith("target(") else parameter.split()[0]), 0


def _numbers(node: str | None) -> list[int]:
    return [int(number) for number in _NUMBER.findall(node or "")]


def _strings(node: str | None) -> list[str]:
    return [unescape(text) for text in _STRING.findall(node or "")]
