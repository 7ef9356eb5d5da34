#include "record/sources/jvm/jvm_launch.h"

#include <stdio.h>

#include "protocol/attach_options.h"
#include "record/launch/preload.h"

#define SMALLEST_CODE_CACHE (128 << 10)

static bool is_needed(const struct pi_plan *plan)
{
	return !plan->attached &&
	       (pi_plan_has_jvm_events(plan) || pi_plan_find(plan, &pi_calls_source) >= 0);
}

int pi_jvm_launch_set_environment(const struct pi_recording *recording,
				  enum pi_program_kind program, struct pi_err *err)
{
	const char *jprof = recording->jprof_options;
	char settings[PI_SETTINGS_TEXT_SIZE] = "", *text;

	if (!is_needed(&recording->plan) || program == PI_PROGRAM_FOREIGN)
		return 0;
	if (pi_plan_has_jvm_events(&recording->plan))
		pi_settings_format(&recording->settings, settings);
	if (asprintf(&text, PI_LAUNCH_OPTION "%s:%s%s", settings, jprof ?: "",
		     jprof ? ",START" : "") < 0)
		return pi_fail(err, ENOMEM, "out of memory");

	PI_CLEANUP(free) char *options = text;
	return pi_preload_add_jvm_agent(options, err);
}

/* A JVM maps its code cache after it has loaded its agents, but a single page of code before. */
static bool has_code_cache(const struct pi_process *process)
{
	for (size_t i = 0; i < process->mappings.count; i++) {
		const struct pi_mapping *mapping = &process->mappings.items[i];
		if (!mapping->module && mapping->end - mapping->start >= SMALLEST_CODE_CACHE)
			return true;
	}
	return false;
}

static bool runs_jvm(const struct pi_recording *recording, const struct pi_target *target)
{
	const struct pi_mapping *jvm = pi_process_find_module(target->process, "/libjvm.so");

	if (!jvm || !has_code_cache(target->process))
		return false;

	/* Between fork and exec, a JVM's child has its mappings. */
	const struct pi_target *parent = pi_map_get(&recording->targets, (uint64_t)target->parent);
	const struct pi_mapping *parents =
		parent ? pi_process_find_module(parent->process, "/libjvm.so") : NULL;
	return !parents || parents->start != jvm->start;
}

static bool has_agent(const struct pi_recording *recording, const struct pi_target *target)
{
	if (recording->jprof_options && !target->has_jprof)
		return false;
	return !pi_plan_has_jvm_events(&recording->plan) ||
	       (target->link && target->link->pool->has_jvm_agent);
}

static const char *why_without_agent(const struct pi_process *process)
{
	if (!pi_process_find_module(process, "/" PI_JVM_HOOK_NAME))
		return "it could not read our libraries, or LD_PRELOAD was cleared before a script "
		       "or "
		       "another launcher started it. Keep LD_PRELOAD and " PI_JVM_AGENT_VARIABLE
		       ", and install pinspect where its user and its mounts can read it";
	if (!pi_process_find_module(process, "/" PI_LIBRARY_NAME))
		return "it was to write a class-data archive, which no agent may join, or it could "
		       "not load " PI_LIBRARY_NAME ". Run it without such options as "
		       "-XX:ArchiveClassesAtExit, and keep " PI_JVM_AGENT_VARIABLE;
	return "the agent could not reach the recorder, as from another network namespace. Run "
	       "pinspect in that namespace";
}

static void check_process(struct pi_recording *recording, struct pi_target *target)
{
	if (has_agent(recording, target)) {
		recording->totals.jvms_with_agent++;
	} else if (runs_jvm(recording, target)) {
		recording->totals.jvms_without_agent++;
		pi_recording_note(
			recording, target->pid,
			"Process %d (%s) is a JVM " PI_WITHOUT_AGENT
			", so its allocations, locks and calls are missing: %s, or record "
			"it with -p.",
			target->pid, target->name, why_without_agent(target->process));
	} else {
		return;
	}
	target->jvm_counted = true;
	target->has_jprof = false;
}

/* Whether an event was asked for by name that only a JVM has. */
static bool expects_jvm(const struct pi_plan *plan)
{
	for (size_t i = 0; i < plan->count; i++)
		if (plan->events[i].source->needs & PI_NEEDS_JVM_SAMPLER &&
		    !plan->events[i].is_optional && !plan->events[i].source->without_agent &&
		    !(plan->events[i].source->traits & PI_TRAIT_NATIVE_BLOCKS))
			return true;
	return pi_plan_find(plan, &pi_calls_source) >= 0;
}

/* Java's locks wait on conditions, which the kernel's view of native locks leaves out. */
static void note_unseen_locks(struct pi_recording *recording)
{
	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&recording->targets, slot));) {
		struct pi_target *target = slot->pointer;

		if (target->jvm_counted || !runs_jvm(recording, target))
			continue;
		target->jvm_counted = true;
		recording->totals.jvms_without_agent++;
		pi_recording_note(
			recording, target->pid,
			"Process %d (%s) is a JVM " PI_WITHOUT_AGENT
			", so the waits for its Java locks are only in the event wall. Record it "
			"with -p or as the command, without -a and --engine outside.",
			target->pid, target->name);
	}
}

void pi_jvm_launch_check(struct pi_recording *recording, enum pi_flush_reason reason)
{
	struct pi_totals *totals = &recording->totals;

	if (pi_plan_find(&recording->plan, &pi_native_lock_source) >= 0)
		note_unseen_locks(recording);
	if (!is_needed(&recording->plan))
		return;
	/* The hello of a JVM whose mappings came in the last round may still wait. */
	pi_recorder_accept(recording->recorder);
	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&recording->targets, slot));)
		if (!((struct pi_target *)slot->pointer)->jvm_counted)
			check_process(recording, slot->pointer);
	totals->lacks_jvm = expects_jvm(&recording->plan) &&
			    totals->jvms_with_agent + totals->jvms_without_agent == 0;
	if (reason == PI_LAST_TIME && totals->lacks_jvm)
		pi_recording_note(
			recording, 0,
			"The command started no JVM%s. The events alloc, exceptions, requests and "
			"calls are "
			"those of Java, and nothing is recorded for them " PI_WITHOUT_AGENT
			" in one.",
			recording->takes_sideband
				? ""
				: ", or none that could read our libraries and had "
				  "them in LD_PRELOAD");
}
