#include "classfile/frames.h"

/* The first byte of a frame. Those below SAME_EXTENDED chop locals, and those above append. */
enum {
	ONE_ITEM = 64,
	RESERVED = 128,
	ONE_ITEM_EXTENDED = 247,
	SAME_EXTENDED = 251,
	FULL = 255,
};

/* A small map can describe large frames, which we spell out. */
#define LARGEST_MAP (16u << 20)

static void push(struct pi_code *code, pi_types *types, struct pi_type type)
{
	if (!pi_vector_push(types, type))
		pi_code_refuse(code, "out of memory");
}

static struct pi_type type_of_parameter(struct pi_code *code, struct pi_utf type)
{
	switch (type.text[0]) {
	case 'F':
		return (struct pi_type){ PI_TYPE_FLOAT, 0 };
	case 'D':
		return (struct pi_type){ PI_TYPE_DOUBLE, 0 };
	case 'J':
		return (struct pi_type){ PI_TYPE_LONG, 0 };
	case 'L':
		type = (struct pi_utf){ type.text + 1, type.length - 2 };
		__attribute__((fallthrough));
	case '[':
		return (struct pi_type){ PI_TYPE_OBJECT, pi_pool_class(code->pool, type) };
	default:
		return (struct pi_type){ PI_TYPE_INT, 0 };
	}
}

static void add_parameters(struct pi_code *code, pi_types *locals)
{
	const struct pi_class_method *method = code->method;
	struct pi_utf rest = method->descriptor;

	if (pi_utf_is(method->name, "<init>") && code->class->super_name.length > 0)
		push(code, locals, (struct pi_type){ PI_TYPE_EARLY_THIS, 0 });
	else if (!(method->access & PI_ACC_STATIC) && !pi_utf_is(method->name, "<clinit>"))
		push(code, locals, (struct pi_type){ PI_TYPE_OBJECT, code->class->this_class });
	if (!pi_utf_starts(rest, "(")) {
		pi_code_refuse(code, PI_MALFORMED);
		return;
	}
	rest = (struct pi_utf){ rest.text + 1, rest.length - 1 };
	for (struct pi_utf type; (type = pi_take_parameter(&rest)).length > 0;)
		push(code, locals, type_of_parameter(code, type));
}

struct pi_frames pi_frames_open(struct pi_code *code)
{
	struct pi_frames frames = { .code = code, .in = code->stack_map, .offset = -1 };

	frames.left = pi_take_be16(&frames.in);
	if (frames.left > 0)
		add_parameters(code, &frames.locals);
	return frames;
}

static void take_types(struct pi_frames *frames, pi_types *types, unsigned count)
{
	for (; count > 0 && !frames->in.failed; count--) {
		struct pi_type type = { pi_cursor_u8(&frames->in), 0 };
		if (type.tag > PI_TYPE_NEW)
			pi_cursor_fail(&frames->in);
		if (type.tag >= PI_TYPE_OBJECT)
			type.operand = pi_take_be16(&frames->in);
		push(frames->code, types, type);
	}
}

bool pi_frames_next(struct pi_frames *frames)
{
	struct pi_cursor *in = &frames->in;

	if (frames->left == 0 || frames->code->refusal)
		return false;
	frames->left--;

	unsigned kind = pi_cursor_u8(in);
	frames->offset += 1 + (kind < RESERVED ? kind % ONE_ITEM : pi_take_be16(in));
	frames->same_locals = kind <= ONE_ITEM_EXTENDED || kind == SAME_EXTENDED;
	frames->stack.count = 0;
	if (kind == FULL) {
		frames->locals.count = 0;
		take_types(frames, &frames->locals, pi_take_be16(in));
		take_types(frames, &frames->stack, pi_take_be16(in));
	} else if (kind >= SAME_EXTENDED) {
		take_types(frames, &frames->locals, kind - SAME_EXTENDED);
	} else if (kind > ONE_ITEM_EXTENDED && SAME_EXTENDED - kind <= frames->locals.count) {
		frames->locals.count -= SAME_EXTENDED - kind;
	} else if (kind < RESERVED || kind == ONE_ITEM_EXTENDED) {
		take_types(frames, &frames->stack, kind >= ONE_ITEM);
	} else {
		pi_cursor_fail(in);
	}
	if (in->failed || frames->offset >= frames->code->size ||
	    !frames->code->sites[frames->offset].length)
		pi_code_refuse(frames->code, "its stack map is malformed, or of an unknown kind");
	return !frames->code->refusal;
}

void pi_frames_close(struct pi_frames *frames)
{
	free(frames->locals.items);
	free(frames->stack.items);
}

static void emit_types(struct pi_code *code, const pi_types *types, struct pi_buffer *out)
{
	for (size_t i = 0; i < types->count; i++) {
		struct pi_type type = types->items[i];
		pi_emit8(out, type.tag);
		if (type.tag == PI_TYPE_OBJECT)
			pi_emit16(out, type.operand);
		else if (type.tag == PI_TYPE_NEW)
			pi_emit16(out, pi_code_site(code, type.operand)->moved);
	}
}

/* Behind the token come the locals of `extra`. */
static void emit_full(struct pi_code *code, uint32_t delta, const pi_types *locals,
		      const pi_types *extra, const pi_types *stack, struct pi_buffer *out)
{
	size_t slots = locals->count;

	for (size_t i = 0; i < locals->count; i++)
		slots += locals->items[i].tag == PI_TYPE_LONG ||
			 locals->items[i].tag == PI_TYPE_DOUBLE;
	if (slots > code->max_locals) {
		pi_code_refuse(code, PI_MALFORMED);
		return;
	}
	pi_emit8(out, FULL);
	pi_emit16(out, delta);
	pi_emit16(out, (uint32_t)(locals->count + code->max_locals - slots + 1 + extra->count));
	emit_types(code, locals, out);
	for (; slots < code->max_locals; slots++)
		pi_emit8(out, PI_TYPE_TOP);
	pi_emit8(out, PI_TYPE_LONG);
	emit_types(code, extra, out);
	pi_emit16(out, (uint32_t)stack->count);
	emit_types(code, stack, out);
}

static struct pi_type throwable(struct pi_code *code)
{
	return (struct pi_type){ PI_TYPE_OBJECT,
				 pi_pool_class(code->pool, pi_utf("java/lang/Throwable")) };
}

/* Of the handler of a handler's probe, and of the next instruction, where both ways meet. */
static void emit_rescue_frames(struct pi_frames *frames, uint32_t delta, struct pi_buffer *out)
{
	struct pi_type thrown = throwable(frames->code);

	emit_full(frames->code, delta, &frames->locals, &frames->stack,
		  &(pi_types){ &thrown, 1, 1 }, out);
	pi_emit8(out, SAME_EXTENDED);
	pi_emit16(out, 0);
}

static void emit_exit_frame(struct pi_code *code, enum pi_cover cover, uint32_t delta,
			    struct pi_buffer *out)
{
	struct pi_type early = { PI_TYPE_EARLY_THIS, 0 };
	struct pi_type thrown = throwable(code);

	emit_full(code, delta, &(pi_types){ &early, cover == PI_COVER_EARLY, 1 }, &(pi_types){ 0 },
		  &(pi_types){ &thrown, 1, 1 }, out);
}

void pi_code_emit_frames(struct pi_code *code, struct pi_buffer *out)
{
	size_t start = pi_begin_attribute(out, pi_pool_utf(code->pool, pi_utf("StackMapTable")));
	struct pi_frames frames = pi_frames_open(code);
	uint32_t next = 0, count = 0;
	bool follows_its_own = false; /* the frame before is the one that it had */

	pi_emit16(out, 0);
	for (; pi_frames_next(&frames); count++) {
		const struct pi_probe_site *site = &code->sites[frames.offset];
		uint32_t label = site->label;
		if (frames.same_locals && follows_its_own) {
			pi_emit8(out, frames.stack.count ? ONE_ITEM_EXTENDED : SAME_EXTENDED);
			pi_emit16(out, label - next);
			emit_types(code, &frames.stack, out);
		} else {
			emit_full(code, label - next, &frames.locals, &(pi_types){ 0 },
				  &frames.stack, out);
		}
		next = label + 1;
		follows_its_own = !site->catches;
		if (site->catches) {
			emit_rescue_frames(&frames, site->rescue - next, out);
			next = site->rescue + 2;
			count += 2;
		}
		if (out->count - start > LARGEST_MAP)
			pi_code_refuse(code, "its stack map would be larger than 16 MB");
	}
	pi_frames_close(&frames);
	for (enum pi_cover cover = 0; cover < PI_COVER_NONE; cover++) {
		if (!code->exits[cover])
			continue;
		emit_exit_frame(code, cover, code->exits[cover] - next, out);
		next = code->exits[cover] + 1;
		count++;
	}
	pi_patch(out, start, 2, count);
	pi_end_attribute(out, start);
}
