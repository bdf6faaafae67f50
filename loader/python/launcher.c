/* Calls a kernel with Python's values. What is particular to a type comes from the package, as an adapter. */
#include "python/native.h"

#include <math.h>

typedef struct {
    PyObject ob_base;
    PyObject *module, *adapters; /* a capsule, and a dictionary from types */
    const kbake_kernel *kernel;
} launcher;

/* An adapter's first member. The others follow each here. */
enum {
    ARRAY,  /* functions for its address, its device, and that device's current stream */
    NUMBER, /* its kind and size, which is 0 if any will do */
    BYTES,  /* a function that gives them */
    FOREIGN /* none: the package makes the call */
};

typedef struct {
    uint64_t bits;
    PyObject *bytes;
} slot;

typedef struct {
    const launcher *self;
    const kb_device *device;
    slot *slots;
    void **values;
    size_t *sizes;
    bool has_stream, is_foreign;
    PyObject *asked; /* the function that the stream is from */
    void *stream;
} call;

static char kind_of(const call *c, size_t i) {
    const char *kinds = c->self->kernel->parameter_kinds;
    return (char)(*kinds ? kinds[i] : '?');
}

static bool refuse(const call *c, size_t i, const char *cause) {
    static const char kinds[] = "piufb";
    static const char *const names[] = {
        "a pointer", "an integer", "an unsigned integer", "a floating-point number", "a bool", "a struct"};
    const char *found = strchr(kinds, kind_of(c, i));
    PyErr_Clear();
    return kb_py_refuse(
        "kernel '%s': argument %zu %s; its parameter is %s of %u bytes", c->self->kernel->name, i + 1, cause,
        names[found ? (size_t)(found - kinds) : strlen(kinds)], c->self->kernel->parameters[i].size);
}

/* These two take over `number`, which is NULL after an exception. */
static bool take_address(PyObject *number, void **out) {
    *out = number ? PyLong_AsVoidPtr(number) : NULL;
    Py_XDECREF(number);
    return !PyErr_Occurred();
}

static bool put_integer(call *c, size_t i, PyObject *number) {
    char kind = kind_of(c, i);
    unsigned bits = 8 * (unsigned)c->sizes[i];
    int overflow = 0;
    if (!number)
        return false;
    long long value = PyLong_AsLongLongAndOverflow(number, &overflow);
    uint64_t word = overflow > 0 ? PyLong_AsUnsignedLongLong(number) : (uint64_t)value;
    Py_DECREF(number);
    bool is_negative = overflow <= 0 && value < 0;
    uint64_t most = kind == 'b' ? 1 : UINT64_MAX >> (64 - bits + (kind == 'i'));
    c->slots[i].bits = word;
    if (overflow < 0 || PyErr_Occurred() ||
        (is_negative ? (kind != 'i' && kind != '?') || (kind == 'i' && ~word > most) : word > most))
        return refuse(c, i, "is out of range");
    return true;
}

static bool put_real(call *c, size_t i, PyObject *value) {
    double wide = PyFloat_AsDouble(value);
    float narrow = (float)wide;
    if (PyErr_Occurred() || (c->sizes[i] == sizeof narrow && isinf(narrow) && !isinf(wide)))
        return refuse(c, i, "is out of range");
    memcpy(&c->slots[i].bits, c->sizes[i] == sizeof narrow ? (void *)&narrow : &wide, c->sizes[i]);
    return true;
}

static bool put_number(call *c, size_t i, PyObject *value, bool is_real, size_t size) {
    char kind = kind_of(c, i);
    if (size && size != c->sizes[i])
        return refuse(c, i, size == 8 ? "has 8 bytes" : "has another size");
    if (!size && kind == '?')
        return refuse(c, i, "needs a size, as numpy.int32(1) or bytes have");
    if (kind != '?' && (is_real ? kind != 'f' : size && kind == 'f'))
        return refuse(c, i, is_real ? "is a floating-point number" : "is an integer");
    if (c->sizes[i] > sizeof(uint64_t))
        return refuse(c, i, "is a number");
    return is_real || kind == 'f' ? put_real(c, i, value) : put_integer(c, i, PyNumber_Index(value));
}

static bool take_stream(call *c, PyObject *function) {
    void *stream;
    if (c->has_stream || function == c->asked)
        return true;
    if (!take_address(PyObject_CallFunction(function, "i", c->device->ordinal), &stream))
        return false;
    if (c->asked && stream != c->stream)
        return kb_py_refuse(
            "kernel '%s': its arrays' frameworks have different current streams; give `stream`",
            c->self->kernel->name);
    c->asked = function, c->stream = stream;
    return true;
}

static bool put_array(call *c, size_t i, PyObject *array, PyObject *adapter) {
    void *address, *number;
    if (c->sizes[i] != sizeof address || !strchr("p?", kind_of(c, i)))
        return refuse(c, i, "is an array");
    if (!take_address(PyObject_CallFunctionObjArgs(PyTuple_GetItem(adapter, 1), array, NULL), &address) ||
        !take_address(PyObject_CallFunctionObjArgs(PyTuple_GetItem(adapter, 2), array, NULL), &number))
        return false;
    if (address && (intptr_t)number != c->device->ordinal) {
        Py_XDECREF(kb_py_hook("wrong_device", "(Onn)", c->self, (Py_ssize_t)i, (Py_ssize_t)number));
        return false;
    }
    c->slots[i].bits = (uintptr_t)address;
    return take_stream(c, PyTuple_GetItem(adapter, 3));
}

static bool put_bytes(call *c, size_t i, PyObject *bytes) {
    c->slots[i].bytes = bytes;
    c->values[i] = bytes ? PyBytes_AsString(bytes) : NULL;
    c->sizes[i] = c->values[i] ? (size_t)PyBytes_Size(bytes) : 0;
    return c->values[i] != NULL;
}

static long number_at(PyObject *adapter, Py_ssize_t index) {
    return PyLong_AsLong(PyTuple_GetItem(adapter, index));
}

static bool put(call *c, size_t i, PyObject *value) {
    c->sizes[i] = c->self->kernel->parameters[i].size;
    c->values[i] = &c->slots[i].bits;
    if (value == Py_None)
        return kind_of(c, i) == 'p' || refuse(c, i, "is None");
    PyObject *adapter = PyDict_GetItem(c->self->adapters, (PyObject *)Py_TYPE(value));
    if (!adapter) {
        adapter = kb_py_hook("adapt", "(OOn)", value, c->self, (Py_ssize_t)i);
        if (!adapter)
            return false;
        Py_DECREF(adapter); /* the dictionary has it now, and for good */
    }
    switch (number_at(adapter, 0)) {
    case ARRAY:
        return put_array(c, i, value, adapter);
    case NUMBER:
        return put_number(c, i, value, number_at(adapter, 1), (size_t)number_at(adapter, 2));
    case BYTES:
        return put_bytes(c, i, PyObject_CallFunctionObjArgs(PyTuple_GetItem(adapter, 1), value, NULL));
    default:
        return c->is_foreign = true;
    }
}

/* None leaves zeros, for the kernel's own. *is_empty is NULL where no axis may be 0. */
static bool take_shape(PyObject *given, const char *what, unsigned shape[3], bool *is_empty) {
    if (given == Py_None)
        return true;
    bool is_list = PyTuple_Check(given) || PyList_Check(given);
    Py_ssize_t count = is_list ? PySequence_Size(given) : 1;
    bool sound = count >= 1 && count <= 3;
    for (Py_ssize_t axis = 0; sound && axis < count; axis++) {
        PyObject *item = is_list ? PySequence_GetItem(given, axis) : NULL;
        Py_ssize_t size = is_list && !item ? -1 : PyNumber_AsSsize_t(is_list ? item : given, NULL);
        Py_XDECREF(item);
        sound = size >= !is_empty && size <= UINT_MAX;
        shape[axis] = (unsigned)size;
        if (is_empty)
            *is_empty |= !size;
    }
    if (!sound)
        PyErr_Clear();
    return sound ||
           kb_py_refuse("the %s is one to three whole numbers%s, or None", what, is_empty ? "" : " above 0");
}

static kb_status launch(const call *c, const kbake_launch_options *options, size_t count) {
    intptr_t before;
    kb_begin();
    KB_TRY(c->device->ops->enter(c->device, &before));
    kb_status status = kbake_launch_checked(c->self->kernel, options, c->values, c->sizes, NULL, count);
    c->device->ops->leave(c->device, before);
    return status;
}

static bool put_all(call *c, PyObject *values, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (!put(c, i, PyTuple_GetItem(values, (Py_ssize_t)i)))
            return false;
    return true;
}

static PyObject *call_with(call *c, kbake_launch_options *options, PyObject *values, bool is_empty,
                           PyObject *arguments, PyObject *keywords) {
    size_t count = (size_t)PyTuple_Size(values);
    kb_status status = KBAKE_OK;
    if (!put_all(c, values, count))
        return NULL;
    if (c->is_foreign)
        return kb_py_hook("call_foreign", "(OOON)", c->self, arguments, keywords ? keywords : Py_None,
                          c->has_stream || c->asked ? PyLong_FromVoidPtr(c->stream) : Py_BuildValue(""));
    if (!c->has_stream && !c->asked &&
        !take_address(kb_py_hook("current_stream", "(i)", c->device->ordinal), &c->stream))
        return NULL;
    options->stream = c->stream;
    if (!is_empty)
        KB_WITHOUT_GIL(status = launch(c, options, count));
    if (status)
        return kb_py_raise(status);
    Py_RETURN_NONE;
}

static PyObject *launcher_call(PyObject *object, PyObject *arguments, PyObject *keywords) {
    static char *names[] = {"grid",   "block",   "arguments",   "shared_bytes",
                            "stream", "cluster", "cooperative", NULL};
    const launcher *self = (launcher *)object;
    kbake_launch_options options = {.size = sizeof options};
    PyObject *grid, *block, *given, *stream = Py_None, *cluster = Py_None;
    kbake_module *module;
    int shared_bytes = 0;
    bool is_empty = false;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "OOO|$iOOp", names, &grid, &block, &given,
                                     &shared_bytes, &stream, &cluster, &options.cooperative) ||
        !kb_py_module(self->module ? self->module : Py_None, &module) ||
        !take_shape(grid, "grid", options.grid, &is_empty) ||
        !take_shape(block, "block", options.block, NULL) ||
        !take_shape(cluster, "cluster", options.cluster, NULL))
        return NULL;
    const kbake_kernel *kernel = self->kernel;
    options.shared_bytes = (unsigned)shared_bytes;
    if (shared_bytes < 0 || !module->device.ops || !(PyTuple_Check(given) || PyList_Check(given)))
        return kb_py_raise(kb_fail(KBAKE_ERROR_ARGUMENT, "kernel '%s': %s", kernel->name,
                                   shared_bytes < 0 ? "shared_bytes is negative"
                                   : !module->device.ops
                                       ? "it is from resolve(), and only one from load() can run"
                                       : "its arguments come as one tuple or list"));
    size_t count = (size_t)PySequence_Size(given);
    if (!module->device.ops->launch || !kernel->parameters ||
        count != kernel->parameter_count) /* for the library's words */
        return kb_py_raise(kbake_launch_checked(kernel, NULL, NULL, NULL, NULL, count));
    call c = {.self = self, .device = &module->device, .has_stream = stream != Py_None};
    if (c.has_stream && !take_address(kb_py_hook("stream_of", "(O)", stream), &c.stream))
        return NULL;
    PyObject *values = PySequence_Tuple(given), *result = NULL;
    c.slots = values ? calloc(count + 1, sizeof(slot) + sizeof(void *) + sizeof(size_t)) : NULL;
    if (c.slots && (size_t)PyTuple_Size(values) == count) {
        c.values = (void **)(c.slots + count);
        c.sizes = (size_t *)(c.values + count);
        result = call_with(&c, &options, values, is_empty, arguments, keywords);
        for (size_t i = 0; i < count; i++)
            Py_XDECREF(c.slots[i].bytes);
    } else if (values) {
        PyErr_NoMemory();
    }
    free(c.slots);
    Py_XDECREF(values);
    return result;
}

static int launcher_init(PyObject *object, PyObject *arguments, PyObject *keywords) {
    launcher *self = (launcher *)object;
    PyObject *capsule, *adapters;
    kbake_module *module;
    const char *name;
    (void)keywords;
    if (self->module)
        return 0;
    if (!PyArg_ParseTuple(arguments, "OsO!", &capsule, &name, &PyDict_Type, &adapters) ||
        !kb_py_module(capsule, &module) || !kb_py_finish(kbake_get_kernel(module, name, &self->kernel)))
        return -1;
    Py_INCREF(capsule);
    Py_INCREF(adapters);
    self->module = capsule, self->adapters = adapters;
    return 0;
}

static void launcher_free(PyObject *object) {
    launcher *self = (launcher *)object;
    PyTypeObject *type = Py_TYPE(object);
    Py_XDECREF(self->module);
    Py_XDECREF(self->adapters);
    (__extension__(freefunc) PyType_GetSlot(type, Py_tp_free))(object);
    Py_DECREF(type);
}

PyObject *kb_py_launcher_type(void) {
    static PyType_Slot slots[] = {{Py_tp_init, __extension__(void *) launcher_init},
                                  {Py_tp_call, __extension__(void *) launcher_call},
                                  {Py_tp_dealloc, __extension__(void *) launcher_free},
                                  {0}};
    static PyType_Spec spec = {"kbake._native.Launcher", sizeof(launcher), 0,
                               Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots};
    return PyType_FromSpec(&spec);
}
