#include "base/lines.h"

#include <iconv.h>
#include <inttypes.h>

#define LONGEST_LINE ((size_t)64 << 20)
#define STEP 4096
#define LARGEST_UTF16 ((size_t)1 << 30)
#define LARGEST_SMALL_TEXT ((size_t)1 << 20)
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

int pi_lines_open(struct pi_lines *lines, const char *path, struct pi_err *err)
{
	lines->in = fopen(path, "re");
	lines->owns_stream = lines->in;
	return lines->in ? 0 : pi_fail(err, errno, "cannot read %s: %m", path);
}

/* Replaces the stream by one of the same text in UTF-8. */
static int convert_utf16(struct pi_lines *lines, struct pi_err *err)
{
	PI_LOCAL_BUFFER(raw);

	if (!pi_buffer_read(&raw, lines->in, LARGEST_UTF16))
		return pi_fail(err, errno, "cannot read the UTF-16 text: %m");

	size_t left = raw.count, room = 2 * left;
	char *from = (char *)raw.items, *to = (char *)pi_buffer_grow(&lines->converted, room);
	iconv_t converter = to ? iconv_open("UTF-8", "UTF-16") : (iconv_t)-1;
	if (converter == (iconv_t)-1)
		return pi_fail(err, errno, "cannot convert UTF-16: %m");
	iconv(converter, &from, &left, &to, &room);
	iconv_close(converter);
	if (left > 0)
		return pi_fail(err, EBADMSG, "byte %zu is not valid UTF-16", raw.count - left);
	if (lines->owns_stream)
		fclose(lines->in);
	lines->in = fmemopen(lines->converted.items, lines->converted.count - room, "r");
	lines->owns_stream = lines->in;
	return lines->in ? 0 : pi_fail(err, errno, "%m");
}

static bool ends_line(int byte)
{
	return byte <= '\r' && (byte == '\n' || byte == '\r' || byte == EOF);
}

/* Appends up to STEP bytes, from `byte` on. Returns the first that it has not appended. */
static int take_bytes(FILE *restrict in, int byte, struct pi_buffer *line)
{
	uint8_t *restrict to = line->items + line->count;
	size_t count = 0;

	for (; count < STEP && !ends_line(byte); byte = getc_unlocked(in))
		to[count++] = (uint8_t)byte;
	line->count += count;
	return byte;
}

int pi_lines_next(struct pi_lines *lines, struct pi_err *err)
{
	struct pi_buffer *line = &lines->line;
	int rc, byte = getc_unlocked(lines->in);

	/* The byte order marks of UTF-16 begin with bytes that UTF-8 never has. */
	if (lines->number == 0 && byte >= 0xfe) {
		ungetc(byte, lines->in);
		if ((rc = convert_utf16(lines, err)) < 0)
			return rc;
		byte = getc_unlocked(lines->in);
	}
	if (lines->after_return && byte == '\n')
		byte = getc_unlocked(lines->in);
	for (line->count = 0;; byte = take_bytes(lines->in, byte, line)) {
		if (line->count > LONGEST_LINE || !pi_vector_reserve(line, line->count + STEP + 1))
			return pi_fail(err, E2BIG, "line %" PRIu64 ": longer than 64 MB",
				       lines->number + 1);
		if (ends_line(byte))
			break;
	}
	if (byte == EOF && ferror(lines->in))
		return pi_fail(err, errno, "%m");
	if (byte == EOF && line->count == 0)
		return 0;
	line->items[line->count] = '\0';

	/* Files that were joined have a byte order mark on later lines too. */
	size_t mark = strncmp((char *)line->items, BYTE_ORDER_MARK, 3) == 0 ? 3 : 0;
	lines->text = (char *)line->items + mark;
	lines->length = line->count - mark;
	lines->after_return = byte == '\r';
	lines->number++;
	return 1;
}

void pi_lines_clear(struct pi_lines *lines)
{
	if (lines->owns_stream)
		fclose(lines->in);
	pi_buffer_clear(&lines->line);
	pi_buffer_clear(&lines->converted);
}

int pi_read_small_text(const char *path, char **text, struct pi_err *err)
{
	PI_LINES(lines, NULL);
	PI_LOCAL_BUFFER(all);
	int rc = pi_lines_open(&lines, path, err);

	if (rc < 0)
		return rc;
	while ((rc = pi_lines_next(&lines, err)) > 0 &&
	       all.count + lines.length <= LARGEST_SMALL_TEXT) {
		if (strlen(lines.text) < lines.length)
			return pi_fail(err, EBADMSG,
				       "%s:%" PRIu64 ": a NUL byte, so this is not UTF-8 text",
				       path, lines.number);
		pi_buffer_printf(&all, "%s\n", lines.text);
	}
	if (rc > 0 || rc == -E2BIG)
		return pi_fail(err, EFBIG, "%s is larger than 1 MB", path);
	if (rc < 0)
		return pi_wrap(err, rc, "cannot read %s", path);
	*text = all.failed ? NULL : strdup(all.items ? (char *)all.items : "");
	return *text ? 0 : pi_fail(err, ENOMEM, "out of memory");
}
