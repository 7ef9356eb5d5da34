#include "read/interchange/lines.h"

#include <inttypes.h>

#define BLOCK ((size_t)1 << 16)
#define MAX_LINE ((size_t)64 << 20)

static bool begins_with(const uint8_t *bytes, size_t size, const char *mark)
{
	return size >= strlen(mark) && memcmp(bytes, mark, strlen(mark)) == 0;
}

bool pi_looks_like_text(const struct pi_head *head)
{
	if (begins_with(head->bytes, head->size, "\xff\xfe") ||
	    begins_with(head->bytes, head->size, "\xfe\xff"))
		return true;
	for (size_t i = 0; i < head->size; i++)
		if (head->bytes[i] < '\t')
			return false;
	return head->size > 0;
}

/* Each half of a surrogate pair takes three bytes, as in Java. The name table joins them. */
static char *put_unit(char *out, unsigned unit)
{
	if (unit < 0x80) {
		*out++ = (char)unit;
		return out;
	}
	if (unit < 0x800) {
		*out++ = (char)(0xc0 | unit >> 6);
	} else {
		*out++ = (char)(0xe0 | unit >> 12);
		*out++ = (char)(0x80 | (unit >> 6 & 0x3f));
	}
	*out++ = (char)(0x80 | (unit & 0x3f));
	return out;
}

static void append(struct pi_lines *lines, const uint8_t *block, size_t size)
{
	char *out = lines->text.items + lines->text.count;
	bool big = lines->encoding == PI_UTF16_BIG;

	if (lines->encoding == PI_UTF8)
		out = mempcpy(out, block, size);
	else
		for (size_t i = 0; i + 1 < size; i += 2)
			out = put_unit(out, block[i + big] | (unsigned)block[i + !big] << 8);
	lines->text.count = (size_t)(out - lines->text.items);
}

static int read_block(struct pi_lines *lines, struct pi_err *err)
{
	uint8_t block[BLOCK];
	size_t size = 0;

	/* Whole blocks, so that none ends inside a unit of UTF-16. */
	while (size < BLOCK && !lines->at_end) {
		ssize_t got = pi_stream_read(lines->stream, block + size, BLOCK - size, err);
		if (got < 0)
			return (int)got;
		size += (size_t)got;
		lines->at_end = got == 0;
	}
	if (!lines->began && begins_with(block, size, "\xff\xfe"))
		lines->encoding = PI_UTF16_LITTLE;
	else if (!lines->began && begins_with(block, size, "\xfe\xff"))
		lines->encoding = PI_UTF16_BIG;
	lines->began = true;

	lines->text.count -= lines->start;
	if (lines->start > 0)
		memmove(lines->text.items, lines->text.items + lines->start, lines->text.count);
	lines->start = 0;
	if (!pi_vector_reserve(&lines->text, lines->text.count + 2 * BLOCK))
		return pi_fail(err, ENOMEM, "out of memory");
	append(lines, block, size);
	return 0;
}

/* Moves `checked` to the end of the line, and says whether that has been read. */
static bool find_end(struct pi_lines *lines)
{
	const char *text = lines->text.items;

	if (lines->after_return && lines->start < lines->text.count) {
		lines->start += text[lines->start] == '\n';
		lines->after_return = false;
	}

	size_t at = lines->start + lines->checked;
	while (at < lines->text.count && text[at] != '\n' && text[at] != '\r')
		at++;
	lines->checked = at - lines->start;
	return at < lines->text.count;
}

int pi_lines_next(struct pi_lines *lines, const char **line, size_t *length, struct pi_err *err)
{
	bool ended;

	while (!(ended = find_end(lines)) && !lines->at_end) {
		if (lines->checked > MAX_LINE)
			return pi_fail(err, E2BIG, "line %" PRIu64 ": longer than 64 MB",
				       lines->number + 1);

		int rc = read_block(lines, err);
		if (rc < 0)
			return rc;
	}
	if (!ended && lines->checked == 0)
		return 0;
	*line = lines->text.items + lines->start;
	*length = lines->checked;
	lines->after_return = ended && (*line)[*length] == '\r';
	lines->start += lines->checked + ended;
	lines->checked = 0;
	lines->number++;

	/* Files that were joined have a byte order mark on later lines too. */
	if (begins_with((const uint8_t *)*line, *length, "\xef\xbb\xbf")) {
		*line += 3;
		*length -= 3;
	}
	return 1;
}

void pi_lines_clear(struct pi_lines *lines)
{
	free(lines->text.items);
	*lines = (struct pi_lines){ 0 };
}
