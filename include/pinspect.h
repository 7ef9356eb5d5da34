/* pinspect.h: starts and stops a recording of the calling program. Link with -lpinspect. */
#ifndef PINSPECT_H
#define PINSPECT_H

#ifdef __cplusplus
extern "C" {
#endif

/* Starts `pinspect record` for this process, and returns 0 once it is recording. The options are
 * that command's, as in { "-e", "cpu,wall", "-o", "phase.data", NULL }; NULL gives the defaults.
 * There is one such recording at a time. Returns -1 on failure. */
int pinspect_start(const char *const *options);

/* Ends the recording, and returns 0 once its file is complete, or -1 on failure. A recording that
 * is not stopped ends with the program. */
int pinspect_stop(void);

/* Why the latest call that failed did so. The text lasts until the next call of either. */
const char *pinspect_error(void);

#ifdef __cplusplus
}
#endif

#endif
