"""Presses Ctrl-C in streams and algorithms whose kernels spin until they are released."""

import ctypes
import gc
import signal
import threading
import time
import weakref

import numpy as np

import manylane as ml
from manylane import algorithms as alg

STARTED, RELEASED = range(2)
COUNT = 4096

device = ml.device("manylane:cpu")
signals = ml.zeros(2, np.int32, device)
flags = (ctypes.c_int * 2).from_address(device.touch(signals.memory.buffer, range(8)))
PLUS_ONE = alg.Snippet(
    """volatile __global int *flags = (volatile __global int *)signals;
    for (flags[0] = 1; !flags[1];) continue;
    return a + 1;""",
    signals=signals,
)


@ml.kernel
def plus_one(values, out, flags):
    ml.atomic_exchange(flags, STARTED, 1)
    while ml.atomic_add(flags, RELEASED, 0) == 0:
        pass
    out[ml.global_id(0)] = values[ml.global_id(0)] + 1


def interrupt(call, patience=20.0):
    """Tell whether Ctrl-C ended a call before its kernel was released, which it still awaits."""
    has_ended = threading.Event()

    def press():
        while not flags[STARTED]:
            time.sleep(0.01)
        time.sleep(0.05)
        signal.raise_signal(signal.SIGINT)
        if not has_ended.wait(patience):
            flags[RELEASED] = 1

    flags[:] = 0, 0
    (presser := threading.Thread(target=press)).start()
    try:
        call()
        presser.join()
    except KeyboardInterrupt:
        has_ended.set()
    presser.join()
    return not flags[RELEASED]


def check(call, dtype, earlier_calls=0):
    """`call(values, out)` must leave its input alive, and a later call must be right."""
    values, out = np.ones(COUNT, dtype), np.zeros(COUNT, dtype)
    flags[RELEASED] = 1
    for _ in range(earlier_calls):
        call(values, out)
    lent = [values]
    values = weakref.ref(values)
    assert interrupt(lambda: call(lent.pop(), out))
    gc.collect()
    assert values() is not None
    flags[RELEASED] = 1
    assert call(np.full(COUNT, 5, dtype), out) == 6 * COUNT
    ml.synchronize()
    assert values() is None


def streamed(values, out, depth=4):
    ml.stream(plus_one, values, out=out, args=[signals], chunk=COUNT // 4, depth=depth)
    return out.sum()


def check_copied_chunks():
    """The results of chunks that are left under way must not land on those of later launches."""
    out = np.zeros(4 * COUNT + 1, np.uint8)[1:].view(np.int32)
    assert interrupt(lambda: streamed(iter(np.ones((4, COUNT // 4), np.int32)), out))
    flags[RELEASED] = 1
    ml.synchronize()
    assert (out == 2).all()


def check_trusting_kernel():
    """A gather goes by the bounds that it has found, so its indices must not change under it."""
    values, indices = alg.mapped(np.ones(COUNT, np.int32), PLUS_ONE), np.arange(COUNT)
    assert not interrupt(lambda: alg.gather(values, indices), patience=0.2)


signal.signal(signal.SIGINT, signal.default_int_handler)
with device:
    # The third call of an algorithm is a replay. Each dtype has a kernel of its own.
    for dtype, earlier_calls in (np.int32, 0), (np.int64, 2):
        check(lambda x, out: alg.transform(x, PLUS_ONE, out=out).sum(), dtype, earlier_calls)
        check(lambda x, _: alg.reduce(alg.mapped(x, PLUS_ONE)), dtype, earlier_calls)
    check(streamed, np.int64)
    check(lambda x, out: streamed(x, out, depth=2), np.int16)
    check_copied_chunks()
    check_trusting_kernel()
