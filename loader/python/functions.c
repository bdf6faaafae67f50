/* The library's functions, but for launching. */
#include "python/native.h"

#include "base/text.h"

typedef struct {
    const char *name;
    size_t offset, size;
    bool is_text;
} field;

#define FIELD(type, name)                                                                                    \
    {                                                                                                        \
#name, offsetof(type, name), sizeof(((type *)0)->name),                                              \
            _Generic(((type *)0)->name, const char *: true, default: false)       \
    }
#define OPEN(name) FIELD(kbake_options, name)
#define LOAD(name) FIELD(kbake_load_options, name)

static const field open_fields[] = {OPEN(trusted_keys),
                                    OPEN(trusted_key_file),
                                    OPEN(name),
                                    OPEN(min_generation),
                                    OPEN(source_digest),
                                    OPEN(source_dir),
                                    OPEN(accept_outdated),
                                    OPEN(shared_cache),
                                    OPEN(ignore_environment),
                                    OPEN(no_cache),
                                    OPEN(cache_dir),
                                    OPEN(cache_max_bytes),
                                    OPEN(no_cache_lock),
                                    OPEN(no_compile),
                                    OPEN(compile_timeout),
                                    OPEN(jobs),
                                    OPEN(prefix),
                                    OPEN(keep_temp),
                                    OPEN(miss_log),
                                    OPEN(host_compiler),
                                    OPEN(print_bounds),
                                    OPEN(verbose),
                                    OPEN(log_file),
                                    OPEN(timing_file),
                                    OPEN(record_file),
                                    OPEN(toolkits),
                                    {0}};

static const field load_fields[] = {
    LOAD(mode),   LOAD(bounds),  LOAD(bounds_file), LOAD(profile),        LOAD(constants),
    LOAD(target), LOAD(generic), LOAD(device),      LOAD(runtime_header), LOAD(context),
    {0}};

static field field_named(const field *fields, const char *name) {
    for (const field *each = fields; each->name; each++)
        if (kb_same(each->name, name))
            return *each;
    KB_EACH_TOOL (kind)
        if (fields == open_fields && kb_same(kb_tool_info_of(kind)->name, name))
            return (field){name, kb_tool_info_of(kind)->option, sizeof(char *), true};
    return (field){0};
}

/* The texts stay the dictionary's. */
static bool fill(void *options, const field *fields, PyObject *given) {
    PyObject *key, *value;
    for (Py_ssize_t at = 0; PyDict_Next(given, &at, &key, &value);) {
        const char *name = PyBytes_AsString(key), *text = NULL;
        if (!name)
            return false;
        field its = field_named(fields, name);
        if (!its.name)
            return kb_py_refuse("there is no option '%s'", name);
        if (its.is_text ? !PyBytes_Check(value) : !PyLong_Check(value))
            return kb_py_refuse("the option '%s' takes a %s", name, its.is_text ? "text" : "whole number");
        if (its.is_text && !PyArg_Parse(value, "y", &text))
            return false;
        uint64_t number = its.is_text ? (uintptr_t)text : PyLong_AsUnsignedLongLong(value);
        if (PyErr_Occurred() || (its.size == sizeof(int) && number > INT_MAX)) {
            PyErr_Clear();
            return kb_py_refuse("the option '%s' is out of range", name);
        }
        kb_store_le((uint8_t *)options + its.offset, its.size, number);
    }
    return true;
}

static PyObject *with_messages(PyObject *result) {
    if (result && !kb_py_finish(KBAKE_OK))
        Py_CLEAR(result);
    return result;
}

static PyObject *none_unless(kb_status status) {
    return kb_py_finish(status) ? Py_BuildValue("") : NULL;
}

static PyObject *open_archive(PyObject *self, PyObject *arguments) {
    kbake_options options = {.size = sizeof options, .log = kb_py_log};
    PyObject *source, *given;
    kbake_archive *archive;
    kb_status status;
    int in_memory;
    char *data;
    Py_ssize_t size;
    (void)self;
    if (!PyArg_ParseTuple(arguments, "SpO!", &source, &in_memory, &PyDict_Type, &given) ||
        !fill(&options, open_fields, given) ||
        PyBytes_AsStringAndSize(source, &data, in_memory ? &size : NULL))
        return NULL;
    KB_WITHOUT_GIL(status = in_memory ? kbake_open_memory(data, (size_t)size, &options, &archive)
                                      : kbake_open(data, &options, &archive));
    return status ? none_unless(status) : with_messages(kb_py_capsule(archive, false, source));
}

static PyObject *get_info(PyObject *self, PyObject *arguments) {
    kbake_archive *archive;
    Py_ssize_t index;
    (void)self;
    if (!PyArg_ParseTuple(arguments, "O&n", kb_py_archive, &archive, &index))
        return NULL;
    const kbake_archive_info *info = kbake_get_info(archive, (size_t)index);
    return !info ? Py_BuildValue("")
                 : Py_BuildValue("{sysysysKsy}", "path", info->path, "name", info->name, "version",
                                 info->version, "generation", (unsigned long long)info->generation,
                                 "source_digest", info->source_digest);
}

/* The four calls that take a module's name and its options. */
static PyObject *request(PyObject *self, PyObject *arguments) {
    kbake_load_options options = {.size = sizeof options};
    PyObject *capsule, *given;
    kbake_archive *archive;
    kbake_module *module = NULL;
    const char *call, *name;
    kb_status status;
    (void)self;
    if (!PyArg_ParseTuple(arguments, "sOzO!", &call, &capsule, &name, &PyDict_Type, &given) ||
        !kb_py_archive(capsule, &archive) || !fill(&options, load_fields, given))
        return NULL;
    if (kb_same(call, "ready"))
        return PyBool_FromLong(kbake_ready(archive, name, &options));
    KB_WITHOUT_GIL(status = kb_same(call, "prefetch") ? kbake_prefetch(archive, name, &options)
                            : kb_same(call, "load")   ? kbake_load(archive, name, &options, &module)
                                                      : kbake_resolve(archive, name, &options, &module));
    return module ? with_messages(kb_py_capsule(module, true, capsule)) : none_unless(status);
}

static PyObject *kernel_name(PyObject *self, PyObject *arguments) {
    kbake_module *module;
    Py_ssize_t index;
    (void)self;
    return PyArg_ParseTuple(arguments, "O&n", kb_py_module, &module, &index)
               ? Py_BuildValue("z", kbake_kernel_name(module, (size_t)index))
               : NULL;
}

static PyObject *parameter_sizes(const kbake_kernel *kernel) {
    PyObject *sizes =
        kernel->parameters ? PyTuple_New((Py_ssize_t)kernel->parameter_count) : Py_BuildValue("");
    for (size_t i = 0; sizes && kernel->parameters && i < kernel->parameter_count; i++) {
        PyObject *size = PyLong_FromUnsignedLong(kernel->parameters[i].size);
        if (!size || PyTuple_SetItem(sizes, (Py_ssize_t)i, size))
            Py_CLEAR(sizes);
    }
    return sizes;
}

static const kbake_kernel *find_kernel(PyObject *arguments) {
    kbake_module *module;
    const kbake_kernel *kernel = NULL;
    const char *name;
    kb_status status;
    if (!PyArg_ParseTuple(arguments, "O&s", kb_py_module, &module, &name))
        return NULL;
    KB_WITHOUT_GIL(status = kbake_get_kernel(module, name, &kernel));
    return kb_py_finish(status) ? kernel : NULL;
}

static PyObject *get_kernel(PyObject *self, PyObject *arguments) {
    const kbake_kernel *k = find_kernel(arguments);
    (void)self;
    if (!k)
        return NULL;
    const kbake_report *r = k->report;
    const kb_device *device = &kb_part_of(k)->module->device;
    return Py_BuildValue(
        "{sNsysysIsIsIsIsIsIsIsNsysi}{sssysysysysysdsIsy}", "function", PyLong_FromVoidPtr(k->function),
        "name", k->name, "symbol", k->symbol, "block", k->block, "grid", k->grid, "max_threads",
        k->max_threads, "min_blocks", k->min_blocks, "registers", k->registers, "shared_bytes",
        k->shared_bytes, "local_bytes", k->local_bytes, "parameter_sizes", parameter_sizes(k),
        "parameter_kinds", k->parameter_kinds, "device", device->ops ? device->ordinal : -1, "origin",
        kbake_origin_name(r->origin), "target", r->target, "key", r->key, "compiler", r->compiler, "steps",
        r->steps, "bounds", r->bounds, "seconds", r->seconds, "code_object_version", r->code_object_version,
        "specialised", r->specialised);
}

static PyObject *get_image(PyObject *self, PyObject *arguments) {
    const kbake_kernel *kernel = find_kernel(arguments);
    (void)self;
    return kernel ? Py_BuildValue("y#", kernel->report->image, (Py_ssize_t)kernel->report->image_size) : NULL;
}

static PyObject *get_variable(PyObject *self, PyObject *arguments) {
    kbake_module *module;
    const char *name, *kernel;
    void *address;
    size_t size;
    kb_status status;
    (void)self;
    if (!PyArg_ParseTuple(arguments, "O&sz", kb_py_module, &module, &name, &kernel))
        return NULL;
    KB_WITHOUT_GIL(status = kbake_get_variable(module, name, kernel, &address, &size));
    return kb_py_finish(status) ? Py_BuildValue("Nn", PyLong_FromVoidPtr(address), (Py_ssize_t)size) : NULL;
}

static PyObject *set_variable(PyObject *self, PyObject *arguments) {
    kbake_module *module;
    const char *name, *data;
    Py_ssize_t size;
    kb_status status;
    (void)self;
    if (!PyArg_ParseTuple(arguments, "O&sy#", kb_py_module, &module, &name, &data, &size))
        return NULL;
    KB_WITHOUT_GIL(status = kbake_set_variable(module, name, data, (size_t)size));
    return none_unless(status);
}

/* A stream that is being captured cannot be waited for, and is not. */
static void wait_for(const kb_device *device, void *stream) {
    void *mark = NULL;
    intptr_t before;
    double nanoseconds;
    if (device->ops->enter(device, &before))
        return;
    if (device->ops->mark(device, stream, &mark))
        (void)device->ops->time_between(device, mark, mark, &nanoseconds);
    if (mark)
        device->ops->free_mark(device, mark);
    device->ops->leave(device, before);
}

static PyObject *wait_for_stream(PyObject *self, PyObject *arguments) {
    kbake_module *module;
    unsigned long long stream;
    (void)self;
    if (!PyArg_ParseTuple(arguments, "O&K", kb_py_module, &module, &stream))
        return NULL;
    if (module->device.ops && module->device.ops->enter)
        KB_WITHOUT_GIL(wait_for(&module->device, (void *)(uintptr_t)stream));
    Py_RETURN_NONE;
}

/* The capsule stays its producer's. */
static PyObject *dlpack_address(PyObject *self, PyObject *capsule) {
    const struct tensor {
        char *data;
        int32_t device[2], dimensions, type;
        const int64_t *shape, *strides;
        uint64_t offset;
    } *tensor = PyCapsule_GetPointer(capsule, "dltensor");
    (void)self;
    return tensor ? PyLong_FromUnsignedLongLong((uintptr_t)tensor->data + tensor->offset) : NULL;
}

static PyMethodDef functions[] = {{"set_hooks", kb_py_set_hooks, METH_O, NULL},
                                  {"open_archive", open_archive, METH_VARARGS, NULL},
                                  {"get_info", get_info, METH_VARARGS, NULL},
                                  {"request", request, METH_VARARGS, NULL},
                                  {"kernel_name", kernel_name, METH_VARARGS, NULL},
                                  {"get_kernel", get_kernel, METH_VARARGS, NULL},
                                  {"get_image", get_image, METH_VARARGS, NULL},
                                  {"get_variable", get_variable, METH_VARARGS, NULL},
                                  {"set_variable", set_variable, METH_VARARGS, NULL},
                                  {"wait_for_stream", wait_for_stream, METH_VARARGS, NULL},
                                  {"dlpack_address", dlpack_address, METH_O, NULL},
                                  {0}};

PyMODINIT_FUNC PyInit__native(void);
PyMODINIT_FUNC PyInit__native(void) {
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "kbake._native", .m_size = -1,
                                     .m_methods = functions};
    PyObject *module = PyModule_Create(&definition), *type = module ? kb_py_launcher_type() : NULL;
    if (type && !PyModule_AddObject(module, "Launcher", type))
        return module;
    Py_XDECREF(type);
    Py_XDECREF(module);
    return NULL;
}
