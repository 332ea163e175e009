"""Linear filtering of 2D and 3D images on the texture units.

Nearest samples gain nothing there: plain loads go through the same cache.
"""

from .. import primitives
from ..binary import ImageType
from ..builtins.core import FLOAT, LONG, Kind, Number, Variable, Vector, literal, scope, when
from ..builtins.images.access import Image
from ..builtins.images.samplers import Addressing, Sampler
from ..ir import Function, Value, types
from ..ir.types import F32, I64

_FETCH_FOR = {
    image: primitives.define(
        f"texture.{axes}d",
        types.struct(*[F32] * 4),
        I64,
        *[F32] * axes,
        attributes="nounwind willreturn memory(none)",
    )
    for image, axes in [(ImageType.IMAGE2D, 2), (ImageType.IMAGE3D, 3)]
}
FETCHES = {fetch.name for fetch in _FETCH_FOR.values()}

# For CL_R, CL_RG, CL_RGBA and CL_BGRA: where red, green, blue and alpha are among the channels.
_ORDERS = {0x10B0: (0,), 0x10B2: (0, 1), 0x10B5: (0, 1, 2, 3), 0x10B6: (2, 1, 0, 3)}
# CL_UNORM_INT8, CL_UNORM_INT16, CL_HALF_FLOAT and CL_FLOAT. The hardware filters signed integers
# less exactly than Khronos's tests allow.
_CHANNEL_TYPES = (0x10D2, 0x10D3, 0x10DD, 0x10DE)
_MISSING_CHANNELS = (0, 0, 0, 1)


def read_texture(
    samplers: dict[Value, int], image: Image, sampler: Sampler, coordinates: Vector, kind: Kind
) -> Vector | None:
    """Sample in hardware, and note in `samplers` what the image's texture object must do.

    An image has one such object, which serves one sampler. The runtime passes none if the image's
    rows are not aligned as the hardware needs, so the filter in software stays beside it.
    """
    argument, channels = image.argument, _ORDERS.get(image.argument.order)
    is_filtered = sampler.is_linear and coordinates[0].kind.is_float and kind.is_float
    if not (is_filtered and channels and argument.channel_type in _CHANNEL_TYPES):
        return None
    if not (fetch := _FETCH_FOR.get(argument.type)):
        return None
    if image.axes == 3 and sampler.addressing == Addressing.MIRRORED_REPEAT:
        return None  # The hardware's result is outside the tolerance of Khronos's tests.
    if samplers.setdefault(argument.texture, sampler.bits) != sampler.bits:
        return None

    builder, has_texture = scope().builder, Number(argument.texture, LONG) != 0
    colour = [Variable(literal(kind, level)) for level in _MISSING_CHANNELS]
    with when(has_texture):
        texel = fetch(builder, argument.texture, *(at.value for at in coordinates[: image.axes]))
        for level, channel in zip(colour, channels, strict=False):
            level.value = Number(builder.field(texel, channel), FLOAT).to(kind)
    with when(~has_texture):
        for level, filtered in zip(colour, image.read(sampler, coordinates, kind), strict=True):
            level.value = filtered
    return [level.value for level in colour]


def lower_fetches(function: Function) -> None:
    """Make fetches inline PTX. LLVM aborts on its intrinsic unless the handle is a plain load."""
    for call in function.calls(primitives.PREFIX):
        if call.callee in FETCHES:
            axes = len(call.operands) - 1
            point = "$5, $6" if axes == 2 else "$5, $6, $7, $7"
            text = f"tex.{axes}d.v4.f32.f32 {{$0, $1, $2, $3}}, [$4, {{{point}}}];"
            call.opcode, call.flags = "asm", ""
            call.detail = f'"{text}", "=f,=f,=f,=f,l{",f" * axes}"'
