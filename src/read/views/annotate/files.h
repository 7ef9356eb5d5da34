/* files.h: opening the files that a recording names, which may be anything by now. */
#ifndef PI_READ_VIEWS_ANNOTATE_FILES_H
#define PI_READ_VIEWS_ANNOTATE_FILES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

/* Returns a descriptor and when it was modified, since 1970, or -errno. Only a regular file will
 * do. */
int pi_open_regular(const char *path, uint64_t *modified_ns, struct pi_err *err);

/* Copies a line of a source file, cut to fit and without the spaces around it. Returns 0 or -errno,
 * also if the file was modified after `built_ns`. */
int pi_read_source_line(const char *path, uint32_t line, uint64_t built_ns, char *text, size_t size,
			struct pi_err *err);

#endif
