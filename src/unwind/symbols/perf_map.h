/* perf_map.h: the file perf-PID.map, in which a JIT compiler names its code: "START SIZE NAME" on
 * each line, numbers in hex. Every byte of it is untrusted. Not thread-safe. */
#ifndef PI_UNWIND_SYMBOLS_PERF_MAP_H
#define PI_UNWIND_SYMBOLS_PERF_MAP_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "unwind/elf/elf.h"

/* Older lines than these are forgotten. Each takes 24 bytes, as the names stay in the file. */
#define PI_PERF_MAP_MAX_LINES (1U << 20)

/* The rest of a longer line is ignored. */
#define PI_PERF_MAP_MAX_LINE_BYTES 4096

struct pi_perf_map;

/* The file need not exist yet. It counts only if it is a regular file, not a link, and belongs to
 * `owner` or root. NULL when memory is out. */
struct pi_perf_map *pi_perf_map_new(const char *path, uid_t owner);

/* Accepts NULL. */
void pi_perf_map_free(struct pi_perf_map *map);

/* Reads the whole lines that were appended, or starts again if the file was rewritten or replaced.
 * A deleted file stays open. True if anything changed. */
bool pi_perf_map_refresh(struct pi_perf_map *map);

/* The last line whose range contains the address. The name is valid until the next call. */
bool pi_perf_map_find(struct pi_perf_map *map, uint64_t address, struct pi_symbol *symbol);

#endif
