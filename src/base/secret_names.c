#include "base/secret_names.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "base/util.h"

#define LONGEST_NAME 128
#define SHORTEST_RANDOM 16

/* Words that mark a secret at the end of a name, also within a word, as in PGPASSWORD. */
static const char endings[] =
	"token tokenvalue credential credentials authorization storepass keypass requirepass "
	"sshpass dbpass userpass masterauth apikey apikeys accesskey privatekey licensekey "
	"licencekey masterkey encryptionkey signingkey authkey accountkey appkey applicationkey "
	"sharedkey sessionkey subscriptionkey hmackey";

/* Words that mark a secret anywhere, unless the first or last word says it is only about one. */
static const char *const stems[] = { "password", "passwd", "passphrase", "secret" };
static const char first_words[] = "no ask skip prompt use show allow require with without";
static const char last_words[] =
	"file files path dir directory stdin fd env command cmd url uri endpoint type name names "
	"id "
	"arn length size count ttl timeout age policy encoder algorithm provider store manager "
	"enabled required prompt mode format encryption secretary";

/* Words that mark a secret only as a whole last word: `--db-pass`, but not `--bypass`. */
static const char short_words[] =
	"pass passin passout passcode pwd pw auth creds cookie sig signature psk jwt bearer pat";

bool pi_span_is_among(struct pi_span text, const char *list)
{
	size_t length = (size_t)(text.end - text.at);

	for (size_t size; *list; list += size + (list[size] == ' ')) {
		size = strcspn(list, " ");
		if (size == length && strncasecmp(text.at, list, size) == 0)
			return true;
	}
	return false;
}

static bool ends_in_one_of(struct pi_span text, const char *list)
{
	for (size_t size; *list; list += size + (list[size] == ' ')) {
		size = strcspn(list, " ");
		if (size <= (size_t)(text.end - text.at) &&
		    memcmp(text.end - size, list, size) == 0)
			return true;
	}
	return false;
}

bool pi_looks_random(struct pi_span value)
{
	bool letters = false, digits = false;

	if (value.end - value.at < SHORTEST_RANDOM || strchr("/.~", *value.at))
		return false;
	for (const char *at = value.at; at < value.end; at++) {
		letters |= isalpha((unsigned char)*at) != 0;
		digits |= isdigit((unsigned char)*at) != 0;
	}
	return letters && digits;
}

/* A name's letters in lower case. Its words begin after other characters, and at a capital. */
struct letters {
	char text[LONGEST_NAME];
	struct pi_span all, first, last;
	bool has_lower_case;
};

static void spell(struct letters *letters, struct pi_span name)
{
	char *to = letters->text;
	unsigned char previous = 0;

	letters->first = letters->last = (struct pi_span){ to, to };
	letters->has_lower_case = false;
	for (const char *at = name.end - PI_MIN(name.end - name.at, LONGEST_NAME); at < name.end;
	     previous = (unsigned char)*at++) {
		unsigned char c = (unsigned char)*at;
		if (!isalpha(c))
			continue;
		if (!isalpha(previous) || (isupper(c) && islower(previous)))
			letters->last.at = to;
		letters->has_lower_case |= islower(c) != 0;
		/* Not tolower(), which in a Turkish locale does not make I into i. */
		*to++ = (char)(c | 0x20);
		if (letters->last.at == letters->text)
			letters->first.end = to;
	}
	letters->last.end = to;
	letters->all = (struct pi_span){ letters->text, to };
}

static bool has_stem(struct pi_span text)
{
	for (size_t i = 0; i < PI_COUNT(stems); i++)
		if (memmem(text.at, (size_t)(text.end - text.at), stems[i], strlen(stems[i])))
			return true;
	return false;
}

bool pi_names_a_secret(struct pi_span name, struct pi_span value)
{
	bool is_option = name.end - name.at > 2 && name.at[1] == '-';
	struct letters letters;

	/* Java's -Dpwd=x and -Dkey=x. */
	if (name.end - name.at > 2 && name.at[0] == '-' && name.at[1] == 'D')
		name.at += 2;
	spell(&letters, name);
	if (value.at == value.end || pi_span_is_among(value, "true false") ||
	    (is_option && pi_span_is_among(letters.first, first_words)))
		return false;
	if (ends_in_one_of(letters.all, endings))
		return true;
	if (has_stem(letters.all))
		return !pi_span_is_among(letters.last, last_words);
	if (pi_span_is_among(letters.last, "key"))
		return pi_looks_random(value) ||
		       (!letters.has_lower_case && letters.last.at > letters.text &&
			!ends_in_one_of(letters.all, "publickey primarykey partitionkey sortkey"));
	if (pi_span_is_among(letters.all, "pwd") && *value.at == '/')
		return false;
	return pi_span_is_among(letters.last, short_words) &&
	       !pi_span_is_among(value, "0 1 2 3 yes no on off none basic trust md5");
}
