"""Which image serves which device, and what happens when none does."""

import pytest
from installed import need
from support import SCALE, Project, scale_manifest

pytestmark = pytest.mark.usefixtures("nvrtc")


@pytest.fixture(scope="module")
def nvrtc():
    need("sm_80")


def served(project, device, *words):
    """The target of the prebuilt image that the device gets, or None."""
    return project.resolve("scale", device, "--no-compile", *words, status=None).get("arch")


@pytest.mark.parametrize(
    ("built", "expected"),
    [
        pytest.param(
            ["sm_80", "sm_86"],
            {"sm_80": "sm_80", "sm_86": "sm_86", "sm_89": "sm_86", "sm_75": None, "sm_90": None},
            id="a cubin runs on later minors of its major, the nearest first",
        ),
        pytest.param(["sm_86"], {"sm_80": None}, id="a cubin does not run on an earlier minor"),
        pytest.param(["sm_80"], {"sm_87": None}, id="Tegra takes no other cubin"),
        pytest.param(["sm_87"], {"sm_87": "sm_87", "sm_89": None}, id="a Tegra cubin runs nowhere else"),
        pytest.param(
            ["sm_90a", "sm_100a"],
            {"sm_90": "sm_90a", "sm_100": "sm_100a", "sm_103": None},
            id="an a target runs on its exact capability",
        ),
        pytest.param(
            ["sm_100f", "sm_120f"],
            {"sm_100": "sm_100f", "sm_103": "sm_100f", "sm_110": None, "sm_121": "sm_120f", "sm_122": None},
            id="an f target runs on its family",
        ),
        pytest.param(
            ["sm_100", "sm_100f", "sm_100a"],
            {"sm_100": "sm_100a", "sm_103": "sm_100f", "sm_100f": "sm_100f"},
            id="the most specific comes first",
        ),
        pytest.param(["sm_120"], {"sm_12": None, "sm_129": "sm_120"}, id="names are not matched as text"),
        pytest.param(
            ["gfx90a"],
            {"gfx90a:sramecc+:xnack-": "gfx90a", "gfx908": None, "gfx90c": None, "sm_90": None},
            id="an AMD feature left out means any",
        ),
        pytest.param(
            ["gfx90a:xnack+", "gfx906", "gfx906:sramecc+"],
            {
                "gfx90a:sramecc+:xnack+": "gfx90a:xnack+",
                "gfx90a:xnack-": None,
                "gfx90a": None,
                "gfx906:xnack-:sramecc+": "gfx906:sramecc+",
                "gfx906:sramecc-": "gfx906",
            },
            id="an AMD feature that is named must match",
        ),
        pytest.param(
            ["sm_90"],
            {"SM_90": "sm_90", "90": "sm_90", "9.0": "sm_90", "H100": "sm_90"},
            id="a target has several spellings",
        ),
    ],
)
def test_compatibility(project, built, expected):
    need(*built)
    project.build_scale(archs=built)
    assert {device: served(project, device) for device in expected} == expected


def test_a_compatible_image_does_not_replace_the_devices_own_bounds(project):
    project.build_scale(bounds={"default": {"scale": {"sm_86": 64, "default": 128}}})
    assert served(project, "sm_86") is None
    assert served(project, "sm_89") == "sm_80"
    assert project.resolve("scale", "sm_86")["kernels"][0]["max_threads"] == 64


def test_a_device_that_the_set_does_not_name_takes_the_images_bounds(project):
    project.build_scale(bounds={"default": {"scale": {"sm_80": 64}}})
    result = project.resolve("scale", "sm_86")
    assert (result["origin"], result["kernels"][0]["max_threads"]) == ("archive", 64)


@pytest.mark.parametrize("change", [("--mode", "fast"), ("--set", "factor=4"), ("--generic",)])
def test_no_other_variant_stands_in(project, change):
    project.build_scale()
    assert served(project, "sm_80", *change) is None


def test_a_gpu_newer_than_the_tables_gets_the_fallbacks(project):
    manifest = scale_manifest(archs=["sm_80", "sm_90"])
    manifest["modules"][0]["fallback"] = ["source", "ptx"]
    project.write("scale.cu", SCALE)
    project.build(manifest)
    result = project.resolve("scale", "sm_990")
    assert (result["origin"], result["arch"]) == ("ptx", "sm_90")
    assert any(step.startswith("source:") for step in result["steps"])
    assert project.resolve("scale", "sm_89", "--mode", "standard")["origin"] == "archive"
    assert project.resolve("scale", "sm_87", "--nvrtc", "none")["arch"] == "sm_80"


@pytest.mark.parametrize("arch", ["sm_90", "gfx90a"])
def test_a_miss_compiles_the_stored_sources_to_the_builders_bytes_and_then_comes_from_the_cache(
    project, arch
):
    need(arch)
    project.build_scale(archs=[arch])
    prebuilt, key = project.image("scale", arch), project.resolve("scale", arch)["key"]
    project.build_scale(archs=["sm_75"])
    (project.dir / "scale.cu").unlink()
    for origin in ("source", "cache"):
        result = project.resolve("scale", arch, "-o", "image.bin")
        assert (result["origin"], result["key"]) == (origin, key)
        assert (project.dir / "image.bin").read_bytes() == prebuilt


def test_a_hit_needs_no_compiler_and_the_final_error_gives_every_step(project):
    project.build_scale()
    none = {f"KBAKE_{tool}": "none" for tool in ("NVRTC", "NVCC", "NVJITLINK")}
    assert project.resolve("scale", "sm_80", env=none)["origin"] == "archive"
    failure = project.resolve("scale", "sm_90", env=none, status=1)
    assert failure["status"] == "KBAKE_ERROR_NO_VARIANT"
    assert [line.split(":")[0] for line in failure["error"].splitlines()[1:]] == [
        "archive",
        "cache",
        "source",
    ]
    assert "install" in failure["error"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("--mode", "standrad"), "did you mean 'standard'"),
        (("--bounds", "tuned"), "unknown bounds set 'tuned'"),
        (("--profile", "online"), "unknown profile 'online'"),
        (("--set", "facter=2"), "did you mean 'factor'"),
        (("--set", "factor=2.5"), "not a value of type int"),
        (("--set", "factor=2147483648"), "not a value of type int"),
        (("--kernel", "scal"), "did you mean 'scale'"),
    ],
)
def test_an_unknown_name_or_bad_value_is_an_error_and_no_miss(project, words, message):
    project.build_scale()
    assert message in project.resolve("scale", "sm_80", *words, status=1)["error"]


class TestSearchPath:
    @pytest.fixture(scope="class")
    @classmethod
    def family(cls, tmp_path_factory):
        project = Project(tmp_path_factory.mktemp("family"))
        project.write("scale.cu", SCALE)
        (project.dir / "gpus").mkdir()
        for arch, threads in (("sm_80", 64), ("sm_90", 96)):
            manifest = scale_manifest(archs=[arch], bounds={"default": {"scale": threads}})
            project.build(manifest, output=f"gpus/{arch}.kba")
        project.write("scale.cu", SCALE + "// an older release\n")
        project.build(scale_manifest(archs=["sm_75"]), output="old.kba")
        return project

    @pytest.mark.parametrize("path", ["gpus", "gpus/sm_80.kba:gpus/sm_90.kba"])
    def test_each_device_gets_its_own_archives_variant(self, family, path):
        for arch, threads in (("sm_80", 64), ("sm_90", 96)):
            result = family.resolve("scale", arch, archive=path)
            assert (result["origin"], result["kernels"][0]["max_threads"]) == ("archive", threads)

    def test_an_archive_of_other_sources_further_down_never_serves(self, family):
        assert family.resolve("scale", "sm_75", archive="gpus:old.kba")["origin"] == "source"

    def test_a_relative_name_is_found_through_kbake_path(self, family):
        result = family.resolve("scale", "sm_90", archive="sm_90.kba", env={"KBAKE_PATH": "nowhere:gpus"})
        assert result["origin"] == "archive"

    def test_one_untrusted_archive_fails_the_whole_path(self, family):
        family.run("keygen", "-o", "stranger")
        family.run("build", "kbake.json", "-o", "strange.kba", "--key", "stranger.key")
        failure = family.resolve("scale", "sm_80", archive="gpus:strange.kba", status=1)
        assert failure["status"] == "KBAKE_ERROR_UNTRUSTED"


class TestStaleness:
    def test_unchanged_sources_hit_and_edited_ones_are_compiled(self, project):
        project.build_scale()
        before = project.image("scale", "sm_80")
        assert project.resolve("scale", "sm_80", "--sources", ".")["origin"] == "archive"
        project.write("scale.cu", SCALE.replace("*=", "+="))
        result = project.resolve("scale", "sm_80", "--sources", ".", "-o", "image.bin")
        assert result["origin"] == "source"
        assert "built from other sources" in result["steps"][0]
        assert (project.dir / "image.bin").read_bytes() != before
        assert project.resolve("scale", "sm_80", "--sources", ".")["origin"] == "cache"

    def test_the_headers_digest_tells_an_outdated_archive(self, project):
        project.build_scale()
        digest = project.json("header", "kbake.json", "--trust", "key.pub", "-o", "app.h")["source_digest"]
        assert digest in (project.dir / "app.h").read_text()
        assert project.resolve("scale", "sm_80", "--source-digest", digest)["origin"] == "archive"
        project.write("scale.cu", SCALE + "// edited\n")
        words = ("--source-digest", project.json("header", "kbake.json")["source_digest"])
        assert project.resolve("scale", "sm_80", *words, status=1)["status"] == "KBAKE_ERROR_OUTDATED"
        assert project.resolve("scale", "sm_80", *words, "--sources", ".")["origin"] == "source"


def test_a_source_folder_does_not_hide_a_change_that_only_the_digest_sees(project):
    project.build_scale()
    manifest = scale_manifest()
    manifest["modules"][0]["defines"] = {"TILE": 8}
    project.write("new.json", manifest)
    words = ("--source-digest", project.json("header", "new.json")["source_digest"], "--sources", ".")
    assert "options or defines" in project.resolve("scale", "sm_80", *words, status=1)["error"]


def test_a_matching_digest_does_not_hide_an_edit_in_the_source_folder(project):
    project.build_scale()
    digest = project.json("header", "kbake.json")["source_digest"]
    project.write("scale.cu", SCALE + "// edited\n")
    assert (
        project.resolve("scale", "sm_80", "--source-digest", digest, "--sources", ".")["origin"] == "source"
    )


def test_resolve_does_not_overwrite_its_archive(project):
    project.build_scale()
    assert "will not overwrite" in project.resolve("scale", "sm_80", "-o", "a.kba", status=1)["error"]


def test_a_compiler_path_that_is_not_there_does_not_pass_the_job_to_another(project):
    project.write("scale.cu", SCALE)
    assert "/nope: it is not there" in project.build(scale_manifest(), "--nvrtc", "/nope", status=1)["error"]


def test_a_miss_that_cannot_be_built_does_not_stop_the_next_build(project):
    project.build_scale()
    project.resolve("scale", "sm_990", "--miss-log", "log", status=1)
    assert not (project.dir / "log").exists()
    for arch in ("sm_990", "gfx90a"):
        project.resolve("scale", arch, "--miss-log", "log", "--no-compile", status=1)
    result = project.build(None, "--misses", "log", "--hiprtc", "none", "--hipcc", "none")
    assert sorted(warning[:5] for warning in result["warnings"]) == ["log:1", "log:2"]


def test_a_miss_log_makes_tomorrows_archive_serve_what_was_compiled_today(project):
    project.build_scale()
    project.write("b.h", "#define KBAKE_LB_scale 32, 4\n")
    misses = [("sm_90",), ("sm_80", "--set", "factor=9"), ("sm_80", "--bounds-file", "b.h", "--mode", "fast")]
    for miss in [*misses, *misses, ("sm_80",)]:
        project.resolve("scale", *miss, "--miss-log", "misses.log")
    with (project.dir / "misses.log").open("a") as log:
        log.write('{"module": "sca')
    result = project.build(None, "--misses", "misses.log")
    assert result["variants"] == 4
    assert "misses.log:7" in result["warnings"][0]
    assert {project.resolve("scale", *miss, "--no-cache")["origin"] for miss in misses} == {"archive"}
