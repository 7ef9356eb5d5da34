/* jvm_help.h: what the JVMs among a command's descendants get beyond the kernel's samples.
 *
 * A thread of the recorder is told of each libjvm that is mapped. It sets DebugNonSafepoints before
 * the JVM compiles, and loads the helper. From then on each collection asks for an early round,
 * since it may unload the classes that waiting samples refer to. */
#ifndef PI_RECORD_SOURCES_JVM_JVM_HELP_H
#define PI_RECORD_SOURCES_JVM_JVM_HELP_H

#include "record/core/plan.h"
#include "record/perf/pump.h"

struct pi_jvm_help;
struct pi_recording;

PI_MUST_CHECK int pi_jvm_help_new(const struct pi_plan *plan, const struct pi_settings *settings,
				  struct pi_jvm_help **out, struct pi_err *err);

/* Call it after the pump has ended. This function and the next two accept NULL. */
void pi_jvm_help_free(struct pi_jvm_help *help);

struct pi_pump_listener pi_jvm_help_listener(struct pi_jvm_help *help);

bool pi_jvm_help_sets_flags(const struct pi_jvm_help *help);

/* For some seconds after a thread with a deep stack, each new thread of the JVM asks for a
 * round. */
void pi_jvm_help_note_deep_thread(struct pi_jvm_help *help, pid_t pid);
bool pi_jvm_help_expects_deep_threads(struct pi_jvm_help *help, pid_t pid);

/* Adds a note for each JVM that could not be helped in full. */
void pi_jvm_help_report(struct pi_recording *recording);

#endif
