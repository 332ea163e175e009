// launch: 64 by 16; int[1]
kernel void counter_without_atomics(global int *count) {
    *count += 1; // race
}

// launch: 64 by 16; int[32]
kernel void two_writers(global int *out) {
    int i = get_global_id(0);
    out[i / 2] = i; // race
}

// launch: 64 by 16; int[16]
kernel void groups_write_the_same_places(global int *out) {
    out[get_local_id(0)] = get_group_id(0); // race
}

// launch: 64 by 16; int[65]
kernel void stencil_in_place(global int *data) {
    int i = get_global_id(0);
    int right = data[i + 1]; // race
    data[i] = right; // race
}

// launch: 64 by 16; int[65] same
kernel void input_and_output_are_one_buffer(global const int *in, global int *out) {
    int i = get_global_id(0);
    int right = in[i + 1]; // race
    out[i] = right; // race
}

// launch: 32 by 16; int[32] int[32]
kernel void barrier_does_not_join_groups(global int *data, global int *out) {
    int i = get_global_id(0);
    data[i] = -i; // race
    barrier(CLK_GLOBAL_MEM_FENCE);
    out[i] = data[(i + 16) % 32]; // race
}

// launch: 16 by 16; int[16]
kernel void missing_barrier_after_a_load(global int *data) {
    local int tile[16];
    int l = get_local_id(0);
    tile[l] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    tile[l] = data[l]; // race
    data[l] = tile[15 - l]; // race
}

// launch: 16 by 16; int[64] int[16]
kernel void missing_barrier_before_reuse(global const int *in, global int *out) {
    local int tile[16];
    int l = get_local_id(0), total = 0;
    for (int start = 0; start < 64; start += 16) {
        tile[l] = in[start + l]; // race
        barrier(CLK_LOCAL_MEM_FENCE);
        total += tile[15 - l]; // race
    }
    out[l] = total;
}

// launch: 16 by 16; int[16] local[64]
kernel void scan_in_place(global int *data, local int *sums) {
    int l = get_local_id(0);
    sums[l] = data[l];
    for (int step = 1; step < 16; step *= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (l >= step)
            sums[l] += sums[l - step]; // race
    }
    data[l] = sums[l];
}

// launch: 8 by 8; int[8]
kernel void reduction_that_trusts_a_warp(global int *data) {
    volatile local int sums[8];
    int l = get_local_id(0);
    sums[l] = data[l];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int span = 4; span; span /= 2)
        if (l < span)
            sums[l] += sums[l + span]; // race
    if (l == 0)
        data[0] = sums[0];
}

// launch: 16 by 16; int[16] int[16]
kernel void barrier_fences_only_local_memory(global int *data, global int *out) {
    int l = get_local_id(0);
    data[l] = -l; // race
    barrier(CLK_LOCAL_MEM_FENCE);
    out[l] = data[15 - l]; // race
}

// launch: 16 by 16; int[16]
kernel void barrier_fences_only_global_memory(global int *out) {
    local int tile[16];
    int l = get_local_id(0);
    tile[l] = l; // race
    barrier(CLK_GLOBAL_MEM_FENCE);
    out[l] = tile[15 - l]; // race
}

// launch: 64 by 16; int[1]
kernel void counter_reset_beside_atomics(global int *count) {
    if (get_global_id(0) == 0)
        *count = 0; // race
    barrier(CLK_GLOBAL_MEM_FENCE);
    atomic_inc(count); // race
}

// launch: 16 by 16; int[16] int[4]
kernel void histogram_read_too_early(global const int *keys, global int *out) {
    local int bins[4];
    int l = get_local_id(0);
    if (l < 4)
        bins[l] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_inc(&bins[keys[l] & 3]); // race
    if (l < 4)
        out[l] = bins[l]; // race
}

// launch: 16 by 16; int[5]
kernel void word_overlaps_a_neighbours_byte(global uchar *bytes) {
    int i = get_global_id(0);
    bytes[i + 4] = 200; // race
    if (i == 0)
        ((global int *)bytes)[1] = 1; // race
}

// launch: 16 by 16; float[64]
kernel void vector_stores_overlap(global float *out) {
    int i = get_global_id(0);
    vstore4((float4)i, 0, out + 3 * i); // race
}

// launch: 16 by 16; int[16] int[16]
kernel void copy_read_before_the_wait(global const int *in, global int *out) {
    local int tile[16];
    int l = get_local_id(0);
    tile[l] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    event_t done = async_work_group_copy(tile, in, 16, 0); // race
    out[l] = tile[15 - l]; // race
    wait_group_events(1, &done);
}

// launch: 64 by 64; int[64]; -cl-std=CL3.0
kernel void sub_group_barrier_for_a_whole_group(global int *out) {
    local int tile[64];
    int l = get_local_id(0);
    tile[l] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    tile[l] = l; // race
    sub_group_barrier(CLK_LOCAL_MEM_FENCE);
    out[l] = tile[63 - l]; // race
}

// launch: 64 by 64; int[64]; -cl-std=CL3.0
kernel void lanes_without_a_sub_group_barrier(global int *out) {
    local int tile[64];
    int l = get_local_id(0);
    tile[l] = sub_group_reduce_add(l) + l; // race
    out[l] = tile[l ^ 1]; // race
}

// launch: 16 by 16; int[16]; -cl-std=CL2.0
global int last_seen;
kernel void program_scope_variable(global int *out) {
    last_seen = get_global_id(0); // race
}

// launch: 8 by 8; int[32] int[8]
kernel void neighbour_reads_the_same_component(global int4 *nodes, global int *out) {
    int l = get_local_id(0);
    nodes[l].y = 99; // race
    out[l] = nodes[(l + 1) % 8].y; // race
}
