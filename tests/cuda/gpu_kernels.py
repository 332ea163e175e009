"""Kernels that between them reach every path of the GPU's optimisations.

Each takes (out, in, n), uses a grid of `shape` in groups of `local`, and has `items` work-items
to a thread when the launch is large.
"""

from typing import NamedTuple


class Case(NamedTuple):
    body: str
    items: int
    shape: tuple[int, ...] = (1 << 19,)
    local: tuple[int, ...] = (256,)

    @property
    def source(self) -> str:
        return f"""
            kernel void k(global uint *out, global const uint *in, int n) {{
                int x = get_global_id(0), y = get_global_id(1), width = get_global_size(0);
                int i = (get_global_id(2) * get_global_size(1) + y) * width + x;
                int me = get_local_id(1) * get_local_size(0) + get_local_id(0);
                {self.body}
            }}"""

    @property
    def variant(self) -> str:
        local = ",".join(map(str, self.local))
        facts = "no-offset small-ids aligned many-items disjoint=0,1"
        return f"dims={len(self.local)} local={local} {facts}"


PLANE = {"shape": (1024, 512), "local": (16, 16)}

CASES = {
    "guard": Case("if (i < n) out[i] += 3 * in[i];", 4),
    "guard_with_else": Case("if (i % 97 > 2) out[i] = in[i - 1]; else out[i] = ~in[i + 1];", 4),
    "early_return": Case("if (i >= n) return; if (i < 70) return; out[i] = in[n - i];", 4),
    "branch_on_data": Case("uint v = in[i]; if (v & 1) out[i] = in[v % n];", 4),
    "loop_without_loads": Case(
        "uint v = in[i]; for (int k = 0; k < n % 37; k++) v = v * v + k; out[i] = v;", 1
    ),
    "records": Case(
        """typedef struct { uint a, b, c, d, e; } record;
           uint v = in[i];
           if (i < 100000) ((global record *)out)[i] = (record){v, ~v, v * v, -v, v + 1};""",
        1,
    ),
    "loop_in_guard": Case(
        """if (x < 1001 && y < 503) {
               uint sum = 0;
               for (int k = 0; k < n % 37; k++) sum += in[y * 64 + k] * in[k * width + x];
               out[i] = sum;
           }""",
        4,
        **PLANE,
    ),
    "swapping_phis": Case(
        """uint a = in[i], b = i;
           for (int k = 0; k < n % 11; k++) { uint c = a; a = b; b = c; out[i] += a * in[k]; }""",
        4,
    ),
    "rows_with_clamps": Case(
        """uint sum = 0;
           for (int d = -2; d <= 2; d++) sum = sum * 5 + in[clamp(y + d, 0, 509) * width + x];
           out[i] = sum;""",
        4,
        **PLANE,
    ),
    "depth": Case("out[i] = in[i] + get_local_id(2) * 1000 + me;", 4, (64, 64, 128), (8, 4, 8)),
    "tile": Case(
        """local uint tile[16][17];
           if (i < n) tile[me / 16][me % 16] = in[i]; else tile[me / 16][me % 16] = 9;
           barrier(CLK_LOCAL_MEM_FENCE);
           out[i] = tile[get_local_id(0)][get_local_id(1)];""",
        4,
        **PLANE,
    ),
    "scan": Case(
        """local uint sums[256];
           sums[me] = in[i];
           for (int step = 1; step < 256; step *= 2) {
               barrier(CLK_LOCAL_MEM_FENCE);
               uint earlier = me >= step ? sums[me - step] : 0;
               barrier(CLK_LOCAL_MEM_FENCE);
               sums[me] += earlier;
           }
           out[i] = sums[me];""",
        4,
    ),
    "atomics": Case("atomic_inc(out); atomic_add(&out[1 + in[i] % 999], i);", 4),
    "two_warps": Case("out[i] = in[i] + me;", 2, local=(64,)),
    "odd_group": Case("out[i] = in[i] + me;", 1, (100 * 5300,), (100,)),
    "uneven_loop": Case("for (uint k = in[i] % 9; k; k--) out[i] += in[i + k];", 1),
    "sub_group": Case("out[i] = in[i] + (get_sub_group_local_id() < 99);", 1),
    "strided_loop": Case(
        """uint sum = 0, k = i % 5000;
           for (; k < n; k += 20011) sum = sum * 3 + in[k];
           out[i] = sum + k;""",
        1,
    ),
    "wrapping_counter": Case(
        """uint sum = 0;
           for (ushort k = i; k >= 900; k += 1777 + n % 2) sum = sum * 3 + in[k];
           out[i] = sum;""",
        1,
    ),
}
