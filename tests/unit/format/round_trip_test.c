#include "recording.h"

#include <fcntl.h>
#include <stdio.h>

#include "base/text.h"
#include "format/fields.h"
#include "format/layout.h"
#include "format/reader.h"

static struct pi_entry next_of_type(struct pi_reader *reader, enum pi_record_type type)
{
	struct pi_entry entry;
	struct pi_err err;

	do
		assert_int_equal(pi_reader_next(reader, &entry, &err), 1);
	while (entry.record.type != type);
	return entry;
}

static void assert_ends_whole(struct pi_reader *reader)
{
	struct pi_entry entry;
	struct pi_err err;

	next_of_type(reader, PI_RECORD_END);
	assert_int_equal(pi_reader_next(reader, &entry, &err), 0);
	assert_true(pi_reader_health(reader)->complete);
}

static void assert_same_bytes(struct pi_record_bytes got, struct pi_record_bytes expected)
{
	assert_int_equal(got.size, expected.size);
	assert_memory_equal(got.bytes, expected.bytes, got.size);
}

static void every_field_of_every_record_comes_back(void **state)
{
	static const uint8_t zeros[PI_MAX_HOOK_DATA];
	const struct pi_record records[] = {
		{ PI_RECORD_SESSION, 7, .session = { UINT64_MAX, "a b", "", "6.1", "", 4096 } },
		{ PI_RECORD_EVENT, 0,
		  .event = { 15, PI_UNIT_COUNT, 1, 1000, "page-faults", "perf",
			     .traits = UINT32_MAX } },
		{ PI_RECORD_PROCESS, UINT64_MAX, UINT32_MAX,
		  .process = { 1, "java", "java -jar é" } },
		{ PI_RECORD_THREAD, 3, UINT32_MAX, UINT32_MAX, .thread = { "" } },
		{ PI_RECORD_SAMPLE, 9, 1, 2,
		  .sample = { 15, UINT32_MAX, PI_STACK_BROKEN, PI_STATE_DISK, .code = UINT32_MAX,
			      .offset = 300 } },
		{ PI_RECORD_LOST, 8, 1, 2, .lost = { 15, 128 } },
		{ PI_RECORD_USAGE, 8, .usage = { 0 } },
		{ PI_RECORD_COST, 8, .cost = { 0, 0, 1 << 14 } },
		{ PI_RECORD_NOTE, 8, .note = { "two\nlines" } },
		{ PI_RECORD_SWITCH, 8, 1, 2, .context_switch = { 3, PI_STATE_RUNNABLE } },
		{ PI_RECORD_INTERRUPT, 8, 1, 2, .interrupt = { 900, 3, PI_INTERRUPT_SOFT } },
		{ PI_RECORD_TIMES, 8, 1, 2, .times = { 1, 2, 3, 4 } },
		{ PI_RECORD_HOOK, 8, 1, 2, .hook = { 255, 0, INT32_MIN, -1 } },
		{ PI_RECORD_HOOK, 8, 1, 2, .hook = { 2, PI_HOOK_DATA } },
		{ PI_RECORD_HOOK, 8, 1, 2,
		  .hook = { 2, PI_HOOK_DATA, .data = { zeros, sizeof(zeros) } } },
		{ PI_RECORD_HOOK, 8, 1, 2,
		  .hook = { 2, 15, 1, 0, { (const uint8_t *)"a\0\xff", 4 }, UINT64_MAX, 5, 6 } },
		{ PI_RECORD_SYSCALL, 8, 1, 2, .syscall = { 0, "read" } },
		{ PI_RECORD_SYSCALL_RETURN, 8, 1, 2, .syscall_return = { 9, EINTR, UINT64_MAX } },
		{ PI_RECORD_PAGE_FAULT, 8, 1, 2, .page_fault = { 4096, UINT64_MAX } },
		{ PI_RECORD_MAPPING, 8, 1, .mapping = { 1, 2, 3, "/lib/a b.so" } },
		{ PI_RECORD_CODE, 8, 1, .code = { 1, 62, UINT64_MAX, { zeros, sizeof(zeros) } } },
		{ PI_RECORD_END, 10, .end = { -1 } },
	};
	PI_CLEANUP(pi_close) int fd = memfd_create("recording", MFD_CLOEXEC);
	struct pi_writer *writer = pi_writer_new(fd, NULL);
	struct pi_err err;

	for (size_t i = 0; i < PI_COUNT(records); i++)
		pi_writer_add(writer, &records[i]);
	assert_int_equal(pi_writer_flush(writer, &err), 0);
	pi_writer_free(writer);
	lseek(fd, 0, SEEK_SET);

	PI_CLEANUP(pi_reader_free) struct pi_reader *reader = pi_reader_new(fd);
	for (const struct pi_record *record = records; record < records + PI_COUNT(records);
	     record++) {
		const struct pi_record_layout *layout = pi_record_layout(record->type);
		struct pi_record got = next_of_type(reader, record->type).record;
		assert_int_equal(got.time_ns, record->time_ns);
		assert_int_equal(got.pid, record->pid);
		assert_int_equal(got.tid, record->tid);
		for (const struct pi_field *field = layout->fields;
		     field < layout->fields + layout->count; field++) {
			if (field->type == PI_FIELD_TEXT)
				assert_string_equal(pi_field_text(&got, field),
						    pi_field_text(record, field));
			else if (field->type == PI_FIELD_BYTES)
				assert_same_bytes(pi_field_bytes(&got, field),
						  pi_field_bytes(record, field));
			else
				assert_int_equal(pi_field_number(&got, field),
						 pi_field_number(record, field));
		}
	}
}

static uint32_t numbered_string(struct pi_names *names, const char *prefix, uint32_t number)
{
	char text[32];

	return pi_names_add_string(names, text,
				   snprintf(text, sizeof(text), "%s%u", prefix, number));
}

/* Every property of the frame follows from `number`, and neighbours share some. */
static uint32_t numbered_frame(struct pi_names *names, uint32_t number)
{
	uint32_t n = number / 4;
	struct pi_module module = { numbered_string(names, "lib", n % 3),
				    n % 3 ? numbered_string(names, "id", n % 3) : 0 };
	struct pi_function function = {
		.address = n % 2 ? (uint64_t)n << 33 : 0,
		.module = n % 5 ? pi_names_add_module(names, module) : 0,
		.owner = n % 4 ? numbered_string(names, "Class", n % 11) : 0,
		.name = n % 13 ? numbered_string(names, "method", n / 2) : 0,
		.kind = n % PI_FUNCTION_KINDS,
	};

	return pi_names_add_frame(names, (struct pi_frame){ pi_names_add_function(names, function),
							    number * 1000003u, number % PI_TIERS,
							    number & 1, number & 2,
							    number % 3 ? 0 : function.name,
							    number % 3 ? 0 : number + 1 });
}

static uint32_t copy_string(struct pi_names *to, const struct pi_names *from, uint32_t id)
{
	const char *text = pi_names_string(from, id);

	return id ? pi_names_add_string(to, text, strlen(text)) : 0;
}

/* Equal frames get equal ids, so this makes the frames of two tables comparable. */
static uint32_t copy_frame(struct pi_names *to, const struct pi_names *from, uint32_t id)
{
	struct pi_frame frame = *pi_names_frame(from, id);
	struct pi_function function = *pi_names_function(from, frame.function);
	struct pi_module module = *pi_names_module(from, function.module);

	module.path = copy_string(to, from, module.path);
	module.build_id = copy_string(to, from, module.build_id);
	function.module = function.module ? pi_names_add_module(to, module) : 0;
	function.owner = copy_string(to, from, function.owner);
	function.name = copy_string(to, from, function.name);
	frame.function = pi_names_add_function(to, function);
	frame.file = copy_string(to, from, frame.file);
	return pi_names_add_frame(to, frame);
}

#define THREADS 5
#define DEEPEST 40

struct walk {
	uint64_t random;
	uint32_t stacks[THREADS][DEEPEST], depths[THREADS];
};

/* Most callers have a few callees; some have more than a list of recent ones holds. */
static uint32_t change_a_stack(struct walk *walk)
{
	uint32_t thread = random_below(&walk->random, THREADS), *stack = walk->stacks[thread];
	uint32_t depth = random_below(&walk->random, walk->depths[thread] + 1);

	for (uint32_t end = random_below(&walk->random, DEEPEST + 1); depth < end; depth++) {
		uint32_t caller = depth ? stack[depth - 1] : 0;
		stack[depth] = (caller * 7 +
				random_below(&walk->random, caller % 16 ? 1 + caller % 3 : 200)) %
			       600;
	}
	walk->depths[thread] = depth;
	return thread;
}

static int record_walk(uint64_t seed, int samples)
{
	struct recording recording = begin_recording();
	struct walk walk = { .random = seed };

	for (int i = 0; i < samples; i++) {
		uint32_t thread = change_a_stack(&walk), frames[DEEPEST];
		for (uint32_t j = 0; j < walk.depths[thread]; j++)
			frames[j] = numbered_frame(recording.names, walk.stacks[thread][j]);
		add_sample(&recording, thread + 1,
			   (struct pi_sample_record){
				   .weight = 1, .depth = walk.depths[thread], .frames = frames });
		if (i % 97 == 0)
			flush(&recording);
		if (i % 211 == 0)
			pi_writer_forget(recording.writer, TEST_PID, thread);
		if (i == samples / 2) {
			struct pi_names *old = recording.names;
			recording.names = pi_names_new();
			pi_writer_switch_names(recording.writer, recording.names);
			pi_names_free(old);
		}
	}
	return end_recording(&recording);
}

static void random_stacks_come_back_across_chunks_and_segments(void **state)
{
	const int samples = 8000;
	PI_CLEANUP(pi_close) int fd = record_walk(1, samples);
	PI_CLEANUP(pi_reader_free) struct pi_reader *reader = pi_reader_new(fd);
	struct pi_names *both = pi_names_new();
	struct walk walk = { .random = 1 };

	for (int i = 0; i < samples; i++) {
		struct pi_record got = next_of_type(reader, PI_RECORD_SAMPLE).record;
		uint32_t thread = change_a_stack(&walk);
		assert_int_equal(got.tid, thread + 1);
		assert_int_equal(got.time_ns, TEST_START_NS + i * PI_MS);
		assert_int_equal(got.sample.depth, walk.depths[thread]);
		for (uint32_t j = 0; j < got.sample.depth; j++)
			assert_int_equal(
				copy_frame(both, pi_reader_names(reader), got.sample.frames[j]),
				numbered_frame(both, walk.stacks[thread][j]));
	}
	assert_ends_whole(reader);
	assert_int_equal(pi_reader_health(reader)->segments, 2);
	pi_names_free(both);
}

/* They compress far beyond what a reader accepts, so the writer has to pad. */
static void the_deepest_stacks_come_back(void **state)
{
	struct recording recording = begin_recording();
	PI_CLEANUP(free) uint32_t *frames = calloc(PI_MAX_DEPTH, sizeof(*frames));
	uint32_t frame = native_frame(&recording, "recurse", 7);
	const int samples = 24;

	for (uint32_t i = 0; i < PI_MAX_DEPTH; i++)
		frames[i] = frame;
	for (int i = 0; i < samples; i++)
		add_sample(&recording, i + 1,
			   (struct pi_sample_record){
				   .weight = 1, .depth = PI_MAX_DEPTH, .frames = frames });

	PI_CLEANUP(pi_close) int fd = end_recording(&recording);
	PI_CLEANUP(pi_reader_free) struct pi_reader *reader = pi_reader_new(fd);
	for (int i = 0; i < samples; i++) {
		struct pi_sample_record got = next_of_type(reader, PI_RECORD_SAMPLE).record.sample;
		assert_int_equal(got.depth, PI_MAX_DEPTH);
		assert_int_equal(got.frames[0], got.frames[PI_MAX_DEPTH - 1]);
	}
	assert_ends_whole(reader);
}

static void more_threads_than_a_segment_holds_come_back(void **state)
{
	struct recording recording = begin_recording();

	for (uint32_t tid = 1; tid <= PI_MAX_SEGMENT_THREADS + 1; tid++) {
		add_stack(&recording, tid, "run", (struct pi_sample_record){ .weight = 1 });
		pi_writer_forget(recording.writer, TEST_PID, tid);
	}

	PI_CLEANUP(pi_close) int fd = end_recording(&recording);
	PI_CLEANUP(pi_reader_free) struct pi_reader *reader = pi_reader_new(fd);
	for (uint32_t tid = 1; tid <= PI_MAX_SEGMENT_THREADS + 1; tid++)
		assert_int_equal(next_of_type(reader, PI_RECORD_SAMPLE).record.tid, tid);
	assert_ends_whole(reader);
}

static void texts_are_repaired_and_cut_between_characters(void **state)
{
	struct recording recording = begin_recording();
	PI_CLEANUP(free) char *text = calloc(PI_MAX_STRING + 3, 3);

	for (size_t i = 0; i < PI_MAX_STRING; i++)
		strcpy(text + i * 3, "€");
	name_thread(&recording, 1, "bad\xff");
	name_thread(&recording, 1, text);

	PI_CLEANUP(pi_close) int fd = end_recording(&recording);
	PI_CLEANUP(pi_reader_free) struct pi_reader *reader = pi_reader_new(fd);
	assert_string_equal(next_of_type(reader, PI_RECORD_THREAD).record.thread.name, "bad\\xff");

	const char *name = next_of_type(reader, PI_RECORD_THREAD).record.thread.name;
	assert_int_equal(strlen(name), PI_MAX_STRING / 3 * 3);
	assert_true(pi_text_is_valid(name, strlen(name)));
}

static void a_hook_that_counts_takes_under_four_bytes(void **state)
{
	struct recording recording = begin_recording();
	const int hooks = 100000;
	uint64_t random = 1;

	for (int i = 0; i < hooks; i++) {
		recording.time_ns += 10 + random_below(&random, 20);
		add(&recording,
		    (struct pi_record){ PI_RECORD_HOOK, 0, TEST_PID, 1,
					.hook = { .major = 200, .minor = i % 3, .value = i } });
	}
	assert_in_range(flush(&recording), 1, 4 * hooks);
	close(end_recording(&recording));
}

static void a_full_disk_fails_every_later_flush(void **state)
{
	PI_CLEANUP(pi_close) int fd = open("/dev/full", O_WRONLY | O_CLOEXEC);
	struct pi_writer *writer = pi_writer_new(fd, NULL);
	struct pi_err err;

	assert_int_equal(pi_writer_flush(writer, &err), 0);
	pi_writer_add(writer, &(struct pi_record){ .type = PI_RECORD_END });
	assert_int_equal(pi_writer_flush(writer, &err), -ENOSPC);
	assert_int_equal(pi_writer_flush(writer, &err), -ENOSPC);
	assert_string_equal(err.msg, "No space left on device");
	pi_writer_free(writer);
}

/* Gives the size of a recording of three steps and three hooks. */
static size_t write_runs(bool one_by_one, char *file, size_t room)
{
	PI_CLEANUP(pi_close) int fd = memfd_create("recording", MFD_CLOEXEC);
	struct pi_writer *writer = pi_writer_new(fd, NULL);
	struct pi_task_step steps[] = { { .time_ns = 5 }, { .time_ns = 900 }, { .time_ns = 7 } };
	const struct pi_plain_hook hooks[] = { { 8, INT32_MIN, -1, 255 }, { INT64_MAX, 7, 0, 2 } };
	const struct pi_record first = { PI_RECORD_HOOK, 9, 1, 2, .hook = { 200 } };
	struct pi_err err;

	if (one_by_one) {
		for (size_t i = 0; i < PI_COUNT(steps); i++)
			pi_writer_add(writer, &(struct pi_record){ PI_RECORD_TASK_END,
								   steps[i].time_ns, 1, .tid = 2 });
		pi_writer_add(writer, &first);
		for (const struct pi_plain_hook *hook = hooks; hook < hooks + PI_COUNT(hooks);
		     hook++)
			pi_writer_add(writer,
				      &(struct pi_record){ PI_RECORD_HOOK, hook->time_ns, 1, 2,
							   .hook = { hook->major, 0, hook->minor,
								     hook->value } });
	} else {
		pi_writer_add_steps(writer, 1, 2, steps, PI_COUNT(steps));
		pi_writer_add_hooks(writer, &first, hooks, PI_COUNT(hooks));
	}
	pi_writer_add(writer, &(struct pi_record){ PI_RECORD_END, .time_ns = 10 });
	assert_int_equal(pi_writer_flush(writer, &err), 0);
	pi_writer_free(writer);
	return (size_t)pread(fd, file, room, 0);
}

static void runs_are_stored_as_their_records_would_be(void **state)
{
	char expected[512], got[512];
	size_t size = write_runs(true, expected, sizeof(expected));

	assert_int_equal(write_runs(false, got, sizeof(got)), size);
	assert_memory_equal(got, expected, size);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_field_of_every_record_comes_back),
		cmocka_unit_test(random_stacks_come_back_across_chunks_and_segments),
		cmocka_unit_test(the_deepest_stacks_come_back),
		cmocka_unit_test(more_threads_than_a_segment_holds_come_back),
		cmocka_unit_test(texts_are_repaired_and_cut_between_characters),
		cmocka_unit_test(a_hook_that_counts_takes_under_four_bytes),
		cmocka_unit_test(runs_are_stored_as_their_records_would_be),
		cmocka_unit_test(a_full_disk_fails_every_later_flush),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
