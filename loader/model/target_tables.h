/* Defines `archs` and `sets` from the file of archs/ that KB_ARCHS_FILE names. */
#define KB_TARGET(...) {__VA_ARGS__},
#define KB_ALIAS(name, members)
#define KB_GROUP(name, members)
static const kb_arch archs[] = {
#include KB_ARCHS_FILE
};
#undef KB_TARGET
#undef KB_ALIAS
#undef KB_GROUP

#define KB_TARGET(...)
#define KB_ALIAS(name, members) "a" name "\0" members,
#define KB_GROUP(name, members) "g" name "\0" members,
static const kb_target_set sets[] = {
#include KB_ARCHS_FILE
};
