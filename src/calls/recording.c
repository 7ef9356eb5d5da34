/* Call trees as the samples and notes of a recording. */
#include <inttypes.h>

#include "base/clock.h"
#include "calls/profile.h"

#define MOST_LISTED 200

typedef PI_VECTOR(uint32_t) id_list;

struct recorder {
	const struct pi_call_profile *profile;
	struct pi_writer *writer;
	struct pi_names *names;
	struct pi_record record; /* its time and thread */
	const char *thread_name;
	id_list frames; /* by method; 0 if it has not occurred */
	id_list stack;
	uint64_t removed_ns, kept_ns;
	bool folds;
};

struct pi_record pi_calls_event(bool timed, uint64_t time_ns)
{
	return (struct pi_record){ .type = PI_RECORD_EVENT,
				   .time_ns = time_ns,
				   .event = { .unit = PI_UNIT_CALLS,
					      .interval = timed,
					      .name = PI_CALLS_EVENT,
					      .engine = "jprof" } };
}

static bool is_moved(uint32_t traits)
{
	return traits & (PI_METHOD_COUNTED | PI_METHOD_UNPROBED);
}

static bool is_lower_bound(uint32_t traits)
{
	return traits & (PI_METHOD_UNPROBED | PI_METHOD_INTRINSIC);
}

static const char *mark_of(uint32_t traits)
{
	if (!is_moved(traits))
		return "";
	if (traits & PI_METHOD_UNPROBED)
		return " [unprobed: at least]";
	return is_lower_bound(traits) ? " [counted: at least]" : " [counted]";
}

static uint32_t add_frame(struct pi_names *names, const struct pi_call_method *method)
{
	PI_CLEANUP(free) char *owner = strdup(method->owner);
	/* In the name, so that no view or export can show the figures without it. */
	const char *mark = mark_of(method->traits);
	PI_CLEANUP(free) char *name = malloc(strlen(method->name) + strlen(mark) + 1);

	if (!owner || !name)
		return 0;
	stpcpy(stpcpy(name, method->name), mark);
	for (char *slash = owner; (slash = strchr(slash, '/'));)
		*slash = '.';

	struct pi_function function = {
		.kind = *owner ? PI_FUNCTION_JAVA : PI_FUNCTION_STUB,
		.owner = *owner ? pi_names_add_string(names, owner, strlen(owner)) : 0,
		.name = pi_names_add_string(names, name, strlen(name)),
	};
	struct pi_frame frame = {
		.function = pi_names_add_function(names, function),
		.tier = method->traits & PI_METHOD_NATIVE ? PI_TIER_JNI : PI_TIER_NONE,
	};
	return frame.function ? pi_names_add_frame(names, frame) : 0;
}

static bool record_node(void *context, const struct pi_call_visit *visit)
{
	struct recorder *recorder = context;
	const struct pi_call_profile *profile = recorder->profile;
	struct pi_record record = recorder->record;
	uint64_t amounts[PI_SOURCES], removed[PI_SOURCES];
	uint32_t method = visit->node->method & ~PI_TALLIED,
		 depth = PI_MIN(visit->depth, PI_MAX_DEPTH);

	if (depth == 0) {
		record.type = PI_RECORD_THREAD;
		record.thread.name = recorder->thread_name;
		pi_writer_add(recorder->writer, &record);
		return true;
	}
	if (!pi_vector_extend(&recorder->frames, (size_t)method + 1) ||
	    !pi_vector_extend(&recorder->stack, depth))
		return false;

	uint32_t *frame = &recorder->frames.items[method];
	*frame = *frame ?: add_frame(recorder->names, pi_call_method(profile->methods, method));
	recorder->stack.items[depth - 1] = *frame;
	recorder->folds |= method == PI_METHOD_FOLDED;

	pi_call_amounts(profile->setup, visit, amounts, removed);
	record.type = PI_RECORD_SAMPLE;
	record.sample = (struct pi_sample_record){ .weight = 1,
						   .depth = depth,
						   .frames = recorder->stack.items,
						   .calls = visit->node->calls,
						   .ns = pi_call_time(profile->setup, amounts) };
	recorder->kept_ns += record.sample.ns;
	recorder->removed_ns += pi_call_time(profile->setup, removed);
	if (*frame && (record.sample.calls || record.sample.ns))
		pi_writer_add(recorder->writer, &record);
	return *frame != 0;
}

static void note(struct recorder *recorder, const char *text)
{
	struct pi_record record = recorder->record;

	record.type = PI_RECORD_NOTE;
	record.tid = 0;
	record.note.text = text;
	pi_writer_add(recorder->writer, &record);
}

/* Those with that trait that were called; or, for 0, those without probes. */
static void note_methods(struct recorder *recorder, uint32_t trait, const char *heading)
{
	const struct pi_call_methods *methods = recorder->profile->methods;
	PI_CLEANUP(free) char *text = NULL;
	size_t size, count = 0;
	FILE *out = open_memstream(&text, &size);

	if (!out)
		return;
	for (uint32_t id = PI_FIRST_METHOD; id < pi_call_methods_end(methods); id++) {
		const struct pi_call_method *method = pi_call_method(methods, id);
		bool occurred = id < recorder->frames.count && recorder->frames.items[id];
		if (trait ? !occurred || !(method->traits & trait) : !method->refusal)
			continue;
		if (count < MOST_LISTED)
			fprintf(out, "%s%s.%s", count ? ", " : heading, method->owner,
				method->name);
		count++;
	}
	if (count > MOST_LISTED)
		fprintf(out, " and %zu more", count - MOST_LISTED);
	if (fclose(out) == 0 && count > 0)
		note(recorder, text);
}

static void note_tiers(struct recorder *recorder)
{
	const struct pi_call_methods *methods = recorder->profile->methods;
	size_t exact = 0, bounds = 0;
	char text[400];

	for (uint32_t id = PI_FIRST_METHOD; id < pi_call_methods_end(methods); id++) {
		uint32_t traits = pi_call_method(methods, id)->traits;
		if (is_moved(traits))
			++*(is_lower_bound(traits) ? &bounds : &exact);
	}
	snprintf(
		text, sizeof(text),
		"Methods that are no longer timed: %zu [counted], whose calls are still exact, "
		"and %zu marked \"at least\", whose calls are lower bounds, as are the totals that "
		"include them. Their later time and callees count for the nearest timed caller.",
		exact, bounds);
	if (exact + bounds > 0)
		note(recorder, text);
}

static void add_notes(struct recorder *recorder)
{
	const struct pi_call_profile *profile = recorder->profile;
	char text[160];

	snprintf(text, sizeof(text),
		 "Calibration subtracted %" PRIu64 " ms of probes, and left %" PRIu64 " ms of %s.",
		 recorder->removed_ns / PI_MS, recorder->kept_ns / PI_MS,
		 profile->setup->sources & PI_FROM(CPU_NS) ? "CPU time" : "time by the clock");
	if (profile->setup->sources)
		note(recorder, text);
	if (recorder->folds)
		note(recorder, "The call trees reached their size limit. Paths that were new after "
			       "that are counted by method, below [folded].");
	if (profile->warning)
		note(recorder, profile->warning);
	note_tiers(recorder);
	note_methods(recorder, 0, "These methods could not be given probes: ");
	note_methods(recorder, PI_METHOD_OUTGROWN,
		     "Probes make these methods too large for the JIT, so they are slow without "
		     "-XX:-DontCompileHugeMethods: ");
	note_methods(recorder, PI_METHOD_INTRINSIC,
		     "These counts are lower bounds, since compiled code passes no probe: ");
}

bool pi_call_profile_record(const struct pi_call_profile *profile, struct pi_writer *writer,
			    struct pi_names *names, uint64_t time_ns)
{
	struct recorder recorder = { .profile = profile,
				     .writer = writer,
				     .names = names,
				     .record = { .time_ns = time_ns, .pid = profile->pid } };
	bool done = true;

	for (size_t i = 0; i < profile->threads->count && done; i++) {
		const struct pi_call_thread *thread = &profile->threads->items[i];
		recorder.record.tid = thread->tid;
		recorder.thread_name = thread->name;
		done = pi_call_walk(profile->space, &thread->tree, record_node, &recorder);
		pi_writer_forget(writer, profile->pid, thread->tid);
	}
	add_notes(&recorder);
	free(recorder.frames.items);
	free(recorder.stack.items);
	return done;
}
