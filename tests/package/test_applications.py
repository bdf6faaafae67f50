"""The example application, built against kbake's packages and against a git URL."""

import shutil

from outside import Application, make_packages, publish, require, run
from support import ROOT

COMPILERS = ("nvrtc", "nvJitLink", "hiprtc", "comgr")


def check_moved_tree(tree):
    """It serves each family from its own archive, in one process that loads no compiler."""
    traces = tree.with_name("traces")
    for device, image in (("sm_90", "sm_90"), ("sm_89", "sm_86")):
        traces.mkdir()
        tracing = {"LD_DEBUG": "libs", "LD_DEBUG_OUTPUT": str(traces / "process")}
        output = run(tree / "bin/squares", device, cwd="/", env=tracing)
        assert f"{image} from archive, 128 threads" in output
        assert f"opened {tree}/share/kbake/squares-kernels/hopper.kba" in output
        (trace,) = (path.read_text() for path in traces.iterdir())
        assert f"calling init: {tree}/bin/../lib" in trace
        assert not [name for name in COMPILERS if name in trace]
        shutil.rmtree(traces)


def test_application_builds_against_the_debs_and_runs_when_moved(tmp_path):
    require("dpkg", "dpkg-shlibdeps", "file")
    root = tmp_path / "root"
    for package in make_packages("DEB", tmp_path / "packages"):
        run("dpkg", "-x", package, root)
    source = shutil.copytree(root / "usr/share/kbake/examples/application", tmp_path / "my app")
    application = Application(source, f"-DCMAKE_PREFIX_PATH={root}/usr")
    application.build()
    assert "sm_90 from archive" in run(application.binary / "squares", "sm_90", cwd="/")

    run("cpack", "-G", "DEB", "-B", tmp_path / "own", cwd=application.binary)
    (hopper,) = (tmp_path / "own").glob("*hopper*.deb")
    archives = [line.split("/")[-1] for line in run("dpkg", "-c", hopper).splitlines() if ".kba" in line]
    assert archives == ["hopper.kba"]
    assert "squares-program" in run("dpkg", "-f", hopper, "Depends")

    tree = application.install_and_move(tmp_path / "somewhere else")
    shutil.rmtree(root)
    check_moved_tree(tree)

    (tree / "share/kbake/squares-kernels/hopper.kba").unlink()
    assert "sm_80 from archive" in run(tree / "bin/squares", "sm_80")
    assert "sm_80, sm_86" in run(tree / "bin/squares", "sm_90", env={"KBAKE_NO_COMPILE": "1"}, status=1)


def test_application_builds_against_a_git_url_and_runs_when_moved(tmp_path):
    url = publish(tmp_path / "repository")
    source = shutil.copytree(ROOT / "packaging/example", tmp_path / "my app")
    application = Application(source, f"-DSQUARES_KBAKE_URL={url}")
    application.build()
    tree = application.install_and_move(tmp_path / "somewhere else")
    check_moved_tree(tree)
    assert [path.name for path in (tree / "bin").iterdir()] == ["squares"]
    assert not (tree / "include").exists()
