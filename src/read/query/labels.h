/* labels.h: what a profile shows for a frame, a thread or a process. Whatever shows the same has
 * the same label. Labels count up from 1; 0 means that memory is out, or the names are too many. */
#ifndef PI_READ_QUERY_LABELS_H
#define PI_READ_QUERY_LABELS_H

#include "base/index.h"
#include "base/vector.h"
#include "format/names.h"
#include "format/record.h"

/* A label's kind is one of these or an enum pi_function_kind. */
enum {
	PI_LABEL_GROUP = PI_FUNCTION_KINDS, /* a thread or a process */
	PI_LABEL_MARKER,		    /* [broken] and the like */
	PI_LABEL_UNSAMPLED,		    /* the frames of time that was not sampled */
};

/* By enum pi_stack_status, or this. */
#define PI_ALL_HIDDEN (PI_STACK_BROKEN + 1)
extern const char *const pi_marker_texts[PI_ALL_HIDDEN + 1];

/* The strings are valid UTF-8, and live as long as the table. */
struct pi_label {
	const char *text;
	const char *name;   /* the same without line and tier */
	const char *module; /* its file name, or "" */
	uint8_t kind;
};

enum pi_spelling {
	PI_FULL_NAMES,
	PI_SHORT_NAMES,
	PI_SIGNATURES, /* full names with their parameters */
	PI_SPELLINGS
};

/* What a frame is shown as. */
enum pi_label_unit {
	PI_BY_FUNCTION,
	PI_BY_MODULE,
	PI_BY_PACKAGE,
	PI_BY_CLASS,
};

/* What keeps the frames of one name apart. */
struct pi_label_detail {
	bool modules, lines, tiers;
	enum pi_spelling spelling;
	enum pi_label_unit unit;
};

/* Set `names` and `detail` in a zeroed struct to begin. */
struct pi_labels {
	const struct pi_names *names;
	struct pi_label_detail detail;
	PI_VECTOR(struct pi_label) all;
	PI_VECTOR(uint32_t) by_frame;
	PI_VECTOR(uint32_t) by_function; /* that of its latest new frame */
	PI_VECTOR(const char *) function_names[PI_SPELLINGS];
	struct pi_index index;
	struct pi_names *strings;
	uint64_t handled_bytes;
};

uint32_t pi_labels_add_frame(struct pi_labels *labels, uint32_t frame);

static inline uint32_t pi_frame_label(struct pi_labels *labels, uint32_t frame)
{
	uint32_t label = frame < labels->by_frame.count ? labels->by_frame.items[frame] : 0;

	return label ? label : pi_labels_add_frame(labels, frame);
}

/* A label for something that is not a frame. */
__attribute__((format(printf, 3, 4))) uint32_t pi_labels_add(struct pi_labels *labels, uint8_t kind,
							     const char *format, ...);

/* For a row that a digest has stored. */
uint32_t pi_labels_add_stored(struct pi_labels *labels, uint8_t kind, const char *text,
			      const char *module);

/* pkg.Class.method, a demangled name, or library+0x1234. NULL when memory is out. */
const char *pi_spell_function(struct pi_labels *labels, uint32_t function,
			      enum pi_spelling spelling);

static inline const char *pi_function_name(struct pi_labels *labels, uint32_t function)
{
	return pi_spell_function(labels, function, labels->detail.spelling);
}

/* Its file's name, or "". */
const char *pi_module_name(struct pi_labels *labels, uint32_t module);

/* Valid until the next label is added. */
static inline const struct pi_label *pi_label(const struct pi_labels *labels, uint32_t label)
{
	return &labels->all.items[label];
}

const char *pi_label_kind_name(unsigned kind);

void pi_labels_clear(struct pi_labels *labels);

#endif
