/*
 * Writes to standard output a recording whose contents are known.
 *
 * made_recording [-m MACHINE] [-b BOOT] FUNCTION INTERVAL SAMPLES [DEPTH]
 *
 * Each of the events cpu, wall, alloc, lock and page-faults gets so many samples of FUNCTION, and
 * one that was lost. With DEPTH, FUNCTION calls itself so often, and once more in each further
 * sample.
 */
#include <unistd.h>

#include "base/clock.h"
#include "read/interchange/builder.h"

#define START_NS (UINT64_C(1742000000) * PI_SECOND)

static struct pi_builder builder;
static struct pi_err err;

static void check(bool succeeded)
{
	if (!succeeded)
		abort();
}

static void add_event(struct pi_event_record event, uint32_t frame, uint64_t samples, size_t depth)
{
	struct pi_record record = { .pid = 10, .tid = 10, .sample.event = event.id };

	pi_writer_add(builder.writer,
		      &(struct pi_record){ .type = PI_RECORD_EVENT, .event = event });
	pi_writer_add(builder.writer,
		      &(struct pi_record){ .type = PI_RECORD_LOST, .lost = { event.id, 1 } });
	builder.stack.count = 0;
	for (uint64_t i = 0; i < samples; i++) {
		while (builder.stack.count < (depth ? depth + i : 1))
			check(pi_vector_push(&builder.stack, frame));
		record.time_ns = (i + 1) * event.interval;
		check(pi_builder_add(&builder, record, 1, &err) == 0);
	}
}

int main(int argc, char **argv)
{
	struct pi_event_record events[] = {
		{ .unit = PI_UNIT_CPU_NS, .name = "cpu" },
		{ .unit = PI_UNIT_WALL_NS, .name = "wall" },
		{ .unit = PI_UNIT_BYTES, .name = "alloc" },
		{ .unit = PI_UNIT_WAIT_NS, .name = "lock" },
		{ .unit = PI_UNIT_COUNT, .name = "page-faults" },
	};
	struct pi_session_record session = { START_NS + (uint64_t)getpid(), .host = "localhost" };

	for (int option; (option = getopt(argc, argv, "m:b:")) != -1;)
		if (option == 'm')
			session.machine = strtoull(optarg, NULL, 10);
		else
			session.pid_space = optarg;
	argv += optind;
	check(argc - optind >= 3 && pi_builder_begin(&builder, STDOUT_FILENO, &err) == 0);

	uint64_t interval = strtoull(argv[1], NULL, 10), samples = strtoull(argv[2], NULL, 10);
	size_t depth = argv[3] ? strtoul(argv[3], NULL, 10) : 0;
	struct pi_function function = { .name = pi_names_add_string(builder.names, argv[0],
								    strlen(argv[0])) };
	uint32_t frame = pi_names_add_frame(
		builder.names,
		(struct pi_frame){ .function = pi_names_add_function(builder.names, function) });

	pi_writer_add(builder.writer,
		      &(struct pi_record){ .type = PI_RECORD_SESSION, .session = session });
	for (uint32_t id = 0; id < (depth ? 1 : PI_COUNT(events)); id++) {
		events[id].id = id;
		events[id].interval = interval;
		events[id].engine = "made";
		add_event(events[id], frame, samples, depth);
	}
	check(pi_builder_end(&builder, samples * interval, &err) == 0);
	pi_builder_clear(&builder);
	return 0;
}
