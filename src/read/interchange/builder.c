#include "read/interchange/builder.h"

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
	*builder = (struct pi_builder){ 0 };
}
