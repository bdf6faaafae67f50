"""The manifest's reader, its schema, and the matrix that comes of it. Nothing here compiles."""

import copy
import json

import jsonschema
import pytest
from support import ROOT, SCALE, scale_manifest

SCHEMA = jsonschema.Draft202012Validator(json.loads((ROOT / "manifests/schema.json").read_text()))
EXAMPLES = sorted(path for path in (ROOT / "manifests").glob("*.json") if path.name != "schema.json")


@pytest.fixture
def project(project):
    project.write("scale.cu", SCALE)
    return project


def plan(project, manifest):
    project.write("kbake.json", manifest)
    return project.json("plan", "kbake.json")


def refusal(project, manifest):
    project.write("kbake.json", manifest)
    return project.run("plan", "kbake.json", status=1).stderr


def changed(changes):
    """The small manifest; "m.field" stands for a field of its module, and ... removes one."""
    manifest = copy.deepcopy(scale_manifest())
    for name, value in changes.items():
        parent = manifest["modules"][0] if name.startswith("m.") else manifest
        parent[name.removeprefix("m.")] = value
        if value is ...:
            del parent[name.removeprefix("m.")]
    return manifest


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.name)
def test_the_examples_fit_the_schema_and_the_reader(project, path):
    SCHEMA.validate(json.loads(path.read_text()))
    assert project.json("plan", path)["variants"] > 0


ACCEPTED = [
    {"m.sources": ..., "m.cuda": {"sources": ["scale.cu"]}},
    {"archs": "sm_80", "modes": "fast", "m.sources": "scale.cu", "m.kernels": "scale", "m.fallback": "ptx"},
    {"archs": [80, 9.0, "AMPERE", "gfx90a"], "m.archs": "cuda"},
    {
        "comment": "a",
        "m.comment": "b",
        "m.hip": {"comment": "c"},
        "m.kernels": [{"name": "scale", "comment": "d"}],
    },
    {"m.when": [{"arch": 90, "defines": {"A": 1}, "undefine": "B", "options": "-O3"}], "m.hip": {"when": {}}},
    {"profiles": {"p": {"factor": {"type": "uint8", "value": 1}, "a": {"b": {"c": [1]}, "type": 2}}}},
    {"runtime_header": {"file": "scale.cu", "prebuilt": ["scale.cu"]}, "o2_dump": {"kernels": ["a, b"]}},
    {"version": "1.0", "generation": 3, "$schema": "schema.json"},
    {"modes": [{"name": "ftz", "cuda": "--ftz=true", "hip": [], "deterministic": True}]},
    {"bounds": {"a": {"scale": {"default": [64], "sm_80": None}, "parameters": {"T": {"default": "half"}}}}},
    {"bounds": {"a": {"CORE": {"W": 32}, "LB": {"scale": ["GPUCA_W", 2]}, "PAR": {"T": 1}}}},
    {"profiles": {"p": {"factor": {"type": "float", "value": ["inf", 1]}}}},
    {
        "exclude": [{"arch": 90, "mode": ["standard"], "comment": "a"}],
        "compilers": [{"archs": "sm_70", "nvcc": "none"}],
    },
    {"m.defines": {"A": None, "B": "", "C(x)": "x", "D": {"threads": "scale"}, "E": 1.5}, "m.std": "c++20"},
    {
        "m.generic": ["factor"],
        "m.split": True,
        "m.force_inline": True,
        "m.options": ["-O3", "-stdlib=libc++"],
    },
    {"m.link": "rdc", "m.libraries": ["cudadevrt"], "m.system_include_dirs": ["/usr/include"]},
    {"m.pre_includes": "stdint.h", "m.cuda": {"pre_includes": ["float.h"], "options": "-Xcompiler=-fopenmp"}},
    {"m.sources": ..., "defaults": {"sources": "scale.cu", "split": True, "hip": {"std": "c++14"}}},
]


@pytest.mark.parametrize("changes", ACCEPTED, ids=lambda changes: " ".join(changes))
def test_schema_and_reader_both_accept(project, changes):
    SCHEMA.validate(changed(changes))
    assert plan(project, changed(changes))["variants"] > 0


REFUSED = [
    ({"arch": []}, "unknown field 'arch'; did you mean 'archs'"),
    ({"m.kernel": []}, "modules[0].kernel: unknown field 'kernel'; did you mean 'kernels'"),
    ({"m.hip": {"option": []}}, "did you mean 'options'"),
    ({"bounds": {"fit": [256, 2]}}, "one level down"),
    ({"profiles": {"layers": 10}}, "one level down"),
    ({"m.compiler": "nvcc"}, "write 'toolchain'"),
    ({"name": ...}, "'name' is missing"),
    ({"name": "x" * 64}, "63 bytes"),
    ({"version": 1.4}, "expected a string"),
    ({"generation": -1}, "not negative"),
    ({"archs": []}, "the list is empty"),
    ({"modules": []}, "the list is empty"),
    ({"modes": ["fats"]}, "did you mean 'fast'"),
    ({"m.sources": ...}, "'sources' is missing"),
    ({"m.kernels": []}, "the list is empty"),
    ({"archs": ...}, "'archs' is missing"),
    ({"defaults": {"name": "all"}}, "defaults.name: unknown field"),
    ({"defaults": {"cuda": {"split": True}}}, "defaults.cuda.split: unknown field"),
    ({"defaults": []}, "expected an object"),
    ({"commands": ["a.json"]}, "expected a string"),
    ({"commands": {"only": "*.cu"}}, "'file' is missing"),
    ({"m.link": "LTO"}, "did you mean 'lto'"),
    ({"m.std": "c++98"}, "unknown value"),
    ({"m.split": "yes"}, "expected true or false"),
    ({"m.fallback": ["ptx", "ptx"]}, "duplicate step"),
    ({"m.defines": {"A": [1]}}, "expected a string"),
    ({"m.defines": {"A": {}}}, "expected one of"),
    ({"bounds": {"a": {"scale": 0}}}, "0 threads"),
    ({"bounds": {"a": {"scale": 1025}}}, "1025 threads"),
    ({"bounds": {"a": {"scale": [64, 1, 1, 1]}}}, "not 4 values"),
    ({"bounds": {"a": {"scale": 64.5}}}, "not a whole number"),
    ({"profiles": {"p": {"factor": "3"}}}, "expected a number"),
    ({"profiles": {"p": {"factor": []}}}, "the list is empty"),
    ({"exclude": [{}]}, "would leave everything out"),
]


@pytest.mark.parametrize(("changes", "cause"), REFUSED, ids=[f"{' '.join(c)}: {why}" for c, why in REFUSED])
def test_schema_and_reader_both_refuse(project, changes, cause):
    assert not SCHEMA.is_valid(changed(changes))
    assert cause in refusal(project, changed(changes))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"archs": ["sm90x"]}, "archs[0]"),
        ({"m.sources": ["absent.cu"]}, "absent.cu: no such file"),
        ({"m.include_dirs": ["absent"]}, "no such include folder"),
        ({"m.link": "lto", "m.force_inline": True}, 'needs "link": "whole"'),
        ({"m.libraries": ["cudadevrt"]}, 'need "link"'),
        ({"m.options": ["-Iinclude"]}, "'include_dirs'"),
        ({"m.options": ["-Xcompiler=-O2,-I/include"]}, "'include_dirs'"),
        ({"m.options": ["-std=c++14"]}, "'std'"),
        ({"m.options": ["-include config.h"]}, "'pre_includes'"),
        ({"m.sources": ["scale.cu", "scale.cu"]}, "already listed"),
        ({"exclude": [{"mode": "fats"}]}, "unknown mode 'fats'"),
        ({"exclude": [{"module": "scale"}]}, "no variant is left"),
        ({"profiles": {"a": {"factor": 1}, "b": {}}}, "lacks the constant 'factor'"),
        ({"profiles": {"a": {"factor": {"type": "int", "value": 2**31}}}}, "not a value of type int"),
        ({"profiles": {"a": {"factor": {"type": "float", "value": 1e39}}}}, "not a value of type float"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_meant_is_refused_with_its_cause(project, changes, cause):
    assert cause in refusal(project, changed(changes))


@pytest.mark.parametrize(
    "changes",
    [
        {"m.kernels": ["k); } int x; {("]},
        {"m.kernels": [{"name": "k", "expression": "k<1/*"}]},
        {"m.defines": {"A B": 1}},
        {"m.defines": {"A": "1\n#include <x>"}},
        {"m.defines": {"A": "1 \\"}},
        {"m.defines": {"A": "1 /*"}},
        {"m.options": ["-O3;id"]},
        {"m.options": ["$(id)"]},
        {"m.sources": ['a".cu']},
        {"modes": [{"name": "own", "cuda": ["`id`"]}]},
        {"profiles": {"p": {"factor": 1, "a;b": 1}}},
        {"profiles": {"p": {"factor": {"type": "int", "value": "1; int x"}}}},
        {"bounds": {"a": {"parameters": {"T": "1; int x"}}}},
    ],
    ids=json.dumps,
)
def test_text_that_would_become_code_or_a_command_is_refused_at_its_place(project, changes):
    assert "kbake.json:" in refusal(project, changed(changes))


def test_an_error_gives_line_and_column(project):
    text = '{"name": "é", "archs": ["sm_80"],\n "modules": [\n  {"name": "é", "sourcse": []}]}'
    assert "kbake.json:3:" in refusal(project, text)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"name": "a",\n"name": "b"}', "kbake.json:2:6: duplicate"),
        ('{"name": "a",\n}', "comma"),
        ('{\n// why\n"name": "a"}', "JSON has no comments"),
        ("", "empty"),
        (SCALE, "kbake init"),
        ("[]", "expected an object"),
        (b'{"name": "caf\xe9"}', "UTF-8"),
    ],
)
def test_broken_json_gets_its_cause(project, text, cause):
    assert cause in refusal(project, text)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_a_manifest_saved_on_windows_gives_the_same_matrix(project, encoding):
    project.write("é dir/scale.cu", SCALE)
    manifest = changed({"m.sources": ["é dir/scale.cu"]})
    text = json.dumps(manifest, indent="\t", ensure_ascii=False).replace("\n", "\r\n")
    assert plan(project, f"\ufeff{text}".encode(encoding)) == plan(project, manifest)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("{}".encode("utf-16-le"), "UTF-16 with no byte-order mark"),
        ("{}".encode("utf-16-be"), "UTF-16 with no byte-order mark"),
        ("{}".encode("utf-16") + b"\n", "byte 7 is not UTF-16"),
    ],
)
def test_utf_16_that_is_unmarked_or_damaged_is_refused_as_such(project, content, cause):
    assert cause in refusal(project, content)


@pytest.mark.parametrize("spelling", ["SM_90", "sm90", "90", "9.0", 90, 9.0])
def test_a_target_may_be_spelt_in_several_ways(project, spelling):
    assert [cell["arch"] for cell in plan(project, scale_manifest(archs=[spelling]))["cells"]] == ["sm_90"]


def test_the_matrix_is_the_product_of_its_axes_less_the_exclusions(project):
    manifest = scale_manifest(
        archs=["sm_80", "sm_90", "gfx90a"],
        modes=["fast", "deterministic"],
        bounds={"a": {"scale": 64}, "b": {"scale": 128}, "same": {"scale": 64}},
        profiles={"p": {"factor": 1}, "q": {"factor": 2}},
        exclude=[{"arch": "hip", "mode": "fast"}, {"bounds": ["b"], "profile": "q", "module": "scale"}],
    )
    result = plan(project, manifest)
    assert {(c["arch"], c["mode"], c["bounds"], c["profile"]) for c in result["cells"]} == {
        (arch, mode, bounds, profile)
        for arch in manifest["archs"]
        for mode in manifest["modes"]
        for bounds in manifest["bounds"]
        for profile in manifest["profiles"]
        if (arch, mode) != ("gfx90a", "fast") and (bounds, profile) != ("b", "q")
    }
    assert (result["variants"], result["distinct"]) == (25, 15)


def test_a_module_for_none_of_the_targets_is_a_warning(project):
    manifest = scale_manifest()
    manifest["modules"].append({**manifest["modules"][0], "name": "amd", "archs": ["hip"]})
    assert "module 'amd' is for none" in plan(project, manifest)["warnings"][0]


def test_a_module_can_be_for_some_targets(project):
    manifest = changed({"archs": ["sm_80", "sm_90", "gfx90a"], "m.archs": ["HOPPER", "hip"]})
    assert [cell["arch"] for cell in plan(project, manifest)["cells"]] == ["sm_90", "gfx90a"]


def test_a_module_adds_to_the_lists_and_macros_of_the_defaults_and_replaces_the_rest(project):
    project.write("common/a.h", "")
    project.write("own/b.h", "")
    defaults = {
        "archs": "sm_90",
        "std": "c++14",
        "fallback": ["ptx"],
        "force_inline": True,
        "include_dirs": ["common"],
        "defines": {"A": 1, "B": 2},
        "cuda": {"options": "-lineinfo"},
    }
    own = {
        "m.archs": "sm_80",
        "m.std": "c++20",
        "m.fallback": ["source"],
        "m.include_dirs": ["own", "common"],
        "m.defines": {"B": 3},
        "m.options": "--ftz=true",
    }
    whole = own | {
        "m.force_inline": True,
        "m.include_dirs": ["common", "own"],
        "m.defines": {"A": 1, "B": 3},
        "m.options": ["-lineinfo", "--ftz=true"],
    }
    layered = plan(project, changed(own | {"defaults": defaults}))
    assert layered == plan(project, changed(whole))
    assert layered != plan(project, changed(own))
