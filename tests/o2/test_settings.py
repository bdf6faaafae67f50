"""Nested and narrow constants, and a header that the application gives."""

import json

import pytest
from binding import Archive, KbakeError, isolated
from small import STORE, build, served


def typed(kind, value):
    return {"type": kind, "value": value}


TPC = {"minHits": typed("uint8", 200), "cuts": {"low": typed("int8", -128), "all": typed("int16", [-3, 4])}}
NESTED = """template <class A, class B> struct same { static constexpr bool is = false; };
template <class A> struct same<A, A> { static constexpr bool is = true; };
#define SETTING(name) KBAKE_CONST(tpc.name)
#if !KBAKE_GENERIC
#if KBAKE_CONST(tpc.cuts.low) != -128 || LOW != -128 || KBAKE_CONST(tpc.minHits) < 200
#error wrong in a condition
#endif
static_assert(same<decltype(SETTING(minHits)), unsigned char>::is, "");
static_assert(same<decltype(KBAKE_CONST(tpc . cuts . low)), signed char>::is, "");
static_assert(same<decltype(KBAKE_CONST(type)), unsigned short>::is && KBAKE_CONST(type) == 65535, "");
#endif
extern "C" __global__ void k(int *p) { *p = 111000 + SETTING(minHits) + SETTING(cuts.all)[0]; }
"""


@pytest.mark.parametrize(("arch", "compiler"), [("sm_80", "rtc"), ("sm_80", "toolchain"), ("gfx90a", "rtc")])
def test_nested_constants_have_their_values_and_types(project, arch, compiler):
    profiles = {"default": {"tpc": TPC, "type": typed("uint16", 65535)}, "online": {"tpc.minHits": 203}}
    module = {"compiler": compiler, "generic": True, "defines": {"LOW": {"constant": "tpc.cuts.low"}}}
    build(project, NESTED, module, archs=[arch], profiles=profiles)
    assert served(project, arch=arch) == ("archive", 197)
    assert served(project, "--set", "tpc.minHits=203", arch=arch) == ("archive", 200)
    assert served(project, "--set", "tpc.cuts.all=[9, 0]", arch=arch) == ("source", 209)
    (generic,) = [each for each in project.json("list", "a.kba")["variants"] if each["generic"]]
    assert "kbake_constant_tpc_minHits" in json.dumps(generic["variables"])


def test_a_module_depends_only_on_the_nested_constants_that_it_names(project):
    build(
        project,
        STORE,
        {"defines": {"VALUE": "111000 + KBAKE_CONST(tpc.minHits)"}},
        profiles={"a": {"tpc": TPC}},
    )
    assert served(project, "--set", "tpc.cuts.low=1") == ("archive", 200)
    error = project.resolve("m", "sm_80", "--set", "tpc.minHits=256", status=1)["error"]
    assert error == "constant 'tpc.minHits': '256' is not a value of type uint8, which holds 0 to 255"


@pytest.mark.parametrize(
    ("constants", "cause"),
    [
        (
            {"a": {"b": typed("uint8", -1)}},
            "a.b.value: '-1' is not a value of type uint8, which holds 0 to 255",
        ),
        ({"a": typed("int8", [1, 128])}, "holds -128 to 127"),
        ({"a": typed("int16", -32769)}, "holds -32768 to 32767"),
        ({"a": typed("uint16", 1.5)}, "holds 0 to 65535"),
        ({"a": typed("int32", 2**31)}, "holds -2147483648 to 2147483647"),
        ({"a": {"b": 1}, "a.b": 2}, "duplicate constant 'a.b'"),
        ({"a": {"b": 1}, "a_b": 2}, "would have the same name"),
        ({"a..b": 1}, "letters, digits"),
        ({"a": {"value": 1}}, "'type'"),
        ({"a": {"b": 1}}, "m.cu:1: unknown constant 'a.c'; did you mean 'a.b'"),
    ],
)
def test_a_wrong_constant_is_named_with_its_place(project, constants, cause):
    assert cause in build(project, "int x = KBAKE_CONST(a.c);", status=1, profiles={"p": constants})["error"]


def header(value):
    return f"// settings\nconstexpr int VALUE = {111000 + value};\n"


@pytest.fixture
def with_header(project):
    project.write("gen/settings.h", header(1))
    project.write("offline.h", b"\xef\xbb\xbf" + header(2).replace("\n", "\r\n").encode())
    project.write("plain.cu", "#define VALUE 111009\n" + STORE)
    for value in (1, 2, 3):
        project.write(f"{value}.h", header(value))
    modules = [
        {"name": "m", "sources": "m.cu", "pre_includes": "settings.h", "include_dirs": "gen"},
        {"name": "plain", "sources": "plain.cu"},
    ]
    declared = {"file": "./gen/settings.h", "prebuilt": "offline.h"}
    assert (
        build(project, STORE, modules=modules, defaults={"compiler": "rtc"}, runtime_header=declared)[
            "distinct"
        ]
        == 3
    )
    return project


def test_the_headers_text_selects_the_variant(with_header):
    project = with_header
    assert served(project) == ("archive", 1)
    found = [served(project, "--runtime-header", f"{value}.h") for value in (1, 2, 3, 3)]
    assert found == [("archive", 1), ("archive", 2), ("source", 3), ("cache", 3)]
    assert served(project, "--runtime-header", "3.h", module="plain") == ("archive", 9)
    assert served(project, "--runtime-header", "2.h", arch="sm_90") == ("source", 2)
    project.write("gen/settings.h", header(4))
    assert served(project, "--sources", ".") == ("source", 4)
    assert served(project, "--sources", ".", "--runtime-header", "1.h") == ("source", 1)


@isolated
def test_only_the_application_gives_it_and_a_prefetch_of_another_text_is_not_taken(with_header):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KBAKE_RUNTIME_HEADER", header(3))
        archive = Archive(with_header)
        assert archive.resolve("m", target="sm_80").kernel("k").origin == "archive"
    archive.prefetch("m", target="sm_80", runtime_header=header(3))
    assert archive.resolve("m", target="sm_80", runtime_header=header(2)).kernel("k").origin == "archive"
    with pytest.raises(KbakeError, match="needs the options' size"):
        archive.resolve("m", target="sm_80", runtime_header=header(3), size=0)
    with pytest.raises(KbakeError, match=r'(?s)KBAKE_ERROR_COMPILE.*"VALUE" is undefined'):
        archive.resolve("m", target="sm_80", runtime_header="")


def test_a_miss_log_cannot_bring_a_header_into_the_archive(with_header):
    project = with_header
    for value in (2, 3):
        served(project, "--runtime-header", f"{value}.h", "--miss-log", "log", arch="sm_90")
    assert "constexpr" not in (project.dir / "log").read_text()
    (warning,) = project.build(None, "--misses", "log")["warnings"]
    assert 'is not among the "prebuilt"' in warning
    assert served(project, "--runtime-header", "2.h", arch="sm_90") == ("archive", 2)
    assert served(project, "--runtime-header", "3.h", "--no-cache", arch="sm_90") == ("source", 3)


def test_a_header_must_be_declared_exist_and_be_read(project):
    source = "#define VALUE 1\n" + STORE
    assert "s.h: no such file" in build(project, source, status=1, runtime_header="s.h")["error"]
    project.write("s.h", "")
    assert "no module includes s.h" in build(project, source, status=1, runtime_header="s.h")["error"]
    build(project, source)
    assert (
        "has no runtime_header" in project.resolve("m", "sm_80", "--runtime-header", "s.h", status=1)["error"]
    )
