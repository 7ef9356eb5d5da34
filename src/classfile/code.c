/* Puts the probes into one method, and corrects all that refers to offsets in its code. */
#include "classfile/code.h"

#include "classfile/frames.h"

#define HANDLER_SIZE 8
#define FIRST_WITH_CLASS_CONSTANTS 49

/* The probes' arguments: a token, which takes two slots, and an id. */
#define PROBE_STACK 3

#define TOKEN_SLOTS 2
#define GOTO_SIZE 3

const char pi_has_probes[] = "it has probes already";

struct handler {
	uint16_t from, to, target, type;
};

static struct handler take_handler(struct pi_cursor *in)
{
	const uint8_t *at = pi_cursor_take(in, HANDLER_SIZE);

	return (struct handler){ pi_be16(at), pi_be16(at + 2), pi_be16(at + 4), pi_be16(at + 6) };
}

static void parse(struct pi_code *code)
{
	struct pi_cursor in = code->method->code;

	code->max_stack = pi_take_be16(&in);
	code->max_locals = pi_take_be16(&in);
	code->size = pi_take_be32(&in);
	code->bytes = pi_cursor_take(&in, code->size);
	code->handlers = pi_take_part(&in, HANDLER_SIZE * (size_t)pi_take_be16(&in));
	code->attribute_count = pi_take_be16(&in);
	code->attributes = in;
	for (unsigned i = 0; i < code->attribute_count && !in.failed; i++) {
		uint16_t name;
		struct pi_cursor body = pi_take_attribute(&in, &name);
		if (pi_utf_is(pi_class_utf(code->class, name), "StackMapTable"))
			code->stack_map = body;
	}
	if (in.failed || in.left > 0 || code->size == 0 || code->size > UINT16_MAX)
		pi_code_refuse(code, PI_MALFORMED);
	if (code->max_locals >= UINT16_MAX - TOKEN_SLOTS ||
	    code->max_stack > UINT16_MAX - PROBE_STACK)
		pi_code_refuse(code, "it has no room for another variable");
}

static bool calls_probes(const struct pi_code *code)
{
	for (uint32_t at = 0; at < code->size; at += code->sites[at].length) {
		struct pi_utf owner, name;
		if (code->bytes[at] != PI_OP_INVOKESTATIC)
			continue;
		pi_class_method_at(code->class, pi_be16(code->bytes + at + 1), &owner, &name);
		if (pi_utf_is(owner, code->probes.owner))
			return true;
	}
	return false;
}

/* Not `finally`, nor a handler that covers itself, as that of `synchronized` does: the JIT
 * compilers give up on a method with a call there. */
static void find_catches(struct pi_code *code)
{
	for (struct pi_cursor in = code->handlers; in.left > 0;) {
		struct handler handler = take_handler(&in);
		pi_code_site(code, handler.target)->catches |= handler.type != 0;
	}
	for (struct pi_cursor in = code->handlers; in.left > 0;) {
		struct handler handler = take_handler(&in);
		if (handler.from <= handler.target && handler.target < handler.to)
			pi_code_site(code, handler.target)->catches = false;
	}
}

static void emit_local(uint8_t opcode, uint32_t slot, struct pi_buffer *out)
{
	if (slot > UINT8_MAX) {
		pi_emit8(out, PI_OP_WIDE);
		pi_emit8(out, opcode);
		pi_emit16(out, slot);
	} else {
		pi_emit8(out, opcode);
		pi_emit8(out, slot);
	}
}

static void emit_token(const struct pi_code *code, uint8_t opcode, struct pi_buffer *out)
{
	emit_local(opcode, code->max_locals, out);
}

static void emit_id(struct pi_code *code, struct pi_buffer *out)
{
	uint32_t id = code->probes.id;

	pi_emit8(out, id > INT16_MAX ? PI_OP_LDC_W : PI_OP_SIPUSH);
	pi_emit16(out, id > INT16_MAX ? pi_pool_integer(code->pool, id) : id);
}

static void emit_call(struct pi_code *code, const char *name, const char *descriptor,
		      struct pi_buffer *out)
{
	pi_emit8(out, PI_OP_INVOKESTATIC);
	pi_emit16(out, pi_pool_method(code->pool, code->probes.owner, name, descriptor));
}

static void emit_exit(struct pi_code *code, const char *name, struct pi_buffer *out)
{
	emit_token(code, PI_OP_LLOAD, out);
	emit_call(code, name, "(J)V", out);
}

static void emit_taking(struct pi_code *code, struct pi_buffer *out)
{
	emit_call(code, code->probes.taking, "(Ljava/lang/Object;)V", out);
}

static void emit_own_monitor(struct pi_code *code, struct pi_buffer *out)
{
	if (code->method->access & PI_ACC_STATIC) {
		if (code->class->version < FIRST_WITH_CLASS_CONSTANTS)
			pi_code_refuse(code, "its class is too old to name itself");
		pi_emit8(out, PI_OP_LDC_W);
		pi_emit16(out, code->class->this_class);
	} else {
		pi_emit8(out, PI_OP_ALOAD_0);
	}
	emit_taking(code, out);
}

/* The two probes lie outside the block's handler, which ends at the instruction after monitorexit.
 * Inside it, the JIT compilers would find the monitors unbalanced. */
static void emit_monitor_probes(struct pi_code *code, uint32_t offset, struct pi_buffer *out)
{
	if (offset > 0 && code->sites[offset - 1].length &&
	    code->bytes[offset - 1] == PI_OP_MONITOREXIT)
		emit_call(code, code->probes.released, "()V", out);
	if (code->bytes[offset] == PI_OP_MONITORENTER) {
		pi_emit8(out, PI_OP_DUP);
		emit_taking(code, out);
	}
}

/* The call itself may overflow the stack, and the program's handler must still run. So it has a
 * handler of its own, for anything: looking up a class would need more stack. */
static void emit_caught(struct pi_code *code, struct pi_probe_site *site, struct pi_buffer *out)
{
	size_t start = out->count - site->label;

	code->catches = true;
	emit_local(PI_OP_ASTORE, code->max_locals + TOKEN_SLOTS, out);
	site->probe = (uint32_t)(out->count - start);
	emit_token(code, PI_OP_LLOAD, out);
	emit_id(code, out);
	emit_call(code, code->probes.caught, "(JI)V", out);
	pi_emit8(out, PI_OP_GOTO);
	pi_emit16(out, GOTO_SIZE + 1);
	site->rescue = (uint32_t)(out->count - start);
	pi_emit8(out, PI_OP_POP);
	emit_local(PI_OP_ALOAD, code->max_locals + TOKEN_SLOTS, out);
}

static void emit_probes_before(struct pi_code *code, uint32_t offset, struct pi_buffer *out)
{
	if (code->sites[offset].catches)
		emit_caught(code, &code->sites[offset], out);
	if (code->probes.taking)
		emit_monitor_probes(code, offset, out);
	if (!pi_is_return(code->bytes[offset]))
		return;
	if (code->probes.constructed) {
		pi_emit8(out, PI_OP_ALOAD_0);
		emit_call(code, code->probes.constructed, "(Ljava/lang/Object;)V", out);
	} else if (code->probes.returned && code->bytes[offset] == PI_OP_ARETURN) {
		pi_emit8(out, PI_OP_DUP);
		emit_token(code, PI_OP_LLOAD, out);
		emit_call(code, code->probes.returned, "(Ljava/lang/Object;J)V", out);
	} else {
		emit_exit(code, code->probes.exit, out);
	}
}

/* Pushes null for what is no object. */
static void emit_parameter(struct pi_code *code, struct pi_buffer *out)
{
	struct pi_utf descriptor = code->method->descriptor, type = pi_utf("");
	struct pi_utf rest = { descriptor.text + 1, descriptor.length - (descriptor.length > 0) };
	uint32_t next = !(code->method->access & PI_ACC_STATIC), slot = 0;

	for (unsigned i = 0; i < code->probes.parameter; i++) {
		type = pi_take_parameter(&rest);
		slot = next;
		next += pi_utf_is(type, "J") || pi_utf_is(type, "D") ? 2 : 1;
	}
	if (pi_utf_starts(type, "L") || pi_utf_starts(type, "["))
		emit_local(PI_OP_ALOAD, slot, out);
	else
		pi_emit8(out, PI_OP_ACONST_NULL);
}

static void emit_entry(struct pi_code *code, struct pi_buffer *out)
{
	bool has_this =
		!(code->method->access & PI_ACC_STATIC) && !pi_utf_is(code->method->name, "<init>");

	if (code->probes.passes_objects) {
		pi_emit8(out, has_this ? PI_OP_ALOAD_0 : PI_OP_ACONST_NULL);
		emit_parameter(code, out);
	}
	emit_id(code, out);
	emit_call(code, code->probes.enter,
		  code->probes.passes_objects ? "(Ljava/lang/Object;Ljava/lang/Object;I)J" : "(I)J",
		  out);
}

/* Sets the new offsets as it goes, so jumps forwards are right only the second time. */
static void emit_instructions(struct pi_code *code, struct pi_buffer *out)
{
	size_t start = out->count;
	bool covers[PI_COVER_NONE + 1] = { false };

	emit_entry(code, out);
	emit_token(code, PI_OP_LSTORE, out);
	if (code->probes.locks)
		emit_own_monitor(code, out);
	for (uint32_t offset = 0; offset < code->size; offset += code->sites[offset].length) {
		struct pi_probe_site *site = &code->sites[offset];
		site->label = (uint32_t)(out->count - start);
		emit_probes_before(code, offset, out);
		site->moved = (uint32_t)(out->count - start);
		pi_code_move_instruction(code, offset, out, start);
		covers[site->cover] = true;
	}
	code->sites[code->size].label = (uint32_t)(out->count - start);
	for (enum pi_cover cover = 0; cover < PI_COVER_NONE; cover++) {
		if (!covers[cover])
			continue;
		code->exits[cover] = (uint32_t)(out->count - start);
		emit_exit(code, code->probes.thrown, out);
		pi_emit8(out, PI_OP_ATHROW);
	}
}

static void emit_handler(struct pi_buffer *out, uint32_t from, uint32_t to, uint32_t target,
			 uint32_t type)
{
	pi_emit16(out, from);
	pi_emit16(out, to);
	pi_emit16(out, target);
	pi_emit16(out, type);
}

/* The probes' handlers come first. Our others come last, and get only what leaves the method. */
static void emit_handlers(struct pi_code *code, struct pi_buffer *out)
{
	const struct pi_probe_site *sites = code->sites;
	size_t start = out->count;

	pi_emit16(out, 0);
	for (uint32_t at = 0; at < code->size; at += sites[at].length)
		if (sites[at].catches)
			emit_handler(out, sites[at].probe, sites[at].rescue - GOTO_SIZE,
				     sites[at].rescue, 0);
	for (struct pi_cursor in = code->handlers; in.left > 0;) {
		struct handler old = take_handler(&in);
		emit_handler(out, pi_code_site(code, old.from)->label,
			     pi_code_site(code, old.to)->label,
			     pi_code_site(code, old.target)->label, old.type);
	}
	for (uint32_t from = 0, to = 0; from < code->size; from = to) {
		while (to < code->size && sites[to].cover == sites[from].cover)
			to += sites[to].length;
		if (sites[from].cover != PI_COVER_NONE)
			emit_handler(out, sites[from].label, sites[to].label,
				     code->exits[sites[from].cover], 0);
	}

	size_t count = (out->count - start) / HANDLER_SIZE;
	if (count > UINT16_MAX)
		pi_code_refuse(code, "it has no room for another handler");
	pi_patch(out, start, 2, count);
}

/* The first line and the parameters take in the first probe. Such offsets may be anywhere. */
static uint32_t debug_offset(const struct pi_code *code, uint32_t offset)
{
	offset = PI_MIN(offset, code->size);
	while (offset < code->size && !code->sites[offset].length)
		offset++;
	return offset == 0 ? 0 : code->sites[offset].label;
}

static void emit_debug_table(struct pi_code *code, uint16_t name, struct pi_cursor in, bool ranges,
			     struct pi_buffer *out)
{
	size_t start = pi_begin_attribute(out, name), rest = ranges ? 6 : 2;
	unsigned count = pi_take_be16(&in);

	pi_emit16(out, count);
	for (; count > 0 && !in.failed; count--) {
		uint32_t from = pi_take_be16(&in);
		pi_emit16(out, debug_offset(code, from));
		if (ranges)
			pi_emit16(out, debug_offset(code, from + pi_take_be16(&in)) -
					       debug_offset(code, from));
		struct pi_cursor part = pi_take_part(&in, rest);
		pi_buffer_put(out, part.at, part.left);
	}
	if (in.failed)
		pi_code_refuse(code, PI_MALFORMED);
	pi_end_attribute(out, start);
}

/* Other attributes are dropped: their offsets would be wrong, and a JVM does not read them. */
static void emit_attributes(struct pi_code *code, struct pi_buffer *out)
{
	struct pi_cursor in = code->attributes;
	size_t start = out->count, count = 0;

	pi_emit16(out, 0);
	for (unsigned i = 0; i < code->attribute_count; i++) {
		uint16_t index;
		struct pi_cursor body = pi_take_attribute(&in, &index);
		struct pi_utf name = pi_class_utf(code->class, index);
		bool ranges = pi_utf_is(name, "LocalVariableTable") ||
			      pi_utf_is(name, "LocalVariableTypeTable");
		if (ranges || pi_utf_is(name, "LineNumberTable")) {
			emit_debug_table(code, index, body, ranges, out);
			count++;
		}
	}
	if (pi_code_has_frames(code)) {
		pi_code_emit_frames(code, out);
		count++;
	}
	if (count > UINT16_MAX)
		pi_code_refuse(code, "it has no room for another attribute");
	pi_patch(out, start, 2, count);
}

static void emit_code(struct pi_code *code, struct pi_buffer *out)
{
	pi_emit16(out, code->max_stack + PROBE_STACK);
	pi_emit16(out, 0);
	pi_emit32(out, 0);

	size_t start = out->count;
	emit_instructions(code, out);
	/* The second attempt finds the real fault again. */
	code->refusal = NULL;
	out->count = start;
	emit_instructions(code, out);
	code->new_size = (uint32_t)(out->count - start);
	if (code->new_size > UINT16_MAX)
		code->refusal = "its code would be larger than 64 KB";
	pi_patch(out, start - 6, 2, code->max_locals + TOKEN_SLOTS + code->catches);
	pi_patch(out, start - 4, 4, code->new_size);
	emit_handlers(code, out);
	emit_attributes(code, out);
}

const char *pi_code_rewrite(struct pi_code *code, struct pi_buffer *out)
{
	parse(code);
	if (code->refusal)
		return code->refusal;

	PI_CLEANUP(free) struct pi_probe_site *sites = calloc(code->size + 1, sizeof(*sites));
	if (!sites)
		return "out of memory";
	code->sites = sites;
	code->pool->full = false;
	pi_code_find_instructions(code);
	if (!code->refusal && calls_probes(code))
		return pi_has_probes;
	if (!code->refusal && pi_code_has_frames(code) && pi_utf_is(code->method->name, "<init>") &&
	    code->class->super_name.length > 0)
		pi_code_find_covers(code);
	if (code->probes.caught)
		find_catches(code);
	if (!code->refusal)
		emit_code(code, out);
	if (code->pool->full)
		pi_code_refuse(code, "its class has no room for more constants");
	return code->refusal;
}
