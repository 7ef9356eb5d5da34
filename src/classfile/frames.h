/* frames.h: a method's StackMapTable (JVMS 4.7.4). For the files of this folder only. */
#ifndef PI_CLASSFILE_FRAMES_H
#define PI_CLASSFILE_FRAMES_H

#include "classfile/code.h"

enum pi_type_tag {
	PI_TYPE_TOP,
	PI_TYPE_INT,
	PI_TYPE_FLOAT,
	PI_TYPE_DOUBLE,
	PI_TYPE_LONG,
	PI_TYPE_NULL,
	PI_TYPE_EARLY_THIS,
	PI_TYPE_OBJECT, /* with the index of a class */
	PI_TYPE_NEW,	/* with the offset of the instruction that made it */
};

struct pi_type {
	uint8_t tag;
	uint16_t operand;
};

typedef PI_VECTOR(struct pi_type) pi_types;

/* The stack map's frames in turn, each in full. */
struct pi_frames {
	struct pi_code *code;
	struct pi_cursor in;
	unsigned left;
	int64_t offset; /* of the latest; -1 before the first */
	pi_types locals, stack;
	bool same_locals; /* as the frame before */
};

struct pi_frames pi_frames_open(struct pi_code *code);

/* False after the last, or if the code has been refused. */
bool pi_frames_next(struct pi_frames *frames);
void pi_frames_close(struct pi_frames *frames);

/* Emits the attribute for the new code, with the token in each frame. */
void pi_code_emit_frames(struct pi_code *code, struct pi_buffer *out);

#endif
