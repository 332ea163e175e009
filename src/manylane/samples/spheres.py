"""Bouncing spheres: kernels move OpenGL's vertices, and then make its picture glow.

With a display it runs in a window until that is closed. Otherwise it saves an animation.
"""

import itertools
import os
import time
from typing import Any

import click
import numpy as np
import pyopencl as cl
from click.core import ParameterSource
from numpy.typing import NDArray

from manylane import gl
from manylane.samples.common.options import need, sample
from manylane.samples.common.run import Run, milliseconds

TIME_STEP, GRAVITY, STIFFNESS, GLOW_RADIUS = 1 / 400, 3, 8000, 12  # as in spheres.cl
STEPS_IN_A_FRAME = 10

Floats = NDArray[np.floating[Any]]


@sample(
    size=(1, 144, 16384, "The number of spheres."),
    iterations=75,
    files=["spheres.cl", "spheres.glsl", "spheres_scene.py"],
    draws=True,
)
@click.option("--width", type=click.IntRange(16, 8192), default=640, help="In pixels.")
@click.option("--headless", is_flag=True, help="Open no window; -o implies this.")
def main(run: Run, width: int, headless: bool) -> None:
    """Hand three objects back and forth between OpenCL and OpenGL, once a frame."""
    need("moderngl", "gl")
    from manylane.samples.spheres_scene import Scene, open_opengl

    has_window = bool(os.environ.get("DISPLAY")) and not (headless or run.output)
    source = click.get_current_context().get_parameter_source("iterations")
    is_endless = has_window and source == ParameterSource.DEFAULT
    spheres, velocities = scatter(run.size)
    size = width, width * 9 // 16
    with open_opengl(size, has_window) as (opengl, show):
        scene = Scene(opengl, spheres, size)
        try:
            kernels = Kernels(run, scene, velocities)
        except (gl.SharingError, ValueError) as error:
            raise click.ClickException(str(error)) from None
        frames, times = [], []
        for number in itertools.count() if is_endless else run.steps("frames"):
            start = time.perf_counter()
            kernels.move(STEPS_IN_A_FRAME)
            scene.draw(turn=0.5 + number / 200)
            kernels.develop()
            times.append(time.perf_counter() - start)
            if has_window:
                scene.present()
            elif run.picture:
                frames.append(scene.picture())
            if not show():
                break
        seconds = run.mean("frame", times[1:] or times)  # the first one makes the native code
        run.say(f"drawn by {opengl.info['GL_RENDERER']}: {milliseconds(seconds)} a frame")
        if run.verifies:
            verify(run, scene, kernels)
    if frames:
        run.save(*frames)


class Kernels:
    """The OpenCL side. No pixel or vertex passes through Python."""

    def __init__(self, run: Run, scene: Any, velocities: Floats) -> None:
        context = gl.create_context([run.device.cl_device])
        self.queue, self.count = cl.CommandQueue(context), run.size
        names = "collide", "move", "glow", "develop"
        self.kernels = dict(zip(names, run.kernels(*names, context=context), strict=True))
        self.spheres = gl.buffer(context, scene.vertices)
        self.light = gl.texture(context, scene.light, cl.mem_flags.READ_ONLY)
        self.frame = gl.renderbuffer(context, scene.frame, cl.mem_flags.WRITE_ONLY)
        self.velocities = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=velocities)
        self.size = scene.light.size
        self.streaks = cl.create_image(context, 0, self.light.format, self.size)

    def move(self, steps: int) -> None:
        """Advance the vertex buffer."""
        common = self.queue, (self.count,), None, self.spheres, self.velocities
        gl.enqueue_acquire(self.queue, [self.spheres])
        for _ in range(steps):
            self.kernels["collide"](*common, np.int32(self.count))
            self.kernels["move"](*common)
        gl.enqueue_release(self.queue, [self.spheres])

    def develop(self) -> None:
        """Make the frame from the light that OpenGL drew."""
        common = self.queue, self.size, None, self.light, self.streaks
        gl.enqueue_acquire(self.queue, [self.light, self.frame])
        self.kernels["glow"](*common)
        self.kernels["develop"](*common, self.frame)
        gl.enqueue_release(self.queue, [self.light, self.frame])


def scatter(count: int) -> tuple[Floats, Floats]:
    """Return spheres that do not touch, and their velocities."""
    random, side = np.random.default_rng(1), int(np.ceil(count ** (1 / 3)))
    cells = np.stack(np.unravel_index(np.arange(count), (side,) * 3), axis=1)[:, [1, 0, 2]]
    centres = (cells + 0.5) / side * 1.8 - (0.9, 0, 0.9)
    spheres = np.column_stack([centres, random.uniform(0.35, 0.75, count) / side])
    return spheres.astype(np.float32, "C"), random.normal(0, 0.5, (count, 4)).astype(np.float32)


def verify(run: Run, scene: Any, kernels: Kernels) -> None:
    """Check the last frame and one more step, on what OpenGL itself has."""
    light = np.frombuffer(scene.light.read(), np.float16).reshape(*kernels.size[::-1], 4)
    drawn = light[::-1, :, :3].astype(float)
    if not drawn.any():
        raise click.ClickException(f"OpenGL has drawn nothing, and reports {scene.light.ctx.error}")
    lit = drawn + spread(spread(np.maximum(drawn - 1, 0), 1), 0) / 2
    run.verify(scene.picture(), 255 * np.sqrt(1 - np.exp(-1.5 * lit)), 0.03)

    before = np.frombuffer(scene.vertices.read(), np.float32).reshape(-1, 4)
    cl.enqueue_copy(kernels.queue, velocities := np.empty_like(before), kernels.velocities)
    kernels.move(1)
    after = np.frombuffer(scene.vertices.read(), np.float32).reshape(-1, 4)
    own, away = before[:64], before[:64, None, :3].astype(float) - before[:, :3]
    gaps = np.sqrt((away**2).sum(axis=2) + 1e-12)
    pushes = STIFFNESS * np.maximum(own[:, 3:] + before[:, 3] - gaps, 0) / gaps
    speeds = velocities[:64, :3] + ((away * pushes[..., None]).sum(1) - (0, GRAVITY, 0)) * TIME_STEP
    # A wall changes only the sign.
    run.verify(np.abs(after - before)[:64, :3], np.abs(speeds) * TIME_STEP, 0.01)


def spread(image: Floats, axis: int) -> Floats:
    """Blur as the kernels do."""
    steps, places = range(1 - GLOW_RADIUS, GLOW_RADIUS), np.arange(image.shape[axis])
    terms = (image.take(places + 2 * n, axis, mode="clip") * (GLOW_RADIUS - abs(n)) for n in steps)
    return np.asarray(sum(terms) / GLOW_RADIUS**2)
