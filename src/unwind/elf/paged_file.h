/* paged_file.h: a file as memory, read a page at a time when first used. Unlike a mapping it cannot
 * raise SIGBUS, and bytes once seen do not change. Not thread-safe. */
#ifndef PI_UNWIND_ELF_PAGED_FILE_H
#define PI_UNWIND_ELF_PAGED_FILE_H

#include <stdbool.h>
#include <stdint.h>

#include "base/cursor.h"
#include "base/error.h"
#include "base/util.h"

#define PI_FILE_PAGE 4096

struct pi_paged_file {
	int fd; /* negative for an image in memory */
	uint8_t *bytes;
	uint64_t size;
	uint8_t *present; /* a flag for each page; NULL for an image */
	size_t held;	  /* bytes in memory */
	uint64_t modified;
	struct {
		uint64_t offset;
		size_t size;
		uint8_t bytes[32];
	} signature;
};

/* Takes over `fd`, also on failure. Close the file in either case. */
PI_MUST_CHECK int pi_paged_file_open(struct pi_paged_file *file, int fd, struct pi_err *err);

/* Takes over `image`, which came from malloc. */
void pi_paged_file_from_image(struct pi_paged_file *file, void *image, size_t size);

void pi_paged_file_close(struct pi_paged_file *file);

/* Reads fail once the file has been modified, so that two versions are never mixed. This names
 * bytes that identify its content: while they and the size stay, it was merely touched. */
void pi_paged_file_set_signature(struct pi_paged_file *file, uint64_t offset, size_t size);

/* Copies bytes out without keeping them: for one pass over a large table. */
bool pi_paged_file_read(struct pi_paged_file *file, uint64_t offset, void *buffer, size_t size);

/* The slow half of pi_paged_file_view(). */
const void *pi_paged_file_load(struct pi_paged_file *file, uint64_t offset, uint64_t size);

/* The bytes, in no particular alignment and valid until the next trim, or NULL. */
static inline const void *pi_paged_file_view(struct pi_paged_file *file, uint64_t offset,
					     uint64_t size)
{
	if (offset >= file->size || size > file->size - offset)
		return NULL;
	if (!file->present ||
	    (offset % PI_FILE_PAGE + size <= PI_FILE_PAGE && file->present[offset / PI_FILE_PAGE]))
		return file->bytes + offset;
	return pi_paged_file_load(file, offset, size);
}

/* The bytes as a cursor, which has failed if they cannot be read. */
static inline struct pi_cursor pi_paged_file_cursor(struct pi_paged_file *file, uint64_t offset,
						    uint64_t size)
{
	const void *bytes = pi_paged_file_view(file, offset, size);

	return bytes ? pi_cursor(bytes, size) : (struct pi_cursor){ .failed = true };
}

/* The string at `offset`, valid until the next trim. NULL unless it ends within `limit` bytes. */
const char *pi_paged_file_string(struct pi_paged_file *file, uint64_t offset, uint64_t limit);

/* Gives back the pages. An image stays. */
void pi_paged_file_trim(struct pi_paged_file *file);

#endif
