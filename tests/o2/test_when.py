"""Defines and options for some of the cells."""

import pytest
from installed import need
from small import STORE, build, served

BITS = (
    "".join(f"#ifndef {name}\n#define {name} 0\n#endif\n" for name in ("ARCH", "MODE", "SET", "PROFILE"))
    + "#define VALUE (111000 + ARCH + MODE + SET + PROFILE)\n"
)
MATRIX = {"bounds": {"default": {}, "tuned": {}}, "profiles": {"default": {}, "online": {}}}
RULES = [
    {"arch": "cuda", "defines": {"ARCH": 100}},
    {"arch": ["HOPPER", "gfx90a"], "defines": {"ARCH": 200}},
    {"mode": "deterministic", "defines": {"MODE": 10}},
    {"bounds": "tuned", "profile": "online", "defines": {"SET": 1, "PROFILE": 2}},
]


@pytest.mark.parametrize("compiler", ["rtc", "auto"])
def test_rules_hold_on_hits_and_on_misses_and_the_later_wins(project, compiler):
    result = build(project, BITS + STORE, {"when": RULES, "compiler": compiler}, **MATRIX)
    assert (result["variants"], result["distinct"]) == (4, 2)
    assert served(project, "--bounds", "tuned") == ("archive", 100)
    assert served(project, "--bounds", "tuned", "--profile", "online", arch="sm_86") == ("archive", 103)
    assert served(project, "--mode", "deterministic", arch="sm_90") == ("source", 210)


def test_rules_hold_for_hip(project):
    build(project, BITS + STORE, {"when": RULES}, archs=["gfx90a"], **MATRIX)
    assert [served(project, arch=arch) for arch in ("gfx90a:xnack+", "gfx908")] == [
        ("archive", 200),
        ("source", 0),
    ]


def test_a_device_with_a_rule_of_its_own_takes_no_code_that_lacks_it(project):
    rules = [{"arch": "sm_80", "defines": {"ARCH": 1}}, {"arch": ["sm_86", "HOPPER"], "defines": {"ARCH": 2}}]
    build(project, BITS + STORE, {"when": rules, "fallback": ["ptx", "source"]})
    assert served(project, arch="sm_89") == ("archive", 1)
    assert served(project, arch="sm_86") == served(project, arch="sm_90") == ("source", 2)
    assert project.resolve("m", "sm_100")["origin"] == "ptx"


def test_a_rule_can_leave_a_macro_undefined_and_a_later_one_define_it(project):
    source = "#ifdef INLINE\n#define VALUE (111000 + INLINE)\n#else\n#define VALUE 111009\n#endif\n" + STORE
    module = {"defines": {"INLINE": 1}, "when": {"bounds": "tuned", "defines": {"INLINE": {"constant": "n"}}}}
    defaults = {"when": [{"profile": "online", "undefine": "INLINE"}]}
    build(
        project,
        source,
        module,
        defaults=defaults,
        **MATRIX | {"profiles": {"default": {"n": 4}, "online": {}}},
    )
    assert served(project) == ("archive", 1)
    assert served(project, "--profile", "online") == ("archive", 9)
    assert served(project, "--profile", "online", "--bounds", "tuned") == ("archive", 4)


def test_a_rule_adds_options_and_chooses_modules_and_headers(project):
    source = (
        "#include NAME\n__global__ void k(float *p) { float a[64]; for (int i = 0; i < 64; i++) a[i] = p[i];"
    )
    source += " __syncthreads(); for (int i = 0; i < 64; i++) p[i * VALUE] = a[i]; }"
    project.write("a.h", "#define VALUE 1")
    project.write("b.h", "#define VALUE 2")
    rules = [{"arch": "sm_90", "module": "m", "defines": {"NAME": '"b.h"'}, "options": "--maxrregcount=32"}]
    defaults = {"sources": "m.cu", "compiler": "rtc", "defines": {"NAME": '"a.h"'}, "when": rules}
    build(project, source, modules=[{"name": "m"}, {"name": "other"}], defaults=defaults)
    cases = [("m", "sm_80"), ("m", "sm_90"), ("other", "sm_90")]
    assert [project.resolve(*case)["kernels"][0]["registers"] > 32 for case in cases] == [True, False, True]


def test_a_kernel_that_is_always_deterministic_gets_that_modes_rules(project):
    build(project, BITS + STORE, {"when": RULES, "kernels": {"name": "k", "deterministic": True}}, **MATRIX)
    assert served(project) == ("archive", 110)


def test_an_edited_rule_is_not_served_from_the_build_cache(project):
    for value in (1, 2):
        build(
            project, BITS + STORE, {"when": {"arch": 80, "defines": {"ARCH": value}}}, "--cache-dir", "cache"
        )
        assert served(project) == ("archive", value)


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ({"mode": "determinstic"}, "when[0].mode: unknown mode"),
        ({"module": "n"}, "unknown module 'n'"),
        ({"arch": "HOPER"}, "HOPER"),
        ({"define": {}}, "did you mean 'defines'"),
        ({"undefine": "A B"}, "not a macro's name"),
        ({"undefine": "A", "defines": {"A": 1}}, "also defines 'A'"),
        ({"options": "-DA"}, "'defines'"),
    ],
)
def test_a_wrong_rule_is_named_with_its_place(project, rule, cause):
    error = build(project, STORE, {"when": [rule]}, status=1)["error"]
    assert error.startswith("kbake.json:") and cause in error


def test_a_miss_that_a_rule_causes_says_so(project):
    need("sm_80")
    project.write("own.cu", "__global__ void k() {}")
    module = {"name": "own", "sources": "own.cu", "when": [{"arch": "sm_86", "defines": {"WIDTH": 2}}]}
    project.build({"name": "test", "archs": ["sm_80"], "modules": [module | {"compiler": "rtc"}]})
    assert (
        "'when' rules for this device" in project.resolve("own", "sm_86", "--no-compile", status=1)["error"]
    )
