/*
 * Writes what a fleet's recorders would: FOLDER/HOST/N.data, a file a minute. Each sample is drawn
 * from those of SOURCE, which is a recording or collapsed stacks.
 *
 * simulated_hosts [-x] SOURCE FOLDER PREFIX HOSTS START_SECONDS MINUTES HERTZ
 *
 * -x adds to each file a second process, lost samples, a note, and a thread that sleeps throughout.
 */
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/random.h"
#include "base/vector.h"
#include "format/reader.h"
#include "format/writer.h"
#include "read/interchange/import.h"

#define MINUTE (60 * PI_SECOND)
#define BOOTED (1000 * PI_SECOND)
#define THREADS 4

struct drawn {
	size_t first;
	uint32_t depth;
	uint8_t status;
};

static PI_VECTOR(struct drawn) pool;
static PI_VECTOR(uint32_t) frames;
static const struct pi_names *names;
static struct pi_err err;
static bool with_extras;
static uint64_t hertz;

static void check(bool succeeded)
{
	if (succeeded)
		return;
	fprintf(stderr, "simulated_hosts: %s\n", *err.msg ? err.msg : strerror(errno));
	exit(1);
}

static int open_as_recording(const char *path)
{
	int fd = open(path, O_RDONLY);
	struct pi_head head;

	check(fd >= 0 && pi_head_read(&head, fd, &err) == 0);
	if (pi_is_foreign(&head)) {
		int copy = memfd_create("imported", 0);
		check(pi_import(fd, &head, NULL, copy, &err) == 0);
		fd = copy;
	}
	lseek(fd, 0, SEEK_SET);
	return fd;
}

static void fill_pool(const char *path)
{
	struct pi_reader *reader = pi_reader_new(open_as_recording(path));
	struct pi_entry entry;

	while (pi_reader_next(reader, &entry, &err) > 0) {
		const struct pi_sample_record *sample = &entry.record.sample;
		if (entry.record.type != PI_RECORD_SAMPLE)
			continue;
		for (uint32_t i = 0; i < sample->weight; i++)
			check(pi_vector_push(&pool, (struct drawn){ frames.count, sample->depth,
								    sample->status }));
		for (uint32_t i = 0; i < sample->depth; i++)
			check(pi_vector_push(&frames, sample->frames[i]));
	}
	check(pool.count > 0);
	names = pi_reader_names(reader);
}

static struct pi_record draw_sample(uint64_t *state, uint64_t time_ns, uint32_t pid)
{
	const struct drawn *drawn = &pool.items[pi_random(state) % pool.count];

	return (struct pi_record){ .type = PI_RECORD_SAMPLE,
				   .time_ns = time_ns,
				   .pid = pid,
				   .tid = pid + (uint32_t)(pi_random(state) % THREADS),
				   .sample = { .weight = 1,
					       .status = drawn->status,
					       .depth = drawn->depth,
					       .frames = frames.items + drawn->first } };
}

#define ADD(...) pi_writer_add(writer, &(struct pi_record){ .time_ns = now, __VA_ARGS__ })

static void add_extras(struct pi_writer *writer, uint64_t *state, uint64_t now)
{
	struct pi_record helper = draw_sample(state, now, 200),
			 sleeper = draw_sample(state, now, 100);

	ADD(.type = PI_RECORD_PROCESS, .pid = 200, .process.name = "helper");
	ADD(.type = PI_RECORD_EVENT, .event = { 1, PI_UNIT_WALL_NS, 0, PI_SECOND, "wall", "proc" });
	ADD(.type = PI_RECORD_LOST, .lost.weight = 3);
	ADD(.type = PI_RECORD_NOTE, .note.text = "This host is simulated.");
	helper.sample.weight = 5;
	pi_writer_add(writer, &helper);
	sleeper.sample.event = 1;
	sleeper.sample.weight = 60;
	sleeper.sample.state = PI_STATE_SLEEPING;
	pi_writer_add(writer, &sleeper);
}

static void write_file(int fd, const char *host, uint64_t realtime_ns, uint64_t now)
{
	struct pi_writer *writer = pi_writer_new(fd, names);
	uint64_t state = pi_hash_bytes(host, strlen(host), realtime_ns);
	uint64_t interval = PI_SECOND / hertz, end = now + MINUTE;

	ADD(.type = PI_RECORD_SESSION, .session = { realtime_ns, "server", host, "6.1", "1" });
	ADD(.type = PI_RECORD_EVENT, .event = { 0, PI_UNIT_CPU_NS, 0, interval, "cpu", "perf" });
	ADD(.type = PI_RECORD_PROCESS, .pid = 100, .process.name = "server");
	for (uint64_t i = 0; i < 60 * hertz; i++, now += interval) {
		struct pi_record sample = draw_sample(&state, now, 100);
		pi_writer_add(writer, &sample);
		if ((i + 1) % hertz == 0) {
			ADD(.type = PI_RECORD_USAGE, .pid = 100, .usage.cpu_ns = PI_SECOND);
			check(pi_writer_flush(writer, &err) == 0);
		}
	}
	if (with_extras)
		add_extras(writer, &state, end - PI_SECOND / 2);
	now = end;
	ADD(.type = PI_RECORD_END, .end.wait_status = -1);
	check(pi_writer_flush(writer, &err) == 0);
	pi_writer_free(writer);
}

int main(int argc, char **argv)
{
	with_extras = argc > 1 && strcmp(argv[1], "-x") == 0;
	if (argc != 8 + with_extras)
		return 2;
	argv += with_extras;
	fill_pool(argv[1]);
	hertz = strtoull(argv[7], NULL, 10);

	uint64_t start_s = strtoull(argv[5], NULL, 10);
	for (uint64_t number = 1; number <= strtoull(argv[4], NULL, 10); number++) {
		char host[NAME_MAX], path[PATH_MAX];
		snprintf(host, sizeof(host), "%s%ju", argv[3], (uintmax_t)number);
		snprintf(path, sizeof(path), "%s/%s", argv[2], host);
		check(mkdir(path, 0777) == 0 || errno == EEXIST);
		for (uint64_t minute = 0; minute < strtoull(argv[6], NULL, 10); minute++) {
			uint64_t second = start_s + 60 * minute;
			snprintf(path, sizeof(path), "%s/%s/%ju.data", argv[2], host,
				 (uintmax_t)second);
			int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0666);
			check(fd >= 0);
			write_file(fd, host, second * PI_SECOND, BOOTED + minute * MINUTE);
			close(fd);
		}
	}
	return 0;
}
