/* instrument.h: gives the selected methods their probes, and takes them away again. */
#ifndef PI_AGENT_JPROF_PROBES_INSTRUMENT_H
#define PI_AGENT_JPROF_PROBES_INSTRUMENT_H

#include "agent/jprof/probes/call_state.h"

PI_MUST_CHECK int pi_instrument_open(struct pi_err *err);

/* Retransforms the classes that are loaded. Frames that are running stay as they are. */
void pi_instrument_all(JNIEnv *jni, bool on);

/* While probes are on, renews those of the classes that are chosen by their loader and name. */
void pi_instrument_again(JNIEnv *jni, bool (*chosen)(JNIEnv *, jobject, struct pi_utf));

/* False for the loaders of the JDK's own libraries. */
bool pi_instrument_is_application(JNIEnv *jni, jobject loader);

bool pi_instrument_selects(bool is_application, struct pi_utf owner, struct pi_utf name);

/* The method's number, or 0. Safe from any thread. */
uint32_t pi_instrument_number(struct pi_utf owner, struct pi_utf name, struct pi_utf descriptor,
			      uint32_t traits);

#endif
