/* The Python package's module `_native`, on the stable ABI. Texts cross as bytes, and handles as capsules;
 * packaging/python/kbake/ makes them pleasant. */
#ifndef KB_NATIVE_H
#define KB_NATIVE_H

#define Py_LIMITED_API 0x03090000
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "select/handles.h"

/* Runs a call of the library with other Python threads going on. */
#define KB_WITHOUT_GIL(...)                                                                                  \
    do {                                                                                                     \
        PyThreadState *saved = PyEval_SaveThread();                                                          \
        __VA_ARGS__;                                                                                         \
        PyEval_RestoreThread(saved);                                                                         \
    } while (0)

/* bridge.c. All that give NULL or false have raised an exception. */

/* Calls a function that the package has given to set_hooks(). `format` builds a tuple. */
PyObject *kb_py_hook(const char *name, const char *format, ...);
PyObject *kb_py_set_hooks(PyObject *self, PyObject *hooks);
/* These raise the thread's message. */
PyObject *kb_py_raise(kb_status status);
#define kb_py_refuse(...) (kb_py_raise(kb_fail(KBAKE_ERROR_ARGUMENT, __VA_ARGS__)) != NULL)
/* Passes on what the library has logged, and raises any failure. */
bool kb_py_finish(kb_status status);
void kb_py_log(void *user, kbake_log_level level, const char *message);

/* It owns the handle, and keeps `parent` alive. A module's parent is its archive's capsule. */
PyObject *kb_py_capsule(void *handle, bool is_module, PyObject *parent);
/* For "O&". They refuse a handle from before a fork. */
int kb_py_archive(PyObject *capsule, void *out_archive);
int kb_py_module(PyObject *capsule, void *out_module);

/* launcher.c */
PyObject *kb_py_launcher_type(void);

#endif
