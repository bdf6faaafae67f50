"""Bounds files and tables, read through `kbake bounds`."""

import json

import pytest
from support import SCALE, scale_manifest

TABLE = '''Architecture,default,default_cpu,MI100,AMPERE,HOPPER,METAL
,,,,,,
CORE:,,,,,,
LANES,0,,64,32,32,32
USUAL_THREADS,192,,,320,,
,,,,,,
LB:,,,,,,
seed,96,,"[160, 3]",224,"[64, 5, 900]",32
decode,"[""GPUCA_LANES"", 2]",,,"[""GPUCA_LANES"", 9]",,
clear,"""GPUCA_USUAL_THREADS""",,,,,
gather,"""GPUCA_LB_seed""",,,,,
scan,"""GPUCA_PAR_SCAN_WIDTH""",,,,,
convert,,,,,288,
PAR:,,,,,,
SCAN_WIDTH,384,0,,,640,
STORAGE,"""half""","""float""",,,,
'''
AS_JSON = {
    "CORE": {
        "LANES": {"default": 0, "MI100": 64, "AMPERE": 32, "HOPPER": 32, "METAL": 32},
        "USUAL_THREADS": {"default": 192, "AMPERE": 320},
    },
    "LB": {
        "seed": {"default": 96, "MI100": [160, 3], "AMPERE": 224, "HOPPER": [64, 5, 900]},
        "decode": {"default": ["GPUCA_LANES", 2], "AMPERE": ["GPUCA_LANES", 9]},
        "clear": {"default": "GPUCA_USUAL_THREADS"},
        "gather": {"default": "GPUCA_LB_seed"},
        "scan": {"default": "GPUCA_PAR_SCAN_WIDTH"},
        "convert": {"HOPPER": 288},
    },
    "PAR": {
        "SCAN_WIDTH": {"default": 384, "default_cpu": 0, "HOPPER": 640},
        "STORAGE": {"default": "half", "default_cpu": "float"},
    },
}
COLUMNS = {
    "gfx908": {"seed": (160, 3, 0), "decode": (64, 2, 0), "clear": (192, 1, 0), "scan": (384, 1, 0)},
    "sm_86": {"seed": (224, 1, 0), "decode": (32, 9, 0), "clear": (320, 1, 0), "scan": (384, 1, 0)},
    "sm_75": {"seed": (96, 1, 0), "clear": (192, 1, 0), "scan": (384, 1, 0)},
    "sm_90": {
        "seed": (64, 5, 900),
        "decode": (32, 2, 0),
        "clear": (192, 1, 0),
        "scan": (640, 1, 0),
        "convert": (288, 1, 0),
    },
}


def column(project, name, content, arch="sm_90"):
    project.write(name, content)
    result = project.json("bounds", name, "--arch", arch)
    bounds = {name: (k["max_threads"], k["min_blocks"], k["grid"]) for name, k in result["kernels"].items()}
    return bounds, result["parameters"]


@pytest.mark.parametrize(("name", "content"), [("t.csv", TABLE), ("t.json", AS_JSON)], ids=["csv", "json"])
@pytest.mark.parametrize("arch", COLUMNS)
def test_families_defaults_references_and_parameters(project, name, content, arch):
    bounds, parameters = column(project, name, content, arch)
    assert bounds == {**COLUMNS[arch], "gather": COLUMNS[arch]["seed"]}
    assert (parameters["STORAGE"], parameters["SCAN_WIDTH"]) == ("half", str(bounds["scan"][0]))


@pytest.mark.parametrize("flags", [[], ["--o2"]])
def test_an_exported_column_reads_back_the_same(project, flags):
    expected = column(project, "t.csv", TABLE)
    project.run("bounds", "t.csv", "--arch", "HOPPER", "-o", "out.h", *flags)
    text = (project.dir / "out.h").read_text()
    assert f"#define {'GPUCA' if flags else 'KBAKE'}_LB_seed 64, 5, 900\n" in text
    assert column(project, "again.h", text) == expected


def test_a_manifests_set_is_printed_with_what_it_inherits(project):
    project.write("scale.cu", SCALE)
    project.write("t.csv", TABLE)
    project.write("m.json", scale_manifest(bounds={"default": "t.csv", "tuned": {"scale": 64, "seed": None}}))
    kernels = project.json("bounds", "m.json", "--bounds", "tuned", "--arch", "sm_75")["kernels"]
    assert set(kernels) == {"scale", "clear", "gather", "scan"}


def test_a_tables_bound_and_parameter_reach_the_kernel(project):
    project.write("t.csv", TABLE)
    project.write("k.cu", 'static_assert(KBAKE_PARAM(SCAN_WIDTH) == 640, "");\n__global__ void seed() {}\n')
    module = {"name": "m", "sources": ["k.cu"], "kernels": ["seed"]}
    project.build({"name": "t", "archs": ["sm_90"], "bounds": {"default": "t.csv"}, "modules": [module]})
    [kernel] = project.resolve("m", "sm_90")["kernels"]
    assert (kernel["max_threads"], kernel["min_blocks"], kernel["grid"]) == (64, 5, 900)


SMALL = {"fit": (256, 2, 0), "scan": (128, 1, 0)}
PLAIN_CSV = 'kernel,default,sm_90\nfit,64,"[256, 2]"\nscan,128,\n'
PLAIN_FILE = "#define KBAKE_LB_fit 256, 2\n#define GPUCA_LB_scan 128\n"
SAVED = {
    "bom.csv": PLAIN_CSV.encode("utf-8-sig"),
    "utf16-tabs.txt": "kernel\tdefault\tSM_90\r\nfit\t64\t256, 2\r\nscan\t128\t\r\n".encode("utf-16"),
    "semicolons.csv": "sep=;\nkernel;default;9.0\nfit;64;[256, 2]\nscan;128;\n",
    "title.csv": "Bounds, tuned in May\n\n,,\n" + PLAIN_CSV + ",,\n\n",
    "padded.csv": "kernel , Default , 90 ,notes\r fit , 64 , [256, 2] ,slow\r# old\rscan,128",
    "frame.csv": ',kernel,default,sm_90\n0,fit,64.0,"[256, 2]"\n1,scan,128.0,\n',
    "reordered.csv": 'sm_90,default,kernel\n"[256, 2]",64,fit\n# old\n,128,scan\n',
    "crlf.h": PLAIN_FILE.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf16.h": PLAIN_FILE.encode("utf-16"),
    "comments.h": "/* a\n b */\n\n\t#  define\tKBAKE_LB_fit\t256,\\\n2 // why\n#define GPUCA_LB_scan/**/128",
    "guard.h": f"#ifndef B_H\n#define B_H\n#pragma once\n{PLAIN_FILE}#endif\n",
    "macros.h": "#define WIDE 256\n#define KBAKE_LB_fit WIDE, 2\n#define KBAKE_LB_scan 128\n",
    "plain.json": json.dumps({"fit": [256, 2], "scan": 128}).encode("utf-16"),
}


@pytest.mark.parametrize("name", SAVED)
def test_files_as_people_save_them(project, name):
    assert column(project, name, SAVED[name])[0] == SMALL


@pytest.mark.parametrize(
    ("name", "content", "line", "cause"),
    [
        ("b.h", PLAIN_FILE + "#define GPUCA_LB_fit 64\n", 3, "also set on line 1"),
        ("b.h", "\n#define KBAKE_LB_fit 2048\n", 2, "2048 threads"),
        ("b.h", "#define KBAKE_LB_fit 256 2\n", 1, "'256 2'"),
        ("b.h", "#define KBAKE_LB_fit 0256\n", 1, "'0256'"),
        ("b.h", "#define KBAKE_LB_fit 1, 2, 3, 4\n", 1, "not 4 values"),
        ("b.h", "#define KBAKE_LB_fit KBAKE_LB_fit\n", 1, "refers to itself"),
        ("b.h", "#define KBAKE_LV_fit 64\n", 1, "does not start with"),
        ("b.h", "#define GPUCA_lb_fit 64\n", 1, "GPUCA_LB_"),
        ("b.h", PLAIN_FILE + "#if A\n#endif\n", 3, "#if A"),
        ("b.h", "#define LB_fit 64\n", 1, "does not start with"),
        ("b.h", PLAIN_CSV, 1, "kbake bounds TABLE"),
        ("b.h", "/* open\n", 1, "never ends"),
        ("b.h", "#define KBAKE_PARAM_T 1; int x\n", 1, "a number or a name"),
        ("t.csv", PLAIN_CSV + "fit,32,\n", 4, "already a row 'fit'"),
        ("t.csv", "kernel,sm_90,9.0\nfit,1,2\n", 1, "duplicate column"),
        ("t.csv", "kernel,default\nfit,256,2\n", 2, "brackets or quotes"),
        ("t.csv", 'kernel,default\nfit,"256\n', 2, "quote is not closed"),
        ("t.csv", 'kernel,default\nfit,"1,024"\n', 2, "'024'"),
        ("t.csv", "kernel,default\nfit,GPUCA_LB_fat\n", 2, "refers to no row"),
        ("t.csv", "kernel,default\na,GPUCA_LB_b\nb,GPUCA_LB_a\n", 2, "circle"),
        ("t.csv", "fit,64\nscan,128\n", 1, "no header row"),
        ("t.csv", "fit,80\nscan,128\n", 1, "no header row"),
        ("t.json", '{"fit": {\n"AMPER": 64}}', 2, "AMPERE"),
    ],
)
def test_what_is_wrong_or_ambiguous_gets_its_line_and_cause(project, name, content, line, cause):
    project.write(name, content)
    error = project.run("bounds", name, "--arch", "sm_90", status=1).stderr
    assert f"{name}:{line}:" in error
    assert cause in error


def test_a_column_for_no_known_target_is_passed_over_with_a_warning(project):
    project.write("t.csv", "kernel,default,HOPER\nfit,64,128\n")
    assert "did you mean 'HOPPER'" in project.run("bounds", "t.csv", "--arch", "sm_90").stderr


def test_a_set_from_an_empty_file_is_a_warning(project):
    project.write("scale.cu", SCALE)
    project.write("empty.h", "")
    project.write("m.json", scale_manifest(bounds={"default": "empty.h"}))
    assert project.json("plan", "m.json")["warnings"][0].endswith("empty.h: the file holds no bound")


def test_the_export_does_not_overwrite_its_table(project):
    project.write("t.csv", TABLE)
    project.run("bounds", "t.csv", "--arch", "sm_90", "-o", "./t.csv", status=1)
    assert (project.dir / "t.csv").read_text() == TABLE


@pytest.mark.parametrize(
    ("word", "value"),
    [("TRUE", "true"), ("True", "true"), ("WAHR", "true"), ("FALSE", "false"), ("FAUX", "false")],
)
def test_a_spreadsheets_truth_value_is_that_of_cxx(project, word, value):
    assert column(project, "t.csv", f"kernel,default\nPAR:,\nON,{word}\n")[1] == {"ON": value}
    assert column(project, "b.h", f"#define KBAKE_PARAM_ON {word}\n")[1] == {"ON": value}


@pytest.mark.parametrize("row", ["Total,384,96", "TOTAL:,384,", "Summe,=SUM(B2:B3),96", "Grand Total,384,96"])
def test_a_totals_row_is_no_kernel(project, row):
    table = "kernel,default,sm_80\nfit,256,32\nscan,128,64\n"
    assert column(project, "t.csv", f"{table}{row}\n") == column(project, "t.csv", table)


@pytest.mark.parametrize("row", ["sum,384", "Total,64"])
def test_a_kernel_may_be_called_as_a_totals_row_is(project, row):
    assert row.split(",")[0] in column(project, "t.csv", f"kernel,default\nfit,256\nscan,128\n{row}\n")[0]


def test_any_name_survives_an_export(project):
    table = {name: {"default": [64, 2]} for name in ("ns::k<1, -2>", "k<'?'>", "größe", "k<&a/*b>")}
    expected = column(project, "t.json", table)
    project.run("bounds", "t.json", "--arch", "sm_90", "-o", "out.h")
    assert column(project, "b.h", (project.dir / "out.h").read_text()) == expected
    assert set(expected[0]) == set(table)


def test_each_misspelt_row_of_a_manifest_gets_a_warning(project):
    project.write("scale.cu", SCALE)
    project.write("m.json", scale_manifest(bounds={"default": {"scale": 64, "scael": 64, "sacle": 64}}))
    assert len(project.json("plan", "m.json")["warnings"]) == 2
