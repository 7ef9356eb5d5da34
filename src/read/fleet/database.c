#include "read/fleet/database.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/random.h>
#define ZLIB_CONST
#include <zlib.h>

#include "base/lines.h"
#include "base/text.h"

#define MAX_PASSWORD 4096
#define LONGEST_QUOTE 800
#define GZIP_WINDOW_BITS (16 + MAX_WBITS)
#define PLAIN_TEXT "Content-Type: text/plain"

/* Without it an error can follow half an answer, under the status 200. */
#define WHOLE_ANSWER "wait_end_of_query=1"

/* The server's own deduplication is off. It would drop a batch that is sent again because the only
 * replica with the first copy has died. */
#define INSERT_SETTINGS "insert_distributed_sync=1&insert_deduplicate=0"

/* What newer servers need as well. Older ones refuse a setting that they do not know, so each is
 * asked which it has. */
static const struct {
	const char *name, *value;
} pinned_settings[] = {
	{ "deduplicate_insert", "disable" }, /* from 26.2 on, it overrides insert_deduplicate */
	{ "async_insert_deduplicate", "0" },
	{ "wait_for_async_insert", "1" },      /* or the answer comes before the rows are stored */
	{ "max_partition_size_to_drop", "0" }, /* or a day of more than 50 GB cannot be dropped */
};

/* The rows of `profiles` are wide. Blocks that stay in the cache make the sums three times as
 * fast. */
#define SMALL_BLOCKS "&max_block_size=256"

/* ClickHouse's error codes. */
enum {
	UNKNOWN_TABLE = 60,
	NO_SUCH_MACRO = 62,
	UNKNOWN_DATABASE = 81,
	READONLY = 164,
	BAD_GET = 170, /* older servers' word for an unknown cluster */
	TOO_LARGE_TO_DROP = 359,
	SETTING_CONSTRAINT_VIOLATION = 452,
	ACCESS_DENIED = 497,
	AUTHENTICATION_FAILED = 516,
	CLUSTER_DOESNT_EXIST = 701,
};

static const char *setting(const char *variable)
{
	const char *value = getenv(variable);

	return value && *value ? value : NULL;
}

static int read_password(const char *path, char **password, struct pi_err *err)
{
	PI_LINES(lines, NULL);

	if (pi_lines_open(&lines, path, err) < 0 || pi_lines_next(&lines, err) < 0)
		return pi_wrap(err, -EINVAL, "PINSPECT_PASSWORD_FILE");
	if (lines.length > MAX_PASSWORD)
		return pi_fail(err, E2BIG,
			       "PINSPECT_PASSWORD_FILE: its first line exceeds %d bytes",
			       MAX_PASSWORD);
	*password = strdup(lines.text ?: "");
	return 0;
}

int pi_database_open(struct pi_database *database, const struct pi_address *address,
		     unsigned timeout_s, struct pi_err *err)
{
	const char *path = setting("PINSPECT_PASSWORD_FILE");
	const char *password = setting("PINSPECT_PASSWORD");

	*database = (struct pi_database){ .address = address, .name = address->database };
	if (path && password)
		return pi_fail(err, EINVAL,
			       "set only one of PINSPECT_PASSWORD and PINSPECT_PASSWORD_FILE");

	int rc = path ? read_password(path, &database->password, err) : 0;
	if (rc < 0)
		return rc;
	if (password)
		database->password = strdup(password);
	if ((path || password) && !database->password)
		return pi_fail(err, ENOMEM, "out of memory");

	struct pi_http_settings settings = {
		.user = setting("PINSPECT_USER") ?: (database->password ? "default" : NULL),
		.password = database->password,
		.ca_file = setting("PINSPECT_CA_FILE"),
		.header = setting("PINSPECT_HTTP_HEADER"),
		.timeout_s = timeout_s,
	};
	if (settings.header && (!strchr(settings.header, ':') || strpbrk(settings.header, "\r\n")))
		return pi_fail(
			err, EINVAL,
			"PINSPECT_HTTP_HEADER must be one line, as in 'X-Scope-OrgID: shop'");
	return pi_http_new(&settings, &database->http, err);
}

void pi_database_close(struct pi_database *database)
{
	pi_http_free(database->http);
	free(database->password);
	pi_buffer_clear(&database->pins);
	pi_buffer_clear(&database->answer);
}

/* A server may repeat what it was sent, also as the base64 of the header. */
static void hide_credentials(char *text, const char *password)
{
	for (char *at = text; *password && (at = strstr(at, password)); at += strlen(password))
		memset(at, '*', strlen(password));
	for (char *at = text; (at = strstr(at, "Basic "));) {
		at += strlen("Basic ");
		memset(at, '*', strcspn(at, " \r\n"));
	}
}

static bool is_permanent(int status, long code)
{
	if (code == READONLY || code == ACCESS_DENIED || code == AUTHENTICATION_FAILED ||
	    code == BAD_GET || code == CLUSTER_DOESNT_EXIST || code == NO_SUCH_MACRO ||
	    code == TOO_LARGE_TO_DROP || code == SETTING_CONSTRAINT_VIOLATION)
		return true;
	return status == 401 || status == 403 || status == 405 || status == 413;
}

/* The reason may be on a later line. A stack trace is of no use to us. */
static void join_lines(char *text)
{
	char *trace = strstr(text, "Stack trace"), *out = text;

	if (trace)
		*trace = '\0';
	for (const char *at = text; *at; at++)
		if (!isspace((unsigned char)*at))
			*out++ = *at;
		else if (at[1] && !isspace((unsigned char)at[1]))
			*out++ = ' ';
	*out = '\0';
}

const char *pi_database_quote(const struct pi_database *database, char *text)
{
	const char *header = setting("PINSPECT_HTTP_HEADER");

	hide_credentials(text, database->password ?: "");
	if (header)
		hide_credentials(text, (strrchr(header, ' ') ?: strchr(header, ':')) + 1);
	join_lines(text);
	text[pi_utf8_prefix(text, strlen(text), LONGEST_QUOTE)] = '\0';
	return text;
}

static int explain_refusal(struct pi_database *database, int status, struct pi_err *err)
{
	if (status / 100 == 3)
		return pi_fail(
			err, EACCES,
			"answers with a redirect, which is not followed; give the final URL");
	pi_buffer_printf(&database->answer, "%s", "");
	if (database->answer.failed)
		return pi_fail(err, ENOMEM, "out of memory");

	char *text = (char *)database->answer.items;
	long code = strncmp(text, "Code: ", 6) == 0 ? strtol(text + 6, NULL, 10) : 0;
	database->read_only |= code == READONLY;

	bool unknown_user = status == 401 || code == AUTHENTICATION_FAILED;
	return pi_fail(err,
		       code == UNKNOWN_TABLE || code == UNKNOWN_DATABASE ? ENOENT
		       : is_permanent(status, code)			 ? EACCES
									 : EAGAIN,
		       "status %d: %s%s", status, pi_database_quote(database, text),
		       unknown_user ? "; check PINSPECT_USER and PINSPECT_PASSWORD" : "");
}

static int post_to_current(struct pi_database *database, const char *parameters, const char *header,
			   const struct pi_buffer *body, struct pi_err *err)
{
	const char *base = database->address->urls[database->current];
	PI_LOCAL_BUFFER(url);

	pi_buffer_printf(&url, "%s/?%s", base, parameters);
	if (url.failed || body->failed)
		return pi_fail(err, ENOMEM, "out of memory");

	int rc = pi_http_post(database->http, (const char *)url.items,
			      (const char *[]){ header, NULL }, body, &database->answer, err);
	if (rc == 200)
		return 0;
	if (rc >= 0)
		rc = explain_refusal(database, rc, err);
	return pi_wrap(err, rc, "%s", base);
}

void pi_database_forget_settings(struct pi_database *database)
{
	pi_buffer_clear(&database->pins);
}

static bool is_text(struct pi_string string, const char *text)
{
	return string.length == strlen(text) && memcmp(string.at, text, string.length) == 0;
}

static int learn_settings(struct pi_database *database, struct pi_err *err)
{
	PI_LOCAL_BUFFER(sql);

	pi_buffer_printf(&sql, "SELECT name FROM system.settings WHERE name IN (");
	for (size_t i = 0; i < PI_COUNT(pinned_settings); i++)
		pi_buffer_printf(&sql, "%s'%s'", i ? ", " : "", pinned_settings[i].name);
	pi_buffer_printf(&sql, ") FORMAT RowBinary");

	int rc = post_to_current(database, WHOLE_ANSWER, PLAIN_TEXT, &sql, err);
	if (rc < 0)
		return rc;

	struct pi_cursor rows = pi_cursor(database->answer.items, database->answer.count);
	pi_buffer_printf(&database->pins, WHOLE_ANSWER);
	for (size_t row = 0; row < PI_COUNT(pinned_settings) && rows.left > 0; row++) {
		struct pi_string name = pi_take_string(&rows);
		for (size_t i = 0; i < PI_COUNT(pinned_settings); i++)
			if (is_text(name, pinned_settings[i].name))
				pi_buffer_printf(&database->pins, "&%s=%s", pinned_settings[i].name,
						 pinned_settings[i].value);
	}
	return pi_database_check_rows(database, &rows, err);
}

static int write_to_current(struct pi_database *database, const char *parameters,
			    const char *header, const struct pi_buffer *body, struct pi_err *err)
{
	PI_LOCAL_BUFFER(all);
	int rc = database->pins.count > 0 ? 0 : learn_settings(database, err);

	if (rc < 0)
		return rc;
	pi_buffer_put(&all, database->pins.items, database->pins.count);
	pi_buffer_printf(&all, "&%s", parameters);
	if (all.failed || database->pins.failed)
		return pi_fail(err, ENOMEM, "out of memory");
	return post_to_current(database, (const char *)all.items, header, body, err);
}

/* Of several failures, the one that leaves most hope speaks for all. */
static int hope(int rc)
{
	return rc == -ENOENT ? 2 : rc == -EAGAIN;
}

enum access {
	READING,
	WRITING
};

static int post(struct pi_database *database, enum access access, const char *parameters,
		const char *header, const struct pi_buffer *body, struct pi_err *err)
{
	int best = 0;

	for (size_t i = 0; i < database->address->count; i++) {
		struct pi_err latest;
		int rc = (access == WRITING ? write_to_current : post_to_current)(
			database, parameters, header, body, &latest);
		if (rc == 0)
			return 0;
		if (i == 0 || hope(rc) > hope(best)) {
			best = rc;
			*err = latest;
		}
		pi_database_forget_settings(database);
		database->current = (database->current + 1) % database->address->count;
	}
	return best;
}

int pi_database_alter(struct pi_database *database, const struct pi_buffer *sql, struct pi_err *err)
{
	return post(database, WRITING, "distributed_ddl_task_timeout=45", PLAIN_TEXT, sql, err);
}

static int select_with_ids(struct pi_database *database, const struct pi_buffer *sql,
			   const struct pi_buffer *ids, struct pi_err *err)
{
	PI_LOCAL_BUFFER(parameters);
	PI_LOCAL_BUFFER(body);
	char header[128];
	uint64_t random[2];

	if (getrandom(random, sizeof(random), 0) < 0)
		return pi_fail(err, EINVAL, "getrandom: %m");
	snprintf(header, sizeof(header),
		 "Content-Type: multipart/form-data; boundary=%016" PRIx64 "%016" PRIx64, random[0],
		 random[1]);

	const char *boundary = strchr(header, '=') + 1;
	pi_buffer_printf(
		&body,
		"--%s\r\nContent-Disposition: form-data; name=\"ids\"; filename=\"ids\"\r\n\r\n",
		boundary);
	pi_buffer_put(&body, ids->items, ids->count);
	pi_buffer_printf(&body, "\r\n--%s--\r\n", boundary);

	pi_buffer_printf(&parameters,
			 WHOLE_ANSWER "&ids_structure=id+UInt64&ids_format=RowBinary&query=");
	for (size_t i = 0; i < sql->count; i++)
		pi_buffer_printf(&parameters, isalnum(sql->items[i]) ? "%c" : "%%%02X",
				 sql->items[i]);
	body.failed |= ids->failed || sql->failed || parameters.failed;
	return post(database, READING, (const char *)parameters.items, header, &body, err);
}

static int select_alone(struct pi_database *database, const struct pi_buffer *sql,
			struct pi_err *err)
{
	if (!database->read_only) {
		int rc = post(database, READING, WHOLE_ANSWER SMALL_BLOCKS, PLAIN_TEXT, sql, err);
		if (rc == 0 || !database->read_only)
			return rc;
	}
	return post(database, READING, WHOLE_ANSWER, PLAIN_TEXT, sql, err);
}

int pi_database_select(struct pi_database *database, const struct pi_buffer *sql,
		       const struct pi_buffer *ids, struct pi_cursor *rows, struct pi_err *err)
{
	PI_LOCAL_BUFFER(whole);

	pi_buffer_put(&whole, sql->items, sql->count);
	pi_buffer_printf(&whole, " FORMAT RowBinary");
	whole.failed |= sql->failed;

	int rc = ids ? select_with_ids(database, &whole, ids, err)
		     : select_alone(database, &whole, err);
	*rows = pi_cursor(database->answer.items, rc < 0 ? 0 : database->answer.count);
	return rc;
}

int pi_database_check_rows(const struct pi_database *database, const struct pi_cursor *rows,
			   struct pi_err *err)
{
	if (rows->failed || rows->left > 0)
		return pi_fail(err, EAGAIN, "%s: its answer is not what ClickHouse would give",
			       database->address->urls[database->current]);
	return 0;
}

static void compress_rows(const struct pi_buffer *rows, struct pi_buffer *packed)
{
	z_stream stream = { .next_in = rows->items, .avail_in = (uInt)rows->count };

	packed->failed = true;
	if (rows->failed || rows->count > INT32_MAX ||
	    deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS, MAX_MEM_LEVEL,
			 Z_DEFAULT_STRATEGY) != Z_OK)
		return;
	stream.avail_out = (uInt)deflateBound(&stream, rows->count);
	if (pi_vector_reserve(packed, (size_t)stream.avail_out)) {
		stream.next_out = packed->items;
		packed->failed = deflate(&stream, Z_FINISH) != Z_STREAM_END;
		packed->count = stream.total_out;
	}
	deflateEnd(&stream);
}

int pi_database_insert(struct pi_database *database, const char *table,
		       const struct pi_buffer *rows, struct pi_err *err)
{
	PI_LOCAL_BUFFER(packed);
	char parameters[256];

	if (rows->count == 0 && !rows->failed)
		return 0;
	snprintf(parameters, sizeof(parameters),
		 INSERT_SETTINGS "&query=INSERT+INTO+%%60%s%%60.%s+FORMAT+RowBinary",
		 database->name, table);
	compress_rows(rows, &packed);

	int rc = post(database, WRITING, parameters, "Content-Encoding: gzip", &packed, err);
	struct pi_cursor nothing = pi_cursor(database->answer.items, database->answer.count);
	return rc < 0 ? rc : pi_database_check_rows(database, &nothing, err);
}
