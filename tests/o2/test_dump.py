"""O2's binary dump and its spelling of macros."""

import struct

import pytest
from binding import Archive, isolated
from small import STORE, build, served

NAMES = {"kernels": ["k", "Fit, step0", "idle"], "parameters": ["N", "SORT"], "string_parameters": ["TYPE"]}
TABLE = """Architecture,default,MI100
CORE:,,
WARP_SIZE,32,64
THREAD_COUNT_DEFAULT,256,
LB:,,
Fit_step0,"[128, 2, 400]",
k,GPUCA_THREAD_COUNT_DEFAULT,512
PAR:,,
TYPE,uint16_t,
SORT,true,
N,-3,
"""


def dump(threads=256, number=-3, text=b"uint16_t"):
    return struct.pack("3i3i3i2i128s", threads, 128, 0, 0, 2, 0, 0, 400, 0, number, 1, text)


@pytest.fixture(autouse=True)
def files(project):
    project.write("names.json", NAMES)
    project.write("t.csv", TABLE)


def bounds(project, *words, **options):
    return project.run("bounds", "--arch", "sm_80", "--names", "names.json", *words, **options)


def test_a_table_is_written_as_the_struct_and_read_back(project):
    assert bounds(project, "t.csv", "--dump", "-o", "p.bin").stderr == ""
    assert (project.dir / "p.bin").read_bytes() == dump()
    assert bounds(project, "p.bin", "--o2").stdout.splitlines()[1:] == [
        "#define GPUCA_LB_k 256",
        "#define GPUCA_LB_Fit_step0 128, 2, 400",
        "#define GPUCA_PAR_N -3",
        "#define GPUCA_PAR_SORT 1",
        "#define GPUCA_PAR_TYPE uint16_t",
    ]


def test_core_rows_are_spelt_as_o2_spells_them_also_from_a_bounds_file(project):
    for words in (["t.csv", "-o", "first.h"], ["first.h", "-o", "second.h"]):
        bounds(project, "--o2", *words)
        lines = (project.dir / words[-1]).read_text().splitlines()
        assert lines[1:3] == ["#define GPUCA_WARP_SIZE 32", "#define GPUCA_THREAD_COUNT_DEFAULT 256"]


def test_a_dump_is_a_set_and_a_file_at_run_time_and_its_miss_can_be_built(project):
    for name, number in (("built.bin", 4), ("other.bin", 5)):
        project.write(name, dump(number=number))
    source = "#define VALUE 111000 + GPUCA_PAR_N\n" + STORE
    build(project, source, {"kernels": "k"}, o2_dump="names.json", bounds={"default": "built.bin"})
    assert served(project) == served(project, "--bounds-file", "built.bin") == ("archive", 4)
    assert served(project, "--bounds-file", "other.bin", "--miss-log", "log") == ("source", 5)
    project.build(None, "--misses", "log")
    assert served(project, "--bounds-file", "other.bin") == ("archive", 5)
    project.run("bounds", "kbake.json", "--arch", "sm_80", "--dump", "-o", "again.bin")
    assert (project.dir / "again.bin").read_bytes() == dump(number=4)
    project.write("short.bin", dump()[:-4])
    error = project.resolve("m", "sm_80", "--bounds-file", "short.bin", status=1)["error"]
    assert error == "short.bin: it has 168 bytes, but a dump with these names has 172"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (dump() + b"\0", "p.bin: it has 173 bytes, but a dump with these names has 172"),
        (dump(threads=2048), "p.bin: k: 2048 threads"),
        (dump(text=b"x\n#define A"), "p.bin: TYPE: a parameter's value is a number or a name"),
    ],
)
def test_a_wrong_dump_is_named_with_the_cause(project, content, cause):
    project.write("p.bin", content)
    assert cause in bounds(project, "p.bin", status=1).stderr
    assert "O2's dump needs its names" in project.run("bounds", "p.bin", "--arch", "sm_80", status=1).stderr


def test_writing_loses_nothing_in_silence(project):
    project.write("t.csv", TABLE + "EXTRA,1,\n")
    assert "no place for EXTRA" in bounds(project, "t.csv", "--dump", "-o", "p.bin").stderr
    for table, cause in [
        ("N,half", "N: 'half' is not a value of type int"),
        ("M,1", "no value for the parameter N"),
    ]:
        project.write("t.csv", TABLE.replace("N,-3", table))
        assert cause in bounds(project, "t.csv", "--dump", "-o", "p.bin", status=1).stderr
    assert (project.dir / "p.bin").read_bytes() == dump()
    assert (
        "will not be overwritten" in bounds(project, "t.csv", "--dump", "-o", "names.json", status=1).stderr
    )


@isolated
def test_a_full_table_on_a_partial_archive_gives_one_short_note(project):
    build(project, "#define VALUE 1\n" + STORE, {"kernels": "k"}, bounds={"default": {"k": 64}})
    project.write(
        "all.h", "#define GPUCA_LB_k 64\n" + "".join(f"#define GPUCA_LB_n{i} 32\n" for i in range(100))
    )
    archive = Archive(project)
    for _ in range(3):
        assert archive.resolve("m", target="sm_80", bounds_file="all.h").kernel("k").origin == "archive"
    assert archive.messages == ["all.h: no module has a kernel or parameter named n0, n1, n2 and 97 more"]
