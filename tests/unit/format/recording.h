/* recording.h: makes recordings in memory for the tests of whatever reads them. */
#ifndef PI_TEST_RECORDING_H
#define PI_TEST_RECORDING_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

#include <cmocka.h>

#include "base/clock.h"
#include "base/hash.h"
#include "format/writer.h"

#define TEST_PID 100
#define TEST_START_NS (5 * PI_SECOND)

struct recording {
	int fd;
	struct pi_names *names;
	struct pi_writer *writer;
	uint64_t time_ns; /* of the next record */
};

static inline uint64_t random_below(uint64_t *state, uint64_t bound)
{
	return pi_hash_mix(++*state, 1) % bound;
}

static inline void add(struct recording *recording, struct pi_record record)
{
	record.time_ns = recording->time_ns;
	pi_writer_add(recording->writer, &record);
}

/* Begins with a session and the process TEST_PID. */
static inline struct recording begin_bare_recording(void)
{
	struct recording recording = { .fd = memfd_create("recording", MFD_CLOEXEC),
				       .names = pi_names_new(),
				       .time_ns = TEST_START_NS };

	recording.writer = pi_writer_new(recording.fd, recording.names);
	add(&recording,
	    (struct pi_record){ .type = PI_RECORD_SESSION,
				.session = { 1, "app --fast", "host", "6.1", "0.1", 2 } });
	add(&recording, (struct pi_record){ .type = PI_RECORD_PROCESS,
					    .pid = TEST_PID,
					    .process = { 1, "app", "app --fast" } });
	return recording;
}

/* The same with a cpu event of 1 ms. */
static inline struct recording begin_recording(void)
{
	struct recording recording = begin_bare_recording();

	add(&recording,
	    (struct pi_record){ .type = PI_RECORD_EVENT,
				.event = { .interval = PI_MS, .name = "cpu", .engine = "perf" } });
	return recording;
}

static inline void name_thread(struct recording *recording, uint32_t tid, const char *name)
{
	add(recording,
	    (struct pi_record){
		    .type = PI_RECORD_THREAD, .pid = TEST_PID, .tid = tid, .thread = { name } });
}

static inline uint32_t native_frame(struct recording *recording, const char *name, size_t length)
{
	struct pi_function function = { .name = pi_names_add_string(recording->names, name,
								    length) };

	return pi_names_add_frame(
		recording->names,
		(struct pi_frame){ .function = pi_names_add_function(recording->names, function) });
}

/* Moves the time on by 1 ms. */
static inline void add_sample(struct recording *recording, uint32_t tid,
			      struct pi_sample_record sample)
{
	add(recording,
	    (struct pi_record){
		    .type = PI_RECORD_SAMPLE, .pid = TEST_PID, .tid = tid, .sample = sample });
	recording->time_ns += PI_MS;
}

/* `stack` is names with spaces between them, root first. */
static inline void add_stack(struct recording *recording, uint32_t tid, const char *stack,
			     struct pi_sample_record sample)
{
	uint32_t frames[32];

	for (size_t length; *stack; stack += length + (stack[length] == ' ')) {
		length = strcspn(stack, " ");
		frames[sample.depth++] = native_frame(recording, stack, length);
	}
	sample.frames = frames;
	add_sample(recording, tid, sample);
}

/* Gives the file's size. */
static inline size_t flush(struct recording *recording)
{
	struct pi_err err;

	assert_int_equal(pi_writer_flush(recording->writer, &err), 0);
	return (size_t)lseek(recording->fd, 0, SEEK_CUR);
}

/* Gives the descriptor, at the start of the file, for the caller to close. */
static inline int end_recording(struct recording *recording)
{
	add(recording, (struct pi_record){ .type = PI_RECORD_END });
	flush(recording);
	pi_writer_free(recording->writer);
	pi_names_free(recording->names);
	lseek(recording->fd, 0, SEEK_SET);
	return recording->fd;
}

#endif
