/* input.h: the big-endian bytes of a file, packed with gzip or not, through a small buffer. A read
 * past the end gives zeros and sets `failed`, so a parser checks once after a run of reads. */
#ifndef PI_READ_HEAP_INPUT_H
#define PI_READ_HEAP_INPUT_H

#include <endian.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "base/error.h"
#include "base/util.h"

#define PI_HEAP_INPUT_MOST (1u << 20)

struct pi_heap_input {
	struct gzFile_s *file;
	uint8_t *buffer, *at, *end;
	uint64_t end_offset;
	bool failed;
};

/* Reads from the start of `fd`, which it borrows. Close it in any case. */
PI_MUST_CHECK int pi_heap_input_open(struct pi_heap_input *input, int fd, struct pi_err *err);
void pi_heap_input_close(struct pi_heap_input *input);

/* Tries to have `size` bytes, at most PI_HEAP_INPUT_MOST, in the buffer. */
bool pi_heap_input_fill(struct pi_heap_input *input, size_t size);
const uint8_t *pi_heap_input_fail(struct pi_heap_input *input, size_t size);

/* Valid until the next call. */
static inline const uint8_t *pi_heap_input_take(struct pi_heap_input *input, size_t size)
{
	if ((size_t)(input->end - input->at) < size && !pi_heap_input_fill(input, size))
		return pi_heap_input_fail(input, size);
	input->at += size;
	return input->at - size;
}

static inline void pi_heap_input_skip(struct pi_heap_input *input, uint64_t size)
{
	while (size > (size_t)(input->end - input->at)) {
		size -= (size_t)(input->end - input->at);
		input->at = input->end;
		if (!pi_heap_input_fill(input, 1)) {
			input->failed = true;
			return;
		}
	}
	input->at += size;
}

static inline uint64_t pi_heap_input_offset(const struct pi_heap_input *input)
{
	return input->end_offset - (uint64_t)(input->end - input->at);
}

/* Of 1 to 8 bytes. It touches 8, which an input's buffer allows. */
static inline uint64_t pi_big_endian(const uint8_t *bytes, size_t size)
{
	uint64_t value;

	memcpy(&value, bytes, sizeof(value));
	return be64toh(value) >> (64 - 8 * size);
}

static inline uint64_t pi_heap_input_number(struct pi_heap_input *input, size_t size)
{
	return pi_big_endian(pi_heap_input_take(input, size), size);
}

#endif
