// launch: 8 by 8; blank:int[8] int[8]
kernel void buffer_never_written(global const int *in, global int *out) {
    int i = get_global_id(0);
    out[i] = in[i]; // uninitialised
}

// launch: 8 by 8; int[8] blank:int[8]
kernel void sums_never_cleared(global const int *in, global int *sums) {
    int i = get_global_id(0);
    sums[i] += in[i]; // uninitialised
}

// launch: 8 by 8; blank:int[1]
kernel void counter_never_cleared(global int *count) {
    atomic_inc(count); // uninitialised
}

// launch: 8 by 8; blank:int[16] int[8]
kernel void only_even_places_written(global int *scratch, global int *out) {
    int i = get_global_id(0);
    scratch[2 * i] = i;
    out[i] = scratch[2 * i] + scratch[2 * i + 1]; // uninitialised
}

// launch: 16 by 16; int[16] int=12
kernel void tile_filled_in_part(global int *data, int n) {
    local int tile[16];
    int l = get_local_id(0);
    if (l < n)
        tile[l] = data[l];
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    data[l] = tile[15 - l]; // uninitialised
}

// launch: 32 by 16; int[32] local[64]
kernel void local_memory_from_another_group(global int *out, local int *kept) {
    int l = get_local_id(0);
    if (get_group_id(0) == 0)
        kept[l] = l;
    out[get_global_id(0)] = kept[l]; // uninitialised
}

// launch: 8 by 8; int[8] int=4
kernel void accumulator_never_set(global int *data, int n) {
    int total;
    for (int k = 0; k < n; k++)
        total += k; // uninitialised
    data[get_global_id(0)] = total;
}

// launch: 8 by 8; int[8]
kernel void set_on_one_path(global int *out) {
    int i = get_global_id(0), sign;
    if (i > 2)
        sign = 1;
    out[i] = sign; // uninitialised
}

// launch: 8 by 8; int[8] int=3
kernel void private_array_filled_in_part(global int *out, int n) {
    int values[4];
    for (int k = 0; k < n; k++)
        values[k] = k;
    out[get_global_id(0)] = values[get_global_id(0) % 4]; // uninitialised
}

// launch: 8 by 8; int[8]
typedef struct { int x, y; } point;
kernel void field_never_set(global int *out) {
    point first;
    first.x = 1;
    point second = first;
    out[get_global_id(0)] = second.x + second.y; // uninitialised
}

// launch: 8 by 8; float[32]
kernel void component_never_set(global float4 *out) {
    float4 colour;
    colour.xy = 1;
    colour.z = 2;
    out[get_global_id(0)] = colour; // uninitialised
}

// launch: 8 by 8; int[8]
kernel void variable_of_an_earlier_trip(global int *out) {
    for (int trip = 0; trip < 2; trip++) {
        int value;
        if (trip == 0)
            value = 5;
        out[get_global_id(0)] = value; // uninitialised
    }
}

// launch: 8 by 8; float[16] float[32]
kernel void vector_sum_never_cleared(global const float4 *in, global float4 *out) {
    float4 sum;
    for (int k = 0; k < 4; k++)
        sum += in[k]; // uninitialised
    out[get_global_id(0)] = sum;
}

// launch: 8 by 8; blank:int[64]
kernel void copy_of_a_tile_never_filled(global int *out) {
    local int tile[64];
    event_t done = async_work_group_copy(out, tile, 64, 0); // uninitialised
    wait_group_events(1, &done);
}

// launch: 8 by 8; blank:int[16] int[8]
kernel void gaps_follow_an_asynchronous_copy(global int *middle, global int *out) {
    local int tile[16];
    int l = get_local_id(0);
    tile[2 * l] = l;
    barrier(CLK_LOCAL_MEM_FENCE);
    event_t done = async_work_group_copy(middle, tile, 16, 0);
    wait_group_events(1, &done);
    out[l] = middle[l]; // uninitialised
}
