/* Bounds tables: rows of kernels and parameters, and columns of targets. CSV files, JSON files and the sets
 * that a manifest writes out all pass through here. docs/bounds.md describes them. */
#ifndef KB_TABLE_H
#define KB_TABLE_H

#include "base/map.h"
#include "manifest/json.h"
#include "model/bounds.h"

typedef enum { KB_CORE, KB_LB, KB_PAR, KB_SECTIONS } kb_section;

extern const char *const kb_section_names[KB_SECTIONS];

/* Where a cell is: a JSON node, or else a line of a file. */
typedef struct {
    kb_json node;
    const char *file;
    size_t line;
} kb_table_place;

typedef struct {
    const char *column, *text;
    kb_table_place place;
} kb_table_cell;

typedef struct {
    kb_section section;
    const char *name;
    KB_LIST(kb_table_cell) cells;
} kb_table_row;

typedef struct {
    kb_arena *arena;
    kb_strings *warnings;
    KB_LIST(kb_table_row) rows;
    kb_map references; /* "GPUCA_LB_fit" to its row */
    kb_strings columns;
} kb_table;

/* *out_column is NULL for one of O2's columns that is for no target of kbake's. */
kb_status kb_table_column(kb_table *table, const char *heading, const char **out_column);
kb_status kb_table_add_row(kb_table *table, kb_section section, const char *name);
/* To the last row. */
kb_status kb_table_add_cell(kb_table *table, kb_table_cell cell);

kb_status kb_table_flatten(kb_table *table, kb_bounds_set *set);

#endif
