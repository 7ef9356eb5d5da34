/* code.h: one method's code while it is rewritten. For the files of this folder only. */
#ifndef PI_CLASSFILE_CODE_H
#define PI_CLASSFILE_CODE_H

#include "classfile/pool.h"
#include "classfile/rewrite.h"

enum pi_opcode {
	PI_OP_ACONST_NULL = 1,
	PI_OP_SIPUSH = 17,
	PI_OP_LDC_W = 19,
	PI_OP_LLOAD = 22,
	PI_OP_ALOAD = 25,
	PI_OP_ALOAD_0 = 42,
	PI_OP_ISTORE = 54,
	PI_OP_LSTORE = 55,
	PI_OP_ASTORE = 58,
	PI_OP_ISTORE_0 = 59,
	PI_OP_ASTORE_0 = 75,
	PI_OP_POP = 87,
	PI_OP_DUP = 89,
	PI_OP_IINC = 132,
	PI_OP_IFEQ = 153,
	PI_OP_GOTO = 167,
	PI_OP_JSR = 168,
	PI_OP_TABLESWITCH = 170,
	PI_OP_LOOKUPSWITCH = 171,
	PI_OP_IRETURN = 172,
	PI_OP_ARETURN = 176,
	PI_OP_RETURN = 177,
	PI_OP_INVOKESPECIAL = 183,
	PI_OP_INVOKESTATIC = 184,
	PI_OP_NEW = 187,
	PI_OP_ATHROW = 191,
	PI_OP_WIDE = 196,
	PI_OP_IFNULL = 198,
	PI_OP_IFNONNULL = 199,
	PI_OP_GOTO_W = 200,
	PI_OP_JSR_W = 201,
};

/* The verifier wants a handler of another kind while a constructor's object is not yet one. */
enum pi_cover {
	PI_COVER_PLAIN,
	PI_COVER_EARLY,
	PI_COVER_NONE, /* the call of the other constructor, which no handler may cover */
};

/* What is known of one offset in the old code. */
struct pi_probe_site {
	uint32_t length;	/* of the instruction that starts here, or 0 */
	uint32_t label;		/* in the new code: where jumps to it go, before any probe */
	uint32_t moved;		/* in the new code: the instruction itself */
	uint32_t probe, rescue; /* in the new code: a handler's probe, and the handler of that */
	uint8_t cover;
	bool catches; /* it gets the probe of a handler */
};

struct pi_code {
	const struct pi_class *class;
	const struct pi_class_method *method;
	struct pi_class_pool *pool;
	struct pi_probes probes;

	uint16_t max_stack, max_locals; /* behind the locals go the token, and what was caught */
	bool catches;
	const uint8_t *bytes;
	uint32_t size, new_size;
	struct pi_cursor handlers, attributes, stack_map;
	uint16_t attribute_count;

	struct pi_probe_site *sites;   /* size + 1 */
	uint32_t exits[PI_COVER_NONE]; /* in the new code: the handlers that we add, or 0 */
	const char *refusal;	       /* the first reason why it cannot be rewritten */
};

#define PI_MALFORMED "its code is malformed"

static inline void pi_code_refuse(struct pi_code *code, const char *why)
{
	code->refusal = code->refusal ?: why;
}

/* The site of an instruction, or of the end. Any other offset is a reason to refuse. */
static inline struct pi_probe_site *pi_code_site(struct pi_code *code, int64_t offset)
{
	if (offset >= 0 && offset <= code->size &&
	    (offset == code->size || code->sites[offset].length))
		return &code->sites[offset];
	pi_code_refuse(code, PI_MALFORMED);
	return &code->sites[code->size];
}

static inline bool pi_is_return(uint8_t opcode)
{
	return opcode >= PI_OP_IRETURN && opcode <= PI_OP_RETURN;
}

/* Older classes have no stack maps, and a verifier that lets one handler cover everything. */
static inline bool pi_code_has_frames(const struct pi_code *code)
{
	return code->class->version >= 50;
}

/* The reason that is no failure: another agent has handed back what was rewritten before. */
extern const char pi_has_probes[];

/* Emits the body of a new Code attribute, or gives the reason why not. */
const char *pi_code_rewrite(struct pi_code *code, struct pi_buffer *out);

/* Sets the length of each site. */
void pi_code_find_instructions(struct pi_code *code);

/* Emits an instruction with its jumps corrected. Its length depends on `start`, the code's. */
void pi_code_move_instruction(struct pi_code *code, uint32_t offset, struct pi_buffer *out,
			      size_t start);

/* Sets the cover of each site of a constructor. */
void pi_code_find_covers(struct pi_code *code);

#endif
