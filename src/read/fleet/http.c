#include "read/fleet/http.h"

#include "read/fleet/curl.h"

#define MAX_ANSWER ((size_t)1 << 30)
#define CONNECT_TIMEOUT_S 10L

struct pi_http {
	CURL *handle;
	const char *header;
	char error[CURL_ERROR_SIZE];
};

static size_t receive(const char *bytes, size_t size, size_t count, void *context)
{
	struct pi_buffer *answer = context;

	if (answer->count + size * count > MAX_ANSWER)
		return 0;
	pi_buffer_put(answer, bytes, size * count);
	return answer->failed ? 0 : size * count;
}

static int configure(struct pi_http *http, const struct pi_http_settings *settings)
{
	CURL *handle = http->handle;

	/* The system's folder of authorities must not stay trusted. Only a build without one
	 * fails. */
	if (settings->ca_file)
		pi_curl.easy_setopt(handle, CURLOPT_CAPATH, NULL);
	return pi_curl.easy_setopt(handle, CURLOPT_ERRORBUFFER, http->error) ||
	       pi_curl.easy_setopt(handle, CURLOPT_WRITEFUNCTION, receive) ||
	       pi_curl.easy_setopt(handle, CURLOPT_USERAGENT, "pinspect/" PI_VERSION) ||
	       pi_curl.easy_setopt(handle, CURLOPT_CONNECTTIMEOUT, CONNECT_TIMEOUT_S) ||
	       pi_curl.easy_setopt(handle, CURLOPT_LOW_SPEED_LIMIT, 1L) ||
	       pi_curl.easy_setopt(handle, CURLOPT_LOW_SPEED_TIME, (long)settings->timeout_s) ||
	       (settings->ca_file &&
		pi_curl.easy_setopt(handle, CURLOPT_CAINFO, settings->ca_file)) ||
	       (settings->user && pi_curl.easy_setopt(handle, CURLOPT_USERNAME, settings->user)) ||
	       (settings->password &&
		pi_curl.easy_setopt(handle, CURLOPT_PASSWORD, settings->password));
}

int pi_http_new(const struct pi_http_settings *settings, struct pi_http **out, struct pi_err *err)
{
	int rc = pi_curl_load(err);

	if (rc < 0)
		return rc;

	struct pi_http *http = calloc(1, sizeof(*http));
	if (!http || !(http->handle = pi_curl.easy_init()) || configure(http, settings)) {
		pi_http_free(http);
		return pi_fail(err, ELIBBAD, "libcurl cannot be set up");
	}
	http->header = settings->header;
	*out = http;
	return 0;
}

void pi_http_free(struct pi_http *http)
{
	if (http && http->handle)
		pi_curl.easy_cleanup(http->handle);
	free(http);
}

static int explain(const struct pi_http *http, int code, struct pi_err *err)
{
	const char *text = *http->error ? http->error : pi_curl.easy_strerror(code);

	switch (code) {
	case CURLE_WRITE_ERROR:
		return pi_fail(err, E2BIG, "the answer exceeds 1 GB, or the memory");
	case CURLE_PEER_FAILED_VERIFICATION:
		return pi_fail(err, EACCES,
			       "%s; PINSPECT_CA_FILE can name the authorities that you trust",
			       text);
	case CURLE_UNSUPPORTED_PROTOCOL:
	case CURLE_URL_MALFORMAT:
	case CURLE_SSL_CACERT_BADFILE:
		return pi_fail(err, EINVAL, "%s", text);
	default:
		return pi_fail(err, EAGAIN, "%s", text);
	}
}

int pi_http_post(struct pi_http *http, const char *url, const char *const *headers,
		 const struct pi_buffer *body, struct pi_buffer *answer, struct pi_err *err)
{
	/* Without the first, a large body waits a round trip for leave to be sent. */
	struct curl_slist lines[4] = { { "Expect:", NULL } };
	size_t count = 1;
	CURL *handle = http->handle;
	long status = 0;

	if (http->header)
		lines[count++].data = (char *)http->header;
	for (; *headers && count < PI_COUNT(lines); headers++)
		lines[count++].data = (char *)*headers;
	while (--count > 0)
		lines[count - 1].next = &lines[count];
	answer->count = 0;
	*http->error = '\0';

	int code = pi_curl.easy_setopt(handle, CURLOPT_URL, url)
			   ?: pi_curl.easy_setopt(handle, CURLOPT_HTTPHEADER, lines)
			   ?: pi_curl.easy_setopt(handle, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body->count)
			   ?: pi_curl.easy_setopt(handle, CURLOPT_POSTFIELDS, body->items)
			   ?: pi_curl.easy_setopt(handle, CURLOPT_WRITEDATA, answer)
			   ?: pi_curl.easy_perform(handle)
			   ?: pi_curl.easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &status);
	pi_curl.easy_setopt(handle, CURLOPT_HTTPHEADER, NULL);
	return code ? explain(http, code, err) : (int)status;
}

uint64_t pi_http_retry_after_s(struct pi_http *http)
{
	curl_off_t seconds = 0;

	pi_curl.easy_getinfo(http->handle, CURLINFO_RETRY_AFTER, &seconds);
	return (uint64_t)PI_MAX(seconds, 0);
}
