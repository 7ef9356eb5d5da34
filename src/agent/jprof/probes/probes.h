/* probes.h: what happens at an entry and an exit, unless Java can count it alone. A token is as in
 * PinspectProbe.java. Only a call state's own thread may call these. */
#ifndef PI_AGENT_JPROF_PROBES_PROBES_H
#define PI_AGENT_JPROF_PROBES_PROBES_H

#include "agent/jprof/probes/call_state.h"

#define PI_PROBE_CLASS "java/lang/PinspectProbe"
#define PI_NATIVES_CLASS "pinspect/Natives"

/* Defines those classes, the first time. */
PI_MUST_CHECK int pi_probes_define(JNIEnv *jni, struct pi_err *err);

/* Whether the classes of that loader can call the probes. It may run the loader's code. */
bool pi_probes_are_visible(JNIEnv *jni, jobject loader);

/* Runs PinspectProbe.exercise(). False if that threw. */
bool pi_probes_exercise(JNIEnv *jni, uint32_t method, int calls);

/* Before ADAPTIVE's probes go in, and after tiers were reset. */
void pi_probes_clear_idle(JNIEnv *jni);

/* The offset of the current Java thread's call state, for code that Java has called, or 0. */
uint32_t pi_probes_current_state(JNIEnv *jni);

/* For Natives.java. */
extern const JNINativeMethod pi_probe_natives[];
extern const size_t pi_probe_native_count;

uint64_t pi_probe_enter(uint32_t state, uint32_t method);
void pi_probe_exit(uint64_t token);

/* What the calling thread does between these two is charged to no method. */
void pi_probe_pause(void);
void pi_probe_resume(void);

void pi_probe_mount(struct pi_call_state *state);

/* Its thread is ending. */
void pi_probe_finish(struct pi_call_state *state);

void pi_probe_note_birth(uint32_t node);

/* While they are off, probes that remain in a class do not leave Java. */
void pi_probes_set_off(JNIEnv *jni, bool off);

#endif
