/* The part that collects calls: CALLTREE, CALLFLOW, CALLTRACE and RECORD. */
#include "agent/jprof/events/events.h"
#include "agent/jprof/probes/calibration.h"
#include "agent/jprof/probes/instrument.h"
#include "agent/jprof/probes/natives.h"
#include "agent/jprof/probes/probes.h"
#include "agent/jprof/probes/stream.h"
#include "agent/jprof/recorder_link.h"

static bool has_probes;
static bool has_begun;	     /* and not ended */
static bool has_sent;	     /* a pass to the recorder, since it began */
static uint64_t begin_ticks; /* 0 until the first start */
static unsigned written;

static int open_calls(struct pi_err *err)
{
	const struct pi_jprof_options *options = pi_jprof.options;
	struct pi_call_setup *setup = &pi_collection.setup;
	int rc = pi_stream_close(err);

	if (rc < 0 || !options->calls)
		return rc;
	pi_collection.streams = options->record || options->call_trace ||
				options->calibrated_trace || options->jinsight;
	pi_collection.births = options->style.births;
	*setup = (struct pi_call_setup){ .sources = pi_collection.streams ? PI_FROM(TICKS) : 0,
					 .tick_scale = pi_jprof.tick_scale };
	rc = pi_jprof_choose_sources(options, setup, err);
	if (rc == 0 && setup->metrics.count == 0 && (options->calstats || options->usestats))
		rc = pi_fail(err, EINVAL, "CALSTATS and USESTATS need metrics, as CALLFLOW has");
	if (rc == 0 && options->adaptive && !(setup->sources & (PI_FROM(TICKS) | PI_FROM(CPU_NS))))
		rc = pi_fail(err, EINVAL, "ADAPTIVE needs a metric of time, as CALLFLOW has");
	if (rc == 0)
		rc = pi_calibration_open(err) ?: pi_call_states_open(err);
	if (rc == 0)
		rc = pi_instrument_open(err) ?: pi_natives_open(err);
	return rc == 0 && pi_collection.streams ? pi_stream_open(err) : rc;
}

static int make_ready(JNIEnv *jni, struct pi_err *err)
{
	if (!pi_jprof.options->calls)
		return 0;

	int rc = pi_call_states_ready(jni, err) ?: pi_probes_define(jni, err);
	if (rc == 0)
		pi_natives_ready(jni);
	return rc;
}

static void switch_probes(JNIEnv *jni, bool on)
{
	if (has_probes == on)
		return;
	has_probes = on;
	pi_natives_switch(on);
	pi_instrument_all(jni, on);
}

/* New costs would apply to the calls that were sent too, and the next pass get the difference. */
static void calibrate(JNIEnv *jni)
{
	if (!has_sent)
		pi_calibrate(jni);
}

static int start(JNIEnv *jni, struct pi_err *err)
{
	int rc = 0;

	if (has_probes) {
		if (pi_jprof.options->recording)
			calibrate(jni);
		return 0;
	}
	pi_call_states_start();
	pi_probes_set_off(jni, false);
	if (!has_begun) {
		pi_calibrate(jni);
		begin_ticks = pi_jprof_ticks();
		rc = pi_collection.streams ? pi_stream_mark(PI_CALLS_BEGIN, NULL, err) : 0;
	}
	has_begun = true;
	if (rc == 0)
		switch_probes(jni, true);
	return rc;
}

static int write_profile(const struct pi_call_profile *profile, struct pi_err *err)
{
	if (!pi_jprof.options->recording)
		return pi_jprof_write_trees(pi_jprof.options, profile, ++written, err);
	pi_recorder_link_send(profile, true);
	return 0;
}

static int send_changes(const struct pi_call_profile *profile,
			struct pi_err *err __attribute__((unused)))
{
	has_sent = true;
	pi_recorder_link_send(profile, false);
	return 0;
}

static int write_states(const pi_call_state_list *states, __typeof__(write_profile) *write,
			struct pi_err *err)
{
	pi_call_threads threads = { 0 };

	if (!pi_vector_reserve(&threads, states->count))
		return pi_fail(err, ENOMEM, "out of memory");
	for (; threads.count < states->count; threads.count++) {
		threads.items[threads.count] = states->items[threads.count]->thread;
		threads.items[threads.count].at = states->items[threads.count]->at;
	}

	struct pi_call_profile profile = { .space = &pi_collection.space,
					   .methods = &pi_collection.methods,
					   .setup = &pi_collection.setup,
					   .threads = &threads,
					   .pid = (uint32_t)getpid(),
					   .elapsed_ticks = pi_jprof_ticks() - begin_ticks,
					   .warning = pi_collection.warning,
					   .objects = pi_objects_counted() };
	int rc = write(&profile, err);
	free(threads.items);
	return rc;
}

static void explain_emptiness(void)
{
	const struct pi_jprof_options *options = pi_jprof.options;
	const char *why = "No selected method was called.";

	if (options->methods.count > 0 && pi_collection.methods.count == 0)
		why = "The list of methods matches none. Give each with its package, and without "
		      "parameters.";
	else if (options->threads.count > 0)
		why = "THREADS= has selected no thread that made a call; write \\- for a hyphen.";
	/* `pinspect record` leaves the program's output alone. */
	if (options->recording)
		pi_collection.warning = why;
	else
		pi_jprof_warn("warning: %s", why);
}

static int write_all(JNIEnv *jni, enum pi_call_action action, struct pi_err *err)
{
	pi_call_state_list states = { 0 };
	int rc = pi_call_states_list(jni, &states) ? 0 : pi_fail(err, ENOMEM, "out of memory");

	if (rc == 0 && states.count == 0)
		explain_emptiness();
	calibrate(jni);
	if (rc == 0)
		rc = pi_collection.streams ? pi_stream_mark(action, write_profile, err)
					   : write_states(&states, write_profile, err);
	free(states.items);
	return rc ?: pi_calibration_store(err);
}

static int end(JNIEnv *jni, struct pi_err *err)
{
	switch_probes(jni, false);

	int rc = write_all(jni, PI_CALLS_END, err);
	/* Trees that could not be written are kept for another try. */
	if (rc < 0 && !pi_collection.streams && !pi_jprof.options->recording)
		return rc;
	pi_call_states_clear(jni);
	pi_probes_set_off(jni, true);
	has_begun = has_sent = false;
	return rc;
}

static int before_exit(JNIEnv *jni, struct pi_err *err)
{
	struct pi_err later;

	pi_probe_pause();

	int rc = has_begun ? write_all(jni, PI_CALLS_END, err) : 0;
	int closed = pi_stream_close(rc ? &later : err);
	if (!begin_ticks && !pi_jprof.options->recording)
		pi_jprof_warn("no calls were collected: add START, or use `pinspect rtdriver`");
	return rc ?: closed;
}

static int act(JNIEnv *jni, enum pi_jprof_action action, struct pi_err *err)
{
	if (!pi_jprof.options->calls)
		return 0;
	switch (action) {
	case PI_JPROF_START:
		return start(jni, err);
	case PI_JPROF_RESET:
		switch_probes(jni, false);
		return 0;
	case PI_JPROF_EXIT:
		return before_exit(jni, err);
	default:
		if (!has_begun)
			return pi_fail(err, ENODATA,
				       "nothing is being collected; `start` comes first");
		return action == PI_JPROF_END ? end(jni, err) : write_all(jni, PI_CALLS_FLUSH, err);
	}
}

/* Without JNI, so that it goes on while the heap is full or the JVM stands still. */
static void tick(void)
{
	pi_call_state_list states = { 0 };
	struct pi_err ignored;

	pi_stream_drain();
	if (pi_jprof.options->recording && has_begun && !pi_collection.streams &&
	    pi_call_states_list(NULL, &states))
		(void)write_states(&states, send_changes, &ignored);
	free(states.items);
}

const struct pi_jprof_part pi_jprof_calls = { open_calls, make_ready, act, tick };
