#include <malloc.h>

#include "base/clock.h"
#include "base/period.h"
#include "base/random.h"
#include "cli/cli.h"
#include "cli/read/query_options.h"
#include "read/fleet/pusher.h"
#include "read/text/figures.h"

#define TIMEOUT_S 60
#define DEFAULT_RETRY_S 30
#define KEPT_BYTES (16 << 20)
#define POLL_NS PI_SECOND
#define FIRST_DELAY_NS (250 * PI_MS)
#define LONGEST_DELAY_NS (60 * PI_SECOND)
#define REMINDER_NS (600 * PI_SECOND)

static struct {
	struct pi_address address;
	struct pi_tags tags;
	const char *cluster;
	enum pi_protocol protocol;
	bool once, has_retry;
	uint64_t retry_ns;
	struct pi_period kept;
} options = { .retry_ns = DEFAULT_RETRY_S * PI_SECOND };

static void take_urls(char *text)
{
	pi_cli_add_urls(&options.address, "--to", text);
}

static void take_label(char *text)
{
	struct pi_err err;

	if (pi_tags_add(&options.tags, text, &err) < 0)
		pi_usage_error("--label: %s", err.msg);
}

/* A user who writes 6m for months, or mistypes the year, must not lose all the data. */
static void take_first_kept(char *text)
{
	struct pi_period *kept = &options.kept;
	uint64_t now_ns = pi_clock_ns(CLOCK_REALTIME);
	struct pi_err err;

	kept->since = text;
	if (pi_period_resolve(kept, now_ns, &err) < 0)
		pi_usage_error("--drop-before takes the times of %s", err.msg);
	if (kept->since_ns > now_ns - PI_DAY_S * PI_SECOND)
		pi_usage_error(
			"--drop-before: '%s' is %s; it must be a day ago or more, such as 30d",
			text, pi_clock_text(kept->since_ns).text);
}

static void check_options(bool has_files)
{
	if (options.cluster && !pi_is_sql_name(options.cluster))
		pi_usage_error("--cluster: a name has up to %d letters, digits, _ and -",
			       PI_MAX_SQL_NAME);
	if (options.address.count == 0)
		pi_usage_error("name the database with --to URL");
	if (options.protocol != PI_CLICKHOUSE &&
	    (options.cluster || options.kept.since || options.address.names_database))
		pi_usage_error("--cluster, --drop-before and ?database= are for ClickHouse");
	if (!options.kept.since && !has_files)
		pi_usage_error("name a folder or a recording to send");
	if (options.kept.since && (has_files || options.tags.count > 0 || options.cluster ||
				   options.once || options.has_retry))
		pi_usage_error("--drop-before sends nothing, and deletes the days "
			       "of all labels; it takes only --to");
	for (size_t i = 0; i < options.tags.count; i++)
		for (size_t other = 0; other < i; other++)
			if (pi_tags_share_key(options.tags.items[i], options.tags.items[other]))
				pi_usage_error("--label: %s contradicts %s", options.tags.items[i],
					       options.tags.items[other]);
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
	if (pusher->receiver)
		outage->next_try_ns =
			PI_MAX(outage->next_try_ns, now + pusher->receiver->retry_after_ns);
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
	     (rc = pi_pusher_scan(pusher, err) ?: pi_pusher_send(pusher, err)) == -EAGAIN;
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
	if (rc == 0 && pusher->receiver && pusher->receiver->rejected_some)
		return pi_fail(err, EIO, "some profiles were rejected");
	return rc;
}

/* Any signal may end it: whatever was under way is sent again by the next push. */
static int follow(struct pi_pusher *pusher, struct pi_err *err)
{
	struct outage outage = { 0 };

	for (;;) {
		int rc = pi_pusher_scan(pusher, err);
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

static int push(struct pi_database *database, char **paths, struct pi_err *err)
{
	struct pi_receiver receiver = { options.protocol, database, &options.tags,
					.warn = pi_cli_warn };
	struct pi_pusher pusher = { .database = database,
				    .receiver =
					    options.protocol == PI_CLICKHOUSE ? NULL : &receiver,
				    .tags = &options.tags,
				    .cluster = options.cluster,
				    .warn = pi_cli_warn };
	int rc = 0;

	for (; rc == 0 && *paths; paths++)
		rc = pi_pusher_add(&pusher, *paths, err);
	if (rc == 0 && (options.once || !pusher.has_folder))
		rc = send_once(&pusher, options.retry_ns, err);
	else if (rc == 0 && options.has_retry)
		rc = pi_fail(err, EDOM,
			     "--retry-for needs --once: following a folder never gives up");
	else if (rc == 0)
		rc = follow(&pusher, err);
	pi_pusher_clear(&pusher);
	return rc;
}

static int run(char **paths)
{
	struct pi_database database;
	struct pi_err err;

	check_options(*paths != NULL);
	/* Each file needs the memory that the one before has just freed. */
	mallopt(M_MMAP_THRESHOLD, KEPT_BYTES);
	mallopt(M_TRIM_THRESHOLD, KEPT_BYTES);

	int rc = pi_database_open(&database, &options.address, TIMEOUT_S, &err);
	if (rc == 0)
		rc = options.kept.since ? drop_days(&database, options.kept.since_ns, &err)
					: push(&database, paths, &err);
	pi_database_close(&database);
	if (rc == -EDOM)
		pi_usage_error("%s", err.msg);
	return pi_cli_status(rc, &err);
}

static const char *const protocol_names[] = { "clickhouse", "otlp", "pyroscope", NULL };

static const struct pi_option table[] = {
	{ "to", 0, "URL",
	  "http[s]://HOST:PORT[/?database=NAME]; repeat it, or use commas, for other servers of "
	  "the cluster to fail over to",
	  .take = take_urls },
	{ "protocol", 0, "NAME", "what the server speaks: clickhouse (default), otlp or pyroscope",
	  .choice = &options.protocol, protocol_names },
	{ "label", 0, "K=V", "what queries can choose these by; host=NAME is implied",
	  .take = take_label },
	{ "cluster", 0, "NAME", "create missing tables on all servers of this cluster",
	  .text = &options.cluster },
	{ "once", 0, NULL, "send what is there, and exit; implied without a folder",
	  .given = &options.once },
	{ "retry-for", 0, "T",
	  "and give up after failing for so long (default " PI_QUOTE(DEFAULT_RETRY_S) "s)",
	  .given = &options.has_retry, .duration = &options.retry_ns },
	{ "drop-before", 0, "WHEN", "delete the days (UTC) that ended by then, such as 30d",
	  .take = take_first_kept },
	{ .help = "Environment:" },
	{ .value = "PINSPECT_USER", "the database's user" },
	{ .value = "PINSPECT_PASSWORD",
	  "that user's password; or PINSPECT_PASSWORD_FILE, which names a file" },
	{ .value = "PINSPECT_HTTP_HEADER", "one more header, as for a tenant or a token" },
	{ .value = "PINSPECT_CA_FILE", "the authorities to trust, in place of the system's" },
	{ 0 },
};

const struct pi_command pi_push_command = {
	"push",
	"send recordings to a fleet's database, or to a receiver",
	.usage = "pinspect push --to URL [OPTION...] FOLDER|FILE...\n"
		 "pinspect push --to URL --drop-before WHEN",
	.description = "Sends recordings to ClickHouse, where report, diff, export and view read "
		       "them with --from URL. It follows a folder, and sends each *.data when it "
		       "is finished. Whatever is sent twice counts once. With --protocol it sends "
		       "to an OTLP endpoint or to Pyroscope instead.",
	.examples =
		"pinspect push --to https://db:8443 --label service=checkout /var/lib/pinspect\n"
		"pinspect push --protocol otlp --to http://collector:4318 /var/lib/pinspect\n"
		"pinspect push --to http://db1:8123,http://db2:8123 --cluster main old.data",
	.options = table,
	.run = run,
};
