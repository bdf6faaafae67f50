/* Readable C++ names, as manifests and demanglers spell them. */
#ifndef KB_NAMES_H
#define KB_NAMES_H

#include "base/memory.h"

/* "(void (*)(int *))&ns::scan<float, 4u>" is scope "ns", base "scan", arguments "<float,4>". */
typedef struct {
    const char *scope, *base, *arguments;
} kb_name;

kb_name kb_name_parse(kb_arena *arena, const char *expression);

/* How well a name that was found answers to the one asked for: 2 if they are the same but for template
 * arguments, 1 if the one asked for also leaves out outer or inner namespaces, else 0. */
unsigned kb_name_fit(const kb_name *asked, const kb_name *found);

#endif
