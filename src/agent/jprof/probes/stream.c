#include "agent/jprof/probes/stream.h"

#include <pthread.h>

#include "agent/jprof/events/events.h"
#include "agent/jprof/recording.h"
#include "calltree/jprof/playback.h"

#if defined(__x86_64__)
#include "agent/jprof/probes/copy_x86_64.h"
#else
#include "agent/jprof/probes/copy_aarch64.h"
#endif

#define FIRST_BLOCK 256u
#define FIRST_STACK 16u

/* In the buffer, its events follow, padded to its size. */
struct piece {
	struct pi_call_state *state;
	size_t size;
};

/* All under the lock. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char *buffer;
static size_t buffer_size, buffer_used;
static struct pi_jprof_log trace, gen;
static struct pi_jprof_recording recording;
static struct pi_player *player;
static uint32_t methods_told;
static bool is_running; /* between a begin and an end */
static int failure;
static struct pi_err why;

/* After a failure the program runs on, and its events go nowhere. */
static void fail(int rc, const struct pi_err *err)
{
	if (rc == 0 || failure)
		return;
	failure = rc;
	why = *err;
	pi_jprof_warn("tracing stopped: %s; the program runs on with its probes", err->msg);
}

static void deliver(struct pi_record record)
{
	struct pi_err err;

	record.time_ns = pi_now();
	record.pid = recording.pid;
	if (recording.writer && !failure)
		pi_writer_add(recording.writer, &record);
	if (player && !failure)
		fail(pi_player_play(player, &record, &err), &err);
}

static void tell_method(uint32_t id)
{
	const struct pi_call_method *method = pi_call_method(&pi_collection.methods, id);

	deliver((struct pi_record){ .type = PI_RECORD_CALL_METHOD,
				    .call_method = { id, method->traits, method->owner,
						     method->name, method->descriptor,
						     method->refusal ?: "" } });
}

static void flush_files(void)
{
	struct pi_err err;
	int rc = recording.writer ? pi_writer_flush(recording.writer, &err) : 0;

	fail(rc < 0 ? pi_wrap(&err, rc, "%s", trace.path) : 0, &err);
	if (gen.out && (fflush(gen.out) != 0 || ferror(gen.out)))
		fail(pi_fail(&err, errno, "cannot write %s: %m", gen.path), &err);
}

static void empty_buffer(void)
{
	const struct pi_call_state *previous = NULL;

	for (; methods_told < pi_call_methods_end(&pi_collection.methods); methods_told++)
		tell_method(methods_told);
	for (size_t at = 0; at < buffer_used;) {
		const struct piece *piece = (const struct piece *)(buffer + at);
		const struct pi_call_thread *thread = &piece->state->thread;
		if (!previous || piece->state != previous)
			deliver((struct pi_record){ .type = PI_RECORD_THREAD,
						    .tid = thread->tid,
						    .thread.name = thread->name });
		deliver((struct pi_record){ .type = PI_RECORD_CALL_EVENTS,
					    .tid = thread->tid,
					    .call_events = { piece->state->number,
							     { (const uint8_t *)(piece + 1),
							       (uint32_t)piece->size } } });
		previous = piece->state;
		at += sizeof(*piece) + PI_ALIGN_UP(piece->size, sizeof(*piece));
	}
	buffer_used = 0;
	flush_files();
}

/* Not inlined, so that a debugger can show that it runs. */
static __attribute__((noinline)) void copy_uncached(char *to, const char *from, size_t size)
{
	uint64_t pair[2] = { 0 };

	for (size_t done = 0; done < size; done += sizeof(pair)) {
		memcpy(pair, from + done, PI_MIN(sizeof(pair), size - done));
		pi_store_uncached((uint64_t *)(to + done), pair);
	}
	pi_finish_uncached();
}

static void append(const void *bytes, size_t size)
{
	char *to = buffer + buffer_used;

	buffer_used += PI_ALIGN_UP(size, sizeof(struct piece));
	if (pi_jprof.options->bypass_cache)
		copy_uncached(to, bytes, size);
	else
		memcpy(to, bytes, size);
}

static void take_events(struct pi_call_state *state)
{
	struct piece piece = { state, state->used - state->taken };

	if (piece.size == 0 || !is_running || state->is_gauge)
		return;
	if (buffer_used + piece.size + 2 * sizeof(piece) > buffer_size)
		empty_buffer();
	append(&piece, sizeof(piece));
	append(pi_collection.space.base + state->block + state->taken, piece.size);
	state->taken += (uint32_t)piece.size;
}

static bool give_block(struct pi_call_state *state, uint32_t size)
{
	uint32_t block = pi_call_space_take(&pi_collection.space, size);

	if (block) {
		state->block = block;
		state->block_size = size;
	}
	return block != 0;
}

bool pi_stream_equip(struct pi_call_state *state)
{
	return give_block(state, state->is_gauge ? PI_LARGEST_BLOCK : FIRST_BLOCK);
}

void pi_stream_spill(struct pi_call_state *state)
{
	pthread_mutex_lock(&lock);
	take_events(state);
	state->used = state->taken = 0;
	/* Blocks grow only while there is plenty of room for new threads. */
	if (is_running && state->block_size < PI_LARGEST_BLOCK &&
	    pi_collection.space.used < pi_collection.space.cap)
		give_block(state, 4 * state->block_size);
	pthread_mutex_unlock(&lock);
}

void pi_stream_deepen(struct pi_call_state *state, uint32_t depth)
{
	uint32_t size = PI_MAX(2 * depth, FIRST_STACK);
	uint32_t stack = pi_call_space_take(&pi_collection.space, size * sizeof(uint32_t));

	if (!stack)
		return;
	memcpy(pi_collection.space.base + stack, pi_collection.space.base + state->stack,
	       state->stack_size * sizeof(uint32_t));
	state->stack = stack;
	state->stack_size = size;
}

static void drain_locked(void)
{
	pi_call_state_list states = { 0 };
	struct pi_err err;

	if (!pi_call_states_list(NULL, &states))
		fail(pi_fail(&err, ENOMEM, "out of memory"), &err);
	for (size_t i = 0; i < states.count; i++)
		take_events(states.items[i]);
	free(states.items);
	empty_buffer();
}

void pi_stream_drain(void)
{
	pthread_mutex_lock(&lock);
	if (is_running)
		drain_locked();
	pthread_mutex_unlock(&lock);
}

static void tell_setup(enum pi_call_action action)
{
	const struct pi_call_setup *setup = &pi_collection.setup;
	char metrics[PI_MAX_CALL_METRICS * PI_METRIC_TEXT_SIZE], costs[PI_COSTS_TEXT_SIZE];

	for (uint32_t id = PI_FIRST_METHOD; id < methods_told; id++) {
		const struct pi_call_method *method = pi_call_method(&pi_collection.methods, id);
		if (method->refusal || method->traits & ~PI_METHOD_CONSTRUCTOR)
			tell_method(id);
	}
	pi_call_metrics_format(&setup->metrics, metrics);
	pi_probe_costs_format(setup->costs, costs);
	deliver((struct pi_record){ .type = PI_RECORD_CALL_SETUP,
				    .call_setup = { action, player ? player->trace : PI_TRACE_NONE,
						    setup->sources, setup->tick_scale,
						    pi_jprof_ticks() - pi_jprof.first_tick, metrics,
						    costs } });
}

int pi_stream_mark(enum pi_call_action action,
		   int (*write)(const struct pi_call_profile *, struct pi_err *),
		   struct pi_err *err)
{
	pthread_mutex_lock(&lock);
	if (is_running)
		drain_locked();
	tell_setup(action);
	flush_files();
	is_running = action != PI_CALLS_END;

	int rc = failure ? pi_fail(err, -failure, "the trace is incomplete: %s", why.msg) : 0;
	if (rc == 0 && action != PI_CALLS_BEGIN && player && player->builds_trees) {
		struct pi_call_profile profile = pi_player_profile(player);
		profile.warning = pi_collection.warning;
		rc = write(&profile, err);
	}
	pthread_mutex_unlock(&lock);
	return rc;
}

static int open_player(const struct pi_jprof_options *options, struct pi_err *err)
{
	if (!(player = calloc(1, sizeof(*player))))
		return pi_fail(err, ENOMEM, "out of memory");
	pi_jprof_prepare_player(options, player);
	player->on_step = options->jinsight ? pi_jinsight_step : NULL;

	int rc = player->trace ? pi_jprof_log_open(&gen, options, "gen", 0, recording.pid, err) : 0;
	player->gen = gen.out;
	return rc;
}

int pi_stream_open(struct pi_err *err)
{
	const struct pi_jprof_options *options = pi_jprof.options;
	struct pi_record event = pi_calls_event(true, pi_now());
	int rc = 0;

	event.event.unit = PI_UNIT_NONE;
	event.event.engine = PI_TRACE_ENGINE;
	recording.pid = (uint32_t)getpid();
	methods_told = PI_FIRST_METHOD;
	failure = 0;
	buffer_size = options->buffer_bytes;
	if (!(buffer = aligned_alloc(sizeof(struct piece), buffer_size)))
		return pi_fail(err, ENOMEM, "no memory for a buffer of %zu MB", buffer_size >> 20);
	if (options->record)
		rc = pi_jprof_log_open(&trace, options, "trace", 0, recording.pid, err)
			     ?: pi_jprof_recording_begin(&recording, fileno(trace.out), &event,
							 err);
	if (rc == 0 && (options->trees || options->jinsight || options->call_trace ||
			options->calibrated_trace))
		rc = open_player(options, err);
	return rc;
}

int pi_stream_close(struct pi_err *err)
{
	struct pi_err later;

	pthread_mutex_lock(&lock);
	is_running = false;
	int rc = pi_jprof_recording_end(&recording, err);
	int traced = pi_jprof_log_close(&trace, rc ? &later : err);
	int printed = pi_jprof_log_close(&gen, rc || traced ? &later : err);
	if (player)
		pi_player_clear(player);
	free(pi_take(player));
	free(pi_take(buffer));
	pthread_mutex_unlock(&lock);
	return rc ?: traced ?: printed;
}
