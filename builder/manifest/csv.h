/* A bounds table as CSV. */
#ifndef KB_CSV_H
#define KB_CSV_H

#include "manifest/table.h"

kb_status kb_table_read_csv(kb_table *table, const char *text, const char *path);

#endif
