/* files.h: the files that a command uses. A cgroup pays only for the pages that it brings into the
 * page cache, so these must leave it before each run. A zeroed set is empty. */
#ifndef PI_MEASURE_RMSS_FILES_H
#define PI_MEASURE_RMSS_FILES_H

#include <limits.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/map.h"
#include "base/util.h"
#include "base/vector.h"

#define PI_MAX_FILES 1000000

struct pi_files {
	PI_VECTOR(char *) paths;
	struct pi_map known; /* by device and inode */
};

/* What other processes have mapped, and what lives in memory, cannot be evicted. */
struct pi_residue {
	uint64_t bytes;
	const char *largest; /* the path with the most; NULL if there are no bytes */
};

/* Adds a regular file, and ignores anything else. */
void pi_files_add(struct pi_files *files, const char *path);

/* Adds a file, or all files under a folder. */
PI_MUST_CHECK int pi_files_add_tree(struct pi_files *files, const char *path, struct pi_err *err);

/* Adds the program, and the files that its arguments name, also as in --in=FILE or A.jar:B.jar. */
void pi_files_add_command(struct pi_files *files, char *const argv[]);

/* Adds what the process has open or mapped. */
void pi_files_add_process(struct pi_files *files, pid_t pid);

struct pi_residue pi_files_evict(const struct pi_files *files);

void pi_files_clear(struct pi_files *files);

#endif
