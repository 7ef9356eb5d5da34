#include "classfile/rewrite.h"

#include "classfile/code.h"

#define POOL_COUNT_AT 8

/* HotSpot's HugeMethodLimit. */
#define LARGEST_COMPILED 8000

/* Adds to `body` all from *copied to the end of the method's code, unless it is refused. */
static const char *add_method(struct pi_code *code, const uint8_t **copied, struct pi_buffer *body)
{
	const struct pi_cursor *old = &code->method->code;
	size_t before = body->count;

	pi_buffer_put(body, *copied, (size_t)(old->at - *copied));

	size_t start = body->count;
	const char *refusal = pi_code_rewrite(code, body);
	if (refusal) {
		body->count = before;
		return refusal;
	}
	pi_end_attribute(body, start);
	*copied = old->at + old->left;
	return NULL;
}

int pi_class_rewrite(const struct pi_class *class, const struct pi_rewriter *rewriter,
		     struct pi_buffer *out)
{
	struct pi_class_pool pool = { .count = (uint32_t) class->constants.count };
	struct pi_buffer body = { 0 };
	const uint8_t *copied = class->bytes + class->pool_end;
	int changed = 0;

	for (size_t i = 0; i < class->methods.count; i++) {
		const struct pi_class_method *method = &class->methods.items[i];
		struct pi_code code = { .class = class, .method = method, .pool = &pool };
		if (!rewriter->choose(rewriter->context, class, method, &code.probes) ||
		    method->code.left == 0)
			continue;
		const char *refusal = add_method(&code, &copied, &body);
		if (!refusal)
			changed++;
		else if (refusal != pi_has_probes)
			rewriter->refused(rewriter->context, &code.probes, refusal);
		if (!refusal && rewriter->outgrew && code.size <= LARGEST_COMPILED &&
		    code.new_size > LARGEST_COMPILED && !pi_utf_is(method->name, "<clinit>"))
			rewriter->outgrew(rewriter->context, &code.probes);
	}
	if (changed > 0) {
		pi_buffer_put(out, class->bytes, class->pool_end);
		pi_patch(out, POOL_COUNT_AT, 2, pool.count);
		pi_buffer_put(out, pool.added.items, pool.added.count);
		pi_buffer_put(out, body.items, body.count);
		pi_buffer_put(out, copied, (size_t)(class->bytes + class->size - copied));
	}
	free(body.items);
	pi_pool_clear(&pool);
	return body.failed || pool.added.failed || out->failed ? -ENOMEM : changed;
}

void pi_class_rename(const struct pi_class *class, const char *from, const char *to,
		     struct pi_buffer *out)
{
	const char *copied = (const char *)class->bytes;

	for (uint32_t i = 1; i < class->constants.count; i++) {
		struct pi_utf text = pi_class_utf(class, i);
		const char *found = memmem(text.text, text.length, from, strlen(from));
		if (!found)
			continue;
		pi_buffer_put(out, copied, (size_t)(text.text - 2 - copied));
		pi_emit16(out, (uint32_t)(text.length - strlen(from) + strlen(to)));
		pi_buffer_put(out, text.text, (size_t)(found - text.text));
		pi_buffer_put(out, to, strlen(to));
		copied = found + strlen(from);
	}
	pi_buffer_put(out, copied, (size_t)((const char *)class->bytes + class->size - copied));
}
