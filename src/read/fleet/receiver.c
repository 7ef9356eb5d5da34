#include "read/fleet/receiver.h"

#include <inttypes.h>

#include "base/clock.h"
#include "read/fleet/pyroscope.h"
#include "read/interchange/gzip.h"
#include "read/interchange/otlp/write.h"
#include "read/interchange/wire.h"
#include "read/open/input.h"

#define SHORTEST_PIECE_NS (10 * PI_MS)
#define LONGEST_RETRY_AFTER_S 3600

/* The field with the text, both in a Status and in a partial success. */
#define MESSAGE 2

static const struct protocol {
	const char *path, *headers[3];
	size_t largest; /* before compression, and below what each takes by default */
	int (*encode)(struct pi_buffer *out, struct pi_scan *scan, const struct pi_tags *tags,
		      struct pi_err *err);
} protocols[] = {
	[PI_OTLP] = { "/v1development/profiles",
		      { "Content-Type: application/x-protobuf", "Content-Encoding: gzip" },
		      16 << 20,
		      pi_otlp_encode },
	[PI_PYROSCOPE] = { "/push.v1.PusherService/Push",
			   { "Content-Type: application/proto" },
			   1 << 20,
			   pi_pyroscope_encode },
};

/* The text of a message, or else all of it. */
static const char *words_of(const struct pi_receiver *receiver, struct pi_cursor message,
			    char text[1024])
{
	struct pi_cursor words = message, found = { 0 };

	for (struct pi_wire_field field; pi_wire_next(&message, &field);)
		found = field.number == MESSAGE ? field.bytes : found;
	words = message.failed ? words : found;
	snprintf(text, 1024, "%.*s", (int)PI_MIN(words.left, 1023),
		 words.left ? (const char *)words.at : "");
	return pi_database_quote(receiver->server, text);
}

/* What a partial success has rejected must not be sent again. */
static int take_success(struct pi_receiver *receiver, const struct pi_outgoing *file,
			struct pi_cursor answer, struct pi_err *err)
{
	struct pi_wire_field partial = { 0 };
	char words[1024], text[4096];
	uint64_t values[2];

	if (receiver->protocol == PI_OTLP && pi_wire_next(&answer, &partial) &&
	    partial.number == 1 && pi_wire_values(partial.bytes, values, PI_COUNT(values)) &&
	    (*words_of(receiver, partial.bytes, words) || values[1])) {
		snprintf(text, sizeof(text),
			 "%s: the receiver has rejected %" PRIu64 " of its profiles: %s",
			 file->path, values[1], words);
		receiver->warn(text);
		receiver->rejected_some |= values[1] > 0;
	}
	return pi_wire_values(answer, values, 0) && (partial.number <= 1)
		       ? 0
		       : pi_fail(err, EAGAIN, "the answer is not that of such a receiver");
}

static int post_to_current(struct pi_receiver *receiver, const struct pi_outgoing *file,
			   const struct pi_buffer *body, struct pi_err *err)
{
	const struct protocol *protocol = &protocols[receiver->protocol];
	struct pi_database *server = receiver->server;
	const char *base = server->address->urls[server->current];
	char url[PI_MAX_URL + 64], words[1024];

	snprintf(url, sizeof(url), "%s%s", base,
		 strstr(base, protocol->path) ? "" : protocol->path);

	int status = pi_http_post(server->http, url, protocol->headers, body, &server->answer, err);
	struct pi_cursor answer = pi_cursor(server->answer.items, server->answer.count);
	if (status < 0 || status / 100 == 2) {
		int rc = status < 0 ? status : take_success(receiver, file, answer, err);
		return rc < 0 ? pi_wrap(err, rc, "%s", url) : 0;
	}

	bool retries = status == 429 || (status >= 502 && status <= 504) ||
		       (status == 500 && receiver->protocol == PI_PYROSCOPE);
	receiver->retry_after_ns =
		PI_MIN(pi_http_retry_after_s(server->http), LONGEST_RETRY_AFTER_S) * PI_SECOND;
	return pi_fail(err,
		       retries				? EAGAIN
		       : status == 413			? E2BIG
		       : status == 400 || status >= 500 ? EBADMSG
							: EACCES,
		       "%s: status %d: %s%s", url, status, words_of(receiver, answer, words),
		       status == 401 ? "; check PINSPECT_USER and PINSPECT_PASSWORD" : "");
}

static int post(struct pi_receiver *receiver, const struct pi_outgoing *file,
		const struct pi_buffer *body, struct pi_err *err)
{
	struct pi_database *server = receiver->server;
	struct pi_gzip gzip = { 0 };
	int rc = -EAGAIN;

	if (receiver->protocol == PI_OTLP) {
		pi_gzip_add(&gzip, body->items, body->count);
		pi_gzip_finish(&gzip);
		body = &gzip.packed;
	}
	receiver->retry_after_ns = 0;
	for (size_t i = 0; i < server->address->count && rc == -EAGAIN; i++)
		if ((rc = body->failed ? pi_fail(err, ENOMEM, "out of memory")
				       : post_to_current(receiver, file, body, err)) == -EAGAIN)
			server->current = (server->current + 1) % server->address->count;
	pi_gzip_clear(&gzip);
	return rc;
}

/* Sends from where the last piece ended. Sets *length_ns, and returns -E2BIG if that is too much.
 */
static int send_piece(struct pi_receiver *receiver, const struct pi_outgoing *file, uint64_t to_ns,
		      uint64_t *length_ns, uint64_t *samples, struct pi_err *err)
{
	const struct protocol *protocol = &protocols[receiver->protocol];
	struct pi_query query = { .from_ns = file->sent_until_ns,
				  .to_ns = to_ns,
				  .detail.modules = true,
				  .stacks_optional = true,
				  .rereads = true };
	struct pi_input input = { .warn = receiver->warn };
	PI_LOCAL_BUFFER(body);
	int rc = pi_input_open(&input, &file->path, 1, &query, err);

	if (rc == 0)
		rc = pi_input_finish(&input,
				     protocol->encode(&body, input.scan, receiver->tags, err), err);
	if (rc == 0 && !input.scan->summary.session.realtime_ns)
		rc = pi_fail(err, EBADMSG, "it has no times");
	rc = rc < 0 ? -EBADMSG : 0;
	if (rc == 0) {
		*length_ns = pi_scan_length_ns(input.scan);
		rc = body.count > protocol->largest
			     ? pi_fail(err, E2BIG, "a request would be too large")
		     : body.count > 0 ? post(receiver, file, &body, err)
				      : 0;
		*samples += rc == 0 ? input.scan->samples : 0;
	}
	pi_input_close(&input);
	return rc;
}

int pi_receiver_send(struct pi_receiver *receiver, struct pi_outgoing *file, uint64_t *samples,
		     struct pi_err *err)
{
	for (uint64_t piece_ns = 0, length_ns = 0;;) {
		int rc = send_piece(receiver, file, piece_ns ? file->sent_until_ns + piece_ns : 0,
				    &length_ns, samples, err);

		if (rc == -E2BIG && length_ns > SHORTEST_PIECE_NS)
			piece_ns = length_ns / 2;
		else if (rc < 0 || !piece_ns || length_ns < piece_ns)
			return rc == -E2BIG ? -EBADMSG : rc;
		else
			file->sent_until_ns += piece_ns;
	}
}
