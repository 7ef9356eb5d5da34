/* Finds the parts of a constructor that run before super() or this(). Compilers pair each `new`
 * with a call of a constructor of that class, like brackets; the call that is left over is the one.
 * Code that does not fit this is refused. */
#include "classfile/frames.h"

#define UNUSUAL "it is a constructor of an unusual form"
#define MOST_UNFINISHED 256

struct progress {
	struct pi_code *code;
	bool early;
	uint16_t unfinished[MOST_UNFINISHED]; /* offsets of `new`, ascending */
	size_t count;
};

static void add_unfinished(struct progress *progress, uint32_t offset)
{
	struct pi_code *code = progress->code;
	size_t at = 0;

	while (at < progress->count && progress->unfinished[at] < offset)
		at++;
	if (at < progress->count && progress->unfinished[at] == offset)
		return;
	if (progress->count == MOST_UNFINISHED || offset >= code->size ||
	    !code->sites[offset].length || code->bytes[offset] != PI_OP_NEW) {
		pi_code_refuse(code, UNUSUAL);
		return;
	}
	memmove(progress->unfinished + at + 1, progress->unfinished + at,
		(progress->count++ - at) * sizeof(*progress->unfinished));
	progress->unfinished[at] = (uint16_t)offset;
}

static void learn_from_types(struct progress *progress, const pi_types *types)
{
	for (size_t i = 0; i < types->count; i++) {
		if (types->items[i].tag == PI_TYPE_NEW)
			add_unfinished(progress, types->items[i].operand);
		if (types->items[i].tag == PI_TYPE_EARLY_THIS && !progress->early)
			pi_code_refuse(progress->code, UNUSUAL);
	}
}

static void learn_from_frame(struct progress *progress, const struct pi_frames *frames)
{
	progress->early =
		frames->locals.count > 0 && frames->locals.items[0].tag == PI_TYPE_EARLY_THIS;
	progress->count = 0;
	learn_from_types(progress, &frames->locals);
	learn_from_types(progress, &frames->stack);
}

static bool overwrites_this(const uint8_t *at)
{
	bool wide = *at == PI_OP_WIDE;

	if (at[wide] >= PI_OP_ISTORE && at[wide] <= PI_OP_ASTORE)
		return (wide ? pi_be16(at + 2) : at[1]) == 0;
	return *at >= PI_OP_ISTORE_0 && *at <= PI_OP_ASTORE_0 && (*at - PI_OP_ISTORE_0) % 4 == 0;
}

static void pass_special_call(struct progress *progress, uint32_t offset)
{
	struct pi_code *code = progress->code;
	struct pi_utf owner, name;

	pi_class_method_at(code->class, pi_be16(code->bytes + offset + 1), &owner, &name);
	if (!pi_utf_is(name, "<init>"))
		return;
	if (progress->count == 0) {
		code->sites[offset].cover = PI_COVER_NONE;
		progress->early = false;
		return;
	}

	const uint8_t *made = code->bytes + progress->unfinished[--progress->count];
	if (!pi_utf_equal(owner, pi_class_name_at(code->class, pi_be16(made + 1))))
		pi_code_refuse(code, UNUSUAL);
}

void pi_code_find_covers(struct pi_code *code)
{
	struct progress progress = { .code = code, .early = true };
	struct pi_frames frames = pi_frames_open(code);

	pi_frames_next(&frames);
	for (uint32_t at = 0; at < code->size && !code->refusal; at += code->sites[at].length) {
		if (frames.offset == at) {
			learn_from_frame(&progress, &frames);
			pi_frames_next(&frames);
		}
		if (!progress.early)
			continue;
		code->sites[at].cover = PI_COVER_EARLY;
		if (code->bytes[at] == PI_OP_NEW)
			add_unfinished(&progress, at);
		else if (code->bytes[at] == PI_OP_INVOKESPECIAL)
			pass_special_call(&progress, at);
		else if (pi_is_return(code->bytes[at]) || overwrites_this(code->bytes + at))
			pi_code_refuse(code, UNUSUAL);
	}
	pi_frames_close(&frames);
}
