#include "recording.h"

#include "format/chunk_writer.h"
#include "format/reader.h"

#define SEGMENTS 3
#define CHUNKS 2 /* in each segment, with one sample each */
#define SAMPLES (SEGMENTS * CHUNKS)

struct file {
	uint8_t bytes[2048];
	size_t size;
	size_t ends[SAMPLES]; /* of each sample's chunk */
};

struct outcome {
	int rc;
	struct pi_err err;
	struct pi_file_health health;
	unsigned samples;  /* a bit for each */
	unsigned nameless; /* samples that came before their event or their thread's name */
	unsigned records;
};

static struct file make_file(void)
{
	struct recording recording = begin_recording();
	struct file file;

	name_thread(&recording, 1, "main");
	for (int i = 0; i < SAMPLES; i++) {
		if (i > 0 && i % CHUNKS == 0)
			pi_writer_switch_names(recording.writer, recording.names);
		add_stack(&recording, 1, "main work",
			  (struct pi_sample_record){ .weight = 1 << i });
		file.ends[i] = flush(&recording);
	}

	PI_CLEANUP(pi_close) int fd = end_recording(&recording);
	file.size = (size_t)read(fd, file.bytes, sizeof(file.bytes));
	return file;
}

static struct outcome read_all(int fd)
{
	PI_CLEANUP(pi_reader_free) struct pi_reader *reader = pi_reader_new(fd);
	struct outcome outcome = { 0 };
	bool has_event = false, has_name = false;
	struct pi_entry entry;

	lseek(fd, 0, SEEK_SET);
	while ((outcome.rc = pi_reader_next(reader, &entry, &outcome.err)) > 0) {
		has_event |= entry.record.type == PI_RECORD_EVENT;
		has_name |= entry.record.type == PI_RECORD_THREAD;
		outcome.records++;
		if (entry.record.type == PI_RECORD_SAMPLE) {
			outcome.samples |= entry.record.sample.weight;
			outcome.nameless += !has_event || !has_name;
		}
	}
	outcome.health = *pi_reader_health(reader);
	return outcome;
}

static struct outcome read_joined(const void *head, size_t head_size, const void *tail,
				  size_t tail_size)
{
	PI_CLEANUP(pi_close) int fd = memfd_create("recording", MFD_CLOEXEC);

	assert_int_equal(write(fd, head, head_size), head_size);
	assert_int_equal(write(fd, tail, tail_size), tail_size);
	return read_all(fd);
}

static struct outcome read_bytes(const void *bytes, size_t size)
{
	return read_joined(bytes, size, "", 0);
}

static unsigned samples_before(const struct file *file, size_t offset)
{
	unsigned count = 0;

	while (count < SAMPLES && file->ends[count] <= offset)
		count++;
	return count;
}

static void an_intact_file_gives_no_record_twice(void **state)
{
	struct file file = make_file();
	struct outcome outcome = read_bytes(file.bytes, file.size);

	assert_true(outcome.health.complete);
	assert_int_equal(outcome.health.segments, SEGMENTS);
	assert_int_equal(outcome.health.bytes, file.size);
	assert_int_equal(outcome.records, 4 + SAMPLES + 1);
}

static void a_cut_anywhere_keeps_every_whole_chunk(void **state)
{
	struct file file = make_file();

	for (size_t size = 1; size < file.size; size++) {
		struct outcome outcome = read_bytes(file.bytes, size);
		assert_int_equal(outcome.samples, (1u << samples_before(&file, size)) - 1);
		assert_false(outcome.health.complete);
		assert_int_equal(outcome.health.warning_count, 1);
		assert_int_equal(outcome.rc, size < file.ends[0] ? -EBADMSG : 0);
		assert_true(outcome.rc == 0 || strstr(outcome.err.msg, "cut short"));
	}
}

static void a_bad_byte_anywhere_costs_only_the_rest_of_its_segment(void **state)
{
	struct file file = make_file();

	for (size_t at = 0; at < file.size; at++) {
		unsigned first = samples_before(&file, at),
			 end = PI_MIN((first / CHUNKS + 1) * CHUNKS, SAMPLES);
		file.bytes[at] ^= 1 << at % 8;
		struct outcome outcome = read_bytes(file.bytes, file.size);
		file.bytes[at] ^= 1 << at % 8;

		assert_int_equal(outcome.rc, 0);
		assert_int_equal(outcome.samples,
				 (1u << SAMPLES) - 1 - ((1u << end) - (1u << first)));
		assert_int_equal(outcome.nameless, 0);
		assert_false(outcome.health.complete);
	}
}

static void a_missing_segment_is_noticed(void **state)
{
	struct file file = make_file();
	size_t third = file.ends[2 * CHUNKS - 1];
	struct outcome outcome = read_joined(file.bytes, file.ends[CHUNKS - 1], file.bytes + third,
					     file.size - third);

	assert_int_equal(outcome.samples, 0x33);
	assert_non_null(strstr(outcome.health.warnings[0], "a part is missing"));

	outcome = read_bytes(file.bytes + third, file.size - third);
	assert_int_equal(outcome.samples, 0x30);
	assert_int_equal(outcome.nameless, 0);
	assert_false(outcome.health.complete);
}

static void joined_recordings_are_complete_if_each_is(void **state)
{
	struct file file = make_file();

	assert_true(read_joined(file.bytes, file.size, file.bytes, file.size).health.complete);
	assert_false(read_joined(file.bytes, file.ends[0], file.bytes, file.size).health.complete);
}

static void what_cannot_be_read_is_named(void **state)
{
	struct file file = make_file();

	assert_string_equal(read_bytes("", 0).err.msg, "the file is empty");
	assert_string_equal(read_bytes("hello", 5).err.msg,
			    "does not begin as a pinspect recording");
	assert_non_null(strstr(read_bytes("PERFILE2 and more", 17).err.msg, "a file of perf"));

	file.bytes[offsetof(struct pi_segment_header, version)] = 2;
	assert_string_equal(read_bytes(file.bytes, file.ends[1]).err.msg,
			    "has format version 2 at byte 0, but this pinspect reads version 1: "
			    "use a newer one");
}

#define PUT(writer, which, text) \
	pi_put_bytes(&(writer)->columns, PI_COLUMN_##which, text, sizeof(text) - 1)

/* Puts a record, with the given body, in the thread that forge() begins. */
static void put_record(struct pi_chunk_writer *writer, unsigned type, unsigned flags,
		       const char *body)
{
	pi_put_number(&writer->columns, PI_COLUMN_RECORDS, type << PI_HEAD_SHIFT | flags);
	pi_put_number(&writer->columns, PI_COLUMN_RECORDS, strlen(body));
	pi_put_bytes(&writer->columns, PI_COLUMN_RECORDS, body, strlen(body));
	PUT(writer, THREADS, "\1");
	PUT(writer, TIMES, "\0");
}

/* Begins a chunk with a record of a later release, whose stack is one nameless frame twice. */
static struct pi_chunk_writer forge(void)
{
	struct pi_chunk_writer writer = { .fd = memfd_create("recording", MFD_CLOEXEC) };

	put_record(&writer, 99, PI_HEAD_STACK, "news");
	writer.columns.column[PI_COLUMN_THREADS].items[0] = 0;
	PUT(&writer, IDS, "\1\1\0");
	PUT(&writer, KEPT, "\0");
	PUT(&writer, RUNS, "\0\0\0");
	PUT(&writer, STEPS, "\1\1\0");
	PUT(&writer, CALLEES, "\0\1");
	PUT(&writer, ORDINALS, "\1");
	PUT(&writer, POSITIONS, "\0");
	PUT(&writer, TAGS, "\0\0\0\0\0");
	return writer;
}

static void put_recursion(struct pi_chunk_writer *writer, const char *body, uint32_t kept,
			  uint32_t pushed)
{
	put_record(writer, PI_RECORD_SAMPLE, PI_HEAD_STACK, body);
	pi_put_number(&writer->columns, PI_COLUMN_KEPT, kept);
	pi_put_number(&writer->columns, PI_COLUMN_RUNS, pushed);
	PUT(writer, STEPS, "\0");
}

static int finish_forgery(struct pi_chunk_writer *writer)
{
	struct pi_err err;
	int fd = writer->fd;

	put_record(writer, PI_RECORD_END, 0, "");
	assert_int_equal(pi_chunk_write(writer, &err), 0);
	pi_chunk_writer_clear(writer);
	lseek(fd, 0, SEEK_SET);
	return fd;
}

static void later_record_types_and_fields_are_skipped(void **state)
{
	struct pi_chunk_writer writer = forge();
	struct pi_entry entry;
	struct pi_err err;

	put_recursion(&writer, "\7\1\1\1\1\1and more", 2, 1);

	PI_CLEANUP(pi_close) int fd = finish_forgery(&writer);
	PI_CLEANUP(pi_reader_free) struct pi_reader *reader = pi_reader_new(fd);
	assert_int_equal(pi_reader_next(reader, &entry, &err), 1);
	assert_int_equal(entry.record.sample.weight, 7);
	assert_int_equal(entry.record.sample.depth, 3);
	assert_int_equal(entry.kept, 0);

	struct outcome outcome = read_all(fd);
	assert_true(outcome.health.complete);
	assert_int_equal(outcome.health.unknown_records, 1);
}

static void a_stack_that_its_chunk_does_not_pay_for_is_refused(void **state)
{
	struct pi_chunk_writer writer = forge();

	put_recursion(&writer, "\1", 0, 100);
	put_recursion(&writer, "\2", 0, PI_MAX_DEPTH);

	PI_CLEANUP(pi_close) int fd = finish_forgery(&writer);
	struct outcome outcome = read_all(fd);
	assert_int_equal(outcome.samples, 1);
	assert_string_equal(outcome.health.warnings[0],
			    "damaged in the chunk at byte 20 (bad record)");
}

static void code_that_claims_more_than_its_record_has_is_refused(void **state)
{
	struct pi_chunk_writer writer = forge();

	put_recursion(&writer, "\1", 0, 1);
	put_record(&writer, PI_RECORD_CODE, 0, "\1\76\1\5four");

	PI_CLEANUP(pi_close) int fd = finish_forgery(&writer);
	assert_non_null(strstr(read_all(fd).health.warnings[0], "bad record"));
}

static void a_chunk_that_unpacks_too_far_is_refused_unread(void **state)
{
	struct pi_segment_header segment = { PI_MAGIC, PI_FORMAT_VERSION, 0 };
	struct pi_chunk_header chunk = { .stored_size = 100,
					 .raw_size = 100 * PI_WORK_PER_BYTE + 1 };

	assert_string_equal(read_joined(&segment, sizeof(segment), &chunk, sizeof(chunk)).err.msg,
			    "damaged in the chunk at byte 20 (impossible size)");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_intact_file_gives_no_record_twice),
		cmocka_unit_test(a_cut_anywhere_keeps_every_whole_chunk),
		cmocka_unit_test(a_bad_byte_anywhere_costs_only_the_rest_of_its_segment),
		cmocka_unit_test(a_missing_segment_is_noticed),
		cmocka_unit_test(joined_recordings_are_complete_if_each_is),
		cmocka_unit_test(what_cannot_be_read_is_named),
		cmocka_unit_test(later_record_types_and_fields_are_skipped),
		cmocka_unit_test(a_stack_that_its_chunk_does_not_pay_for_is_refused),
		cmocka_unit_test(code_that_claims_more_than_its_record_has_is_refused),
		cmocka_unit_test(a_chunk_that_unpacks_too_far_is_refused_unread),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
