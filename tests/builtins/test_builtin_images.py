"""Image functions, against the specification's formulae in NumPy."""

from itertools import product

import numpy as np
import pyopencl as cl
import pytest
from expressions import PRELUDE

from support import run

Order, Type, Object = cl.channel_order, cl.channel_type, cl.mem_object_type
SHAPES = {
    "image1d_t": (Object.IMAGE1D, (7,)),
    "image1d_array_t": (Object.IMAGE1D_ARRAY, (7, 3)),
    "image2d_t": (Object.IMAGE2D, (7, 5)),
    "image2d_array_t": (Object.IMAGE2D_ARRAY, (7, 5, 3)),
    "image3d_t": (Object.IMAGE3D, (7, 5, 4)),
}


def make_image(queue, pixels, order, channel_type, type="image2d_t"):
    """Return an image of `pixels`, whose axes are those of the image, last first, then channels."""
    descriptor, shape = cl.ImageDescriptor(), pixels.shape[-2::-1]
    descriptor.image_type = SHAPES[type][0]
    descriptor.shape = shape[:-1] if "array" in type else shape
    descriptor.array_size = shape[-1] if "array" in type else 0
    flags, format = cl.mem_flags.COPY_HOST_PTR, cl.ImageFormat(order, channel_type)
    return cl.Image(queue.context, flags, format, desc=descriptor, hostbuf=pixels)


def pixels_of(queue, image, like):
    pixels = np.empty_like(like)
    cl.enqueue_copy(queue, pixels, image, origin=(0, 0), region=like.shape[1::-1])
    return pixels


def taps(coordinate, size, addressing, is_linear):
    if addressing == "MIRRORED_REPEAT":
        coordinate = abs(coordinate - 2 * round(coordinate / 2))
    position = coordinate * size - 0.5 * is_linear
    index, fraction = int(position // 1), position % 1
    for at, weight in [(index, 1 - fraction), (index + 1, fraction)] if is_linear else [(index, 1)]:
        if addressing == "REPEAT":
            yield at % size, weight
        elif addressing != "CLAMP" or 0 <= at < size:
            yield min(max(at, 0), size - 1), weight


def sample(pixels, point, is_array, addressing, is_linear):
    sizes = pixels.shape[-2::-1]
    axes = [list(taps(*pair, addressing, is_linear)) for pair in zip(point, sizes, strict=False)]
    if is_array:
        axes[-1] = [(min(max(round(point[len(sizes) - 1]), 0), sizes[-1] - 1), 1)]
    colour = np.zeros(4)
    for corner in product(*axes[::-1]):
        indices, weights = zip(*corner, strict=True)
        colour += np.prod(weights) * pixels[indices]
    return colour


@pytest.mark.parametrize("type", SHAPES)
def test_every_addressing_and_filter_mode(queue, type):
    shape, random = SHAPES[type][1], np.random.default_rng(0)
    modes = list(product(["CLAMP_TO_EDGE", "CLAMP", "REPEAT", "MIRRORED_REPEAT"], [False, True]))
    swizzle = ["x", "xy", "xyzw"][len(shape) - 1]
    reads = "".join(
        f"*out++ = read_imagef(image, CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_{addressing} |"
        f" CLK_FILTER_{'LINEAR' if is_linear else 'NEAREST'}, point.{swizzle});\n"
        for addressing, is_linear in modes
    )
    source = f"""
    kernel void look(read_only {type} image, global float4 *points, global float4 *out) {{
        float4 point = points[get_global_id(0)];
        out += get_global_id(0) * {len(modes)};
        {reads}
    }}"""
    pixels = random.integers(0, 256, (*shape[::-1], 4), np.uint8)
    points = (random.integers(-50, 90, (60, 4)) / 32 + 1 / 256).astype(np.float32)
    out = np.zeros((len(points), len(modes), 4), np.float32)
    run(
        queue, source, 60, make_image(queue, pixels, Order.RGBA, Type.UNORM_INT8, type), points, out
    )
    expected = [
        [sample(pixels / 255, point, "array" in type, *mode) for mode in modes]
        for point in points.tolist()
    ]
    has_texture = queue.device.type == cl.device_type.GPU and type == "image3d_t"
    np.testing.assert_allclose(out, expected, atol=2 / 256 if has_texture else 1e-5)


def srgb(code):
    level = code / 255
    return np.where(level <= 0.04045, level / 12.92, ((level + 0.055) / 1.055) ** 2.4)


@pytest.mark.parametrize(
    ("order", "channel_type", "dtype", "suffix", "channels", "colour"),
    [
        (
            Order.BGRA,
            Type.UNORM_INT8,
            "u1",
            "f",
            4,
            lambda b, g, r, a: np.divide([r, g, b, a], 255),
        ),
        (Order.RG, Type.SNORM_INT16, "i2", "f", 2, lambda r, g: [r / 32767, g / 32767, 0, 1]),
        (Order.RGBA, Type.UNORM_INT16, "u2", "f", 4, lambda *all: np.divide(all, 65535)),
        (Order.R, Type.SNORM_INT8, "i1", "f", 1, lambda r: [r / 127, 0, 0, 1]),
        (Order.RGBA, Type.SIGNED_INT8, "i1", "i", 4, lambda *all: all),
        (Order.RGBA, Type.SIGNED_INT16, "i2", "i", 4, lambda *all: all),
        (Order.RG, Type.UNSIGNED_INT32, "u4", "ui", 2, lambda r, g: [r, g, 0, 1]),
        (Order.RGBA, Type.HALF_FLOAT, "f2", "h", 4, lambda *all: all),
        (Order.RG, Type.FLOAT, "f4", "f", 2, lambda r, g: [r, g, 0, 1]),
        (Order.RGBA, Type.FLOAT, "f4", "f", 4, lambda *all: all),
        (Order.LUMINANCE, Type.FLOAT, "f4", "f", 1, lambda grey: [grey, grey, grey, 1]),
        (
            Order.sRGBA,
            Type.UNORM_INT8,
            "u1",
            "f",
            4,
            lambda *all: [*map(srgb, all[:3]), all[3] / 255],
        ),
    ],
)
def test_formats_survive_a_read_and_a_write(
    queue, order, channel_type, dtype, suffix, channels, colour
):
    source = f"""{PRELUDE}
    kernel void copy(read_only image2d_t from, write_only image2d_t to, global double4 *out) {{
        int2 at = (int2)(get_global_id(0), get_global_id(1));
        out[at.y * get_image_width(from) + at.x] = convert_double4(read_image{suffix}(from, at));
        write_image{suffix}(to, at, read_image{suffix}(from, at));
    }}"""
    limit = 1000 if dtype[0] == "f" else np.iinfo(dtype).max
    lowest = 0 if dtype[0] == "u" else -limit
    pixels = np.random.default_rng(0).integers(lowest, limit + 1, (9, 21, channels)).astype(dtype)
    images = [make_image(queue, each, order, channel_type) for each in (pixels, pixels * 0)]
    out = np.zeros((9 * 21, 4))
    run(queue, source, (21, 9), *images, out)
    expected = [colour(*pixel) for pixel in pixels.reshape(-1, channels).tolist()]
    np.testing.assert_allclose(out, expected, rtol=2e-7)
    np.testing.assert_array_equal(pixels_of(queue, images[1], pixels), pixels)


def test_writes_saturate_and_stay_inside(queue):
    source = """kernel void paint(write_only image2d_t unit, write_only image2d_t whole) {
        int2 at = (int2)(get_global_id(0) - 8, get_global_id(1) - 8);
        bool inside = all(at >= 0 && at < get_image_dim(unit));
        write_imagef(unit, at, inside ? (float4)(-1, NAN, 0.5f, 2) : 0.25f);
        write_imagei(whole, at, inside ? (int4)(-999, -5, 5, 999) : 1);
    }"""
    blank = np.zeros((3, 5, 4), np.uint8)
    unit = make_image(queue, blank, Order.RGBA, Type.UNORM_INT8)
    whole = make_image(queue, blank, Order.RGBA, Type.SIGNED_INT8)
    run(queue, source, (32, 32), unit, whole)
    assert (pixels_of(queue, unit, blank) == [0, 0, 128, 255]).all()
    assert (pixels_of(queue, whole, blank).view(np.int8) == [-128, -5, 5, 127]).all()


def test_a_scaled_channel_is_rounded_to_a_float_and_then_to_even(queue):
    source = """kernel void paint(write_only image2d_t image, global float *levels) {
        write_imagef(image, (int2)(get_global_id(0), 0), levels[get_global_id(0)]);
    }"""
    levels, blank = np.float32((np.arange(255) + 0.5) / 255), np.zeros((1, 255, 1), np.uint8)
    image = make_image(queue, blank, Order.R, Type.UNORM_INT8)
    run(queue, source, 255, image, levels)
    np.testing.assert_array_equal(pixels_of(queue, image, blank).ravel(), np.rint(levels * 255))


def test_images_and_samplers_may_be_chosen_at_run_time(queue):
    source = """
    float4 look(read_only image2d_t image, sampler_t sampler) {
        return read_imagef(image, sampler, (int2)(-1, 0)) + get_image_height(image);
    }
    kernel void choose(read_only image2d_t a, read_only image2d_t b, sampler_t edge,
                       global float *out) {
        sampler_t border = CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;
        int i = get_global_id(0);
        if (i & 1) out[i] = look(a, i & 2 ? edge : border).x;
        else out[i] = look(b, i & 2 ? edge : border).x;
    }"""
    first = make_image(queue, np.full((1, 2, 1), 10, np.float32), Order.R, Type.FLOAT)
    second = make_image(queue, np.full((2, 2, 1), 20, np.float16), Order.R, Type.HALF_FLOAT)
    edge = cl.Sampler(
        queue.context, False, cl.addressing_mode.CLAMP_TO_EDGE, cl.filter_mode.NEAREST
    )
    out = np.zeros(4, np.float32)
    run(queue, source, 4, first, second, edge, out)
    assert out.tolist() == [2, 1, 22, 11]


@pytest.mark.parametrize("options", ["-Werror", "-g", "-cl-std=CL3.0", "-cl-std=CLC++"])
def test_program_scope_samplers_may_be_chosen_at_run_time(queue, options):
    source = """
    constant sampler_t border = CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;
    const sampler_t edge = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;
    kernel void choose(read_only image2d_t image, global float *out) {
        int i = get_global_id(0);
        out[i] = read_imagef(image, i & 1 ? edge : border, (int2)(-1, 0)).x;
    }"""
    image = make_image(queue, np.full((1, 2, 1), 10, np.float32), Order.R, Type.FLOAT)
    out = np.ones(4, np.float32)
    run(queue, source, 4, image, out, options=options)
    assert out.tolist() == [0, 10, 0, 10]


def test_queries(queue):
    source = """
    kernel void ask(read_only image2d_array_t layers, read_only image3d_t box, global int *out) {
        vstore8((int8)(get_image_dim(layers), get_image_array_size(layers), get_image_depth(box),
                       get_image_dim(box)), 0, out);
        out[8] = get_image_channel_order(box);
        out[9] = get_image_channel_data_type(box);
    }"""
    pixels, out = np.zeros((2, 3, 4, 1), np.float32), np.zeros(10, np.int32)
    types = "image2d_array_t", "image3d_t"
    run(
        queue,
        source,
        1,
        *(make_image(queue, pixels, Order.R, Type.FLOAT, each) for each in types),
        out,
    )
    assert out.tolist() == [4, 3, 2, 2, 4, 3, 2, 0, Order.R, Type.FLOAT]
