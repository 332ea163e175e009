// Takes the ordinals of keys from all over the input, at no regular distance.

void run(const State *state)
{
    ulong id = get_global_id(0), hash = (id + state->count) * 0x9E3779B97F4A7C15;
    ulong stride = state->count / get_global_size(0);
    state->samples[id] = ordinal(state->keys[id * stride + (hash >> 32) % stride]);
}
