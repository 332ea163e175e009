"""Control flow, functions, tuples and arrays inside kernels."""

import collections
import functools

import numpy as np
from kernel_support import agree, load_module, tabulate

import manylane as ml

COUNTS = np.arange(-3, 14, dtype=np.int32)
Point = collections.namedtuple("Point", "x y", defaults=[9])


def test_loops(compiled):
    def results(x):
        n, total, last = int(x), 0, -1
        for last in range(n):
            if last == 2:
                continue
            if last > 8:
                break
            total += last
        else:
            total += 100
        steps = 0
        while (n := n - 2) > 0:
            steps += 1
            if steps == 4:
                break
        else:
            steps = -steps
        down = sum(range(x, -2, -3)) + sum(reversed(range(1, x, 4))) + len(range(9, x, -2))
        for k in range(0, 10, x or 1):
            down += k
        for k in range(x):
            k += 5
            x -= 1
            down += k
        return total, last, steps, n, down, x

    tabulate(results, COUNTS)


def test_variables_change_type(compiled):
    def results(x):
        value = x
        value = value / 2
        value //= 1
        mean, best = 0, 1 << 40
        for k in range(x):
            mean = mean + k * 0.5
            best = min(best, x * k)
            if k > 0:
                mean += previous  # noqa: F821
            previous = k  # noqa: F841
        unused = (1, 2) if False else 3.0
        if x > 0:
            unused = (1, 2)  # noqa: F841
        return value, mean, best, -1 if x < 0 else np.uint8(x)

    tabulate(results, COUNTS)


def test_each_copy_of_an_unrolled_loop_has_its_own_types(compiled):
    def results(x):
        total = 0
        for halves in (True, False):
            value = x
            for _ in range(2):
                value = value / 2 if halves else value
            total += value if halves else value << 2
        return (total,)

    tabulate(results, COUNTS)


def test_conditions(compiled):
    def results(x):
        match x % 5, x > 3:
            case (0, _) | (1, _):
                kind = 10
            case rest, big if big:
                kind = rest
            case _:
                kind = -1
        chain = 0 < x <= 5 != x, x not in [1, 2], x and 12 // x, x or 7, (x, 1) < (3, x)
        return kind, *chain, any(x > k for k in (5, 9)), all((x, x - 1)), x is None

    tabulate(results, COUNTS)


def test_tuples(compiled):
    table = (3, 1, 4, 1, 5, 9, 2, 6)

    def results(x):
        a, (b, c) = pair = x, (x + 1, 0.5)
        a, b = b, a
        first, *rest = pair[1] + (a, b) * 2
        total = 0
        for position, (left, right) in enumerate(zip(rest, table, strict=False), 1):
            if left == 3:
                continue
            if left == 7:
                break
            total += position * left * right
        point = Point(x)
        chosen = table[x % 8], (a, b, c)[x % 3 - 3], max((x, 4), (5, 2), key=lambda p: p[0])[1]
        return first, total, point.x + point.y, *chosen, *table[::-3], max(table)

    tabulate(results, COUNTS)


@ml.function
def split(value, base=10, *, scale=1):
    if value < 0:
        return -1, 0.5
    return value // base * scale, value % base


@ml.function
def narrowed(value: np.uint8) -> np.float32:
    return value + np.uint8(250)


def power(x, n):
    return 1 if n == 0 else x * power(x, n - 1)


def test_functions(compiled):
    def results(x):
        offset = 1

        def shifted(value, extra=offset):
            return value + offset + extra

        def twice(function, value):
            return function(function(value))

        offset = x
        make = lambda k: lambda v: v * k  # noqa: E731
        helpers = *split(x), *split(x, scale=2, base=3), narrowed(abs(x)), power(x, 3)
        return *helpers, twice(shifted, 2), make(x)(3), functools.reduce(make(2) and max, (x, 4))

    tabulate(results, COUNTS)


def test_side_effects_happen_in_pythons_order(compiled):
    def bump(a):
        a[0] += 1
        return a[0]

    @ml.kernel
    def effects(a, out):
        out[0] = a[0] + bump(a) * 10 + a[0] * 100
        out[1] = a[0] > 5 and bump(a)
        out[a[0] + 1] = bump(a)
        a[0] += bump(a)
        out[4], out[5] = out[0], out[4]
        k = a[0]
        out[6] = k + (k := bump(a)) * k
        k, out[k] = 7, 9
        while bump(a) < 12 < 20 + bump(a):
            out[8] += 1

    agree(effects, 1, np.zeros(1, np.int64), np.zeros(9, np.int64))


def test_elements_are_read_before_later_calls_change_them(compiled):
    def results(x):
        pair = ml.private_array(2, np.int32)
        pair[:] = x

        def bump(a=0, b=0):
            pair[1] += 100
            return a + b

        return *pair, bump(), functools.reduce(bump, (1, pair[0], pair[1]))

    tabulate(results, COUNTS)


def test_closures_see_later_assignments_wherever_they_are_kept(compiled):
    def twice(function):
        return lambda: 2 * function()

    def results(x):
        pair, wrapped = (lambda: x, lambda: -x), twice(lambda: x)
        x += 7
        return pair[0](), pair[1](), wrapped(), (lambda f, _: f())(pair[0], x := x * 3)

    tabulate(results, COUNTS)


def test_views_and_negative_indices(compiled):
    @ml.kernel
    def views(a, out):
        i = ml.global_id(0)
        row, column = a[i], a[:, i - 2]
        out[i, 0] = row[-1] + column[i - 3] + a.T[1, i] + a[..., None][i][2][0]
        out[i, 1] = sum(row[i:]) + sum(row[-2:i:-2]) + len(row[5 * i : 100]) + a.size + a.ndim
        for position, value in enumerate(reversed(row[1:4])):
            out[i, 2] += position * value
        x, y = row[:2]
        out[i, 3:5] = y, x
        out[i, 5:] = max(column)
        source, other = (row, a[0]) if i % 2 else (a[0], row)
        source, other = other, source
        out[i, -1] = source[1] - other[2] + row.sum() + a[1:3].max()

    a = np.arange(48.0).reshape(8, 6) ** 2
    for layout in (a[:4], np.asfortranarray(a[:4]), a[::-2, ::-1]):
        agree(views, 4, layout, np.zeros((4, 8)))


def test_generators_over_arrays(compiled):
    @ml.kernel
    def summarise(a, out):
        i = ml.global_id(0)
        row, k = a[i], 7
        out[i, 0] = sum(row[k] * a[j, k] for j in range(i) for k in range(len(row)) if j != k) + k
        out[i, 1] = max(abs(v) for v in row) + min([v - i for v in row if v > -9])
        out[i, 2] = any(v > 8 for v in row) + all(row[k] for k in (0, 1)) + sum([i, 2])
        out[i, 3] = (0 in row) + round(row[0] / 7, 2) + (row[1] / 2).is_integer()

    agree(summarise, 4, np.arange(20.0).reshape(4, 5) - 10, np.zeros((4, 4)))


def test_a_generator_has_its_own_variables_but_assigns_the_functions(compiled):
    def results(x):
        v, total = x * 5, x

        def outer():
            return v

        positive = tuple(v if v > 0 else 0 for v in (x, -x))
        first, second = ((1 if v > 0 else 0, v) for v in (x, x - 4))
        called = tuple(outer() + v for v in (1, v))
        running = tuple((total := total + k) for k in (total, 1, total))
        return v, total, *positive, *first, *second, *called, *running

    tabulate(results, COUNTS)


def test_a_generators_first_sequence_sees_the_outer_variable(compiled):
    def results(k):
        nested = sum(sum(v for v in range(v + k)) for v in (1, 2))
        return sum(k * k for k in range(k)), nested, k

    tabulate(results, COUNTS)


def test_private_arrays(compiled):
    @ml.kernel
    def sort_rows(a):
        row = a[ml.global_id(0)]
        scratch = ml.private_array((2, 5), row.dtype)
        scratch[:] = 0
        for position in range(5):
            at = position
            while at > 0 and scratch[1, at - 1] > row[position]:
                scratch[1, at] = scratch[1, at - 1]
                at -= 1
            scratch[1, at] = row[position]
        row[:] = (*scratch[1],)

    a = np.random.default_rng(0).integers(0, 99, (20, 5), np.int16)
    expected = np.sort(a)
    np.testing.assert_array_equal(agree(sort_rows, 20, a)[0], expected)


def test_records(compiled):
    def advance(body, step):
        for axis in (0, 1, 2):
            body.place[axis] += step.scale
        body["inner"]["count"] += 1

    @ml.kernel
    def records(bodies, packed, step):
        i = ml.global_id(0)
        before = bodies[i].copy()
        advance(bodies[i], step)
        bodies["mass"][i] = before.place[1] + bodies[i].place[1]
        flag, value, _ = packed[i]
        packed[i] = (not flag, value * 2, step.scale)
        packed[i + 4] = packed[i]

    inner = np.dtype([("tag", "u1"), ("count", "i8")], align=True)
    body = np.dtype([("mass", "f8"), ("place", "f4", 3), ("inner", inner)], align=True)
    bodies, packed = np.ones(4, body), np.ones(8, [("int", "?"), ("a b", "f8"), ("é", "f2")])
    agree(records, 4, bodies, packed, np.array((0, 2.5), [("pad", "u1"), ("scale", "f4")])[()])
    assert bodies["mass"].tolist() == [4.5] * 4


def test_vectors(compiled):
    @ml.kernel
    def vectors(points, rows, out, shift):
        i = ml.global_id(0)
        p, q = points[i], ml.float3(rows[i]) + shift
        total = 0
        for k in range(i + 1):
            total = total + p * k
        points[i] = ml.float4(ml.cross(p.xyz, q), ml.dot(p, total)) / 2 - np.maximum(p, 3)
        rows[i] = ml.normalize(-q.zyx) * ml.length(q)
        x, y = ml.int2(i, -7) // 2 % 3
        out[i] = x + y + q[i % 3] + np.sqrt(abs(p)).w + len(q)

    points = np.arange(16, dtype=np.float32).view(ml.float4)
    rows, out = np.arange(12, dtype=np.float32).reshape(4, 3), np.zeros(4)
    agree(vectors, 4, points, rows, out, ml.float3(1, 2, 3), rtol=1e-6)


def test_names_that_opencl_c_reserves(compiled, tmp_path):
    module = load_module(
        tmp_path,
        """
        def half(min, M_PI):
            return min * M_PI

        @ml.kernel
        def dot(local, kernel, float4, _, __x):
            int, λ, ml_log, get_global_id, x_shape0, x = 1, 2, 3, 4, 5, kernel
            for do in range(kernel.size):
                int += do; λ += do; ml_log += do; get_global_id += do; x_shape0 += x.size
            uint8 = sampler_t = half(float4, _) + __x + ml.global_id(0)
            local[0] = int + λ + ml_log + get_global_id + x_shape0 + uint8 + sampler_t
        """,
        name='odd "name" \\ é',
    )
    agree(module.dot, 1, np.zeros(1), np.zeros(3), 2.0, 3, 4)


def test_ranges_reach_the_ends_of_64_bits(compiled):
    def results(start, stop, step):
        total = last = 0
        for last in range(start, stop, step):
            total += last % 7
        for near in range(max(start, stop) - 1, max(start, stop), 4):
            total += near % 5
        for near in range(min(start, stop) + 1, min(start, stop), -4):
            total += near % 3
        return len(range(start, stop, step)), total, last

    most = 2**63 - 1
    ends = [(-most, most, 2**62), (most, -most, 1), (most, -most - 1, -most - 1), (5, 0, -most - 1)]
    tabulate(results, *np.array(ends).T, dtype=np.int64)
