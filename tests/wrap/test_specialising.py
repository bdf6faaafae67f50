"""An unchanged program with recorded values baked into its kernels."""

import json
import shutil

import pytest
from gpus import Program, only
from support import ROOT

KERNELS = 9
NEGATIVE_ZERO, NAN, OTHER_NAN = 0x80000000, 0x7FC00001, 0x7FC00002


def expected(launches=2, n=7, factor=0x3F000000, threads=64, offset=0):
    """What program/recorded.cu prints."""
    data = [1000 + 3 * i for i in range(offset, 2048)]
    first = launches - 1 + sum(each // n for each in data[threads - 1 :][:n])
    members = 2 * (1 - 3 * sum(each // n for each in data[: n - 1])) % 2**32
    divided = (first // n, first // (n + 2), first % n + 5, first // (n + 4), first // (n + 6) + 1)
    return " ".join(map(str, (first, factor, members, *divided, launches * n, len("named") + 1, "error 0\n")))


def run(app, *words, **env):
    """Checks the results, and gives each launch's instructions where they are counted."""
    counts = app.write("counts", "")
    result = app.start(*words, KBAKE_NO_COMPILE="1", SOFT_GPU_INSTRUCTIONS=str(counts), **env)
    assert app.gpu.kind == "fake" or result.stdout == expected(*words)
    return [int(line) for line in counts.read_text().split()]


def kernels_of(app, mode="standard"):
    (variant,) = [each for each in app.json("list", "app.kba")["variants"] if each["mode"] == mode]
    return {each["name"]: each for each in variant["kernels"]}


@pytest.fixture(scope="module")
def baked(tmp_path_factory, gpu):
    """The factor has three values, and `plain.kba` is the archive without them."""
    app = Program(tmp_path_factory.mktemp("baked"), gpu)
    app.compile("recorded.cu", "-o", "app")
    app.bake("--cache-dir", "cache")
    (app.dir / "plain").mkdir()
    shutil.copy(app.dir / "app.kba", app.dir / "plain")
    for factor in (0x3F000000, NEGATIVE_ZERO, NAN):
        app.start(12, 7, factor, KBAKE_RECORD="run.json")
    recording = json.loads((app.dir / "run.json").read_text())
    for each in recording["kernels"]:  # Which kernels matter must not hang on this machine's load.
        for counted in (each, *each["cases"]):
            counted["nanoseconds"] = 1000 * counted["launches"]
    app.write("run.json", recording)
    app.result = app.bake("--cache-dir", "cache", recordings="run.json", modes=["standard", "deterministic"])
    return app


def test_list_shows_the_bodies_and_why_a_kernel_has_none(baked):
    kernels = kernels_of(baked)
    assert sorted(kernels["divide"]["specialised"]) == [
        f"n=7 {factor}blockDim.x=64"
        for factor in ("", "factor=-0.0 ", "factor=0.5 ", "factor=nan:0x7fc00001 ")
    ]
    assert kernels["instance<short, 4>"]["specialised"] == ["divisor=9"]
    assert "s.x.cells=7 s.x.width=2.5" in kernels["members"]["specialised"][0]
    assert [name for name, each in kernels.items() if not each["specialised"]] == ["named"]
    assert "it reads __func__" in kernels["named"]["left_alone"]
    assert "instance<int, 3>: divisor=7" in baked.run("list", "app.kba").stdout


def test_the_loader_reports_the_bodies(baked):
    served = baked.resolve("recorded", baked.gpu.arch, archive="app.kba")
    assert {each["name"]: each["specialised"] for each in served["kernels"]}["unmangled"] == ["slot=8"]
    assert "unmangled: slot=8" in baked.start(KBAKE_VERBOSE="1").stderr


def test_the_bodies_share_one_shared_array(baked):
    assert kernels_of(baked)["divide"]["shared_bytes"] in (4096, 5120)  # from sm_90 on, 1 KiB is reserved


@only("soft", "nvidia")
@pytest.mark.parametrize("mode", ["standard", "deterministic"])
def test_recorded_and_other_values_give_the_right_results(baked, mode):
    for factor in (0x3F000000, NEGATIVE_ZERO, 0, NAN, OTHER_NAN):
        run(baked, 2, 7, factor, KBAKE_MODE=mode)
    for words in ((2, 8), (2, 7, NAN, 96), (2, 7, NAN, 1024), (2, 7, NAN, 64, 1)):
        run(baked, *words, KBAKE_MODE=mode)


def test_deterministic_mode_fixes_no_real(baked):
    assert kernels_of(baked, "deterministic")["divide"]["specialised"] == ["n=7 blockDim.x=64"]


@only("soft")
def test_recorded_values_execute_fewer_instructions_and_others_few_more(baked):
    def counts(*words):
        plain = run(baked, *words, KBAKE_PATH=str(baked.dir / "plain"))
        return list(zip(plain, run(baked, *words), strict=True))[-KERNELS - 1 : -1]  # the rest are copies

    for factor in (0x3F000000, NEGATIVE_ZERO, NAN):
        with_loops = counts(1, 7, factor)[:2]
        assert all(after < 0.6 * before for before, after in with_loops), with_loops
    others = counts(1, 8)
    assert all(after < before + 60 for before, after in others), others  # the first has four guards


@only("soft", "nvidia")
def test_a_miss_is_compiled_with_the_same_bodies(baked):
    result = baked.start(2, KBAKE_MODE="fast", KBAKE_VERBOSE="1")
    assert result.stdout == expected() and "source image" in result.stderr
    assert "unmangled: slot=8" in result.stderr


@only("nvidia")
def test_guards_hold_in_graphs_and_in_launches_from_the_device(program):
    program.compile("-rdc=true", "indirect.cu", "-o", "app", "-lcudadevrt")
    program.bake()
    program.start(KBAKE_RECORD="run.json")
    program.bake(recordings="run.json")
    assert kernels_of(program)["share"]["specialised"] == ["parts=4"]
    assert program.start().stdout == "30 30 24 30 20 error 0\n"


@only("soft")
def test_specialise_keeps_what_gains_in_the_example(program):
    """The interpreter's clock counts instructions here, so no result hangs on this machine's speed."""
    shutil.copy(ROOT / "kernels/ordinary/blur.cu", program.dir)
    program.compile("blur.cu", "-o", "app")
    program.bake()
    env = {**program.gpu.env, "SOFT_GPU_INSTRUCTIONS": "counts"}
    command = ["env", *(f"{name}={value}" for name, value in env.items()), "./app", 10, 2, 2]
    said = program.run("specialise", "kbake.json", "-o", "kept.json", "--repeat", 2, "--", *command).stdout
    assert "fixed in blur: how.side=10 how.radius=2 how.falloff=0.4 blockDim.x=128" in said
    before = float(program.start(10, 2, 2, **env).stdout.split()[0])
    program.bake(recordings="kept.json")
    assert float(program.start(10, 2, 2, **env).stdout.split()[0]) < before / 2
    assert "0 pixels wrong" in program.start(11, 1, 1).stdout
