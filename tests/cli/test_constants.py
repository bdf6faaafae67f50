"""A profile's constants reach the kernel exactly, fixed or in memory."""

import struct

import pytest
from code_objects import CodeObject
from one_module import HIPCC, HIPRTC, NVCC, NVRTC, build, build_error, code, every_tool, with_tools

# For each type: its C name, its format for struct, and values as a manifest gives them.
TYPES = {
    "bool": ("bool", "?", [True, False]),
    "int": ("int", "i", [-(2**31), 2**31 - 1, -1]),
    "unsigned": ("unsigned", "I", [2**32 - 1, 0]),
    "int64": ("long long", "q", [-(2**63), 2**63 - 1]),
    "uint64": ("unsigned long long", "Q", [str(2**64 - 1)]),
    "float": ("float", "f", [0.1, -0.0, 1e-45, 3.4028234e38, 16777216, "inf", "-inf", "nan", "-nan"]),
    "double": ("double", "d", [0.1, -0.0, 5e-324, 1.7976931348623157e308, 3, "inf", "-inf", "nan", "-nan"]),
}


def packed(form, values):
    number = float if form in "fd" else int
    return struct.pack(f"<{len(values)}{form}", *map(number, values))


@every_tool
def test_every_type_is_constexpr_and_exact_to_the_bit(project, tool):
    profile, source, reads = {}, "", ""
    for name, (c_type, _, values) in TYPES.items():
        profile[name + "s"] = {"type": name, "value": values}
        profile |= {f"{name}{i}": {"type": name, "value": value} for i, value in enumerate(values)}
        scalars = ", ".join(f"KBAKE_CONST({name}{i})" for i in range(len(values)))
        elements = ", ".join(f"KBAKE_CONST({name}s)[{i}]" for i in range(len(values)))
        source += f"constexpr auto first_{name} = KBAKE_CONST({name}0);\n"
        source += f'static_assert(sizeof(first_{name}) == sizeof({c_type}), "");\n'
        source += f"__device__ {c_type} all_{name}[] = {{{scalars}, {elements}}};\n"
        reads += f" + all_{name}[*x] + KBAKE_CONST({name}s)[*x]"
    project.write("m.cu", source + f'extern "C" __global__ void k(int *x) {{ *x = 0{reads}; }}\n')
    build(project, tool, ["k"], profiles={"default": profile})
    found = code(project, tool)
    for name, (_, form, values) in TYPES.items():
        assert found.content(f"all_{name}") == packed(form, values * 2), name


KEEP = '__device__ auto kept = KBAKE_CONST(c);\nextern "C" __global__ void k(float *x) { *x = kept; }\n'


def test_a_float_is_rounded_once(project):
    """Just above the middle of two floats, by less than a double shows."""
    project.write("m.cu", KEEP)
    build(
        project, NVRTC, ["k"], profiles={"p": {"c": {"type": "float", "value": "1.00000005960464477539063"}}}
    )
    assert code(project, NVRTC).content("kept") == struct.pack("<I", 0x3F800001)


def test_a_value_given_at_run_time_is_exact(project):
    project.write("m.cu", KEEP)
    build(project, NVRTC, ["k"], profiles={"p": {"c": 1.5}})
    assert CodeObject(project.image("m", "sm_90", "--set", "c=-0x1p-1074")).content("kept") == packed(
        "d", [-5e-324]
    )


def test_a_negative_constant_is_one_operand(project):
    project.write(
        "m.cu", 'static_assert(1-KBAKE_CONST(c) == 3, "");\n#if KBAKE_CONST(c) != -2\n#error\n#endif\n' + KEEP
    )
    assert build(project, NVRTC, ["k"], profiles={"p": {"c": -2}})["compiled"] == 1


@every_tool
def test_a_false_switch_removes_its_code(project, tool):
    source = """
extern "C" __global__ void k(float *x) { if (KBAKE_CONST(correct)) x[1] = expf(x[2]) / x[3]; *x += 1; }
extern "C" __global__ void without(float *x) { *x += 1; }
"""
    project.write("m.cu", source)
    build(project, tool, ["k"], profiles={"off": {"correct": False}, "on": {"correct": True}})
    off, on = (code(project, tool, "--profile", name) for name in ("off", "on"))
    assert off.content("k") == off.content("without") != on.content("k")


def test_profiles_that_agree_on_a_modules_constants_share_its_code(project):
    project.write("m.cu", KEEP)
    profiles = {"default": {"c": 1, "other": 1}, "same": {"other": 2}, "differs": {"c": 2}}
    result = build(project, NVRTC, ["k"], profiles=profiles)
    assert (result["variants"], result["compiled"]) == (3, 2)


def test_a_misspelt_constant_is_an_error_even_in_a_conditional(project):
    project.write("m.cu", "\n#if KBAKE_CONST(layres)\n#endif\n")
    error = build_error(project, NVRTC, ["k"], profiles={"p": {"layers": 1}})
    assert "m.cu:2" in error
    assert "did you mean 'layers'" in error


@pytest.mark.parametrize(
    ("tool", "link"),
    [(tool, "whole") for tool in (NVRTC, NVCC, HIPRTC, HIPCC)]
    + [(NVRTC, "rdc"), (NVRTC, "lto"), (NVCC, "lto"), (HIPCC, "lto")],
    ids=lambda value: getattr(value, "name", value),
)
def test_the_generic_variant_reads_its_constants_from_memory(project, tool, link):
    caller = """__device__ float helper(int i);
extern "C" __global__ void k(float *x) { *x = KBAKE_CONST(on) ? helper(*x) : KBAKE_CONST(fixed); }
"""
    project.write("m.cu", caller)
    project.write("helper.cu", "__device__ float helper(int i) { return KBAKE_CONST(field)[i] * GAIN; }\n")
    module = {
        "sources": ["m.cu", "helper.cu"],
        "link": link,
        "fallback": [],
        "generic": ["on", "field", "gain"],
        "defines": {"GAIN": {"constant": "gain"}},
    }
    build(
        project, tool, ["k"], module, profiles={"p": {"on": True, "field": [1.5, 2.5], "gain": 2, "fixed": 3}}
    )
    found = code(project, tool, "--generic", "--set", "gain=9", "--set", "on=false")
    in_memory = {
        name: s["st_size"] for name, s in found.symbols.items() if name.startswith("kbake_constant_")
    }
    assert in_memory == {"kbake_constant_on": 1, "kbake_constant_field": 16, "kbake_constant_gain": 4}


@with_tools(NVRTC, HIPRTC)
def test_a_generic_constant_in_a_conditional_is_an_error_not_zero(project, tool):
    project.write("m.cu", '#if KBAKE_CONST(on)\n#endif\nextern "C" __global__ void k() {}\n')
    assert "generic" in build_error(project, tool, ["k"], {"generic": True}, profiles={"p": {"on": True}})
