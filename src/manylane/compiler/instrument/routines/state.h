/* The state that the routines of a checked kernel share. library.py joins their files into one.
 *
 * One thread runs a whole launch, group after group, so nothing here needs a lock, and one clock
 * orders all that happens. It ticks at each group, barrier and atomic operation. */

#pragma OPENCL EXTENSION __cl_clang_variadic_functions : enable

void *calloc(ulong count, ulong size);
void free(void *memory);
void *mmap(void *place, ulong size, int protection, int flags, int file, long offset);
int madvise(void *memory, ulong size, int advice);
int munmap(void *memory, ulong size);
void *fopen(constant char *path, constant char *mode);
int fprintf(void *file, constant char *format, ...);
int fclose(void *file);

#define COLD __attribute__((noinline, cold))
#define MOST_ITEMS 4096
#define ITEM_BITS 12
#define SITE_BITS 19

/* runtime/core/check.h has the other side of these. */
enum { READ_ONLY = 1, WRITE_ONLY = 2, MAPPED_TO_READ = 4, MAPPED_TO_WRITE = 8, FOREIGN = 16 };

typedef struct {
    uchar *storage, *start;
    ulong storage_size, size;
    uchar *initialised;
    ulong flags;
} Entry;

typedef struct {
    constant char *findings;
    ulong is_open;
    struct State *state;
    ulong dimensions, global_size[3], local_size[3], offset[3];
    Entry entries[];
} Table;

/* sites.py has the other side of these. */
enum { ATOMIC = 1, WRITES = 2, ACQUIRES = 4 };
enum { LOCAL, GLOBAL, UNSHARED };

typedef struct {
    constant char *text; /* members of a JSON object */
    ulong rivals;        /* a bit for each site, modulo 64, that a race was reported with */
    uint number, reported;
    uint flags, size, align;
    uint lanes, lane_size; /* the elements of a vector that count; all if the size is 0 */
} Site;

/* An access, as its clock, work-item and site, and whether it is atomic; 0 for none. */
typedef ulong Stamp;

/* The accesses that the next one to a few bytes may race with. */
typedef struct {
    Stamp write, atomic, first_read, last_read;
} Cell;

typedef struct Object {
    Entry at;
    constant char *text;
    struct Object *next;
    Cell *cells; /* for the whole storage; null until the first access */
    uint space, granule_bits, is_shared;
    uint group_start; /* when the marks of local memory were last cleared */
    ulong mapped_size;
} Object;

/* What the work-items of a group must agree on at a barrier. */
typedef struct {
    Site *barrier, *copy;
    ulong copies; /* a hash of the asynchronous copies so far */
    uint item;
} Arrival;

typedef struct {
    uint fenced[2]; /* the clock at the last barrier for each space */
    uint acquired;  /* the clock at the last atomic read that all members know of */
    uint acquiring; /* the same, of any member */
} Team;

typedef struct State {
    Table *table;
    uint clock, group_start, lanes, items;
    ulong group, group_count, most_items;
    Team team, sub_groups[MOST_ITEMS / 4];

    uint phase, arrived, leaver, is_split;
    Arrival first;

    /* By group; and the clock that each work-item has published, with its group's after them. */
    uint *group_starts, *released;
    Object *objects, nowhere, anywhere;
    ulong spare_size;
    uchar *spare;
} State;

typedef struct {
    State *state;
    Object *variables;
    Site *unawaited;
    Arrival own;
    uint phase, acquired, fences;
    uint is_copying; /* within an asynchronous copy, which reads and writes scalars in turn */
    uchar *carried;  /* the marks of the scalar that it has just read, or null if all are set */
} Item;

_Static_assert(sizeof(Item) <= 128 && sizeof(Object) <= 128, "checks.py reserves this much");
