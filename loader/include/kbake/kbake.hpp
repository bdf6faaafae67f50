/* libkbake for C++17: handles that own what they stand for, and launches whose arguments are checked. Every
 * failure is a kbake::Error. Copies of a handle share it, and a kernel keeps its module and archive open. */
#ifndef KBAKE_KBAKE_HPP
#define KBAKE_KBAKE_HPP

#include <kbake/kbake.h>

#include <memory>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

namespace kbake {

class Error : public std::runtime_error {
  public:
    explicit Error(kbake_status status) : std::runtime_error(kbake_last_error()), status_(status) {
    }
    kbake_status status() const noexcept {
        return status_;
    }

  private:
    kbake_status status_;
};

namespace detail {

inline void check(kbake_status status) {
    if (status != KBAKE_OK)
        throw Error(status);
}

template <class Options> Options sized(Options options) {
    options.size = sizeof options;
    return options;
}

template <class T> constexpr char kind = std::is_floating_point_v<T> ? 'f' : std::is_scalar_v<T> ? 'i' : '?';

} // namespace detail

/* One to three numbers, or a dim3. Zeros take the kernel's own. */
struct Dim {
    unsigned x = 0, y = 0, z = 0;

    Dim() = default;
    template <class X, class Y = unsigned, class Z = unsigned,
              std::enable_if_t<std::is_integral_v<X>, int> = 0>
    Dim(X first, Y second = 0, Z third = 0) : x(narrow(first)), y(narrow(second)), z(narrow(third)) {
    }
    template <class Three, class = decltype(Three::z)> Dim(const Three &all) : Dim(all.x, all.y, all.z) {
    }

  private:
    /* What does not fit becomes a size that every device refuses. */
    template <class Number> static unsigned narrow(Number number) {
        return static_cast<unsigned long long>(number) >> 32 ? ~0u : static_cast<unsigned>(number);
    }
};

/* In the order of <<<...>>>. */
struct Launch {
    Dim grid = {}, block = {};
    unsigned shared_bytes = 0;
    void *stream = nullptr;
    Dim cluster = {};
    bool cooperative = false;
};

class Kernel {
  public:
    const kbake_kernel *get() const noexcept {
        return kernel_.get();
    }
    const kbake_kernel *operator->() const noexcept {
        return get();
    }

    /* Each argument must have its parameter's size, and be a floating-point number only if that is one. */
    template <class... Arguments> void operator()(const Launch &l, Arguments... arguments) const {
        static_assert((std::is_trivially_destructible_v<Arguments> && ...),
                      "a kernel gets its arguments' bytes: pass a pointer to device memory, not its owner");
        static constexpr size_t sizes[] = {sizeof(Arguments)..., 0};
        static constexpr char kinds[] = {detail::kind<Arguments>..., 0};
        void *values[] = {std::addressof(arguments)..., nullptr};
        const kbake_launch_options options = {sizeof options,
                                              {l.grid.x, l.grid.y, l.grid.z},
                                              {l.block.x, l.block.y, l.block.z},
                                              {l.cluster.x, l.cluster.y, l.cluster.z},
                                              l.shared_bytes,
                                              l.cooperative,
                                              l.stream};
        detail::check(kbake_launch_checked(get(), &options, values, sizes, kinds, sizeof...(Arguments)));
    }

  private:
    friend class Module;
    explicit Kernel(std::shared_ptr<const kbake_kernel> kernel) : kernel_(std::move(kernel)) {
    }
    std::shared_ptr<const kbake_kernel> kernel_;
};

struct Variable {
    void *address;
    size_t size;
};

class Module {
  public:
    kbake_module *get() const noexcept {
        return module_.get();
    }

    Kernel operator[](const char *name) const {
        const kbake_kernel *kernel;
        detail::check(kbake_get_kernel(get(), name, &kernel));
        return Kernel({module_, kernel});
    }
    Kernel operator[](const std::string &name) const {
        return (*this)[name.c_str()];
    }

    std::vector<std::string> kernel_names() const {
        std::vector<std::string> names;
        while (const char *name = kbake_kernel_name(get(), names.size()))
            names.emplace_back(name);
        return names;
    }

    Variable variable(const char *name, const char *kernel = nullptr) const {
        Variable found = {};
        detail::check(kbake_get_variable(get(), name, kernel, &found.address, &found.size));
        return found;
    }

    template <class Value> void set_variable(const char *name, const Value &value) const {
        static_assert(std::is_trivially_destructible_v<Value>, "a variable gets the value's bytes");
        detail::check(kbake_set_variable(get(), name, std::addressof(value), sizeof value));
    }

  private:
    friend class Archive;
    Module(std::shared_ptr<kbake_archive> archive, kbake_module *handle)
        : module_(handle, [kept = std::move(archive)](kbake_module *own) { kbake_unload(own); }) {
    }
    std::shared_ptr<kbake_module> module_;
};

/* The options need no `size`. */
class Archive {
  public:
    Archive(const std::string &path, kbake_options options) {
        kbake_archive *handle;
        options = detail::sized(options);
        detail::check(kbake_open(path.c_str(), &options, &handle));
        archive_.reset(handle, kbake_close);
    }

    /* The bytes must outlast it. */
    Archive(const void *data, size_t size, kbake_options options) {
        kbake_archive *handle;
        options = detail::sized(options);
        detail::check(kbake_open_memory(data, size, &options, &handle));
        archive_.reset(handle, kbake_close);
    }

    kbake_archive *get() const noexcept {
        return archive_.get();
    }

    Module load(const char *name, kbake_load_options options = {}) const {
        return select(kbake_load, name, detail::sized(options));
    }

    Module resolve(const char *name, kbake_load_options options) const {
        return select(kbake_resolve, name, detail::sized(options));
    }

    void prefetch(const char *name = nullptr, kbake_load_options options = {}) const {
        options = detail::sized(options);
        detail::check(kbake_prefetch(get(), name, &options));
    }

    bool ready(const char *name = nullptr, kbake_load_options options = {}) const {
        options = detail::sized(options);
        return kbake_ready(get(), name, &options) != 0;
    }

  private:
    Module select(decltype(kbake_load) &call, const char *name, const kbake_load_options &options) const {
        kbake_module *handle;
        detail::check(call(get(), name, &options, &handle));
        return Module(archive_, handle);
    }

    std::shared_ptr<kbake_archive> archive_;
};

} // namespace kbake

#endif
