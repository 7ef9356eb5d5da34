/* Finds the options that make a JVM write a class-data archive, wherever it reads options. */
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "agent/jvm_hook/hook.h"
#include "base/util.h"

static bool asks_for_archive(const char *text)
{
	static const char *const words[] = {
		"-Xshare:dump",		  "+DumpSharedSpaces",	      "ArchiveClassesAtExit=",
		"+RecordDynamicDumpInfo", "+AutoCreateSharedArchive", "AOTMode=record",
		"AOTMode=create",	  "AOTCacheOutput=",
	};

	for (size_t i = 0; i < PI_COUNT(words); i++)
		if (strstr(text, words[i]))
			return true;
	return false;
}

static bool file_asks_for_archive(const char *path)
{
	struct stat status;
	/* Reading a pipe would take the options away from the JVM. */
	FILE *file = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "re") : NULL;
	PI_CLEANUP(free) char *line = NULL;
	bool asks = false;
	size_t size;

	if (!file)
		return false;
	while (!asks && getline(&line, &size, file) > 0)
		asks = asks_for_archive(line);
	fclose(file);
	return asks;
}

/* A path in `text` ends at one of `ends`. */
static bool options_ask_for_archive(const char *text, const char *ends)
{
	static const char *const file_options[] = { "-XX:VMOptionsFile=", "-XX:Flags=" };

	for (size_t i = 0; i < PI_COUNT(file_options); i++) {
		const char *option = strstr(text, file_options[i]);
		if (!option)
			continue;
		option += strlen(file_options[i]);

		PI_CLEANUP(free) char *path = strndup(option, strcspn(option, ends));
		if (path && file_asks_for_archive(path))
			return true;
	}
	return asks_for_archive(text);
}

bool pi_hook_writes_archive(const JavaVMInitArgs *arguments)
{
	/* The launcher itself puts JDK_JAVA_OPTIONS and @files among the arguments. */
	static const char *const variables[] = { "JAVA_TOOL_OPTIONS", "_JAVA_OPTIONS" };

	for (jint i = 0; i < arguments->nOptions; i++) {
		const char *option = arguments->options[i].optionString;
		if (strncmp(option, "-X", 2) == 0 && options_ask_for_archive(option, ""))
			return true;
	}
	for (size_t i = 0; i < PI_COUNT(variables); i++)
		if (options_ask_for_archive(getenv(variables[i]) ?: "", " \t\n\"'"))
			return true;
	return false;
}
