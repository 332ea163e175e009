//! {"size": [20, 3], "local_size": [20, 3], "offset": [0, 0], "portable": true}
//! {"Buffer": {"name": "in_int", "dtype": "i4", "length": 65536, "guarded": false}}
//! {"Buffer": {"name": "in_uint", "dtype": "u4", "length": 65536, "guarded": false}}
//! {"Buffer": {"name": "out1", "dtype": "i8", "length": 7206, "guarded": false}}
//! {"Buffer": {"name": "out2", "dtype": "i4", "length": 2402, "guarded": false}}
//! {"Buffer": {"name": "out2", "dtype": "i4", "length": 2402, "guarded": false}}
//! {"Ballast": {"size": 2147483648}}
//! {"Buffer": {"name": "results", "dtype": "u8", "length": 10800, "guarded": false}}
//! {"Scalar": {"dtype": "i4", "value": 20}}
#pragma OPENCL FP_CONTRACT OFF
kernel void fuzzed(global const int *in_int, global const uint *in_uint, global long *out1, global int *out2, global int *out2_alias, global const char *ballast, global ulong *results, int width)
{
    const ulong x = get_global_id(0);
    const ulong lx = get_local_id(0);
    const ulong y = get_global_id(1);
    const ulong ly = get_local_id(1);
    const ulong columns = width;
    const ulong total = get_global_size(0) * get_global_size(1);
    const ulong me = (y) * columns + x;
    const ulong lid = (ly) * get_local_size(0) + lx;
    uint v1 = 52u;
    {
        int i3 = 0;
        while (true) {
            if (i3++ >= (lid & 2ul)) break;
            for (uint i4 = 0; i4 < clamp((i3 + (1 ? (i3 - (int)lid) : 1)), 0, 3) && 1; i4++) {
                switch ((x % 6)) {
                    default:;
                    break;
                    case 1:;
                    break;
                    case 5:;
                    out1[0 * total + me] = 0l;
                    out1[2 * total + me] = 15l;
                    case 0:;
                    out2[me * 1 + 0] = in_int[1ul];
                    case 4:;
                    ((volatile global int *)out2_alias)[me * 1 + 0] = in_int[1ul];
                    break;
                }
                *(1 ? &v1 : &v1) += in_uint[min((ulong)i4, (me * 8ul))];
            }
        }
    }
    results[0 * total + me] = v1;
}
