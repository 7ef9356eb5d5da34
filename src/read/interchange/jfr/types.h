/* types.h: the types of our JFR files, and the metadata event that declares them. */
#ifndef PI_READ_INTERCHANGE_JFR_TYPES_H
#define PI_READ_INTERCHANGE_JFR_TYPES_H

#include "base/buffer.h"

enum pi_jfr_type {
	PI_JFR_METADATA,
	PI_JFR_CONSTANTS,
	PI_JFR_BOOLEAN = 20,
	PI_JFR_INT,
	PI_JFR_LONG,
	PI_JFR_STRING,
	PI_JFR_LABEL,
	PI_JFR_CATEGORY,
	PI_JFR_CONTENT_TYPE,
	PI_JFR_TIMESTAMP,
	PI_JFR_SYMBOL,
	PI_JFR_CLASS_LOADER,
	PI_JFR_PACKAGE,
	PI_JFR_CLASS,
	PI_JFR_METHOD,
	PI_JFR_FRAME_TYPE,
	PI_JFR_FRAME,
	PI_JFR_STACK,
	PI_JFR_THREAD_GROUP,
	PI_JFR_THREAD,
	PI_JFR_THREAD_STATE,
	PI_JFR_TIMESPAN,
	PI_JFR_DATA_AMOUNT,
	PI_JFR_T_EXECUTION,
	PI_JFR_T_WALL,
	PI_JFR_T_ALLOCATION,
	PI_JFR_T_LIVE,
	PI_JFR_T_MALLOC,
	PI_JFR_T_MONITOR,
	PI_JFR_T_EXCEPTION,
	PI_JFR_T_COMPILATION,
	PI_JFR_T_DEOPTIMIZATION,
	PI_JFR_T_OTHER,
	PI_JFR_T_TASK,
	PI_JFR_T_COLLECTION,
	PI_JFR_T_PAUSE,
	PI_JFR_T_YOUNG,
	PI_JFR_T_OLD,
	PI_JFR_T_ERROR,
	PI_JFR_T_HEAP,
	PI_JFR_T_SAFEPOINT,
	PI_JFR_T_OPERATION,
	PI_JFR_T_SETTING,
	PI_JFR_T_JVM,
};

/* Appends its arguments as integers. */
#define pi_jfr_numbers(buffer, ...)                                   \
	pi_jfr_put_numbers(buffer, (const uint64_t[]){ __VA_ARGS__ }, \
			   PI_COUNT(((const uint64_t[]){ __VA_ARGS__ })))
void pi_jfr_put_numbers(struct pi_buffer *buffer, const uint64_t *numbers, size_t count);

void pi_jfr_string(struct pi_buffer *buffer, const char *text);

/* Puts the event's size, which counts itself, in front of the bytes from `start` on. */
void pi_jfr_end_event(struct pi_buffer *buffer, size_t start);

void pi_jfr_metadata(struct pi_buffer *buffer);

#endif
