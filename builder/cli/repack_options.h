/* What `merge` and `split` share: which archives they take, and how they write. */
#ifndef KB_REPACK_OPTIONS_H
#define KB_REPACK_OPTIONS_H

#include "cli/command.h"
#include "pack/writer.h"
#include "release/import.h"

extern const kb_option kb_repack_options[];

/* Fills in all but the path, and catches interrupts. Free the signers whether or not this fails. */
kb_status kb_repack_from_args(kb_args *args, kb_admission *out_admission, kb_write_options *out_write);

#endif
