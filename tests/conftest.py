"""Fixtures for every suite."""

import os
import subprocess

import pytest
from support import Project

SKIPPED = 77
NO_GPU = "no NVIDIA GPU"
KEPT_VARIABLES = ("KBAKE_TOOLKITS", "KBAKE_DEPS", "KBAKE_TEST_")


@pytest.fixture(scope="session", autouse=True)
def private_environment(tmp_path_factory):
    """No test sees the user's KBAKE_* settings or cache."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith("KBAKE_") and not name.startswith(KEPT_VARIABLES):
                patch.delenv(name)
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("KBAKE_BUILD_CACHE", "none")
        patch.delenv("MAKEFLAGS", raising=False)
        yield


@pytest.fixture
def project(tmp_path):
    """An empty project with a key."""
    return Project(tmp_path)


@pytest.fixture(scope="session")
def gpu_target():
    """The first NVIDIA GPU's, asked in another process so that this one can still fork."""
    query = ["nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader"]
    try:
        answer = subprocess.run(query, capture_output=True, text=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError):
        pytest.skip(NO_GPU)
    return "sm_" + answer.split()[0].replace(".", "")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """Where everything is installed, only the lack of a GPU may skip a test."""
    report = yield
    if os.environ.get("KBAKE_TEST_STRICT") and report.skipped and NO_GPU not in str(report.longrepr):
        report.outcome = "failed"
        report.longrepr = f"KBAKE_TEST_STRICT forbids this skip: {report.longrepr}"
    return report


def pytest_sessionfinish(session, exitstatus):
    """CTest shows a suite in which every test was skipped as skipped, not as passed."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("KBAKE_TEST_CTEST") and exitstatus == 0 and not reporter.stats.get("passed"):
        session.exitstatus = SKIPPED
