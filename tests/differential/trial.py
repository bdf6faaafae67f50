"""Builds one generated project with kbake, and compares each image with a plain compile of the twin."""

import json
import re
import shutil

import plain_compilers
import pytest
from generator import Sample
from installed import need
from machine_code import differences, kernels_of, without_hash
from support import Project

BUILD = ("build", "--key", "key.key", "-j1")
RESOLVE = ("resolve", "a.kba", "--trust", "key.pub", "--module", "m")


def parse_seeds(text):
    """One seed, "7", or a range with both its ends, "0-999"."""
    first, _, last = text.partition("-")
    return range(int(first), int(last or first) + 1)


def compact(name):
    return re.sub(r"\s|\(anonymous namespace\)::", "", name)


class Trial:
    """A cold build, and then an edit and a warm build, or a miss, or both."""

    def __init__(self, seed, folder):
        self.sample = Sample(seed)
        self.project = Project(folder)
        self.project.env |= plain_compilers.choice(self.sample.arch)
        self.steps = []
        self.twins = {}

    def run(self):
        """Returns how many kernels it compared. The first step with a difference is an AssertionError."""
        sample = self.sample
        compared = self.build("a cold build")
        sequel = sample.pick("edit", "edit", "edit", "miss", "miss", "edit, miss")
        if "edit" in sequel:
            compared += self.build(f"{sample.edit()} and a warm build")
        if "miss" in sequel:
            compared += self.miss()
        return compared

    def require(self, condition, problem):
        assert condition, f"in {self.project.dir}, after {', then '.join(self.steps)}: {problem}"

    def kbake(self, *words):
        need(self.sample.arch, compiler=self.sample.compiler)
        process = self.project.run(*words, "--json", status=None)
        self.require(process.stdout, f"status {process.returncode}: {process.stderr}")
        result = json.loads(process.stdout)
        self.require("error" not in result, process.stderr)
        return result

    def expected(self, arch):
        sample = self.sample
        sample.write(self.project.dir)
        key = repr((arch, sample.twin(), sample.options(), sample.files, sample.links))
        if key not in self.twins:
            self.twins[key] = self.compile_twin(arch)
        return self.twins[key]

    def compile_twin(self, arch):
        sample, project = self.sample, self.project
        if sample.compiler != "rtc" or (sample.cuda and "__shared__" not in sample.twin()):
            return plain_compilers.compile_plainly(project.dir, "src/twin.cu", arch, *sample.options())
        # hipRTC's loops and NVRTC's shared addresses are not the toolchain's, and neither has a command line.
        # So where a manifest demands one, kbake compiles the twin too, with no bound or define to write.
        (module,) = sample.manifest(project.dir)["modules"]
        module |= {"sources": ["src/twin.cu"], "split": False, "defines": sample.driven_values()}
        module["kernels"] = [
            {"name": f"k{i}", "expression": k.expression} for i, k in enumerate(sample.kernels)
        ]
        project.write("twin.json", {"name": "twin", "archs": [arch], "modules": [module]})
        self.kbake(*BUILD, "twin.json", "-o", "twin.kba")
        return kernels_of(project.image("m", arch, "--no-compile", archive="twin.kba"))

    def build(self, step):
        self.steps.append(step)
        sample = self.sample
        expected = self.expected(sample.arch)
        warnings = self.kbake(*BUILD, "kbake.json", "-o", "a.kba", "--cache-dir", "build-cache")["warnings"]
        self.require(all("whose source declares" in each for each in warnings), warnings)  # rows raise bounds
        listed = [k for variant in self.project.json("list", "a.kba")["variants"] for k in variant["kernels"]]
        self.compare_names(listed, expected)
        names = [k["name"] for k in listed] if sample.split else [None]
        return sum(self.compare(sample.arch, name, expected, "--no-compile") for name in names)

    def miss(self):
        sample, arch, words = self.sample, self.sample.arch, []
        text = sample.bounds_file() if not sample.other_arch or sample.chance(0.6) else None
        if text:
            words = ["--bounds-file", self.project.write("bounds.h", text)]
        elif sample.other_arch:
            arch = sample.other_arch
        self.steps.append(f"a miss for {arch}" + (" with bounds.h" if text else ""))
        expected = self.expected(arch)
        name = None
        if sample.split:
            kernel = sample.pick(*(sample.file_rows[0].kernels if text else sample.offered))
            name = kernel.listed_as or sample.spelling([kernel])
        # A node has the archive and the library, but not the project.
        away = self.project.dir / "away"
        away.mkdir()
        for folder in ("src", "include"):
            shutil.move(self.project.dir / folder, away)
        compiled = self.compare(arch, name, expected, *words)
        self.steps.append("the same from the cache")
        return compiled + self.compare(arch, name, expected, *words, "--no-compile")

    def symbol_of(self, kernel, expected):
        symbols = [symbol for symbol, compiled in expected.items() if compiled.holds(kernel.stamp)]
        self.require(len(symbols) == 1, f"the twin has {symbols} for {kernel.base}{kernel.suffix}")
        return symbols[0]

    def compare_names(self, listed, expected):
        names = {without_hash(k["symbol"]): k["name"] for k in listed}
        wanted = {self.symbol_of(kernel, expected): kernel for kernel in self.sample.offered}
        self.require(len(listed) == len(wanted), f"it lists {len(listed)} kernels, not {sorted(wanted)}")
        self.require(names.keys() == wanted.keys(), f"it lists {sorted(names)}, not {sorted(wanted)}")
        self.require(len(set(names.values())) == len(names), f"two kernels share a name: {names}")
        for symbol, kernel in wanted.items():
            name = compact(names[symbol])
            right = compact(kernel.listed_as or kernel.qualified() + kernel.suffix)
            fits = (
                name.startswith(right + "(") if kernel.overloaded and not kernel.listed_as else name == right
            )
            self.require(fits, f"{symbol} is named {names[symbol]}, not {right}")
        self.compare_reports(listed, expected)

    def compare_reports(self, reports, expected):
        kernels = {self.symbol_of(kernel, expected): kernel for kernel in self.sample.kernels}
        for report in reports:
            symbol = without_hash(report["symbol"])
            bound, right = self.sample.bound_of(kernels[symbol]), {"parameters": expected[symbol].parameters}
            if bound or kernels[symbol].own:
                right["max_threads"] = expected[symbol].threads
            if bound:
                right["min_blocks"] = bound.blocks or (1 if "origin" in report else 0)  # served, or listed
            said = {key: report.get(key) for key in right}
            self.require(said == right, f"{report['name']} is reported with {said}, not {right}")

    def compare(self, arch, part, expected, *words):
        """Compares a module's image, or the part of a split module that has one kernel."""
        sample = self.sample
        words = [*words, "-o", "image.bin", *(["--kernel", part] if part else [])]
        served = self.kbake(*RESOLVE, "--arch", arch, *words)
        if not f"{served['compiler'].split()[1]}.".startswith(f"{plain_compilers.release(arch)}."):
            pytest.skip(f"{served['compiler']} is of another release than {plain_compilers.program(arch)}")
        got = kernels_of((self.project.dir / "image.bin").read_bytes())
        symbols = {without_hash(k["symbol"]) for k in served["kernels"]} if part else set(expected)
        self.require(symbols <= got.keys() & expected.keys(), f"it has {sorted(got)}, not {sorted(symbols)}")
        # Kernels that host code or an explicit instance names may stay in the other parts.
        if not part or not (sample.launches or any(kernel.arguments for kernel in sample.kernels)):
            self.require(got.keys() == symbols, f"it has {sorted(got)}, not just {sorted(symbols)}")
        problems = [f"{s}: {line}" for s in sorted(symbols) for line in differences(got[s], expected[s])]
        self.require(not problems, f"by {served['compiler']}, " + "\n".join(problems))
        self.compare_reports(served["kernels"], expected)
        return len(symbols)
