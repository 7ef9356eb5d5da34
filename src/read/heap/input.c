#include "read/heap/input.h"

#include <fcntl.h>
#include <zlib.h>

/* Small enough to be still in the processor's cache when it is parsed. */
#define READ_SIZE (128u << 10)

int pi_heap_input_open(struct pi_heap_input *input, int fd, struct pi_err *err)
{
	*input = (struct pi_heap_input){ 0 };
	if (lseek(fd, 0, SEEK_SET) < 0)
		return pi_fail(err, errno,
			       "a dump is read twice, so it must be a file, not a pipe");

	int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	if (copy < 0)
		return pi_fail(err, errno, "%m");
	input->file = gzdopen(copy, "rb");
	if (!input->file)
		close(copy);
	input->buffer = input->at = input->end =
		malloc(PI_HEAP_INPUT_MOST + READ_SIZE + sizeof(uint64_t));
	return input->file && input->buffer ? 0 : pi_fail(err, ENOMEM, "out of memory");
}

void pi_heap_input_close(struct pi_heap_input *input)
{
	if (input->file)
		gzclose(input->file);
	free(input->buffer);
	*input = (struct pi_heap_input){ 0 };
}

bool pi_heap_input_fill(struct pi_heap_input *input, size_t size)
{
	size_t have = (size_t)(input->end - input->at);
	int got = 0;

	input->at = memmove(input->buffer, input->at, have);
	while (have < size && (got = gzread(input->file, input->at + have, READ_SIZE)) > 0) {
		have += (size_t)got;
		input->end_offset += (size_t)got;
	}
	input->end = input->at + have;
	return have >= size;
}

const uint8_t *pi_heap_input_fail(struct pi_heap_input *input, size_t size)
{
	input->failed = true;
	input->at = input->end;
	return memset(input->buffer, 0, size);
}
