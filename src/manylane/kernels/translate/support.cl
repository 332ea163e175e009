// Functions that generated code calls. Each is copied into a program when its name occurs there,
// with T replaced by the type at the end of that name, and SPACE by the address space before it.
// Blank lines separate them.

// Integers. As in NumPy, dividing by zero gives zero, and overflow wraps around.

T ml_natural_floor_divide_T(T a, T b)
{
    return b ? a / b : 0;
}

T ml_natural_remainder_T(T a, T b)
{
    return b ? a % b : 0;
}

T ml_integer_fmod_T(T a, T b)
{
    return b == 0 || (b < 0 && b == (T)-1) ? 0 : a % b;
}

T ml_integer_floor_divide_T(T a, T b)
{
    if (b == 0 || b == -1)
        return b ? -(ulong)a : 0;
    return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

T ml_integer_remainder_T(T a, T b)
{
    T rest = ml_integer_fmod_T(a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

T ml_integer_power_T(T base, T exponent)
{
    ulong result = 1;
    for (ulong square = base; exponent > 0; exponent >>= 1, square *= square)
        result *= exponent & 1 ? square : 1;
    return result;
}

T ml_left_shift_T(T a, T count)
{
    return count >= 0 && count < 8 * sizeof(T) ? (ulong)a << count : 0;
}

T ml_integer_right_shift_T(T a, T count)
{
    return count >= 0 && count < 8 * sizeof(T) ? a >> count : -(a < 0);
}

T ml_absolute_T(T a)
{
    return a < 0 ? -(ulong)a : a;
}

T ml_integer_sign_T(T a)
{
    return (a > 0) - (a < 0);
}

T ml_integer_gcd_T(T a, T b)
{
    while (b != 0) {
        T rest = ml_integer_fmod_T(a, b);
        a = b;
        b = rest;
    }
    return ml_absolute_T(a);
}

// Floats.

T ml_remainder_T(T a, T b)
{
    T rest = fmod(a, b);
    return rest == 0 ? copysign((T)0, b) : (rest < 0) != (b < 0) ? rest + b : rest;
}

// Dividing the exact multiple of b keeps the quotient consistent with the remainder.
T ml_floor_divide_T(T a, T b)
{
    T rest = fmod(a, b);
    T quotient = (a - rest) / b - (rest != 0 && (rest < 0) != (b < 0));
    T whole = floor(quotient);
    whole += quotient - whole > 0.5f;
    return b == 0 ? a / b : quotient == 0 ? copysign((T)0, a / b) : whole;
}

T ml_logaddexp_T(T a, T b)
{
    return a == b ? a + log((T)2) : fmax(a, b) + log1p(exp(-fabs(a - b)));
}

ushort ml_half_bits_T(T value)
{
    ushort bits;
    vstore_half_rte(value, 0, (__private half *)&bits);
    return bits;
}

float ml_half_value(ushort bits)
{
    return vload_half(0, (__private half *)&bits);
}

float ml_round_half_T(T value)
{
    return ml_half_value(ml_half_bits_T(value));
}

// Complex numbers, as vectors of the real and the imaginary part.

T2 ml_complex_multiply_T(T2 a, T2 b)
{
    return (T2)(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x);
}

// Smith's method, which scales by the larger part of b to avoid overflow.
T2 ml_complex_divide_T(T2 a, T2 b)
{
    if (fabs(b.x) < fabs(b.y)) {
        a = (T2)(a.y, -a.x);
        b = (T2)(b.y, -b.x);
    }
    if (b.x == 0 && b.y == 0)
        return a / fabs(b.x);
    T ratio = b.y / b.x;
    return (T2)(a.x + a.y * ratio, a.y - a.x * ratio) / (b.x + b.y * ratio);
}

T2 ml_complex_exp_T(T2 z)
{
    T scale = exp(z.x);
    return (T2)(scale * cos(z.y), z.y == 0 ? z.y : scale * sin(z.y));
}

T2 ml_complex_log_T(T2 z)
{
    return (T2)(log(hypot(z.x, z.y)), atan2(z.y, z.x));
}

T2 ml_complex_sqrt_T(T2 z)
{
    T larger = sqrt(hypot(z.x, z.y) / 2 + fabs(z.x) / 2);
    T smaller = larger == 0 ? 0 : fabs(z.y) / (2 * larger);
    return z.x >= 0 ? (T2)(larger, copysign(smaller, z.y)) : (T2)(smaller, copysign(larger, z.y));
}

T2 ml_complex_pown_T(T2 base, int exponent)
{
    T2 result = (T2)(1, 0);
    for (uint bits = ml_absolute_int(exponent); bits; bits >>= 1) {
        if (bits & 1)
            result = ml_complex_multiply_T(result, base);
        base = ml_complex_multiply_T(base, base);
    }
    return exponent < 0 ? ml_complex_divide_T((T2)(1, 0), result) : result;
}

T2 ml_complex_power_T(T2 base, T2 exponent)
{
    if (exponent.y == 0 && fabs(exponent.x) < 100 && exponent.x == trunc(exponent.x))
        return ml_complex_pown_T(base, exponent.x);
    if (base.x == 0 && base.y == 0)
        return (T2)(exponent.x > 0 ? 0 : NAN);
    return ml_complex_exp_T(ml_complex_multiply_T(exponent, ml_complex_log_T(base)));
}

T2 ml_complex_sinh_T(T2 z)
{
    return (T2)(sinh(z.x) * cos(z.y), cosh(z.x) * sin(z.y));
}

T2 ml_complex_cosh_T(T2 z)
{
    return (T2)(cosh(z.x) * cos(z.y), sinh(z.x) * sin(z.y));
}

// Beyond 20 the real part is 1 even in double precision, and cosh would soon overflow.
T2 ml_complex_tanh_T(T2 z)
{
    z.x = fabs(z.x) > 20 ? copysign((T)20, z.x) : z.x;
    return ml_complex_divide_T(ml_complex_sinh_T(z), ml_complex_cosh_T(z));
}

T2 ml_complex_sin_T(T2 z)
{
    return ml_complex_sinh_T(z.yx).yx;
}

T2 ml_complex_cos_T(T2 z)
{
    return ml_complex_cosh_T((T2)(-z.y, z.x));
}

T2 ml_complex_tan_T(T2 z)
{
    return ml_complex_tanh_T(z.yx).yx;
}

// Indices and slices.

T ml_wrap_T(T index, T size)
{
    return index < 0 ? index + size : index;
}

long ml_slice_bound(long bound, long size, long least)
{
    return clamp(ml_wrap_long(bound, size), least, size + least);
}

long ml_range_length(long start, long stop, long stride)
{
    long distance = stride > 0 ? stop - start : start - stop;
    ulong size = stride > 0 ? stride : -(ulong)stride;
    return distance > 0 && stride != 0 ? (distance - 1) / size + 1 : 0;
}

// For ends that may be 2^63 or more apart. No loop gets through LONG_MAX iterations.
long ml_long_range_length(long start, long stop, long stride)
{
    ulong distance = stride > 0 ? (ulong)stop - start : (ulong)start - stop;
    ulong size = stride > 0 ? stride : -(ulong)stride;
    bool is_empty = stride > 0 ? stop <= start : stride == 0 || start <= stop;
    return is_empty ? 0 : min((distance - 1) / size + 1, (ulong)LONG_MAX);
}

// Atomic operations on floats. U is the unsigned type of the same size.

T ml_atomic_cmpxchg_SPACE_T(volatile __SPACE T *target, T expected, T value)
{
    return as_T(ATOMIC_cmpxchg((volatile __SPACE U *)target, as_U(expected), as_U(value)));
}

T ml_atomic_xchg_SPACE_T(volatile __SPACE T *target, T value)
{
    return as_T(ATOMIC_xchg((volatile __SPACE U *)target, as_U(value)));
}

T ml_atomic_add_SPACE_T(volatile __SPACE T *target, T value)
{
#ifdef __opencl_c_ext_fpBITS_SPACE_atomic_add
    return atomic_fetch_add_explicit((volatile __SPACE atomic_T *)target, value,
                                     memory_order_relaxed, memory_scope_device);
#else
    for (T seen = *target;;) {
        T found = ml_atomic_cmpxchg_SPACE_T(target, seen, seen + value);
        if (as_U(found) == as_U(seen))
            return seen;
        seen = found;
    }
#endif
}

T ml_atomic_sub_SPACE_T(volatile __SPACE T *target, T value)
{
    return ml_atomic_add_SPACE_T(target, -value);
}

T ml_atomic_extreme_SPACE_T(volatile __SPACE T *target, T value, T direction)
{
    T seen = *target;
    while (value * direction > seen * direction) {
        T found = ml_atomic_cmpxchg_SPACE_T(target, seen, value);
        if (as_U(found) == as_U(seen))
            break;
        seen = found;
    }
    return seen;
}

T ml_atomic_min_SPACE_T(volatile __SPACE T *target, T value)
{
    return ml_atomic_extreme_SPACE_T(target, value, -1);
}

T ml_atomic_max_SPACE_T(volatile __SPACE T *target, T value)
{
    return ml_atomic_extreme_SPACE_T(target, value, 1);
}

// The log of print calls and exceptions, whose layout reports.py describes.

uint ml_claim_fault(__global ulong *words)
{
    return atomic_xchg((__global uint *)words + 1, 1) ? 0 : FAULT_START;
}

// The first record that does not fit leaves a site number that ends the log.
uint ml_reserve(__global ulong *words, uint count)
{
    volatile __global uint *used = (volatile __global uint *)words;
    uint start = *used < LOG_WORDS ? PRINT_START + atomic_add(used, count) : LOG_WORDS;
    if (start + count < LOG_WORDS)
        return start;
    if (start < LOG_WORDS)
        words[start] = ULONG_MAX;
    return 0;
}

// Where Python's floats are single, this still gives the bits of a double, flushing denormals.
ulong ml_double_bits(double value)
{
#ifdef double
    ulong bits = as_uint(value), exponent = bits >> 23 & 255;
    ulong magnitude = (bits << 29 & 0xfffffffffffffff) + ((exponent == 255 ? 1792UL : 896UL) << 52);
    return bits >> 31 << 63 | (exponent ? magnitude : 0);
#else
    return as_ulong(value);
#endif
}

// A bad index is reported and replaced by zero, which every array has memory for.
long ml_check_index(long index, long size, bool wraps, ulong site, __global ulong *words,
                    bool *failed)
{
    long position = wraps ? ml_wrap_long(index, size) : index;
    if (position >= 0 && position < size)
        return position;
    if (!*failed && ml_claim_fault(words)) {
        words[FAULT_START] = site;
        words[FAULT_START + 1] = index;
        words[FAULT_START + 2] = size;
    }
    *failed = true;
    return 0;
}
