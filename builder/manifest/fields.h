/* The parts of the manifest reader. */
#ifndef KB_FIELDS_H
#define KB_FIELDS_H

#include "manifest/json.h"
#include "manifest/manifest.h"

/* These add to the list. */
kb_status kb_read_archs(kb_json node, kb_strings *archs);
kb_status kb_read_options_list(kb_json node, kb_strings *options);

kb_status kb_read_profiles(kb_json node, kb_catalog *catalog);
kb_status kb_read_module(kb_json node, kb_manifest *manifest);
/* Makes the projects, and holds the names in the sources and in the `bounds` field against the kernels. */
kb_status kb_read_sources(kb_json sets, kb_manifest *manifest);

#endif
