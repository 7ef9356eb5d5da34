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
	PI_JFR_SAMPLE,
};

void pi_jfr_string(struct pi_buffer *buffer, const char *text);

/* Puts the event's size, which counts itself, in front of the bytes from `start` on. */
void pi_jfr_end_event(struct pi_buffer *buffer, size_t start);

void pi_jfr_metadata(struct pi_buffer *buffer);

#endif
