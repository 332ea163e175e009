// launch: 64 by 16; int[1]
kernel void everyone_sets_one_flag(global int *flag) {
    *flag = 1;
}

// launch: 64 by 16; int[16]
kernel void neighbours_write_their_own_bytes(global uchar *bytes) {
    bytes[get_global_id(0)] = get_global_id(0);
}

// launch: 64 by 16; int[1] blank:int[64]
kernel void append_through_an_atomic(global int *count, global int *list) {
    list[atomic_inc(count)] = get_global_id(0);
}

// launch: 64 by 16; int[2]
kernel void lock_around_a_plain_sum(volatile global int *state) {
    while (atomic_cmpxchg(state, 0, 1))
        continue;
    state[1] += get_global_id(0);
    atomic_xchg(state, 0);
}

// launch: 64 by 16; int[1] blank:int[64] int[16]
kernel void last_group_adds_up(global int *done, global int *parts, global int *out) {
    local int is_last;
    int l = get_local_id(0);
    parts[get_global_id(0)] = l;
    barrier(CLK_GLOBAL_MEM_FENCE);
    if (l == 0)
        is_last = atomic_inc(done) == 3;
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    if (is_last)
        out[l] = parts[l] + parts[l + 16] + parts[l + 32] + parts[l + 48];
}

// launch: 64 by 64; int[64]; -cl-std=CL3.0
kernel void exchange_within_a_sub_group(global int *out) {
    local int tile[64];
    int l = get_local_id(0);
    tile[l] = l;
    sub_group_barrier(CLK_LOCAL_MEM_FENCE);
    out[l] = tile[l ^ 1];
}

// launch: 50 by 16; int[50]; -cl-std=CL3.0
kernel void short_last_group(global int *out) {
    local int tile[16];
    int l = get_local_id(0);
    tile[l] = work_group_scan_inclusive_add(l);
    barrier(CLK_LOCAL_MEM_FENCE);
    sub_group_barrier(CLK_LOCAL_MEM_FENCE);
    out[get_global_id(0)] = tile[get_local_size(0) - 1 - l];
}

// launch: 8 by 8; blank:int[32] int[8]
typedef struct { char tag; long value; } padded;
padded doubled(padded p) {
    p.value *= 2;
    return p;
}
kernel void structs_with_padding(global padded *list, global int *out) {
    int i = get_global_id(0);
    padded p;
    p.tag = 1;
    p.value = i;
    list[i] = doubled(p);
    padded q = list[i];
    out[i] = q.tag + q.value;
}

// launch: 8 by 8; write-only:blank:float[32] float[8]
kernel void vectors_set_by_component(global float4 *colours, global float *out) {
    int i = get_global_id(0);
    colours[i].x = 1;
    colours[i].yz = 2;
    float3 p;
    p.x = 1, p.y = 2, p.z = 3;
    float4 q;
    q.xyz = p;
    out[i] = length(p) + (q * 2).z;
}

// launch: 8 by 8; int[8] int[8]
kernel void pointers_that_stray_and_return(global int *data, global int *out) {
    global int *ends[2] = {data + 8, out + 8};
    int i = get_global_id(0);
    global int *one_based = data - 1;
    ends[i % 2][i - 8] = one_based[i + 1] + *(global int *)((size_t)out + 4 * i);
}

// launch: 8 by 8; int[9]
typedef struct { int length; int items[1]; } list;
kernel void open_ended_struct(global list *all) {
    all->items[get_global_id(0)] = 3;
}

// launch: 16 by 16; int[32] blank:int[32]
kernel void copies_in_and_out(global const int *in, global int *out) {
    local int tile[32];
    event_t done = async_work_group_copy(tile, in, 32, 0);
    wait_group_events(1, &done);
    tile[31 - get_local_id(0)] *= 2;
    barrier(CLK_LOCAL_MEM_FENCE);
    done = async_work_group_copy(out, tile, 32, 0);
    wait_group_events(1, &done);
}

// launch: 4,4 by 4,4; image[4] float[16]
kernel void sampling_beyond_the_edge(read_only image2d_t picture, global float *out) {
    const sampler_t edge = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;
    int x = get_global_id(0), y = get_global_id(1);
    float cosine;
    out[y * 4 + x] = sincos(read_imagef(picture, edge, (int2)(x - 1, y + 1)).x, &cosine) + cosine;
}

// launch: 1 by 1; int[1]
kernel void printing(global int *out) {
    if (*out == 7)
        printf("%s %d\n", "never", *out);
}

// launch: 1 by 1; int[1]; -cl-std=CL2.0
int table[] = {1, 2, 3}, *cursor = table + 1;
kernel void variable_reached_only_through_a_stored_pointer(global int *out) {
    *out = *cursor;
}

// launch: 8 by 8; int[8]; -cl-std=CL2.0
global char first = 1, heap[8 * 16 + 15];
kernel void pointers_aligned_by_hand(global int *out) {
    local char odd[3], pool[8 * 16 + 15];
    char own[31];
    int l = get_local_id(0);
    odd[l % 3] = first;
    int4 *mine = (int4 *)(((size_t)own + 15) & -16);
    local int4 *ours = (local int4 *)(pool + (-(size_t)pool & 15));
    global int4 *all = (global int4 *)(heap + (-(size_t)heap & 15));
    all[l] = ours[l] = *mine = l;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[l] = mine->x + ours[l].y + all[l].z + odd[0];
}

// launch: 8 by 8; int[8]
kernel void everyone_clears_the_same_bytes(global int *out) {
    __builtin_memset(out, 0, 32);
}

// launch: 8 by 8; int[32]
kernel void neighbours_read_another_component(global int4 *nodes) {
    int l = get_local_id(0);
    nodes[l].y = nodes[(l + 1) % 8].x;
}

// launch: 8 by 8; float[32]
kernel void vectors_updated_by_component(global float4 *out) {
    float4 each, some;
    for (int k = 0; k < 4; k++)
        each[k] = k;
    float3 p;
    p.xy = 1, p.z = 2;
    p *= 2;
    some.yz = 3;
    some.yz *= 2;
    out[get_global_id(0)] = each + p.x + some.z;
}

// launch: 8 by 8; blank:int[32] blank:int[16] float[8]
typedef struct { char tag; int value; } pair;
kernel void padding_in_asynchronous_copies(global float3 *points, global pair *pairs,
                                           global float *out) {
    local float3 own_points[8];
    local pair own_pairs[8];
    int l = get_local_id(0);
    own_points[l].xy = own_points[l].z = own_pairs[l].tag = own_pairs[l].value = l;
    barrier(CLK_LOCAL_MEM_FENCE);
    event_t done = async_work_group_copy(points, own_points, 8, 0);
    async_work_group_copy((global char *)pairs, (local char *)own_pairs, sizeof own_pairs, done);
    wait_group_events(1, &done);
    out[l] = length(points[7 - l]) + pairs[7 - l].value;
}
