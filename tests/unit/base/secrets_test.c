#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "base/secrets.h"
#include "base/util.h"

#define ROOM 1024

/* In the commands of these tests, ^ ends an argument, and «» enclose what must be masked. */
static void assert_masks(const char *marked, char separator)
{
	char command[ROOM], expected[ROOM], masked[ROOM], again[ROOM];
	char *in = command, *out = expected;

	for (bool hidden = false; *marked; marked++) {
		if (strncmp(marked, hidden ? "»" : "«", 2) == 0) {
			out = (hidden = !hidden) ? stpcpy(out, "***") : out;
			marked++;
			continue;
		}
		*in++ = *marked == '^' ? separator : *marked;
		if (!hidden)
			*out++ = *marked == '^' ? ' ' : *marked;
	}
	*out = '\0';
	pi_mask_secrets(masked, ROOM, command, (size_t)(in - command));
	assert_string_equal(masked, expected);
	/* The reader masks what the recorder has masked. */
	pi_mask_secrets(again, ROOM, masked, strlen(masked));
	assert_string_equal(again, expected);
}

static void assert_all(const char *const commands[], size_t count)
{
	for (size_t i = 0; i < count; i++) {
		assert_masks(commands[i], '\0');
		assert_masks(commands[i], ' ');
	}
}

static void credentials_are_masked(void **state)
{
	static const char *const commands[] = {
		"app^--password=«x»^--port=1",
		"app^--password^«x»^file",
		"app^--password^«-x9»^--api-key^«k»^--token=«t»^-apiKey^«k»^--client_secret=«s»",
		"app^--db-pass^«x»^--auth=«a:b»^--requirepass^«x»^--secret-access-key^«x»",
		"app^--password=«a=b&c;d,e»^next",
		"app^--password=«größe»^--pw=«x»",
		"java^-Dspring.datasource.password=«x»^-Djavax.net.ssl.keyStorePassword=«y»^Main",
		"java^-Dpwd=«x»^-Ddb.password.prod=«y»^-Dnewrelic.config.license_key=«z»^Main",
		"java^-agentlib:a=host=h,token=«x»,port=1^Main",
		"keytool^-storepass^«x»^-keypass^«y»^-alias^a",
		"env^AWS_SECRET_ACCESS_KEY=«a/b+c»^PGPASSWORD=«x»^MYSQL_PWD=«y»^STRIPE_KEY=«z»^app",
		"env^SECRET_KEY_BASE=«x»^GITHUB_TOKEN=«y»^JAVA_OPTS=-Dpassword=«z» -Xmx1g^app",
		"curl^-H^Authorization: Bearer «x»^https://h/",
		"curl^-H^X-Api-Key: «x»^-H^PRIVATE-TOKEN:«y»^-H^Accept: text/html^https://h/",
		"curl^--header=Authorization: Basic «x»^https://h/",
		"curl^-u^a:«b»^https://h/",
		"curl^-sSu^a:«b»^--proxy-user^c:«d»^-ue:«f»^--user=g:«h»^-u^«key»:",
		"curl^-d^{\"user\":\"a\",\"password\":«\"x y\"»,\"n\":1}^https://h/",
		"curl^-d^user=a&password=«x»&n=1^https://h/",
		"sudo^/usr/bin/mysql^-uroot^-p«x»^-P3306^shop",
		"sshpass^-p^«x»^ssh^-p^22^h",
		"redis-cli^-a^«x»^-p^6379",
		"docker^login^-u^a^-p^«x»",
		"openssl^rsa^-passin^«pass:x»",
		"smbclient^-U^a%«x»^//h/s",
		"aws^configure^set^aws_secret_access_key^«x»",
		"psql^-c^ALTER USER a PASSWORD «'x y'» VALID",
		"psql^host=h password=«x» dbname=d",
		"app^postgres://a:«x»@h:5432/d^redis://:«y»@h^amqp://a:«p@s/s»@h/v",
		"app^smtp://a@b.org:«x/y»@h^https://«0123456789abcdef0123456789»@h/1",
		"app^--url=jdbc:mysql://h:3306/d?user=a&password=«x»&ssl=true",
		"app^jdbc:sqlserver://h:1433;user=a@b;password=«x»;encrypt=true",
		"app^jdbc:oracle:thin:a/«x»@h:1521:d^a:«y»@tcp(h:3306)/d",
		"app^https://h/o?X-Amz-Signature=«x»&key=«AIza0123456789abcdefgh»&n=1",
		"app^«ghp_0123456789abcdefghij»^-x^«eyJhbGciOiJIUzI1NiJ9.e30.a1»",
		"sh^-c^PGPASSWORD=«x» psql -h h; export TOKEN=«y»; run",
		"sh^-c^app --password «'a b'» --token=«\"c \\\" d\"» --secret «a\\ b» end",
		"sh^-c^curl -H 'Authorization: Bearer «x»' -u 'a:«b c»' h",
		"sh^-c^curl -H \"Cookie: «a=1; b=2»\" h",
		"bash^-ec^mysql -p«'a b'» d && mkdir -pv d",
		"sh^-c^ssh h 'app --password «x»' && echo done",
	};

	assert_all(commands, PI_COUNT(commands));
}

static void a_value_with_blanks_is_masked_to_the_end_of_its_argument(void **state)
{
	assert_masks("app^--password^«a b 'c»^next", '\0');
	assert_masks("app^--password=«a b»^next", '\0');
	assert_masks("env^TOKEN=«a b»^mysql^-p«c d»^shop", '\0');
	assert_masks("curl^-u^a:«b c»^-H^Cookie: «a=1; b=2»^postgres://a:«b c»@h", '\0');
	assert_masks("app^--password=« a»^next", '\0');
}

static void harmless_arguments_stay(void **state)
{
	static const char *const commands[] = {
		"app^--passes=3^--keyspace^shop^--bypass=cache^--max-tokens^100^--author=me",
		"java^-Dtokenizer=x^-Djavax.net.ssl.keyStore=/k.jks^-Dkey=value^-Dpassword^Main",
		"java^-cp^/opt/secret:/opt/token:lib^-p^mods^-XX:+UseG1GC^-jar^password.jar^x",
		"app^--password-file^/run/p^--token-ttl=5^--secret-name=db^--use-token=true",
		"psql^--no-password^shop^--password^--host^h",
		"app^--password=^next^--auth=none",
		"env^PWD=/home/a^PARTITION_KEY=id^sort^--key=2",
		"ffmpeg^-pass^1^-i^in",
		"mysql^-p^shop",
		"ssh^-p^22^a@h^mkdir^-pv^d",
		"docker^run^-u^1000:1000^-p^80:80^auth:1.2^image:tag@sha256:00",
		"curl^http://h:8080/a@b^ssh://git@h/r^http://[::1]:80/a@b^http://auth:80/?n=1",
		"grep^password^file",
		"sh^-c^echo it's a token && ls",
	};

	assert_all(commands, PI_COUNT(commands));
}

static void a_password_in_a_url_that_was_cut_is_masked(void **state)
{
	static const char tail[] = " db://a:hunt";
	char command[4096], masked[4096];

	memset(command, 'x', sizeof(command));
	strcpy(command + sizeof(command) - sizeof(tail), tail);
	pi_mask_secrets(masked, sizeof(masked), command, strlen(command));
	assert_string_equal(strchr(masked, ' '), " db://a:***");
}

static void the_result_is_cut_to_its_room(void **state)
{
	char masked[12];

	pi_mask_secrets(masked, sizeof(masked), "a --token=xyz b", 15);
	assert_string_equal(masked, "a --token=*");
}

/* Each command fills its allocation, so that ASan sees a read past either end. */
static void any_text_stays_within_the_stated_growth(void **state)
{
	static const char *const pieces[] = { "",     " ",     "'",	 "\"",	  "\\", "=",  ":",
					      "://",  "@",     "/",	 "-",	  "-p", "-u", "-c",
					      "curl", "mysql", "Bearer", "token", "pw", "x",  ";" };
	unsigned seed = 1;

	for (int round = 0; round < 100000; round++) {
		char text[128], *end = text, masked[ROOM];
		for (int i = 1 + rand_r(&seed) % 12; i > 0; i--) {
			const char *piece = pieces[(size_t)rand_r(&seed) % PI_COUNT(pieces)];
			end = stpcpy(end, piece) + !*piece;
		}

		size_t length = (size_t)(end - text);
		PI_CLEANUP(free) char *command = malloc(length);
		pi_mask_secrets(masked, ROOM, memcpy(command, text, length), length);
		assert_true(strlen(masked) <= PI_MASK_GROWTH * length);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(credentials_are_masked),
		cmocka_unit_test(a_value_with_blanks_is_masked_to_the_end_of_its_argument),
		cmocka_unit_test(harmless_arguments_stay),
		cmocka_unit_test(a_password_in_a_url_that_was_cut_is_masked),
		cmocka_unit_test(the_result_is_cut_to_its_room),
		cmocka_unit_test(any_text_stays_within_the_stated_growth),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
