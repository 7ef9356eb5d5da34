#include "read/interchange/builder.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/hash.h"

/* A weight takes a record for each 2^32, so their sum bounds the time. */
#define MAX_SAMPLES ((uint64_t)1 << 53)
#define FRAMES_A_CHUNK (1 << 20)
#define MAX_NAME_BYTES ((size_t)1 << 30)

int pi_builder_begin(struct pi_builder *builder, int fd, struct pi_err *err)
{
	*builder = (struct pi_builder){ .names = pi_names_new() };
	if (!builder->names || !(builder->writer = pi_writer_new(fd, builder->names)))
		return pi_fail(err, ENOMEM, "out of memory");
	return 0;
}

void pi_builder_start(struct pi_builder *builder, uint64_t time_ns,
		      struct pi_session_record session)
{
	session.command = session.command ?: "";
	session.host = session.host ?: "";
	session.kernel = session.kernel ?: "";
	session.version = session.pid_space = "";
	builder->start_ns = time_ns;
	pi_builder_put(builder,
		       (struct pi_record){ .type = PI_RECORD_SESSION, .session = session });
}

static void keep_in_time(struct pi_builder *builder, struct pi_record *record)
{
	record->time_ns = PI_MAX(record->time_ns, builder->start_ns);
	builder->last_ns = PI_MAX(builder->last_ns, record->time_ns);
}

void pi_builder_put(struct pi_builder *builder, struct pi_record record)
{
	keep_in_time(builder, &record);
	pi_writer_add(builder->writer, &record);
}

void pi_builder_note(struct pi_builder *builder, const char *format, ...)
{
	char text[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	pi_builder_put(builder, (struct pi_record){ .type = PI_RECORD_NOTE, .note = { text } });
}

void pi_builder_name(struct pi_builder *builder, uint32_t pid, uint32_t tid, const char *name)
{
	struct pi_record record = { .type = tid ? PI_RECORD_THREAD : PI_RECORD_PROCESS,
				    .time_ns = builder->last_ns,
				    .pid = pid,
				    .tid = tid };
	struct pi_map_slot *slot = pi_map_put(&builder->named, (uint64_t)pid << 32 | tid);
	uint64_t hash = pi_hash_bytes(name, strlen(name), 0);

	if (!slot || slot->number == hash)
		return;
	if (tid)
		record.thread.name = name;
	else
		record.process = (struct pi_process_record){ .name = name, .command = name };
	slot->number = hash;
	pi_builder_put(builder, record);
}

uint32_t pi_builder_string(struct pi_builder *builder, const char *text)
{
	return *text ? pi_names_add_string(builder->names, text, strlen(text)) : 0;
}

uint32_t pi_builder_frame(struct pi_builder *builder, struct pi_function function,
			  struct pi_frame frame)
{
	frame.function = pi_names_add_function(builder->names, function);
	return frame.function ? pi_names_add_frame(builder->names, frame) : 0;
}

void pi_builder_reverse(struct pi_builder *builder)
{
	uint32_t *frames = builder->stack.items;

	for (size_t i = 0, depth = builder->stack.count; i < depth / 2; i++)
		PI_SWAP(frames[i], frames[depth - 1 - i]);
}

uint8_t pi_marker_status(const char *name, size_t length)
{
	if (length == strlen("[truncated]") && memcmp(name, "[truncated]", length) == 0)
		return PI_STACK_TRUNCATED;
	if (length == strlen("[broken]") && memcmp(name, "[broken]", length) == 0)
		return PI_STACK_BROKEN;
	return PI_STACK_WHOLE;
}

int pi_builder_add(struct pi_builder *builder, struct pi_record sample, uint64_t weight,
		   struct pi_err *err)
{
	if (builder->stack.count > PI_MAX_DEPTH)
		return pi_fail(err, E2BIG, "a stack has more than %u frames", PI_MAX_DEPTH);
	if (weight > MAX_SAMPLES - builder->samples)
		return pi_fail(err, EOVERFLOW, "the values add up to more than 2^53");
	if (pi_names_bytes(builder->names) > MAX_NAME_BYTES)
		return pi_fail(err, E2BIG, "the names take more than 1 GB");
	builder->samples += weight;

	keep_in_time(builder, &sample);
	sample.type = PI_RECORD_SAMPLE;
	sample.sample.depth = (uint32_t)builder->stack.count;
	sample.sample.frames = builder->stack.items;
	for (; weight > 0; weight -= sample.sample.weight) {
		sample.sample.weight = (uint32_t)PI_MIN(weight, UINT32_MAX);
		pi_writer_add(builder->writer, &sample);
		builder->work += builder->stack.count + 1;
	}
	if (builder->work < FRAMES_A_CHUNK)
		return 0;
	builder->work = 0;
	return pi_writer_flush(builder->writer, err);
}

int pi_builder_end(struct pi_builder *builder, uint64_t duration_ns, struct pi_err *err)
{
	pi_writer_add(builder->writer, &(struct pi_record){ .type = PI_RECORD_END,
							    .time_ns = duration_ns,
							    .end.wait_status = -1 });
	return pi_writer_flush(builder->writer, err);
}

void pi_builder_clear(struct pi_builder *builder)
{
	pi_writer_free(builder->writer);
	pi_names_free(builder->names);
	free(builder->stack.items);
	pi_map_clear(&builder->named);
	*builder = (struct pi_builder){ 0 };
}
