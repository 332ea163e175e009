/* OpenCL C's scalar and vector types as the host sees them, and their limits. */
#ifndef MANYLANE_CL_PLATFORM_H
#define MANYLANE_CL_PLATFORM_H

#include <float.h>
#include <stddef.h>
#include <stdint.h>

#define CL_VERSION_1_0 1
#define CL_VERSION_1_1 1
#define CL_VERSION_1_2 1
#define CL_VERSION_2_0 1
#define CL_VERSION_2_1 1
#define CL_VERSION_2_2 1
#define CL_VERSION_3_0 1

#define CL_API_ENTRY __attribute__((visibility("default")))
#define CL_API_CALL
#define CL_CALLBACK

/* A vector's elements are `s[i]`, or go by their names in OpenCL C. Three take the room of four. */
#define CL_VECTOR_(type, count, half, ...)                                                         \
    typedef union {                                                                                \
        type s[count] __attribute__((aligned(count * sizeof(type))));                              \
        __extension__ struct { half lo, hi; };                                                     \
        __VA_ARGS__                                                                                \
    } type##count
#define CL_NAMES_(type, ...) __extension__ struct { type __VA_ARGS__; };
#define CL_TYPES_(base, type)                                                                      \
    typedef base type;                                                                             \
    CL_VECTOR_(type, 2, type, CL_NAMES_(type, x, y) CL_NAMES_(type, s0, s1));                      \
    CL_VECTOR_(type, 4, type##2, CL_NAMES_(type, x, y, z, w) CL_NAMES_(type, s0, s1, s2, s3));     \
    CL_VECTOR_(type, 8, type##4, CL_NAMES_(type, x, y, z, w)                                       \
               CL_NAMES_(type, s0, s1, s2, s3, s4, s5, s6, s7));                                   \
    CL_VECTOR_(type, 16, type##8, CL_NAMES_(type, x, y, z, w, gap_[6], sa, sb, sc, sd, se, sf)     \
               CL_NAMES_(type, s0, s1, s2, s3, s4, s5, s6, s7, s8, s9, sA, sB, sC, sD, sE, sF));   \
    typedef type##4 type##3

CL_TYPES_(int8_t, cl_char);
CL_TYPES_(uint8_t, cl_uchar);
CL_TYPES_(int16_t, cl_short);
CL_TYPES_(uint16_t, cl_ushort);
CL_TYPES_(int32_t, cl_int);
CL_TYPES_(uint32_t, cl_uint);
CL_TYPES_(int64_t, cl_long);
CL_TYPES_(uint64_t, cl_ulong);
CL_TYPES_(uint16_t, cl_half);
CL_TYPES_(float, cl_float);
CL_TYPES_(double, cl_double);

#define CL_CHAR_BIT 8
#define CL_CHAR_MAX INT8_MAX
#define CL_CHAR_MIN INT8_MIN
#define CL_SCHAR_MAX INT8_MAX
#define CL_SCHAR_MIN INT8_MIN
#define CL_UCHAR_MAX UINT8_MAX
#define CL_SHRT_MAX INT16_MAX
#define CL_SHRT_MIN INT16_MIN
#define CL_USHRT_MAX UINT16_MAX
#define CL_INT_MAX INT32_MAX
#define CL_INT_MIN INT32_MIN
#define CL_UINT_MAX UINT32_MAX
#define CL_LONG_MAX INT64_MAX
#define CL_LONG_MIN INT64_MIN
#define CL_ULONG_MAX UINT64_MAX

#define CL_FLT_DIG FLT_DIG
#define CL_FLT_MANT_DIG FLT_MANT_DIG
#define CL_FLT_MAX_10_EXP FLT_MAX_10_EXP
#define CL_FLT_MAX_EXP FLT_MAX_EXP
#define CL_FLT_MIN_10_EXP FLT_MIN_10_EXP
#define CL_FLT_MIN_EXP FLT_MIN_EXP
#define CL_FLT_MAX FLT_MAX
#define CL_FLT_MIN FLT_MIN
#define CL_FLT_EPSILON FLT_EPSILON
#define CL_FLT_RADIX 2
#define CL_DBL_DIG DBL_DIG
#define CL_DBL_MANT_DIG DBL_MANT_DIG
#define CL_DBL_MAX_10_EXP DBL_MAX_10_EXP
#define CL_DBL_MAX_EXP DBL_MAX_EXP
#define CL_DBL_MIN_10_EXP DBL_MIN_10_EXP
#define CL_DBL_MIN_EXP DBL_MIN_EXP
#define CL_DBL_MAX DBL_MAX
#define CL_DBL_MIN DBL_MIN
#define CL_DBL_EPSILON DBL_EPSILON
#define CL_DBL_RADIX 2
#define CL_MAXFLOAT FLT_MAX
#define CL_HUGE_VALF __builtin_huge_valf()
#define CL_HUGE_VAL __builtin_huge_val()
#define CL_INFINITY CL_HUGE_VALF
#define CL_NAN __builtin_nanf("")

#define CL_M_E 2.718281828459045
#define CL_M_E_F ((float)CL_M_E)
#define CL_M_LOG2E 1.4426950408889634
#define CL_M_LOG2E_F ((float)CL_M_LOG2E)
#define CL_M_LOG10E 0.4342944819032518
#define CL_M_LOG10E_F ((float)CL_M_LOG10E)
#define CL_M_LN2 0.6931471805599453
#define CL_M_LN2_F ((float)CL_M_LN2)
#define CL_M_LN10 2.302585092994046
#define CL_M_LN10_F ((float)CL_M_LN10)
#define CL_M_PI 3.141592653589793
#define CL_M_PI_F ((float)CL_M_PI)
#define CL_M_PI_2 1.5707963267948966
#define CL_M_PI_2_F ((float)CL_M_PI_2)
#define CL_M_PI_4 0.7853981633974483
#define CL_M_PI_4_F ((float)CL_M_PI_4)
#define CL_M_1_PI 0.3183098861837907
#define CL_M_1_PI_F ((float)CL_M_1_PI)
#define CL_M_2_PI 0.6366197723675814
#define CL_M_2_PI_F ((float)CL_M_2_PI)
#define CL_M_2_SQRTPI 1.1283791670955126
#define CL_M_2_SQRTPI_F ((float)CL_M_2_SQRTPI)
#define CL_M_SQRT2 1.4142135623730951
#define CL_M_SQRT2_F ((float)CL_M_SQRT2)
#define CL_M_SQRT1_2 0.7071067811865476
#define CL_M_SQRT1_2_F ((float)CL_M_SQRT1_2)

#endif
