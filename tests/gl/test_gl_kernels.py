"""Python kernels on OpenGL's objects."""

import numpy as np
import pytest
from gl_support import noise

import manylane as ml
from manylane import algorithms as alg
from manylane import gl


@ml.kernel
def shift(points, by):
    points[ml.global_id(0), 1] += by


@ml.kernel
def invert(source, target):
    at = ml.global_id(0), ml.global_id(1)
    target.write(at, 1 - source.read(at))


def test_array(opengl, device):
    points = noise((100, 3), "f4")
    source = opengl.buffer(points)
    with gl.device(device):
        shared = gl.array(source, np.float32, (-1, 3))
        with gl.acquired(shared):
            shift[100](shared, np.float32(2))
            assert alg.count_if(shared[:, 0], lambda x: x > 0) == (points[:, 0] > 0).sum()
        with pytest.raises(ValueError, match="no whole number"):
            gl.array(opengl.buffer(reserve=6), np.float32)
    points[:, 1] += 2
    assert source.read() == points.tobytes()


def test_images(opengl, device):
    texels = noise((5, 7, 4))
    source, target = opengl.texture((7, 5), 4, texels), opengl.renderbuffer((7, 5))
    with gl.device(device):
        images = gl.image(source), gl.image(target)
        with gl.acquired(*images):
            invert[(7, 5), None](*images)
            np.testing.assert_array_equal(images[0].get(), texels)
    assert opengl.framebuffer(target).read(components=4) == (255 - texels).tobytes()


def test_an_ordinary_device_is_refused(opengl):
    with pytest.raises(ValueError, match=r"with gl\.device"):
        gl.array(opengl.buffer(reserve=4), np.float32)


def test_the_outermost_block_releases(opengl, device):
    sources = [opengl.buffer(np.zeros(4, np.int32)) for _ in range(2)]
    with gl.device(device):
        outer, inner = (gl.array(each, np.int32) for each in sources)
        with gl.acquired(outer):
            with gl.acquired(outer[:2], outer[2:], inner):
                outer += 1
                inner += 5
            assert sources[1].read() == np.full(4, 5, np.int32).tobytes()
            outer += 1
    assert sources[0].read() == np.full(4, 2, np.int32).tobytes()


def test_writes_through_dlpack_reach_opengl(opengl):
    source = opengl.buffer(np.zeros(4, np.int32))
    with gl.device("cpu"):
        shared = gl.array(source, np.int32)
        for value in 1, 2:
            with gl.acquired(shared):
                np.from_dlpack(shared)[:] = value
            assert source.read() == np.full(4, value, np.int32).tobytes()
