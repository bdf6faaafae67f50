/* What an example prints. */
#ifndef APP_REPORT_H
#define APP_REPORT_H

#include "stage.h"

/* Prints a table or one JSON object, and returns the exit status. The table's last line holds one number,
 * the sum of the kernel times, which `kbake tune` can take as the cost. */
int report(const struct stage *stages, size_t count, bool json);

#endif
