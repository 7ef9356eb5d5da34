#include "calltree/jprof/playback.h"

#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>

#include "base/lines.h"
#include "base/ticks.h"
#include "calltree/jprof/logs.h"
#include "format/reader.h"

struct playback {
	const struct pi_jprof_options *options;
	struct pi_player player;
	struct pi_jprof_log gen;
	struct pi_probe_cost costs[PI_SOURCES]; /* of USESTATS */
	uint64_t first_ticks;
	unsigned written;
	bool begun, unwritten;
};

void pi_jprof_prepare_player(const struct pi_jprof_options *options, struct pi_player *player)
{
	player->style = options->style;
	player->builds_trees = options->trees;
	player->tree_bytes = options->tree_bytes;
	player->trace = options->calibrated_trace ? PI_TRACE_CALIBRATED
			: options->call_trace	  ? PI_TRACE_RAW
						  : PI_TRACE_NONE;
}

int pi_jprof_load_costs(const struct pi_jprof_options *options,
			struct pi_probe_cost costs[PI_SOURCES], struct pi_err *err)
{
	const char *path = options->usestats ?: options->calstats;
	PI_CLEANUP(free) char *text = NULL;
	int rc = path ? pi_read_small_text(path, &text, err) : 0;

	if (!text)
		return rc == -ENOENT && options->calstats ? 0 : rc;
	rc = pi_probe_costs_parse(costs, text, err);
	return rc < 0 ? pi_wrap(err, rc, "%s", path) : 0;
}

/* RECORD adds a pid unless it is told not to, so the only such file will do for the plain name. */
static int find_only_trace(const struct pi_jprof_options *options, char path[PATH_MAX],
			   struct pi_err *err)
{
	char pattern[PATH_MAX + 16];
	glob_t found = { 0 };
	int rc = 0;

	snprintf(pattern, sizeof(pattern), "%.*s_[0-9]*%s",
		 (int)(strlen(path) - strlen(options->log_suffix)), path, options->log_suffix);
	if (glob(pattern, 0, NULL, &found) == 0 && found.gl_pathc > 1)
		rc = pi_fail(err, EINVAL, "there are %zu traces; choose one with PLAYBACK=PID",
			     found.gl_pathc);
	else if (found.gl_pathc == 1)
		snprintf(path, PATH_MAX, "%s", found.gl_pathv[0]);
	globfree(&found);
	return rc;
}

static int find_trace(const struct pi_jprof_options *options, char path[PATH_MAX],
		      struct pi_err *err)
{
	const char *which = options->playback;
	struct pi_jprof_options naming = *options;

	if (which[strspn(which, "0123456789")]) {
		snprintf(path, PATH_MAX, "%s", which);
		return 0;
	}
	naming.pid_suffix = true;
	if (!pi_jprof_log_path(&naming, "trace", 0, (uint32_t)strtoul(which, NULL, 10), path))
		return pi_fail(err, ENAMETOOLONG, "the path of log-trace is too long");
	return *which || access(path, F_OK) == 0 ? 0 : find_only_trace(options, path, err);
}

static uint64_t in_ticks(struct pi_jprof_moment moment, uint64_t scale)
{
	return moment.ticks
		       ?: (uint64_t)(((unsigned __int128)moment.ns << PI_TICK_SCALE_SHIFT) / scale);
}

static int begin(struct playback *playback, const struct pi_record *record, struct pi_err *err)
{
	const struct pi_jprof_options *options = playback->options;
	struct pi_player *player = &playback->player;

	playback->begun = true;
	playback->first_ticks = player->begin_ticks;
	player->from_ticks = in_ticks(options->start_time, player->setup.tick_scale);
	player->to_ticks = in_ticks(options->stop_time, player->setup.tick_scale);
	if (player->to_ticks && player->to_ticks <= player->from_ticks)
		return pi_fail(err, EINVAL, "STOP_TIME is not after START_TIME");
	player->trace = player->trace ?: record->call_setup.trace;
	if (player->trace &&
	    pi_jprof_log_open(&playback->gen, options, "gen", 0, record->pid, err) < 0)
		return -EIO;
	player->gen = playback->gen.out;
	return 0;
}

static int write_trees(struct playback *playback, struct pi_err *err)
{
	struct pi_call_profile profile = pi_player_profile(&playback->player);

	playback->unwritten = false;
	return playback->options->trees
		       ? pi_jprof_write_trees(playback->options, &profile, ++playback->written, err)
		       : 0;
}

static int play(struct playback *playback, const struct pi_record *record, struct pi_err *err)
{
	const struct pi_jprof_options *options = playback->options;
	struct pi_call_setup *setup = &playback->player.setup;
	int rc = pi_player_play(&playback->player, record, err);

	playback->unwritten |= playback->begun && record->type == PI_RECORD_CALL_EVENTS;
	if (rc < 0 || record->type != PI_RECORD_CALL_SETUP || !setup->sources)
		return rc;
	if (options->usestats)
		memcpy(setup->costs, playback->costs, sizeof(setup->costs));
	if (options->metrics.count == 0 && pi_jprof_was_negated(options, "METRICS"))
		setup->metrics.count = 0;
	if (record->call_setup.action != PI_CALLS_BEGIN)
		return write_trees(playback, err);
	return playback->begun ? 0 : begin(playback, record, err);
}

static double in_seconds(uint64_t ticks, uint64_t scale)
{
	return (double)ticks * (double)scale / (double)(UINT64_C(1) << PI_TICK_SCALE_SHIFT) / 1e9;
}

static void explain_empty_range(const struct playback *playback, const char *path)
{
	const struct pi_player *player = &playback->player;

	if ((player->from_ticks || player->to_ticks) && !player->has_met_range)
		pi_jprof_warn(
			"warning: %s has no calls in that range; it runs from %.3fs to %.3fs, "
			"or from cycle %" PRIu64 " to %" PRIu64,
			path, in_seconds(playback->first_ticks, player->setup.tick_scale),
			in_seconds(player->latest_ticks, player->setup.tick_scale),
			playback->first_ticks, player->latest_ticks);
}

static int play_file(struct playback *playback, const char *path, struct pi_err *err)
{
	PI_CLEANUP(pi_close) int fd = open(path, O_RDONLY | O_CLOEXEC);
	PI_CLEANUP(pi_reader_free) struct pi_reader *reader = fd < 0 ? NULL : pi_reader_new(fd);
	struct pi_entry entry;
	int rc = reader ? 0 : pi_fail(err, errno, "%m");

	while (rc == 0 && (rc = pi_reader_next(reader, &entry, err)) > 0)
		rc = play(playback, &entry.record, err);
	if (rc < 0)
		return rc;
	for (size_t i = 0; i < pi_reader_health(reader)->warning_count; i++)
		pi_jprof_warn("warning: %s: %s", path, pi_reader_health(reader)->warnings[i]);
	if (!playback->begun)
		return pi_fail(err, ENODATA, "it holds no calls; RECORD writes them after a START");
	explain_empty_range(playback, path);
	/* A JVM that was killed did not write its last trees. */
	return playback->unwritten ? write_trees(playback, err) : 0;
}

int pi_jprof_play_back(const struct pi_jprof_options *options, struct pi_err *err)
{
	PI_CLEANUP(free) struct playback *playback = calloc(1, sizeof(*playback));
	char path[PATH_MAX];
	struct pi_err later;

	if (!playback)
		return pi_fail(err, ENOMEM, "out of memory");
	playback->options = options;
	pi_jprof_prepare_player(options, &playback->player);
	if (options->metrics_named)
		playback->player.metrics = options->metrics;

	int rc = pi_jprof_load_costs(options, playback->costs, err)
			 ?: find_trace(options, path, err);
	if (rc == 0 && (rc = play_file(playback, path, err)) < 0)
		rc = pi_wrap(err, rc, "%s", path);
	pi_player_clear(&playback->player);

	int closed = pi_jprof_log_close(&playback->gen, rc < 0 ? &later : err);
	return rc ?: closed;
}
