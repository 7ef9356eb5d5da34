/* Chooses which samples of a round are unwound together, and on how many threads. */

#include "record/core/recorder_state.h"

/* The stacks of a batch should still be in the CPU's caches when their slow steps come. */
#define SAMPLES_A_THREAD 512

/* A round that has this many samples for each further thread is late, since the pump asks for one
 * much sooner. */
#define BACKLOG_A_THREAD 1024

static bool changes_mappings(const struct pi_perf_record *record)
{
	return record->type == PI_PERF_MAPPING || record->type == PI_PERF_EXEC ||
	       record->type == PI_PERF_LOST_SIDE_BAND ||
	       (record->type == PI_PERF_FORK && record->pid != record->parent.pid);
}

/* Returns the target of a sample that will be unwound, or NULL. */
static struct pi_target *target_to_unwind(struct pi_recorder *recorder,
					  const struct pi_pending *pending)
{
	const struct pi_perf_record *record = &pending->kernel;

	if (pending->target)
		return pending->agent.source < recorder->recording.settings.source_count
			       ? pending->target
			       : NULL;
	if (record->type != PI_PERF_SAMPLE || !record->sample.regs.known ||
	    record->sample.stack.pieces[0].size == 0 || (pid_t)record->tid < 0 ||
	    (pid_t)record->pid == recorder->before_exec ||
	    pi_thread_help_covers(&recorder->sampler.thread_help, record))
		return NULL;
	return pi_map_get(&recorder->recording.targets, record->pid);
}

static size_t threads_for(const struct pi_recorder *recorder)
{
	size_t samples = recorder->pending_samples;

	/* Inside a program, we start no thread that it does not expect. */
	if (samples < BACKLOG_A_THREAD || recorder->recording.plan.inside)
		return 1;
	return PI_MIN(PI_MIN(1 + samples / BACKLOG_A_THREAD, PI_MOST_WALKING_THREADS),
		      PI_MAX(pi_cpus_count(&recorder->recording.perf.online) / 2, 1));
}

size_t pi_round_unwind(struct pi_recorder *recorder, size_t place)
{
	struct pi_walk_batch *batch = &recorder->walks;
	size_t threads = threads_for(recorder);

	for (batch->count = 0;
	     place < recorder->pending.count && batch->count < threads * SAMPLES_A_THREAD;) {
		struct pi_pending *pending = pi_pending_at(recorder, place++);
		struct pi_target *target = target_to_unwind(recorder, pending);

		if (!pending->target && changes_mappings(&pending->kernel))
			break;
		if (target && !recorder->recording.renames_code &&
		    pi_walk_batch_add(batch, pi_target_process(&recorder->recording, target),
				      pending->target ? pending->agent.tid : pending->kernel.tid,
				      pending->target ? pending->agent.regs
						      : &pending->kernel.sample.regs,
				      pending->target ? &pending->agent.stack
						      : &pending->kernel.sample.stack))
			pending->walk = batch->count;
	}
	pi_walk_batch_run(batch, PI_MIN(threads, 1 + batch->count / SAMPLES_A_THREAD));
	return place;
}
