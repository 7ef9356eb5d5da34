/*
 * repeated_recording TIMES [STRETCH [DELAY]]: makes a large recording of the one on standard input.
 *
 * Its samples come so many times, one run after the other. All times are multiplied by STRETCH, and
 * the recording begins DELAY seconds later.
 */
#include <err.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/random.h"
#include "format/reader.h"
#include "format/writer.h"
#include "read/query/digest.h"

#define RECORDS_A_CHUNK 10000
#define RECORDS_A_SEGMENT 700000
/* Exact repeats would pack far better than any real recording. */
#define JITTER_NS 65536

static struct pi_writer *writer;
static struct pi_err error;
static uint64_t start_ns, stretch, written;

static void check(bool succeeded)
{
	if (!succeeded)
		errx(1, "%s", error.msg);
}

static void add(struct pi_record record, uint64_t later_ns)
{
	record.time_ns =
		start_ns + (PI_MAX(record.time_ns, start_ns) - start_ns + later_ns) * stretch;
	pi_writer_add(writer, &record);
	/* We write faster than a recorder, which would leave digests out by chance. */
	if (++written % RECORDS_A_SEGMENT == 0)
		pi_writer_finish_digests(writer, false);
	if (written % RECORDS_A_CHUNK == 0)
		check(pi_writer_flush(writer, &error) == 0);
}

static uint64_t argument(int argc, char **argv, int place, uint64_t otherwise)
{
	return place < argc ? strtoull(argv[place], NULL, 10) : otherwise;
}

int main(int argc, char **argv)
{
	static PI_VECTOR(struct pi_record) samples;
	struct pi_reader *reader = pi_reader_new(STDIN_FILENO);
	uint64_t times = argument(argc, argv, 1, 1);
	struct pi_entry entry;

	stretch = argument(argc, argv, 2, 1);
	writer = pi_writer_new(STDOUT_FILENO, pi_reader_names(reader));
	pi_writer_make_digests(writer, pi_make_digest);
	while (pi_reader_next(reader, &entry, &error) > 0 && entry.record.type != PI_RECORD_END) {
		struct pi_record *record = &entry.record;

		if (record->type == PI_RECORD_SESSION) {
			start_ns = record->time_ns;
			record->session.realtime_ns += argument(argc, argv, 3, 0) * PI_SECOND;
		}
		add(*record, 0);
		if (record->type == PI_RECORD_SAMPLE) {
			size_t size = record->sample.depth * sizeof(uint32_t);
			record->sample.frames = memcpy(
				malloc(size + 1), record->sample.frames ?: &(uint32_t){ 0 }, size);
			check(pi_vector_push(&samples, *record));
		}
	}
	check(entry.record.type == PI_RECORD_END);

	uint64_t duration_ns = entry.record.time_ns - start_ns, seed = 1;
	for (uint64_t run = 1; run < times; run++)
		for (size_t i = 0; i < samples.count; i++)
			add(samples.items[i], run * duration_ns - pi_random(&seed) % JITTER_NS);
	pi_writer_finish_digests(writer, false);
	add(entry.record, (times - 1) * duration_ns);
	check(pi_writer_flush(writer, &error) == 0);
	pi_writer_free(writer);
	pi_reader_free(reader);
	return 0;
}
