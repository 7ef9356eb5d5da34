#include "read/fleet/address.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "read/fleet/curl.h"

#define BLANKS " \t\r\n"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
#define DATABASE_PARAMETER "database="
#define DEFAULT_DATABASE "pinspect"

bool pi_is_url(const char *text)
{
	return strstr(text, "://") != NULL;
}

bool pi_is_sql_name(const char *text)
{
	return *text && strlen(text) <= PI_MAX_SQL_NAME && !text[strspn(text, NAME_CHARACTERS)];
}

static int set_database(struct pi_address *address, const char *query, struct pi_err *err)
{
	size_t prefix = strlen(DATABASE_PARAMETER);
	const char *name = !query						 ? DEFAULT_DATABASE
			   : strncasecmp(query, DATABASE_PARAMETER, prefix) == 0 ? query + prefix
										 : "";

	if (!pi_is_sql_name(name))
		return pi_fail(err, EINVAL,
			       "a URL can only end in ?database=NAME, with up to %d letters, "
			       "digits, _ and -",
			       PI_MAX_SQL_NAME);
	if (address->count > 0 && strcmp(address->database, name) != 0)
		return pi_fail(err, EINVAL, "all URLs must name the same database");
	address->names_database |= query != NULL;
	snprintf(address->database, sizeof(address->database), "%s", name);
	return 0;
}

static size_t trimmed_length(const char *text, size_t length, const char *unwanted)
{
	while (length > 0 && strchr(unwanted, text[length - 1]))
		length--;
	return length;
}

/* No message repeats the URL, which may hold a password. */
static int add_url(struct pi_address *address, const char *text, struct pi_err *err)
{
	CURLU *url = pi_curl.url();
	char *query = NULL, *base = NULL;
	int rc = 0;

	if (url && pi_curl.url_set(url, CURLUPART_URL, text, 0) == CURLUE_OK &&
	    !strchr(text, '#') && !strstr(text, ":///")) {
		pi_curl.url_get(url, CURLUPART_QUERY, &query, 0);
		pi_curl.url_set(url, CURLUPART_QUERY, NULL, 0);
		pi_curl.url_get(url, CURLUPART_URL, &base, 0);
	}
	if (!base || (strncmp(base, "http:", 5) != 0 && strncmp(base, "https:", 6) != 0))
		rc = pi_fail(err, EINVAL, "a URL looks like http://HOST:8123 or https://HOST:8443");
	else if (address->count == PI_MAX_URLS || strlen(base) >= PI_MAX_URL)
		rc = pi_fail(err, E2BIG, "there can be %d URLs of less than %d bytes", PI_MAX_URLS,
			     PI_MAX_URL);
	else if ((rc = set_database(address, query, err)) == 0)
		snprintf(address->urls[address->count++], PI_MAX_URL, "%.*s",
			 (int)trimmed_length(base, strlen(base), "/"), base);
	pi_curl.free(query);
	pi_curl.free(base);
	pi_curl.url_cleanup(url);
	return rc;
}

int pi_address_add(struct pi_address *address, const char *text, struct pi_err *err)
{
	int rc;

	if (strchr(text, '@'))
		return pi_fail(err, EINVAL,
			       "every user can read a command line, so a URL takes no "
			       "credentials; set PINSPECT_USER and PINSPECT_PASSWORD");

	char *rest, *url = strtok_r(strdupa(text), "," BLANKS, &rest);
	do
		rc = pi_curl_load(err) ?: add_url(address, url ?: "", err);
	while (rc == 0 && (url = strtok_r(NULL, "," BLANKS, &rest)));
	return rc;
}

int pi_tags_add(struct pi_tags *tags, const char *text, struct pi_err *err)
{
	const char *key = text + strspn(text, BLANKS), *equals = strchrnul(key, '=');
	const char *value = *equals ? equals + 1 + strspn(equals + 1, BLANKS) : equals;
	size_t key_length = trimmed_length(key, (size_t)(equals - key), BLANKS);
	size_t value_length = trimmed_length(value, strlen(value), BLANKS);

	if (key_length + 1 + value_length > PI_MAX_TAG || tags->count == PI_MAX_TAGS)
		return pi_fail(err, E2BIG, "there can be %d labels of up to %d bytes", PI_MAX_TAGS,
			       PI_MAX_TAG);
	if (key_length == 0 || value_length == 0 || !pi_text_is_valid(text, strlen(text)))
		return pi_fail(err, EINVAL, "'%s' is not KEY=VALUE, such as service=checkout",
			       text);

	char *tag = tags->items[tags->count];
	snprintf(tag, sizeof(tags->items[0]), "%.*s=%.*s", (int)key_length, key, (int)value_length,
		 value);
	for (size_t i = 0; i < key_length; i++)
		tag[i] = (char)tolower((unsigned char)tag[i]);

	size_t same = 0;
	while (strcmp(tags->items[same], tag) != 0)
		same++;
	tags->count += same == tags->count;
	return 0;
}

bool pi_tags_share_key(const char *one, const char *other)
{
	return strncmp(one, other, strcspn(one, "=") + 1) == 0;
}

const char *pi_tags_value(const struct pi_tags *tags, const char *key)
{
	for (size_t i = 0, length = strlen(key); i < tags->count; i++)
		if (strncmp(tags->items[i], key, length) == 0 && tags->items[i][length] == '=')
			return tags->items[i] + length + 1;
	return NULL;
}
