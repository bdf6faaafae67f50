/* How much of a shared machine a command may take. */
#ifndef KB_JOBS_H
#define KB_JOBS_H

#include <stdbool.h>

/* Compiles that fit the cores, the free memory, and the limits of the process's control groups. */
unsigned kb_job_count(void);

/* Joins the job server that MAKEFLAGS names, if there is one. */
void kb_join_job_server(void);
/* The right to run one job beside the process's own. It waits a moment at most, and is always had where no
 * server was joined. */
bool kb_take_job(char *out_token);
void kb_return_job(char token);

#endif
