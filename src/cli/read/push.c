#include <getopt.h>
#include <malloc.h>

#include "base/clock.h"
#include "base/period.h"
#include "base/quantity.h"
#include "base/random.h"
#include "cli/cli.h"
#include "cli/read/input.h"
#include "read/fleet/pusher.h"
#include "read/text/figures.h"

#define TIMEOUT_S 60
#define DEFAULT_RETRY_S 30
#define KEPT_BYTES (16 << 20)
#define POLL_NS PI_SECOND
#define FIRST_DELAY_NS (250 * PI_MS)
#define LONGEST_DELAY_NS (60 * PI_SECOND)
#define REMINDER_NS (600 * PI_SECOND)

enum {
	OPTION_TO = 256,
	OPTION_LABEL,
	OPTION_CLUSTER,
	OPTION_ONCE,
	OPTION_RETRY_FOR,
	OPTION_DROP_BEFORE,
};

struct options {
	struct pi_address address;
	struct pi_tags tags;
	const char *cluster;
	bool once, has_retry;
	uint64_t retry_ns;
	struct pi_period kept;
};

static int print_help(void)
{
	printf("Usage: pinspect push --to URL [OPTION...] FOLDER|FILE...\n"
	       "       pinspect push --to URL --drop-before WHEN\n\n"
	       "Sends recordings to ClickHouse, where report, diff, export and view read them "
	       "with\n"
	       "--from URL. It follows a folder, and sends each *.data when it is finished.\n"
	       "Whatever is sent twice counts once.\n\n"
	       "      --to URL         http[s]://HOST:PORT[/?database=NAME]; repeat it, or use\n"
	       "                       commas, for other servers of the cluster to fail over to\n"
	       "      --label K=V      what queries can choose these by; host=NAME is implied\n"
	       "      --cluster NAME   create missing tables on all servers of this cluster\n"
	       "      --once           send what is there, and exit; implied without a folder\n"
	       "      --retry-for T    and give up after failing for so long (default %ds)\n"
	       "      --drop-before WHEN  delete the days (UTC) that ended by then, such as 30d\n\n"
	       "Environment:\n"
	       "  PINSPECT_USER, and PINSPECT_PASSWORD or PINSPECT_PASSWORD_FILE\n"
	       "  PINSPECT_CA_FILE     the authorities to trust, in place of the system's\n\n"
	       "Examples:\n"
	       "  pinspect push --to https://db:8443 --label service=checkout /var/lib/pinspect\n"
	       "  pinspect push --to http://db1:8123,http://db2:8123 --cluster main old.data\n",
	       DEFAULT_RETRY_S);
	return PI_EXIT_OK;
}

static int parse_value(struct options *options, int option, struct pi_err *err)
{
	switch (option) {
	case OPTION_TO:
		return pi_address_add(&options->address, optarg, err);
	case OPTION_LABEL:
		return pi_tags_add(&options->tags, optarg, err);
	case OPTION_CLUSTER:
		options->cluster = optarg;
		return pi_is_sql_name(optarg, strlen(optarg))
			       ? 0
			       : pi_fail(err, EINVAL,
					 "a name has up to %d letters, digits, _ and -",
					 PI_MAX_SQL_NAME);
	case OPTION_RETRY_FOR:
		options->has_retry = true;
		return pi_parse_duration(optarg, &options->retry_ns, err);
	default:
		options->once = true;
		return 0;
	}
}

/* Whoever writes 6m for months, or mistypes the year, must not lose all that there is. */
static int parse_first_kept(struct pi_period *kept)
{
	uint64_t now_ns = pi_clock_ns(CLOCK_REALTIME);
	struct pi_err err;

	kept->since = optarg;
	if (pi_period_resolve(kept, now_ns, &err) < 0)
		return pi_cli_usage_error("push", "--drop-before takes the times of %s", err.msg);
	if (kept->since_ns > now_ns - PI_DAY_S * PI_SECOND)
		return pi_cli_usage_error(
			"push",
			"--drop-before: '%s' is %s; it must be a day ago or more, such as 30d",
			optarg, pi_clock_text(kept->since_ns).text);
	return PI_PROCEED;
}

static int check_options(const struct options *options, int operands)
{
	if (options->address.count == 0)
		return pi_cli_usage_error("push", "name the database with --to URL");
	if (!options->kept.since && operands == 0)
		return pi_cli_usage_error("push", "name a folder or a recording to send");
	if (options->kept.since && (operands > 0 || options->tags.count > 0 || options->cluster ||
				    options->once || options->has_retry))
		return pi_cli_usage_error("push",
					  "--drop-before sends nothing, and deletes the days "
					  "of all labels; it takes only --to");
	for (size_t i = 0; i < options->tags.count; i++)
		for (size_t other = 0; other < i; other++)
			if (pi_tags_share_key(options->tags.items[i], options->tags.items[other]))
				return pi_cli_usage_error("push", "--label: %s contradicts %s",
							  options->tags.items[i],
							  options->tags.items[other]);
	return PI_PROCEED;
}

static int parse_options(int argc, char **argv, struct options *options)
{
	static const struct option known[] = {
		{ "to", required_argument, NULL, OPTION_TO },
		{ "label", required_argument, NULL, OPTION_LABEL },
		{ "cluster", required_argument, NULL, OPTION_CLUSTER },
		{ "once", no_argument, NULL, OPTION_ONCE },
		{ "retry-for", required_argument, NULL, OPTION_RETRY_FOR },
		{ "drop-before", required_argument, NULL, OPTION_DROP_BEFORE },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	struct pi_err err;

	for (int option, at; (option = getopt_long(argc, argv, ":h", known, &at)) != -1;) {
		if (option == 'h')
			return print_help();
		if (option < OPTION_TO)
			return pi_cli_bad_option("push", option, argv);
		if (option == OPTION_DROP_BEFORE) {
			int status = parse_first_kept(&options->kept);
			if (status != PI_PROCEED)
				return status;
		} else if (parse_value(options, option, &err) < 0) {
			return pi_cli_usage_error("push", "--%s: %s", known[at].name, err.msg);
		}
	}
	return check_options(options, argc - optind);
}

static int drop_days(struct pi_database *database, uint64_t before_ns, struct pi_err *err)
{
	uint32_t first_kept = (uint32_t)(before_ns / PI_SECOND / PI_DAY_S);
	struct pi_schema schema;
	int days = pi_schema_read(database, &schema, err)
			   ?: pi_schema_drop_days(database, &schema, first_kept, err);

	if (days >= 0)
		pi_cli_message("dropped %d %s before %s", days, days == 1 ? "day" : "days",
			       pi_clock_text(PI_SECOND * first_kept * PI_DAY_S).text);
	return PI_MIN(days, 0);
}

/* A time in which the database cannot be reached. */
struct outage {
	uint64_t since_ns, told_ns, next_try_ns, delay_ns;
	uint64_t draws;
};

/* The delay is random, so that a fleet does not return all at once. */
static void back_off(struct outage *outage, const struct pi_pusher *pusher, const char *cause)
{
	uint64_t now = pi_now();

	if (!outage->since_ns)
		*outage = (struct outage){ .since_ns = now, .draws = now };
	outage->delay_ns = PI_MIN(PI_MAX(2 * outage->delay_ns, FIRST_DELAY_NS), LONGEST_DELAY_NS);
	outage->next_try_ns =
		now + outage->delay_ns - pi_random(&outage->draws) % (outage->delay_ns / 2);
	if (outage->told_ns && now - outage->told_ns < REMINDER_NS)
		return;
	outage->told_ns = now;
	pi_cli_message("%s; trying again, with %s waiting", cause,
		       pi_files_figure(pi_pusher_waiting(pusher)).text);
}

static void sleep_until(uint64_t time_ns)
{
	struct timespec time = pi_deadline(time_ns);

	clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL);
}

static int send_once(struct pi_pusher *pusher, uint64_t retry_ns, struct pi_err *err)
{
	struct outage outage = { 0 };
	int rc;

	for (uint64_t sent = 0;
	     (rc = pi_pusher_look(pusher, err) ?: pi_pusher_send(pusher, err)) == -EAGAIN;
	     sent = pusher->sent_files) {
		if (pusher->sent_files > sent)
			outage.since_ns = 0;
		if ((outage.since_ns ? pi_now() - outage.since_ns : 0) >= retry_ns)
			break;
		back_off(&outage, pusher, err->msg);
		sleep_until(PI_MIN(outage.next_try_ns, outage.since_ns + retry_ns));
	}
	if (rc == 0 || pusher->sent_files > 0)
		pi_cli_message("sent %s with %s samples", pi_files_figure(pusher->sent_files).text,
			       pi_count_figure(pusher->sent_samples).text);
	if (rc == 0 && pusher->losses > 0)
		return pi_fail(err, EIO, "%s not sent", pi_files_figure(pusher->losses).text);
	return rc;
}

/* Any signal may end it: whatever was under way is sent again by the next push. */
static int follow(struct pi_pusher *pusher, struct pi_err *err)
{
	struct outage outage = { 0 };

	for (;;) {
		int rc = pi_pusher_look(pusher, err);
		if (rc == 0 && pi_now() >= outage.next_try_ns) {
			rc = pi_pusher_send(pusher, err);
			if (rc == 0 && outage.since_ns)
				pi_cli_message("the database answers again, and no file waits");
			if (rc == 0)
				outage = (struct outage){ 0 };
		}
		if (rc == -EAGAIN)
			back_off(&outage, pusher, err->msg);
		else if (rc < 0)
			return rc;
		sleep_until(PI_MIN(pi_now() + POLL_NS, outage.next_try_ns ?: UINT64_MAX));
	}
}

static void warn(const char *text)
{
	pi_cli_message("warning: %s", text);
}

static int push(const struct options *options, struct pi_database *database, char **paths,
		struct pi_err *err)
{
	struct pi_pusher pusher = { .database = database,
				    .tags = &options->tags,
				    .cluster = options->cluster,
				    .warn = warn };
	int rc = 0;

	for (; rc == 0 && *paths; paths++)
		rc = pi_pusher_add(&pusher, *paths, err);
	if (rc == 0 && (options->once || !pusher.has_folder))
		rc = send_once(&pusher, options->retry_ns, err);
	else if (rc == 0 && options->has_retry)
		rc = pi_fail(err, EDOM,
			     "--retry-for needs --once: following a folder never gives up");
	else if (rc == 0)
		rc = follow(&pusher, err);
	pi_pusher_clear(&pusher);
	return rc;
}

int pi_cmd_push(int argc, char **argv)
{
	struct options options = { .retry_ns = DEFAULT_RETRY_S * PI_SECOND };
	struct pi_database database;
	struct pi_err err;

	int status = parse_options(argc, argv, &options);
	if (status != PI_PROCEED)
		return status;

	/* Each file needs the memory that the one before has just freed. */
	mallopt(M_MMAP_THRESHOLD, KEPT_BYTES);
	mallopt(M_TRIM_THRESHOLD, KEPT_BYTES);

	int rc = pi_database_open(&database, &options.address, TIMEOUT_S, &err);
	if (rc == 0 && options.kept.since)
		rc = drop_days(&database, options.kept.since_ns, &err);
	else if (rc == 0)
		rc = push(&options, &database, argv + optind, &err);
	pi_database_close(&database);
	if (rc == -EDOM)
		return pi_cli_usage_error("push", "%s", err.msg);
	if (rc < 0)
		pi_cli_message("%s", err.msg);
	return rc < 0 ? PI_EXIT_FAILURE : PI_EXIT_OK;
}
