#include "base/secrets.h"

#include <ctype.h>
#include <stdint.h>
#include <string.h>

#include "base/secret_names.h"
#include "base/util.h"

#define MASK "***"

/* The name of a user in a URL that is this long is a token. */
#define SHORTEST_TOKEN 20

/* Recordings have the commands of processes only up to this length. */
#define CUT_LENGTH 4095

/* Options whose names do not tell. Each holds from its program's name to the end of that
 * command. */
static const struct program_option {
	const char *programs, *option;
	bool attached_only; /* on its own it asks for the password */
	char after;	    /* the value is a user's name, this character and the password */
} program_options[] = {
	{ "mysql mysqldump mysqladmin mysqlimport mysqlcheck mysqlshow mysqlslap mysqlpump "
	  "mysqlbinlog mysqlsh mariadb mariadb-dump mariadb-admin mariadb-slap 7z 7za rar unrar",
	  "-p", .attached_only = true },
	{ "sshpass login mongo mongosh mongodump mongorestore mongoexport mongoimport cqlsh "
	  "beeline "
	  "cypher-shell",
	  .option = "-p" },
	{ "redis-cli redis-benchmark valkey-cli valkey-benchmark memtier_benchmark",
	  .option = "-a" },
	{ "ldapsearch ldapadd ldapmodify ldapdelete ldapwhoami ldappasswd", .option = "-w" },
	{ "sqlcmd bcp zip unzip ipmitool mosquitto_pub mosquitto_sub", .option = "-P" },
	{ "openssl", .option = "-k" },
	{ "curl", .option = "-b" },
	{ "curl", "-u", .after = ':' },
	{ "curl", "-U", .after = ':' },
	{ "curl etcdctl", "--user", .after = ':' },
	{ "curl", "--proxy-user", .after = ':' },
	{ "http https xh hey", "-a", .after = ':' },
	{ "ab", "-A", .after = ':' },
	{ "smbclient rpcclient", "-U", .after = '%' },
};

/* How the tokens of well-known services begin. The last is a JSON Web Token. */
static const char *const token_prefixes[] = { "ghp_",	  "gho_",    "ghs_",  "github_pat_",
					      "glpat-",	  "xoxb-",   "xoxp-", "sk_live_",
					      "sk-proj-", "sk-ant-", "hvs.",  "eyJ" };

struct masker {
	struct pi_span command;
	struct pi_span argument; /* the one that is being read */
	bool is_script;		 /* it is a command in itself, as after `sh -c` */
	struct pi_span word, previous;
	uint32_t options; /* a bit for each of program_options that holds */

	const char *copied; /* what lies before is in the result, or masked */
	char *out, *out_end;
};

static bool is_one_of(char c, const char *set)
{
	return c && strchr(set, c);
}

static bool is_blank(char c)
{
	return c == '\0' || c == ' ' || c == '\t' || c == '\n';
}

static bool is_quote(char c)
{
	return c == '\'' || c == '"';
}

static bool is_in_name(char c)
{
	return isalnum((unsigned char)c) || c == '_' || c == '-' || c == '.';
}

static bool starts_with(struct pi_span text, const char *prefix)
{
	return (size_t)(text.end - text.at) >= strlen(prefix) &&
	       memcmp(text.at, prefix, strlen(prefix)) == 0;
}

static const char *find(struct pi_span text, char c)
{
	return memchr(text.at, c, (size_t)(text.end - text.at));
}

static struct pi_span rest(const struct masker *masker, const char *at)
{
	return (struct pi_span){ at, masker->command.end };
}

/* Up to a blank, or to one of `stops`. */
static struct pi_span word_at(const struct masker *masker, const char *at, const char *stops)
{
	const char *end = at;

	while (end < masker->command.end && !is_blank(*end) && !is_one_of(*end, stops))
		end++;
	return (struct pi_span){ at, end };
}

/* Enough of a value to judge it by. The bound keeps a word of many names from taking long. */
static struct pi_span glimpse(const struct masker *masker, const char *at)
{
	const char *limit = at + PI_MIN(masker->command.end - at, 64), *end = at + (at < limit);

	while (end < limit && !is_blank(*end) && !is_one_of(*end, "&;,}"))
		end++;
	return (struct pi_span){ at, end };
}

static const char *skip_blanks(const struct masker *masker, const char *at)
{
	while (at < masker->command.end && is_blank(*at))
		at++;
	return at;
}

static void put(struct masker *masker, const char *at, const char *end)
{
	for (; at < end && masker->out < masker->out_end; at++)
		*masker->out++ = *at ?: ' ';
}

static void hide(struct masker *masker, const char *at, const char *end)
{
	if (at < masker->copied || at >= end)
		return;
	put(masker, masker->copied, at);
	put(masker, MASK, &MASK[strlen(MASK)]);
	masker->copied = end;
}

/* NULL if the argument has none. */
static const char *closing_quote(const struct masker *masker, const char *opening)
{
	bool escaped = opening > masker->command.at && opening[-1] == '\\';

	for (const char *at = opening + 1; at < masker->command.end && *at; at++)
		if (*at == *opening && (escaped || at[-1] != '\\'))
			return at;
	return NULL;
}

/* As a shell would find it, or at one of `stops`. */
static const char *end_of_word(const struct masker *masker, const char *value, const char *stops)
{
	const char *end = masker->command.end, *at = value;

	for (; at < end && *at && (at == value || !(is_blank(*at) || is_one_of(*at, stops)));
	     at++) {
		bool is_last = at + 1 == end || is_blank(at[1]);
		if (is_last && at > value && (is_quote(*at) || *at == ';'))
			break;
		if (is_quote(*at))
			at = closing_quote(masker, at) ?: at;
		else if (*at == '\\' && at + 1 < end && at[1] == ' ')
			at++;
	}
	return at;
}

/* `start` is that of the value's name if the two are one word, and else the value itself. */
static const char *end_of_value(const struct masker *masker, const char *start, const char *value,
				const char *stops)
{
	if (start > masker->command.at && start[-1] == '\0' &&
	    !(start == masker->argument.at && masker->is_script))
		return find(rest(masker, value), '\0') ?: masker->command.end;
	if (start > masker->command.at && is_quote(start[-1])) {
		const char *closing = closing_quote(masker, start - 1);
		if (closing && closing >= value)
			return closing;
	}
	return end_of_word(masker, value, stops);
}

static void hide_value(struct masker *masker, const char *start, const char *value,
		       const char *stops)
{
	if (value >= masker->copied)
		hide(masker, value, end_of_value(masker, start, value, stops));
}

/* Where the option's value begins in the word, which may be its end; or NULL. */
static const char *match_option(struct pi_span word, const struct program_option *option)
{
	const char *name = option->option, *value = word.at + strlen(name);

	if (starts_with(word, name))
		return name[1] != '-' || value == word.end ? value
		       : *value == '='			   ? value + 1
							   : NULL;
	/* The last of several letters, as in `curl -sSu a:b`. */
	return option->after && !name[2] && word.end - word.at <= 6 && word.at[1] != '-' &&
			       word.end[-1] == name[1]
		       ? word.end
		       : NULL;
}

static void mask_program_option(struct masker *masker, struct pi_span word)
{
	for (size_t i = 0; i < PI_COUNT(program_options); i++) {
		const struct program_option *option = &program_options[i];
		const char *start = word.at;
		const char *value = masker->options >> i & 1 ? match_option(word, option) : NULL;
		if (!value || (value == word.end && option->attached_only))
			continue;
		if (value == word.end)
			start = value = skip_blanks(masker, value);

		const char *mark = find(word_at(masker, value, ""), option->after);
		if (option->after && !mark)
			continue;

		const char *end = end_of_value(masker, start, value, "");
		/* `curl -u KEY:` gives a key in place of the name. */
		if (!option->after || (mark && mark + 1 == end))
			hide(masker, value, mark ?: end);
		else if (mark)
			hide(masker, mark + 1, end - (is_quote(*value) && end[-1] == *value));
		/* In `sshpass -p x ssh -p 22`, the second is a port. */
		masker->options &= ~((uint32_t)(!option->after && !option->attached_only) << i);
	}
}

static void note_program(struct masker *masker, struct pi_span word)
{
	const char *name = word.end;

	while (name > word.at && is_in_name(name[-1]))
		name--;
	for (size_t i = 0; i < PI_COUNT(program_options); i++)
		if (pi_span_is_among((struct pi_span){ name, word.end },
				     program_options[i].programs))
			masker->options |= 1u << i;
	if (is_one_of(word.end[-1], ";|&"))
		masker->options = 0;
}

static bool is_name(struct pi_span word)
{
	while (word.at < word.end && is_in_name(*word.at))
		word.at++;
	return word.at == word.end;
}

/* `--password x`, `config set password x`, and SQL's `PASSWORD 'x'` and `IDENTIFIED BY 'x'`. */
static void mask_next_word(struct masker *masker, struct pi_span word)
{
	const char *value = skip_blanks(masker, word.end);
	struct pi_span next = glimpse(masker, value);

	if (next.at == next.end || !is_name(word) || starts_with(word, "-D") ||
	    starts_with(next, "--") || (*value == '-' && next.end - value == 2) ||
	    (next.end - value <= 2 && is_one_of(*value, "=|&;<>")))
		return;

	bool takes_value =
		*word.at == '-' || is_quote(*value) || pi_span_is_among(masker->previous, "set");
	if ((takes_value && pi_names_a_secret(word, next)) ||
	    (pi_span_is_among(masker->previous, "identified") && pi_span_is_among(word, "by")))
		hide_value(masker, value, value, "");
}

static void begin_word(struct masker *masker, const char *at)
{
	masker->previous = masker->word;

	struct pi_span word = masker->word = word_at(masker, at, "");
	while (word.end - word.at > 1 && is_quote(*word.at))
		word.at++;
	if (*word.at == '-' && word.end - word.at > 1)
		mask_program_option(masker, word);
	else
		note_program(masker, word);
	mask_next_word(masker, word);
}

static bool is_port(const struct masker *masker, const char *at)
{
	struct pi_span port = word_at(masker, at, "/?;,:'\"");

	while (port.at < port.end && isdigit((unsigned char)*port.at))
		port.at++;
	return port.at > at && port.at == port.end;
}

/* People do not escape the @, / and blanks of their passwords, so a password may have them. */
static void mask_user_of_url(struct masker *masker, const char *authority)
{
	struct pi_span user = word_at(masker, authority, ":/?;[");
	const char *sign = find(user, '@'), *at = user.end;
	bool has_host = false;

	if (at == masker->command.end || *at != ':' || is_port(masker, at + 1)) {
		if (sign && sign - authority >= SHORTEST_TOKEN)
			hide(masker, authority, sign);
		return;
	}
	for (sign = NULL; at < masker->command.end && *at; at++) {
		if (starts_with(rest(masker, at), "://") || (has_host && is_one_of(*at, "/?")) ||
		    (is_blank(*at) && (sign || masker->is_script)))
			break;
		sign = *at == '@' ? at : sign;
		has_host = *at != '@' && (has_host || (sign && is_one_of(*at, ".:")));
	}
	if (!sign && at == masker->command.end && at - masker->command.at == CUT_LENGTH)
		sign = at;
	if (sign)
		hide(masker, user.end + 1, sign);
}

/* Oracle's `jdbc:oracle:thin:user/password@host`, and Go's `user:password@tcp(host)`. */
static void mask_connection_string(struct masker *masker, struct pi_span name, const char *after)
{
	struct pi_span login = word_at(masker, after, ":");
	const char *sign = memrchr(login.at, '@', (size_t)(login.end - login.at));
	const char *slash = find(login, '/');

	if (sign && slash && pi_span_is_among(name, "thin oci"))
		hide(masker, slash + 1, sign);
	else if (sign && (starts_with(rest(masker, sign), "@tcp(") ||
			  starts_with(rest(masker, sign), "@unix(")))
		hide(masker, after, sign);
}

/* What ends a value in a list, by what stands before its name. */
static const char *stops_after(char before)
{
	return before == '?' || before == '&' ? "&"
	       : before == ';'		      ? ";"
	       : before == ','		      ? ","
					      : "";
}

/* `name=value`, a header's `Name: value`, and JSON's `"name": value`. */
static void mask_after_separator(struct masker *masker, const char *separator)
{
	const char *first = PI_MAX(masker->argument.at, masker->copied), *value = separator + 1;
	struct pi_span name = { .end = separator };

	while (name.end > first && is_one_of(name.end[-1], "\"'\\] "))
		name.end--;
	for (name.at = name.end; name.at > first && is_in_name(name.at[-1]);)
		name.at--;

	bool is_json = name.end < separator && is_one_of(*name.end, "\"'\\");
	bool is_spaced = name.end < separator && *name.end == ' ';
	if (*separator == ':' || is_spaced)
		while (value < masker->argument.end && *value == ' ')
			value++;
	if (*separator == ':')
		mask_connection_string(masker, name, separator + 1);
	/* Any other colon is that of a class path, a port or an image's tag. */
	if (*separator == ':' && value == separator + 1 && !is_json &&
	    !pi_span_is_among(masker->previous, "-H --header") &&
	    !pi_span_is_among(name, "pass password authorization"))
		return;
	if (name.at == name.end || value == masker->argument.end ||
	    (is_blank(*value) && (masker->is_script || name.at > masker->argument.at)) ||
	    !pi_names_a_secret(name, glimpse(masker, value)))
		return;

	struct pi_span scheme = glimpse(masker, value);
	if (scheme.end < masker->argument.end && *scheme.end == ' ' &&
	    pi_span_is_among(scheme, "Bearer Basic Token Digest Negotiate NTLM ApiKey OAuth Bot"))
		value = scheme.end + 1;
	if (is_json)
		hide_value(masker, value, value, ",}");
	else
		hide_value(masker, name.at, value, stops_after(name.at > first ? name.at[-1] : 0));
}

static void mask_known_token(struct masker *masker, const char *at)
{
	for (size_t i = 0; i < PI_COUNT(token_prefixes); i++) {
		if (*at != *token_prefixes[i] || !starts_with(rest(masker, at), token_prefixes[i]))
			continue;

		struct pi_span token = { at, at };
		while (token.end < masker->argument.end && is_in_name(*token.end))
			token.end++;
		if (token.end - at >= SHORTEST_TOKEN && pi_looks_random(token))
			hide(masker, at, token.end);
	}
}

/* As in `sh -c` and `bash -ec`. */
static bool announces_script(struct pi_span argument)
{
	return argument.end - argument.at >= 2 && argument.end - argument.at <= 5 &&
	       *argument.at == '-' && argument.end[-1] == 'c';
}

static void mask_argument(struct masker *masker)
{
	const struct pi_span argument = masker->argument;

	for (const char *at = argument.at; (at = PI_MAX(at, masker->copied)) < argument.end; at++) {
		char before = at > argument.at ? at[-1] : '\0';
		if (is_blank(before) && !is_blank(*at))
			begin_word(masker, at);
		if (*at == ':' && starts_with(rest(masker, at), "://"))
			mask_user_of_url(masker, at + strlen("://"));
		else if (*at == '=' || *at == ':')
			mask_after_separator(masker, at);
		else if (!is_in_name(before))
			mask_known_token(masker, at);
	}
}

void pi_mask_secrets(char *out, size_t room, const char *command, size_t length)
{
	struct masker masker = { .command = { command, command + length },
				 .argument = { command, command },
				 .word = { command, command },
				 .copied = command,
				 .out = out,
				 .out_end = out + room - 1 };

	for (size_t at = 0; at < length; at = (size_t)(masker.argument.end - command) + 1) {
		masker.is_script = at == 0 || announces_script(masker.argument);
		masker.argument =
			(struct pi_span){ command + at,
					  command + at + strnlen(command + at, length - at) };
		mask_argument(&masker);
	}
	put(&masker, masker.copied, masker.command.end);
	out[masker.out - out] = '\0';
}
