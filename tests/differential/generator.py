"""Makes a small project from a seed, and its twin: the same program with each bound written by hand.

The project hides its kernels behind macros, prototypes and templates. The twin spells each one out, and each
instance of a template as a specialisation, so that it needs nothing of kbake.

    src/main.cu, src/twin.cu   which start with the same lines
    src/, include/             the project's headers
    library/                   an installed library, in `system_include_dirs`
"""

import itertools
import json
import os
import random
import re
import shutil
from dataclasses import dataclass, field
from typing import NamedTuple

STAMPS = 0x5A170000
TYPE_SIZES = {"char": 1, "short": 2, "float": 4, "double": 8}
EXTRA_PARAMETERS = ["", ", int p", ", char p, double q", ", Hit p", ", short p, Hit q", ", const float *p"]
# Each set of namespaces with a name has an outer one of its own, so the full name is never ambiguous.
SCOPES = ["{}", "{} detail", "{} inline:v1", "{} inline:v1 detail", "{} unnamed", "unnamed {}"]


class Bound(NamedTuple):
    threads: int
    blocks: int = 0


@dataclass(eq=False)
class Kernel:
    """One entry of the code object: a function, or an instance of a template."""

    base: str
    scope: list
    stamp: int  # a literal in its code, and in no other kernel's
    parameters: str
    linkage: str = ""
    arguments: tuple = ()  # of an instance: a type and a number
    overloaded: bool = False
    own: Bound | None = None  # as the source has it; on HIP, `blocks` is waves
    cluster_limit: int = 0  # the third argument of its own bounds
    attribute: str = ""
    body: str = ""
    listed_as: str = ""  # its name in the manifest's `kernels`

    @property
    def suffix(self):
        return "<{}, {}>".format(*self.arguments) if self.arguments else ""

    @property
    def types(self):
        return re.sub(r" ?\b\w+(?=,|$)", "", self.parameters)

    @property
    def expression(self):
        cast = f"(void (*)({self.types}))" if self.overloaded else ""
        return cast + self.qualified() + self.suffix

    def qualified(self, inline=True):
        names = [n.removeprefix("inline:") for n in self.scope if inline or not n.startswith("inline:")]
        return "::".join([*(name for name in names if name != "unnamed"), self.base])


@dataclass
class Row:
    name: str
    kernels: list
    bound: Bound
    whole_template: bool = False


@dataclass
class Group:
    """Kernels that are written together."""

    kernels: list = field(default_factory=list)
    text: str = ""
    twin_prefix: str = ""


def launch_bounds(*numbers):
    """Without the zeros at its end."""
    text = ", ".join(map(str, numbers))
    return f"__launch_bounds__({re.sub(r'(, 0)+$', '', text)})"


def within(scope, text):
    for name in reversed(scope):
        inline, _, name = name.rpartition(":")
        text = f"{inline} namespace {name.replace('unnamed', '')} {{\n{text}\n}}".lstrip()
    return text + "\n"


class Sample:
    """Every fourth seed is for HIP."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.serial = itertools.count(1)
        self.cuda = seed % 4 != 3
        self.arch = self.pick("sm_80", "sm_90") if self.cuda else "gfx90a"
        self.compiler = self.pick("auto", "auto", "auto", "toolchain", "toolchain", "rtc")
        self.listed, self.split = self.chance(0.4), self.chance(0.2)
        # Run-time compilers take no host code, lack the host's macros, and drop unused internal kernels.
        self.device_only = self.compiler == "rtc" or self.chance(0.2)
        self.other_arch = {"sm_80": "sm_90", "sm_90": "sm_80", "gfx90a": "gfx908"}[self.arch]
        self.launches = False
        self.files, self.links, self.defines = {}, {}, {}
        self.named_files = []  # the manifest's `files`
        self.preamble, self.terms, self.edits = [], [], [self.edit_comment]
        self.constant, self.parameter = self.number(), self.number()
        self.rows, self.file_rows = [], []
        self.driver = None
        self.add_headers()
        self.add_kernels()
        self.add_rows()
        self.add_defines()

    def pick(self, *choices):
        return self.random.choice(choices)

    def chance(self, probability):
        return self.random.random() < probability

    def fresh(self, stem):
        return f"{stem}{next(self.serial)}"

    def number(self):
        """Five digits, so that an edited file keeps its size."""
        return self.random.randrange(10000, 100000)

    def bound(self):
        """One that the targets can reach, and that mostly limits the registers."""
        threads = self.pick(64, 128, 192, 256, 512, 1024)
        return Bound(threads, self.pick(0, 1, 1536 // threads, 2048 // threads, 2048 // threads))

    # Headers. Each kind defines a macro that goes into every kernel's code.

    def add_headers(self):
        kinds = [self.plain_header, self.probe, self.probe_by_macro, self.once_twins, self.linked_file]
        kinds += [self.linked_folder, self.library_includes, self.library_probes, self.by_target]
        if not self.device_only:
            kinds += [self.host_macro, self.once_by_two_names]
        for kind in self.random.sample(kinds, self.pick(1, 2, 3, 4)):
            macro = self.fresh("VALUE_")
            self.preamble.append(kind(macro, self.fresh("h")))
            self.terms.append(macro)
        aligned = "__attribute__((aligned(16)))"
        if not self.device_only and self.chance(0.3):
            self.preamble.append(
                f"#ifdef __GNUC__\n#define ALIGNED {aligned}\n#else\n#define ALIGNED\n#endif"
            )
        else:
            self.preamble.append(f"#define ALIGNED {self.pick('', 'alignas(16)')}")
        self.preamble.append("struct ALIGNED Hit { float x, y, z; };")
        if not self.split and self.chance(0.3):
            self.preamble.append("__constant__ int table[4];")
            self.terms.append("table[threadIdx.x & 3]")

    def define_in(self, path, macro):
        def edit_header():
            self.files[path] = f"#define {macro} {self.number()}\n"

        edit_header()
        self.edits.append(edit_header)

    def maybe_define_in(self, path, macro):
        def add_or_remove_header():
            if self.files.pop(path, None) is None:
                self.files[path] = f"#define {macro} {self.number()}\n"

        if self.chance(0.6):
            add_or_remove_header()
        self.edits.append(add_or_remove_header)

    def link(self, path, *targets):
        def move_link():
            self.links[path] = next(target for target in targets if target != self.links.get(path))

        move_link()
        self.edits += [move_link] * 2

    def if_present(self, name, macro):
        return f"#if __has_include({name})\n#include {name}\n#else\n#define {macro} {self.number()}\n#endif"

    def plain_header(self, macro, stem):
        self.define_in(f"include/{stem}.h", macro)
        self.maybe_define_in(f"src/{stem}.h", macro)
        return f'#include "{stem}.h"'

    def probe(self, macro, stem):
        self.maybe_define_in(f"include/{stem}.h", macro)
        name = self.pick(f'"{stem}.h"', f"<{stem}.h>")
        only_probed = f"#if __has_include({name})\n#define {macro} 7\n#else\n#define {macro} 9\n#endif"
        return self.pick(self.if_present(name, macro), only_probed)

    def pasted(self, stem):
        """Defines NAME_stem(x) as "stem_x.h"."""
        return (
            f"#define TEXT_{stem}(x) #x\n#define PASTE_{stem}(x) TEXT_{stem}({stem}_##x.h)\n"
            f"#define NAME_{stem}(x) PASTE_{stem}(x)\n"
        )

    def probe_by_macro(self, macro, stem):
        self.maybe_define_in(f"{self.pick('src', 'include')}/{stem}_wide.h", macro)
        return self.pasted(stem) + self.if_present(f"NAME_{stem}(wide)", macro)

    def by_target(self, macro, stem):
        """A miss for the other target reads a header that the build did not."""
        for tag in ("new", "old"):
            self.define_in(f"include/{stem}_{tag}.h", macro)
        choice = "#if __CUDA_ARCH__ >= 900 || defined(__gfx90a__)\n{}\n#else\n{}\n#endif"
        if self.chance(0.5):
            return choice.format(f'#include "{stem}_new.h"', f'#include "{stem}_old.h"')
        self.named_files += [f"include/{stem}_{tag}.h" for tag in ("new", "old")]
        tags = choice.format(f"#define TAG_{stem} new", f"#define TAG_{stem} old")
        return f"{self.pasted(stem)}{tags}\n#include NAME_{stem}(TAG_{stem})"

    def once_twins(self, macro, stem):
        for side in ("a", "b"):
            self.files[f"src/{stem}{side}/all.h"] = '#pragma once\n#include "part.h"\n'
        self.files[f"src/{stem}a/part.h"] = ""
        self.define_in(f"src/{stem}b/part.h", macro)
        includes = f'#include "{stem}a/all.h"\n#include "{stem}b/all.h"'
        return f"{includes}\n#ifndef {macro}\n#define {macro} 1\n#endif"

    def once_by_two_names(self, macro, stem):
        self.files[f"src/{stem}.h"] = f"#pragma once\nconstexpr int {macro} = {self.number()};\n"
        self.links[f"src/{stem}_alias.h"] = f"{stem}.h"
        return f'#include "{stem}.h"\n#include "{stem}_alias.h"'

    def linked_file(self, macro, stem):
        folder = self.pick("include", "library")
        for version in (1, 2):
            self.files[f"{folder}/{stem}/{version}.h"] = f"#define {macro} {self.number()}\n"
        self.link(f"{folder}/{stem}.h", f"{stem}/1.h", f"{stem}/2.h")
        return f"#include <{stem}.h>"

    def linked_folder(self, macro, stem):
        folder = self.pick("include", "library")
        for version in (1, 2):
            self.files[f"{folder}/{stem}-{version}/api.h"] = f"#define {macro} {self.number()}\n"
        self.link(f"{folder}/{stem}", f"{stem}-1", f"{stem}-2")
        return f"#include <{stem}/api.h>"

    def library_includes(self, macro, stem):
        self.files[f"library/{stem}.h"] = f"#include <{stem}_settings.h>\n"
        self.define_in(f"library/{stem}_settings.h", macro)
        self.maybe_define_in(f"include/{stem}_settings.h", macro)
        return f"#include <{stem}.h>"

    def library_probes(self, macro, stem):
        self.files[f"library/{stem}.h"] = self.if_present(f"<{stem}_user.h>", macro) + "\n"
        self.maybe_define_in(f"{self.pick('include', 'include', 'library')}/{stem}_user.h", macro)
        return f"#include <{stem}.h>"

    def host_macro(self, macro, stem):
        name = self.pick("__GNUC__", "__linux__", "__NVCC__", "__CUDACC_RTC__", "__HIPCC_RTC__", "INT_MAX")
        test = self.pick(f"#ifdef {name}", f"#if defined({name})", f"#if {name} + 0")
        text = f"{test}\n#define {macro} {self.number()}\n#else\n#define {macro} {self.number()}\n#endif"
        place = self.pick("", "include", "library")
        if place:
            self.files[f"{place}/{stem}.h"] = text + "\n"
        return f"#include <{stem}.h>" if place else text

    # Kernels

    def add_kernels(self):
        kinds = [self.single, self.single, self.namesakes, self.overloads, self.from_one_macro]
        kinds += [self.template, self.template]
        self.groups = []
        wanted = 2 if self.split else self.pick(2, 3, 4)
        while len(self.kernels) < wanted:
            self.groups.append(self.pick(*kinds)(self.fresh(self.pick("fit", "scan", "k_"))))
        self.text = ""
        for group in self.groups:
            if self.chance(0.4):
                self.text += self.decoy(group.kernels[0].base)
            if self.chance(0.25):
                name = self.fresh("kernels") + ".cuh"
                self.files[f"{self.pick('src', 'include')}/{name}"] = "#pragma once\n" + group.text
                self.text += f'#include "{name}"\n'
            else:
                self.text += group.text
        if self.listed:
            left_out = self.groups[-1] if len(self.groups) > 1 and self.chance(0.3) else Group()
            for kernel in self.kernels:
                if kernel not in left_out.kernels or kernel.arguments:
                    simple = not kernel.overloaded and self.chance(0.5)
                    kernel.listed_as = kernel.qualified() + kernel.suffix if simple else self.fresh("entry")

    @property
    def kernels(self):
        return [kernel for group in self.groups for kernel in group.kernels]

    @property
    def offered(self):
        """The kernels that an application can ask for."""
        return [kernel for kernel in self.kernels if kernel.listed_as or not self.listed]

    def decoy(self, base):
        fake = f"__global__ void __launch_bounds__(32, 1) {base}(float *out) {{"
        text = f'constexpr char {self.fresh("text")}[] = R"x({fake} ")x";\n'
        return self.pick(
            f"// {fake}\n", f"/* {fake}\n#define DRIVEN 1 */\n", f"#if 0\n{fake}}}\n#endif\n", text
        )

    def scope(self, named=False):
        scopes = SCOPES if named else ["", "", "", "unnamed", *SCOPES]
        usable = [scope for scope in scopes if not (self.device_only and "unnamed" in scope)]
        return self.pick(*usable).format(self.fresh("space") + "_").split()

    def body(self, stamp):
        """Keeps more values alive than the tightest bound has registers for."""
        count = 40 if self.cuda else 66
        loop = f'_Pragma("unroll") for (int i = 0; i < {count}; i++)'
        shared = "__shared__ float s[64]; s[threadIdx.x & 63] = v[1]; __syncthreads(); v[0] += s[5];"
        lines = [
            f"float v[{count}];",
            f"{loop} v[i] = out[i * 64 + threadIdx.x];",
            '_Pragma("unroll 1") for (int j = 0; j < (int)out[1]; j++)',
            f"    {loop} v[i] *= v[(i + 7) % {count}];",
            shared if self.chance(0.2) else "",
            f"{loop} out[i * 64 + threadIdx.x] = v[i];",
            f"((int *)out)[9000] = {stamp}; ((int *)out)[9100] = TOTAL + sizeof(Hit);",
        ]
        return "{\n    " + "\n    ".join(filter(None, lines)) + "\n}"

    def kernel(self, base, scope, **fields):
        fields.setdefault("parameters", "float *out" + self.pick(*EXTRA_PARAMETERS))
        kernel = Kernel(base, scope, STAMPS + 0x1000 * next(self.serial), **fields)
        kernel.body = self.body(kernel.stamp)
        if self.chance(0.5):
            own = self.bound()
            kernel.own = own if self.cuda else self.in_waves(own)
        if self.arch == "sm_90" and self.chance(0.25):
            self.other_arch = None
            if kernel.own and kernel.own.blocks and self.chance(0.3):
                kernel.cluster_limit = 4
            else:
                kernel.attribute = self.pick(
                    "__cluster_dims__(2, 1, 1)", "__attribute__((cluster_dims(1, 2, 1)))"
                )
        elif not self.cuda and self.chance(0.25):
            kernel.attribute = "__attribute__((amdgpu_num_sgpr(32)))"
        return kernel

    def linkage(self, scope, c=True):
        choices = ["", ""] if self.device_only else ["", "", "static"]
        return self.pick(*choices, *(['extern "C"'] if c and not scope else []))

    def marks(self, kernel):
        bounds = launch_bounds(*kernel.own, kernel.cluster_limit) if kernel.own else ""
        return " ".join(filter(None, self.random.sample([bounds, kernel.attribute], 2)))

    def head(self, marks):
        """Returns any macros that it needs, and the words before a kernel's name."""
        macro = self.fresh("KERNEL_")
        return self.pick(
            ("", f"__global__ void {marks}"),
            ("", f"__global__ {marks} void"),
            ("", f"{marks} __global__ /* void other( */ void // {{\n"),
            (f"#define {macro} {marks}\n", f"__global__ void {macro}"),
            (f"#define {macro} __global__ {marks}\n", f"{macro} void"),
            (f"#define {macro}(result) __global__ result {marks}\n", f"{macro}(void)"),
        )

    def written(self, kernel):
        macros, head = self.head(self.marks(kernel))
        rest = f"{kernel.base}({kernel.parameters})"
        text = f"{kernel.linkage} {head} {rest} {kernel.body}"
        form = self.pick("plain", "plain", "plain", "prototype", "bare prototype", "bounded prototype")
        if form == "prototype":
            text = f"{kernel.linkage} {head} {rest};\n{text}"
        elif form == "bare prototype":
            text = f"{kernel.linkage} __global__ void {kernel.base}({kernel.types});\n{text}"
        elif form == "bounded prototype":
            text = f"{kernel.linkage} {head} {rest};\n{kernel.linkage} __global__ void {rest} {kernel.body}"
        if not self.device_only and not kernel.overloaded and self.chance(0.2):
            text += "\n" + self.launcher(kernel, kernel.base)
        return macros + within(kernel.scope, text)

    def launcher(self, kernel, name):
        self.launches = True
        values = ", ".join(re.findall(r"\w+(?=,|$)", kernel.parameters))
        return f"void {self.fresh('launch')}({kernel.parameters}) {{ {name}<<<2, 64>>>({values}); }}"

    def separately(self, kernels):
        return Group(kernels, "".join(map(self.written, kernels)))

    def single(self, base):
        scope = self.scope()
        return self.separately([self.kernel(base, scope, linkage=self.linkage(scope))])

    def namesakes(self, base):
        scopes = [self.scope(named=True), self.scope(named=True) if self.chance(0.7) else []]
        self.random.shuffle(scopes)
        return self.separately([self.kernel(base, scope, parameters="float *out") for scope in scopes])

    def overloads(self, base):
        scope, extras = self.scope(), self.random.sample(EXTRA_PARAMETERS, 2)
        return self.separately(
            [self.kernel(base, scope, parameters="float *out" + extra, overloaded=True) for extra in extras]
        )

    def from_one_macro(self, base):
        scope, macro = self.scope(), self.fresh("DEFINE_")
        first = self.kernel(f"{base}_a", scope, linkage=self.linkage(scope))
        second = Kernel(**{**vars(first), "base": f"{base}_b", "stamp": first.stamp + 0x800})
        second.body = first.body.replace(str(first.stamp), str(second.stamp))
        head = f"{first.linkage} __global__ void {self.marks(first)} {base}_##name({first.parameters})"
        if self.chance(0.5):
            body = first.body.replace(str(first.stamp), "stamp").replace("\n", " \\\n")
            macros = f"#define {macro}(name, stamp) {head} {body}\n"
            uses = f"{macro}(a, {first.stamp}) {macro}(b, {second.stamp})"
        else:
            macros = f"#define {macro}(name) {head}\n"
            uses = f"{macro}(a) {first.body}\n{macro}(b) {second.body}"
        return Group([first, second], macros + within(scope, uses))

    def template(self, base):
        scope = self.scope()
        model = self.kernel(base, scope, parameters="float *out, T p", linkage=self.linkage(scope, c=False))
        model.body = self.body(f"{model.stamp} + 256 * sizeof(T) + N")
        by_argument = model.own and self.chance(0.4)
        marks = self.marks(model)
        if by_argument:
            marks = f"{launch_bounds('64 * N', 2)} {model.attribute}"
        macros, head = self.head(marks)
        start = f"template <{self.pick('class', 'typename')} T, int N> {model.linkage}"
        lines = [f"{start} {head} {base}(float *out, T p) {model.body}"]
        if self.chance(0.2):
            lines.insert(0, f"{start} {head} {base}(float *out, T p);")
        kernels = []
        pairs = list(itertools.product(TYPE_SIZES, (1, 2, 4)))
        for kind, count in self.random.sample(pairs, 2 if self.split else self.pick(1, 2, 2, 3)):
            kernel = Kernel(**{**vars(model), "arguments": (kind, count)})
            kernel.parameters = f"float *out, {kind} p"
            kernel.stamp += 256 * TYPE_SIZES[kind] + count
            kernel.body = re.sub(r"\bN\b", str(count), model.body.replace("sizeof(T)", f"sizeof({kind})"))
            if by_argument:
                kernel.own, kernel.cluster_limit = Bound(64 * count, 2), 0
            lines.append(self.instantiation(kernel))
            kernels.append(kernel)
        declaration = f"template <class T, int N> {model.linkage} __global__ void {base}(float *out, T p);"
        return Group(kernels, macros + within(scope, "\n".join(lines)), within(scope, declaration))

    def instantiation(self, kernel):
        ways = (
            ["explicit", "specialised"] + ["listed"] * self.listed + ["launched"] * 2 * (not self.device_only)
        )
        way, name = self.pick(*ways), kernel.base + kernel.suffix
        if way == "launched":
            kind, count = kernel.arguments
            return self.launcher(kernel, self.pick(name, f"{kernel.base}<{kind}, {count + 3} - 3>"))
        if way == "specialised":
            # Compilers differ in what a specialisation inherits, so it overrides all that its template has.
            if kernel.own or self.chance(0.5):
                kernel.own = Bound(self.pick(128, 256), self.pick(2, 8))
            kernel.body = self.body(kernel.stamp)
            return (
                f"template <> __global__ void {self.marks(kernel)} {name}({kernel.parameters}) {kernel.body}"
            )
        return f"template __global__ void {name}({kernel.types});" if way == "explicit" else ""

    # The manifest

    def is_alone(self, kernels):
        """Whether no other kernel has their base name."""
        return all(other in kernels for other in self.kernels if other.base == kernels[0].base)

    def spelling(self, kernels, whole_template=False):
        """One of the unambiguous C++ names of a kernel, or of a template."""
        kernel = kernels[0]
        names = [kernel.qualified(), kernel.qualified(inline=False)]
        if all(other.scope == kernel.scope for other in self.kernels if other.base == kernel.base):
            names.append(kernel.base)
        name = self.pick(*names)
        if not whole_template:
            name += kernel.suffix + (f"({kernel.types})" if kernel.overloaded else "")
        return self.pick(name, name.replace(", ", ","), name.replace("<", "< ").replace(" *", "*"))

    def add_rows(self):
        """Later rows win."""
        for group in self.groups:
            if group.kernels[0].arguments and self.chance(0.4):
                self.rows.append(Row(self.spelling(group.kernels, True), group.kernels, self.bound(), True))
            for kernel in group.kernels:
                if kernel in self.offered and (self.chance(0.55) or not self.rows):
                    name = kernel.listed_as if self.listed and self.chance(0.8) else self.spelling([kernel])
                    self.rows.append(Row(name, [kernel], self.bound()))
        self.edits += [self.edit_bound] * 3

    def add_defines(self):
        self.driver = self.pick(*(row for row in self.rows if not row.whole_template), None)
        drives = {"constant": "depth", "parameter": "TILE"}
        if self.driver:
            drives |= {"threads": self.driver.name, "blocks": self.driver.name}
        for kind in self.random.sample(sorted(drives), self.pick(0, 0, 1, 2)):
            macro = self.fresh("DRIVEN_")
            self.defines[macro] = {kind: drives[kind]}
            if self.chance(0.4):
                default = f"#ifndef {macro}\n#define {macro} 3\n#endif\n"
                self.files[f"library/{macro}.h"] = f"{default}constexpr int read_{macro.lower()} = {macro};\n"
                self.preamble.append(f"#include <{macro}.h>")
                macro = f"read_{macro.lower()}"
            self.terms.append(macro)
        if self.driver and not self.driver.bound.blocks:
            self.driver.bound = Bound(self.driver.bound.threads, 1)

    def manifest(self, folder):
        module = {"name": "m", "sources": ["src/main.cu"], "compiler": self.compiler, "split": self.split}
        module |= {"include_dirs": ["include"], "system_include_dirs": [str(folder / "library")]}
        module |= {"defines": self.defines} | ({"files": self.named_files} if self.named_files else {})
        if self.listed:
            module["kernels"] = [self.entry(kernel) for kernel in self.offered]
        rows = {row.name: list(row.bound) if row.bound.blocks else row.bound.threads for row in self.rows}
        manifest = {"name": "sample", "archs": [self.arch], "bounds": {"default": rows}, "modules": [module]}
        if {"parameter": "TILE"} in self.defines.values():
            rows["parameters"] = {"TILE": self.parameter}
        if {"constant": "depth"} in self.defines.values():
            manifest["profiles"] = {"default": {"depth": self.constant}}
        return manifest

    @staticmethod
    def entry(kernel):
        name, expression = kernel.listed_as, kernel.expression
        return name if name == expression else {"name": name, "expression": expression}

    # Changes

    def edit(self):
        """Makes one change at random, and returns its name."""
        edit = self.pick(*self.edits)
        edit()
        return edit.__name__

    def edit_comment(self):
        self.text = f"// {' '.join(self.defines)} __launch_bounds__(32) __GNUC__\n{self.text}"

    def edit_bound(self):
        row = self.pick(*self.rows)
        if row is not self.driver and len(self.rows) > 1 and self.chance(0.3):
            self.rows.remove(row)
        else:
            row.bound = self.bound_with_blocks() if row is self.driver else self.bound()

    def bound_with_blocks(self):
        threads, blocks = self.bound()
        return Bound(threads, blocks or 1)

    def bounds_file(self):
        """Puts a bounds file in force, and returns its text; None if it can name no kernel."""
        rows = [Row(k.listed_as, [k], self.bound_with_blocks()) for k in self.offered if self.listed]
        for group in [] if self.listed else self.groups:
            for kernels in [group.kernels] if group.kernels[0].arguments else ([k] for k in group.kernels):
                if self.is_alone(kernels):
                    rows.append(Row(kernels[0].base, kernels, self.bound_with_blocks()))
        rows = [row for row in rows if row.name.isidentifier()]
        if not rows:
            return None
        row = self.pick(*rows)
        self.file_rows = [row]
        return f"#define KBAKE_LB_{row.name} {row.bound.threads}, {row.bound.blocks}\n"

    # The files, and the twin

    def bound_of(self, kernel):
        """What the set or the bounds file gives it, or None."""
        return next(
            (row.bound for row in reversed(self.rows + self.file_rows) if kernel in row.kernels), None
        )

    @staticmethod
    def in_waves(bound):
        """For four execution units, and wavefronts of 64."""
        return Bound(bound.threads, -(-bound.threads * bound.blocks // (4 * 64)))

    def start(self):
        total = " + ".join(f"{2 * i + 1} * {term}" for i, term in enumerate(self.terms))
        return "\n".join([*self.preamble, f"#define TOTAL ({total})\n"])

    def twin(self):
        text = self.start()
        for group in self.groups:
            text += group.twin_prefix
            for kernel in group.kernels:
                bound = self.bound_of(kernel)
                bound = kernel.own if not bound else bound if self.cuda else self.in_waves(bound)
                marks = f"{launch_bounds(*bound, kernel.cluster_limit) if bound else ''} {kernel.attribute}"
                start = "template <>" if kernel.arguments else kernel.linkage
                name = f"{kernel.base}{kernel.suffix}({kernel.parameters})"
                text += within(kernel.scope, f"{start} __global__ void {marks} {name} {kernel.body}")
        return text

    def driven_values(self):
        values = {"constant": self.constant, "parameter": self.parameter}
        if self.driver:
            values |= self.bound_of(self.driver.kernels[0])._asdict()
        return {macro: values[next(iter(drive))] for macro, drive in self.defines.items()}

    def options(self):
        """What a plain compiler needs for either source."""
        macros = [f"-D{macro}={value}" for macro, value in self.driven_values().items()]
        return ["-Iinclude", "-isystem", "library", *macros]

    def write(self, folder):
        """An edited file keeps its time. `#pragma once` twins differ in it, or gcc takes them for one."""
        for name in ("src", "include", "library"):
            shutil.rmtree(folder / name, ignore_errors=True)
            (folder / name).mkdir()
        files = self.files | {"src/main.cu": self.start() + self.text, "src/twin.cu": self.twin()}
        for name, text in files.items():
            path = folder / name
            path.parent.mkdir(exist_ok=True)
            path.write_text(text)
            os.utime(path, (10**9 + sum(name.encode()),) * 2)
        for name, target in self.links.items():
            (folder / name).symlink_to(target)
        (folder / "kbake.json").write_text(json.dumps(self.manifest(folder), indent=2))
