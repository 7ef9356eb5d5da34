/* Turns JFR's events into records. */
#include "read/interchange/jfr/importer.h"

#include "base/clock.h"
#include "format/vitals.h"

/* Any time will do for the first chunk's start. */
#define START_NS (3600 * PI_SECOND)
#define LONGEST_NS (INT64_MAX / 4)
#define MOST_LOCKS 4096

#define CLASSES (PI_TRAIT_STACKS | PI_TRAIT_CLASS_LEAF)

static const struct pi_event_record events[PI_JFR_EVENTS] = {
	[PI_JFR_CPU] = { .name = "cpu", .unit = PI_UNIT_CPU_NS, .traits = PI_TRAIT_STACKS },
	[PI_JFR_WALL] = { .name = "wall", .unit = PI_UNIT_WALL_NS, .traits = PI_TRAIT_STACKS },
	[PI_JFR_ALLOC] = { .name = "alloc",
			   .unit = PI_UNIT_BYTES,
			   .traits = CLASSES | PI_TRAIT_ALLOCATIONS },
	[PI_JFR_LOCK] = { .name = "lock",
			  .unit = PI_UNIT_WAIT_NS,
			  .traits = CLASSES | PI_TRAIT_LOCK_WAITS },
	[PI_JFR_MALLOC] = { .name = "malloc",
			    .unit = PI_UNIT_BYTES,
			    .traits = PI_TRAIT_STACKS | PI_TRAIT_NATIVE_BLOCKS },
	[PI_JFR_LIVE] = { .name = "live",
			  .unit = PI_UNIT_BYTES,
			  .traits = CLASSES | PI_TRAIT_ALLOCATIONS | PI_TRAIT_SURVIVORS },
	[PI_JFR_EXCEPTIONS] = { .name = "exceptions",
				.unit = PI_UNIT_COUNT,
				.traits = CLASSES | PI_TRAIT_EXCEPTIONS },
	[PI_JFR_PINNED] = { .name = "pinned",
			    .unit = PI_UNIT_WAIT_NS,
			    .traits = PI_TRAIT_STACKS | PI_TRAIT_PINNED },
	[PI_JFR_STALLS] = { .name = "stalls",
			    .unit = PI_UNIT_WAIT_NS,
			    .traits = PI_TRAIT_STACKS | PI_TRAIT_STALLS },
	[PI_JFR_EXECUTION] = { .name = "execution",
			       .unit = PI_UNIT_COUNT,
			       .traits = PI_TRAIT_STACKS },
	[PI_JFR_IN_NATIVE] = { .name = "native", .unit = PI_UNIT_COUNT, .traits = PI_TRAIT_STACKS },
	[PI_JFR_COMPILATIONS] = { .name = "compilations",
				  .unit = PI_UNIT_COUNT,
				  .traits = PI_TRAIT_STACKS | PI_TRAIT_COMPILATIONS },
	[PI_JFR_DEOPTIMIZATIONS] = { .name = "deoptimizations",
				     .unit = PI_UNIT_COUNT,
				     .traits = PI_TRAIT_STACKS | PI_TRAIT_DEOPTIMIZATIONS },
	[PI_JFR_VITALS] = { .name = "jvm",
			    .unit = PI_UNIT_NONE,
			    .traits = PI_TRAIT_VITALS | PI_TRAIT_TASKS },
};

enum pi_jfr_event pi_jfr_event_of(const struct pi_jfr_importer *importer, enum pi_jfr_kind kind)
{
	switch (kind) {
	case PI_JFR_K_EXECUTION:
		return pi_jfr_has_seen(importer, PI_JFR_K_CPU_TIME) ? PI_JFR_EXECUTION
		       : strcmp(importer->sampled, "wall") == 0	    ? PI_JFR_WALL
								    : PI_JFR_CPU;
	case PI_JFR_K_CPU_TIME:
	case PI_JFR_K_CPU_TIME_LOST:
		return PI_JFR_CPU;
	case PI_JFR_K_NATIVE_METHOD:
		return PI_JFR_IN_NATIVE;
	case PI_JFR_K_WALL:
		return PI_JFR_WALL;
	case PI_JFR_K_NEW_TLAB:
	case PI_JFR_K_OUTSIDE_TLAB:
		/* They would count the same bytes again. */
		return pi_jfr_has_seen(importer, PI_JFR_K_ALLOCATION) ? PI_JFR_EVENTS
								      : PI_JFR_ALLOC;
	case PI_JFR_K_ALLOCATION:
		return PI_JFR_ALLOC;
	case PI_JFR_K_LIVE:
		return PI_JFR_LIVE;
	case PI_JFR_K_MALLOC:
		return PI_JFR_MALLOC;
	case PI_JFR_K_MONITOR ... PI_JFR_K_NATIVE_LOCK:
		return PI_JFR_LOCK;
	case PI_JFR_K_ERROR:
		/* An error is among the exceptions too. */
		return pi_jfr_has_seen(importer, PI_JFR_K_EXCEPTION) ? PI_JFR_EVENTS
								     : PI_JFR_EXCEPTIONS;
	case PI_JFR_K_EXCEPTION:
		return PI_JFR_EXCEPTIONS;
	case PI_JFR_K_PINNED:
		return PI_JFR_PINNED;
	case PI_JFR_K_STALL:
		return PI_JFR_STALLS;
	case PI_JFR_K_COMPILATION:
		return PI_JFR_COMPILATIONS;
	case PI_JFR_K_DEOPTIMIZATION:
		return PI_JFR_DEOPTIMIZATIONS;
	case PI_JFR_K_COLLECTION ... PI_JFR_K_RSS:
		return PI_JFR_VITALS;
	default:
		return PI_JFR_EVENTS;
	}
}

static uint64_t interval_of(const struct pi_jfr_importer *importer, enum pi_jfr_event id)
{
	return id <= PI_JFR_WALL		    ? importer->intervals[id]
	       : events[id].unit == PI_UNIT_WAIT_NS ? PI_US
						    : 1;
}

void pi_jfr_declare(struct pi_jfr_importer *importer, enum pi_jfr_event id)
{
	static const char *const engines[] = { "JFR", "async-profiler", "pinspect" };
	struct pi_event_record event = events[id];
	const char *sampled = importer->sampled;

	if (importer->declared >> id & 1)
		return;
	importer->declared |= 1u << id;
	event.id = id;
	event.interval = interval_of(importer, id);
	event.engine = engines[importer->writer];
	/* Execution samples also stand for a counter's events. */
	if (id == PI_JFR_CPU && *sampled && strncmp(sampled, "cpu", 3) != 0 &&
	    !strstr(sampled, "timer")) {
		event.name = sampled;
		event.unit = PI_UNIT_COUNT;
	}
	pi_builder_put(importer->builder,
		       (struct pi_record){ .type = PI_RECORD_EVENT, .event = event });
}

uint64_t pi_jfr_ns(const struct pi_jfr_chunk *chunk, int64_t ticks)
{
	double ns = (double)ticks * chunk->tick_ns;

	return ns <= 0 ? 0 : ns < (double)LONGEST_NS ? (uint64_t)ns : LONGEST_NS;
}

uint64_t pi_jfr_chunk_time(const struct pi_jfr_importer *importer)
{
	uint64_t start_ns = importer->chunk.start_ns;

	return START_NS + PI_MIN(start_ns - PI_MIN(start_ns, importer->first_ns), LONGEST_NS);
}

struct span {
	uint64_t start_ns, ns;
};

static struct span span_of(const struct pi_jfr_importer *importer,
			   const struct pi_jfr_object *event)
{
	const struct pi_jfr_chunk *chunk = &importer->chunk;
	uint64_t ticks = pi_jfr_number(event, PI_JFR_F_START) - chunk->start_ticks;
	uint64_t base_ns = pi_jfr_chunk_time(importer),
		 before_ns = pi_jfr_ns(chunk, (int64_t)(0 - ticks));

	return (struct span){ base_ns - PI_MIN(before_ns, base_ns) +
				      pi_jfr_ns(chunk, (int64_t)ticks),
			      pi_jfr_ns(chunk, (int64_t)pi_jfr_number(event, PI_JFR_F_DURATION)) };
}

static const char *text_of(struct pi_jfr_importer *importer, const struct pi_jfr_object *event,
			   enum pi_jfr_role role)
{
	return pi_jfr_text(&importer->chunk, event, role, &importer->text);
}

static void put_span(struct pi_jfr_importer *importer, struct pi_task_begin_record task,
		     uint32_t tid, struct span span)
{
	struct pi_record record = { .type = PI_RECORD_TASK_BEGIN,
				    .time_ns = span.start_ns,
				    .pid = importer->pid,
				    .tid = tid,
				    .task_begin = task };

	pi_builder_put(importer->builder, record);
	record.type = PI_RECORD_TASK_END;
	record.time_ns += span.ns;
	record.task_end = (struct pi_task_end_record){ .kind = task.kind,
						       .name = task.name,
						       .domain = task.domain };
	pi_builder_put(importer->builder, record);
}

static void put_activity(struct pi_jfr_importer *importer, const char *name, uint32_t tid,
			 struct span span)
{
	put_span(importer,
		 (struct pi_task_begin_record){
			 pi_builder_string(importer->builder, name),
			 pi_builder_string(importer->builder, PI_VITALS_DOMAIN),
			 .kind = tid ? PI_TASK_EVENT : PI_TASK_REGION },
		 tid, span);
}

static void put_vital(struct pi_jfr_importer *importer, enum pi_vital vital, uint64_t time_ns,
		      double value)
{
	struct pi_builder *builder = importer->builder;
	struct pi_record record = { .type = PI_RECORD_COUNTER,
				    .time_ns = time_ns,
				    .pid = importer->pid,
				    .counter = { pi_builder_string(builder, pi_vital_names[vital]),
						 pi_builder_string(builder, PI_VITALS_DOMAIN),
						 PI_NUMBER_REAL, 0 } };

	memcpy(&record.counter.value, &value, sizeof(value));
	pi_builder_put(builder, record);
}

/* The share is all of the time during the span. */
static void put_share(struct pi_jfr_importer *importer, enum pi_vital vital, struct span span)
{
	put_vital(importer, vital, span.start_ns, 100);
	put_vital(importer, vital, span.start_ns + span.ns, 0);
}

static void put_pause(struct pi_jfr_importer *importer, const struct pi_jfr_object *event,
		      struct span span)
{
	struct pi_builder *builder = importer->builder;
	const struct pi_map_slot *collection =
		pi_map_find(&importer->collections, pi_jfr_number(event, PI_JFR_F_ID) + 1);
	uint64_t strings = collection ? collection->number : 0;
	uint32_t name = (uint32_t)strings ?: pi_builder_string(builder, "GC");

	put_span(importer,
		 (struct pi_task_begin_record){ name, (uint32_t)(strings >> 32),
						.kind = PI_TASK_GC },
		 0, span);
	pi_builder_put(builder, (struct pi_record){
					.type = PI_RECORD_COLLECTIONS,
					.time_ns = span.start_ns + span.ns,
					.pid = importer->pid,
					.collections = { 1, span.ns,
							 pi_names_string(builder->names, name) } });
}

static void take_activity(struct pi_jfr_importer *importer, enum pi_jfr_kind kind,
			  const struct pi_jfr_object *event, struct span span)
{
	char name[128];

	if (kind == PI_JFR_K_PAUSE) {
		put_pause(importer, event, span);
	} else if (kind == PI_JFR_K_COLLECTION && !pi_jfr_has_seen(importer, PI_JFR_K_PAUSE)) {
		span.ns =
			pi_jfr_ns(&importer->chunk, (int64_t)pi_jfr_number(event, PI_JFR_F_NUMBER));
		put_pause(importer, event, span);
	} else if (kind == PI_JFR_K_SAFEPOINT) {
		put_activity(importer, PI_REACHING, 0, span);
		put_share(importer, PI_VITAL_TO_SAFEPOINTS, span);
		put_share(importer, PI_VITAL_AT_SAFEPOINTS, span);
	} else if (kind == PI_JFR_K_OPERATION && pi_jfr_number(event, PI_JFR_F_FLAG)) {
		snprintf(name, sizeof(name), PI_SAFEPOINT ": %s",
			 text_of(importer, event, PI_JFR_F_NAME));
		put_activity(importer, name, 0, span);
		put_share(importer, PI_VITAL_AT_SAFEPOINTS, span);
	} else if (kind == PI_JFR_K_HEAP) {
		put_vital(importer, PI_VITAL_HEAP, span.start_ns,
			  pi_vital_megabytes(pi_jfr_number(event, PI_JFR_F_WEIGHT)));
	} else if (kind == PI_JFR_K_RSS) {
		put_vital(importer, PI_VITAL_RSS, span.start_ns,
			  pi_vital_megabytes(pi_jfr_number(event, PI_JFR_F_SIZE)));
	}
}

/* A thread also parks for conditions, latches and futures. */
static bool is_lock(const char *class)
{
	return strstr(class, "Lock") || strstr(class, "Semaphore$");
}

static uint32_t lock_number(struct pi_jfr_importer *importer, uint64_t address)
{
	struct pi_map_slot *slot = importer->locks.count < MOST_LOCKS
					   ? pi_map_put(&importer->locks, address)
				   : address ? pi_map_find(&importer->locks, address)
					     : NULL;

	if (slot && !slot->number)
		slot->number = importer->locks.count;
	return slot ? (uint32_t)slot->number : 0;
}

/* An exception's stack ends in the constructors of its class. */
static void drop_constructors(struct pi_builder *builder, uint32_t class)
{
	const struct pi_names *names = builder->names;

	for (size_t i = builder->stack.count; i-- > 0;) {
		const struct pi_function *function = pi_names_function(
			names, pi_names_frame(names, builder->stack.items[i])->function);

		if (strcmp(pi_names_string(names, function->name), "<init>") != 0)
			return;
		if (function->owner == class)
			builder->stack.count = i;
	}
}

/* False when memory is out. */
static bool add_class(struct pi_jfr_importer *importer, enum pi_jfr_event id,
		      const struct pi_jfr_object *event, uint32_t class)
{
	struct pi_builder *builder = importer->builder;
	struct pi_function function = { .kind = PI_FUNCTION_STUB,
					.name = class ?: pi_builder_string(builder, "[unknown]") };
	struct pi_frame frame = { 0 };

	if (id == PI_JFR_EXCEPTIONS)
		drop_constructors(builder, class);
	/* A parked thread's address is that of an object, which moves. */
	if (id == PI_JFR_LOCK && !strstr(event->class->name, "Park"))
		frame.position = lock_number(importer, pi_jfr_number(event, PI_JFR_F_ADDRESS));

	uint32_t leaf = pi_builder_frame(builder, function, frame);
	return leaf && pi_vector_push(&builder->stack, leaf);
}

static bool take_method(struct pi_jfr_importer *importer, enum pi_jfr_event id,
			const struct pi_jfr_object *event)
{
	bool is_compiled = id == PI_JFR_COMPILATIONS;
	struct pi_frame frame = {
		.function = pi_jfr_function(&importer->constants, event, false),
		.tier = is_compiled && pi_jfr_number(event, PI_JFR_F_NUMBER) < 4 ? PI_TIER_C1
										 : PI_TIER_C2,
		.osr = is_compiled && pi_jfr_number(event, PI_JFR_F_FLAG),
	};
	uint32_t leaf = frame.function ? pi_names_add_frame(importer->builder->names, frame) : 0;

	importer->builder->stack.count = 0;
	return leaf && pi_vector_push(&importer->builder->stack, leaf);
}

static uint64_t weight_of(struct pi_jfr_importer *importer, enum pi_jfr_event id,
			  const struct pi_jfr_object *event, struct span span)
{
	uint64_t weight = pi_jfr_number(event, PI_JFR_F_WEIGHT);

	if (events[id].unit == PI_UNIT_WAIT_NS) {
		weight = importer->rests[id] + span.ns;
		importer->rests[id] = weight % PI_US;
		return weight / PI_US;
	}
	weight = weight
			 ?: events[id].unit == PI_UNIT_BYTES ? pi_jfr_number(event, PI_JFR_F_SIZE)
							     : 1;
	/* No allocation has a terabyte, and each 4 GB take a record. */
	return weight < (uint64_t)1 << 40 ? weight : 0;
}

int pi_jfr_take_event(struct pi_jfr_importer *importer, enum pi_jfr_kind kind,
		      const struct pi_jfr_object *event, struct pi_err *err)
{
	enum pi_jfr_event id = pi_jfr_event_of(importer, kind);
	struct pi_builder *builder = importer->builder;
	struct span span = span_of(importer, event);
	struct pi_record record = { .time_ns = span.start_ns, .pid = importer->pid };

	if (id == PI_JFR_VITALS) {
		take_activity(importer, kind, event, span);
		return 0;
	}
	if (kind == PI_JFR_K_CPU_TIME_LOST) {
		record.type = PI_RECORD_LOST;
		record.lost =
			(struct pi_lost_record){ id,
						 (uint32_t)pi_jfr_number(event, PI_JFR_F_WEIGHT) };
		pi_builder_put(builder, record);
		return 0;
	}

	uint32_t class = pi_jfr_has(event, PI_JFR_F_CLASS)
				 ? pi_jfr_class_name(&importer->constants, event)
				 : 0;
	if (kind == PI_JFR_K_PARK && importer->writer == PI_BY_JDK &&
	    !is_lock(pi_names_string(builder->names, class)))
		return 0;
	if (kind == PI_JFR_K_NATIVE_LOCK)
		class = pi_builder_string(builder, "pthread_mutex_t");
	if (id == PI_JFR_WALL || (id == PI_JFR_CPU && importer->has_both)) {
		const char *state = text_of(importer, event, PI_JFR_F_STATE);

		if (importer->writer == PI_BY_ASYNC_PROFILER && strcmp(state, "STATE_DEFAULT") != 0)
			pi_jfr_declare(importer, id = PI_JFR_WALL);
		if (id == PI_JFR_WALL && strcmp(state, "STATE_SLEEPING") == 0)
			record.sample.state = PI_STATE_SLEEPING;
	}
	record.sample.event = id;
	record.tid = pi_jfr_thread(&importer->constants, event, importer->pid);

	uint64_t weight = weight_of(importer, id, event, span);
	if (events[id].unit == PI_UNIT_WAIT_NS)
		record.time_ns += span.ns;
	else if (id == PI_JFR_WALL && weight > 1)
		record.time_ns += (uint64_t)PI_MIN(
			(double)(weight - 1) * (double)importer->intervals[id], (double)LONGEST_NS);
	if (id == PI_JFR_PINNED || id == PI_JFR_STALLS)
		put_activity(importer, id == PI_JFR_PINNED ? PI_PINNED : PI_STALL, record.tid,
			     span);

	bool has_frames = id >= PI_JFR_COMPILATIONS ? take_method(importer, id, event)
						    : pi_jfr_take_stack(&importer->constants, event,
									&record.sample.status);
	if (!has_frames ||
	    (events[id].traits & PI_TRAIT_CLASS_LEAF && !add_class(importer, id, event, class)))
		return pi_fail(err, ENOMEM, "out of memory");
	return pi_builder_add(builder, record, weight, err);
}
