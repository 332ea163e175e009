#include "compile/binary.h"

#include <stdlib.h>
#include <string.h>

#define SIGNATURE "MANYLANE\2\0\0\0" /* the magic and the format's version */

enum {
    SIGNATURE_SIZE = sizeof SIGNATURE - 1,
    HEADER_SIZE = SIGNATURE_SIZE + sizeof(struct digest),
    FLAG_OPTIMISE = 1,
    FLAG_DENORMALS_ARE_ZERO = 2,
    FLAG_ROBUST = 64,
    IMAGE_SIZE = 64,
    HANDLE_SIZE = 8,
};

/* Reading past the end gives zeros and sets `failed`, so that callers check only once. */
struct reader {
    const unsigned char *next, *end;
    bool failed;
};

static uint64_t read_number(struct reader *reader, size_t size)
{
    uint64_t number = 0;
    reader->failed |= (size_t)(reader->end - reader->next) < size;
    if (!reader->failed) {
        memcpy(&number, reader->next, size);
        reader->next += size;
    }
    return number;
}

static const char *read_text(struct reader *reader)
{
    const char *text = (const char *)reader->next;
    while (read_number(reader, 1))
        continue;
    return text;
}

/* Reads a count and allocates that many records, each of which takes some of the bytes left. */
static void *read_array(struct reader *reader, uint32_t *count, size_t record_size)
{
    uint64_t wanted = read_number(reader, 4);
    bool fits = wanted <= (size_t)(reader->end - reader->next);
    void *records = fits ? calloc(wanted + 1, record_size) : NULL;
    reader->failed |= !records;
    *count = records ? wanted : 0;
    return records;
}

static void read_argument(struct reader *reader, struct argument_info *argument, size_t block_size)
{
    argument->name = read_text(reader);
    argument->type_name = read_text(reader);
    uint32_t kind = read_number(reader, 4);
    argument->kind = kind;
    argument->offset = read_number(reader, 4);
    argument->size = read_number(reader, 4);
    argument->address_qualifier = read_number(reader, 4);
    argument->access_qualifier = read_number(reader, 4);
    argument->type_qualifier = read_number(reader, 4);
    argument->image_type = read_number(reader, 4);
    argument->is_integer = read_number(reader, 4);

    uint32_t slot_size = kind == ARGUMENT_IMAGE ? IMAGE_SIZE : HANDLE_SIZE;
    reader->failed |= kind > ARGUMENT_SAMPLER ||
                      (kind != ARGUMENT_VALUE && argument->size != slot_size) ||
                      (argument->is_integer && argument->size > sizeof(uint64_t)) ||
                      (uint64_t)argument->offset + argument->size > block_size;
}

static void read_kernel(struct reader *reader, struct kernel_info *kernel)
{
    kernel->name = read_text(reader);
    kernel->attributes = read_text(reader);
    for (int axis = 0; axis < 3; axis++)
        kernel->required_size[axis] = read_number(reader, 4);
    kernel->local_bytes = read_number(reader, 8);
    kernel->private_bytes = read_number(reader, 8);
    kernel->prints = read_number(reader, 4);
    kernel->uniform_groups = read_number(reader, 4);
    kernel->arguments_size = read_number(reader, 4);
    kernel->arguments = read_array(reader, &kernel->argument_count, sizeof *kernel->arguments);
    for (uint32_t i = 0; i < kernel->argument_count && !reader->failed; i++)
        read_argument(reader, &kernel->arguments[i], kernel->arguments_size);
}

struct program_binary *binary_parse(const void *data, size_t size)
{
    const char *bytes = data;
    if (size < HEADER_SIZE || memcmp(bytes, SIGNATURE, SIGNATURE_SIZE) ||
        !digest_matches(bytes + SIGNATURE_SIZE, bytes + HEADER_SIZE, size - HEADER_SIZE))
        return NULL;
    struct program_binary *binary = malloc(sizeof *binary + size);
    if (!binary)
        return NULL;
    *binary = (struct program_binary){.references = 1, .size = size};
    binary->data = memcpy(binary + 1, bytes, size);
    memcpy(&binary->digest, bytes + SIGNATURE_SIZE, sizeof binary->digest);

    struct reader reader = {binary->data + HEADER_SIZE, binary->data + size, false};
    binary->options = read_text(&reader);
    binary->type = read_number(&reader, 4);
    uint32_t flags = read_number(&reader, 4);
    binary->optimise = flags & FLAG_OPTIMISE;
    binary->denormals_are_zero = flags & FLAG_DENORMALS_ARE_ZERO;
    binary->robust = flags & FLAG_ROBUST;
    binary->globals_size = read_number(&reader, 8);
    binary->kernels = read_array(&reader, &binary->kernel_count, sizeof *binary->kernels);
    for (uint32_t i = 0; i < binary->kernel_count && !reader.failed; i++)
        read_kernel(&reader, &binary->kernels[i]);
    if (!reader.failed)
        return binary;
    binary_release(binary);
    return NULL;
}

struct program_binary *binary_as_robust(const struct program_binary *binary)
{
    unsigned char *data = malloc(binary->size);
    if (!data)
        return NULL;
    memcpy(data, binary->data, binary->size);
    data[HEADER_SIZE + strlen(binary->options) + 1 + sizeof binary->type] |= FLAG_ROBUST;
    struct digest digest = digest_of(data + HEADER_SIZE, binary->size - HEADER_SIZE);
    memcpy(data + SIGNATURE_SIZE, &digest, sizeof digest);
    struct program_binary *robust = binary_parse(data, binary->size);
    free(data);
    return robust;
}

struct program_binary *binary_retain(struct program_binary *binary)
{
    atomic_fetch_add(&binary->references, 1);
    return binary;
}

void binary_release(struct program_binary *binary)
{
    if (!binary || atomic_fetch_sub(&binary->references, 1) > 1)
        return;
    for (uint32_t i = 0; i < binary->kernel_count; i++)
        free(binary->kernels[i].arguments);
    free(binary->kernels);
    free(binary);
}
