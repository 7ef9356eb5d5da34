#include "classfile/class.h"

#define MAGIC 0xCAFEBABE
#define DEEPEST_ANNOTATION 64

/* The bytes after the tag, by tag; for text, those of its length. */
static const uint8_t constant_sizes[] = {
	[1] = 2,  [3] = 4,  [4] = 4,  [5] = 8,	[6] = 8,  [7] = 2,  [8] = 2,  [9] = 4, [10] = 4,
	[11] = 4, [12] = 4, [15] = 3, [16] = 2, [17] = 4, [18] = 4, [19] = 2, [20] = 2
};

static const uint8_t *constant(const struct pi_class *class, uint32_t index, uint8_t tag)
{
	uint32_t at = index < class->constants.count ? class->constants.items[index] : 0;

	return at && class->bytes[at] == tag ? class->bytes + at + 1 : NULL;
}

struct pi_utf pi_class_utf(const struct pi_class *class, uint32_t index)
{
	const uint8_t *at = constant(class, index, PI_CONSTANT_UTF8);

	return at ? (struct pi_utf){ (const char *)at + 2, pi_be16(at) } : pi_utf("");
}

struct pi_utf pi_class_name_at(const struct pi_class *class, uint32_t index)
{
	const uint8_t *at = constant(class, index, PI_CONSTANT_CLASS);

	return pi_class_utf(class, at ? pi_be16(at) : 0);
}

void pi_class_method_at(const struct pi_class *class, uint32_t index, struct pi_utf *owner,
			struct pi_utf *name)
{
	const uint8_t *method = constant(class, index, PI_CONSTANT_METHOD)
					?: constant(class, index, PI_CONSTANT_INTERFACE_METHOD);
	const uint8_t *pair =
		constant(class, method ? pi_be16(method + 2) : 0, PI_CONSTANT_NAME_AND_TYPE);

	*owner = pi_class_name_at(class, method ? pi_be16(method) : 0);
	*name = pi_class_utf(class, pair ? pi_be16(pair) : 0);
}

struct pi_cursor pi_take_attribute(struct pi_cursor *cursor, uint16_t *name)
{
	*name = pi_take_be16(cursor);
	return pi_take_part(cursor, pi_take_be32(cursor));
}

static int parse_constants(struct pi_class *class, struct pi_cursor *in, struct pi_err *err)
{
	size_t count = pi_take_be16(in);

	if (!pi_vector_extend(&class->constants, count))
		return pi_fail(err, ENOMEM, "out of memory");
	for (size_t i = 1; i < count && !in->failed; i++) {
		class->constants.items[i] = (uint32_t)(class->size - in->left);
		uint8_t tag = pi_cursor_u8(in);
		if (!in->failed && (tag >= PI_COUNT(constant_sizes) || !constant_sizes[tag]))
			return pi_fail(err, EBADMSG, "constant %zu has the unknown tag %u", i, tag);
		pi_cursor_take(in,
			       tag == PI_CONSTANT_UTF8 ? pi_take_be16(in) : constant_sizes[tag]);
		/* These take two places. */
		if ((tag == PI_CONSTANT_LONG || tag == PI_CONSTANT_DOUBLE) && ++i == count)
			return pi_fail(err, EBADMSG, "its last constant lacks its second place");
	}
	class->pool_end = class->size - in->left;
	return in->failed ? pi_fail(err, EBADMSG, "it ends inside its constants") : 0;
}

int pi_class_parse_constants(struct pi_class *class, const void *bytes, size_t size,
			     struct pi_err *err)
{
	struct pi_cursor in = pi_cursor(bytes, size);

	*class = (struct pi_class){ .bytes = bytes, .size = size };
	return parse_constants(class, &in, err);
}

/* Fields have the same form. */
static struct pi_class_method take_member(const struct pi_class *class, struct pi_cursor *in)
{
	struct pi_class_method member = { .access = pi_take_be16(in) };

	member.name = pi_class_utf(class, pi_take_be16(in));
	member.descriptor = pi_class_utf(class, pi_take_be16(in));
	for (unsigned left = pi_take_be16(in); left > 0 && !in->failed; left--) {
		uint16_t name;
		struct pi_cursor body = pi_take_attribute(in, &name);
		if (pi_utf_is(pi_class_utf(class, name), "Code"))
			member.code = body;
		else if (pi_utf_is(pi_class_utf(class, name), "RuntimeVisibleAnnotations"))
			member.annotations = body;
	}
	return member;
}

int pi_class_parse(struct pi_class *class, const void *bytes, size_t size, struct pi_err *err)
{
	struct pi_cursor in = pi_cursor(bytes, size);
	uint16_t name;

	*class = (struct pi_class){ .bytes = bytes, .size = size };
	if (size > INT32_MAX || pi_take_be32(&in) != MAGIC)
		return pi_fail(err, EBADMSG, "not a class file");
	class->version = (uint16_t)pi_take_be32(&in);

	int rc = parse_constants(class, &in, err);
	if (rc < 0)
		return rc;
	pi_take_be16(&in); /* its access */
	class->this_class = pi_take_be16(&in);
	class->name = pi_class_name_at(class, class->this_class);
	class->super_name = pi_class_name_at(class, pi_take_be16(&in));
	pi_cursor_take(&in, 2 * (size_t)pi_take_be16(&in)); /* its interfaces */
	for (unsigned left = pi_take_be16(&in); left > 0 && !in.failed; left--)
		take_member(class, &in);
	for (unsigned left = pi_take_be16(&in); left > 0 && !in.failed; left--)
		if (!pi_vector_push(&class->methods, take_member(class, &in)))
			return pi_fail(err, ENOMEM, "out of memory");
	for (unsigned left = pi_take_be16(&in); left > 0 && !in.failed; left--)
		pi_take_attribute(&in, &name);
	if (in.failed || in.left > 0)
		return pi_fail(err, EBADMSG, "it ends too %s", in.failed ? "early" : "late");
	return class->name.length > 0 ? 0 : pi_fail(err, EBADMSG, "it has no name");
}

void pi_class_clear(struct pi_class *class)
{
	free(class->constants.items);
	free(class->methods.items);
	*class = (struct pi_class){ 0 };
}

/* A counted list of an annotation's values, each after its name if they have names. */
static void skip_values(struct pi_cursor *in, bool named, unsigned depth)
{
	if (depth > DEEPEST_ANNOTATION)
		pi_cursor_fail(in);
	for (unsigned left = pi_take_be16(in); left > 0 && !in->failed; left--) {
		pi_cursor_take(in, named ? 2 : 0);
		uint8_t tag = pi_cursor_u8(in);
		pi_cursor_take(in, tag == 'e' ? 4 : tag == '[' ? 0 : 2);
		if (tag == '@' || tag == '[')
			skip_values(in, tag == '@', depth + 1);
	}
}

bool pi_method_is_annotated(const struct pi_class *class, const struct pi_class_method *method,
			    const char *type)
{
	struct pi_cursor in = method->annotations;

	for (unsigned left = pi_take_be16(&in); left > 0 && !in.failed; left--) {
		if (pi_utf_is(pi_class_utf(class, pi_take_be16(&in)), type))
			return true;
		skip_values(&in, true, 0);
	}
	return false;
}

uint32_t pi_method_code_size(const struct pi_class_method *method)
{
	return method->code.left >= 8 ? pi_be32(method->code.at + 4) : 0;
}

struct pi_utf pi_take_parameter(struct pi_utf *rest)
{
	struct pi_utf type = { rest->text, 0 };
	size_t last = 0;

	while (last < rest->length && rest->text[last] == '[')
		last++;
	if (last < rest->length && rest->text[last] == 'L')
		while (last < rest->length && rest->text[last] != ';')
			last++;
	if (last < rest->length && rest->text[last] != ')')
		type.length = last + 1;
	rest->text += type.length;
	rest->length -= type.length;
	return type;
}
