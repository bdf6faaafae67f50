/* Errors, messages and handles, on their way to Python. */
#include "python/native.h"

static PyObject *hooks;
static unsigned forks;

/* The library's threads never take the GIL, which an interpreter that is ending would not give them. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static kb_buf messages; /* each is its level as a digit, its text and a NUL */

static void after_fork(void) {
    forks++;
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    messages = (kb_buf){0};
}

PyObject *kb_py_set_hooks(PyObject *self, PyObject *given) {
    (void)self;
    if (!hooks && pthread_atfork(NULL, NULL, after_fork))
        return PyErr_NoMemory();
    Py_INCREF(given);
    hooks = given;
    Py_RETURN_NONE;
}

PyObject *kb_py_hook(const char *name, const char *format, ...) {
    va_list values;
    va_start(values, format);
    PyObject *arguments = Py_VaBuildValue(format, values);
    va_end(values);
    PyObject *function = arguments ? PyMapping_GetItemString(hooks, name) : NULL,
             *result = function ? PyObject_CallObject(function, arguments) : NULL;
    Py_XDECREF(arguments);
    Py_XDECREF(function);
    return result;
}

PyObject *kb_py_raise(kb_status status) {
    Py_XDECREF(kb_py_hook("fail", "(syI)", kbake_status_name(status), kbake_last_error(), forks));
    return NULL;
}

void kb_py_log(void *user, kbake_log_level level, const char *message) {
    (void)user;
    pthread_mutex_lock(&lock);
    kb_buf_printf(&messages, "%d%s%c", level, message, 0);
    pthread_mutex_unlock(&lock);
}

bool kb_py_finish(kb_status status) {
    PyObject *type, *error, *trace;
    if (status)
        kb_py_raise(status); /* first, as a handler of messages may call the library */
    PyErr_Fetch(&type, &error, &trace);
    pthread_mutex_lock(&lock);
    kb_buf taken = messages;
    messages = (kb_buf){0};
    pthread_mutex_unlock(&lock);
    if (taken.size)
        Py_XDECREF(kb_py_hook("log", "(y#)", taken.data, (Py_ssize_t)taken.size - 1));
    kb_buf_free(&taken);
    if (type)
        PyErr_Restore(type, error, trace);
    return !PyErr_Occurred();
}

typedef struct {
    void *handle;
    bool is_module;
    unsigned forks;
    PyObject *parent;
} owner;

static const char capsule_name[] = "kbake";

/* A forked child leaves its parent's handles alone: their threads and devices are not its own. */
static void release(owner *its) {
    if (its->forks == forks)
        KB_WITHOUT_GIL(its->is_module ? kbake_unload(its->handle) : kbake_close(its->handle));
}

static void destroy(PyObject *capsule) {
    owner *its = PyCapsule_GetPointer(capsule, capsule_name);
    release(its);
    Py_DECREF(its->parent);
    free(its);
}

PyObject *kb_py_capsule(void *handle, bool is_module, PyObject *parent) {
    owner given = {handle, is_module, forks, parent}, *its = malloc(sizeof *its);
    PyObject *capsule = its ? PyCapsule_New(its, capsule_name, destroy) : PyErr_NoMemory();
    if (!its || !capsule) {
        release(&given);
        free(its);
        return NULL;
    }
    Py_INCREF(parent);
    *its = given;
    return capsule;
}

static int take_handle(PyObject *capsule, bool is_module, void *out) {
    const owner *its = PyCapsule_GetPointer(capsule, capsule_name);
    if (!its)
        return false;
    if (its->forks != forks || its->is_module != is_module)
        return kb_py_refuse("this module is from before a fork: load it again in the new process");
    memcpy(out, &its->handle, sizeof its->handle);
    return true;
}

int kb_py_archive(PyObject *capsule, void *out_archive) {
    return take_handle(capsule, false, out_archive);
}

int kb_py_module(PyObject *capsule, void *out_module) {
    return take_handle(capsule, true, out_module);
}
