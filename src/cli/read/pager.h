/* pager.h: long text on a terminal goes through the user's pager, in colour. */
#ifndef PI_CLI_READ_PAGER_H
#define PI_CLI_READ_PAGER_H

/* Does nothing unless stdout is a terminal. The pager starts with the first output, so that
 * messages and the progress line are not under it. */
void pi_pager_begin(void);

/* Waits until the user leaves the pager. */
void pi_pager_end(void);

#endif
