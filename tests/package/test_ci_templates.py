"""Runs the CI templates' shell steps, each job in a fresh folder, with this build's kbake."""

import json
import os
import re
import shutil

import pytest
import yaml
from outside import require, require_cuda_compiler, run
from support import KBAKE, ROOT, SCALE, Project, scale_manifest

TEMPLATES = ROOT / "packaging/ci"


class GitHub:
    def __init__(self):
        self.file = yaml.safe_load((TEMPLATES / "github-actions.yml").read_text())
        self.jobs, self.variables = self.file["jobs"], self.file["env"]
        self.shards = len(self.jobs["shard"]["strategy"]["matrix"]["shard"])

    def steps(self, job, shard, secret):
        values = {"matrix.shard": shard, "strategy.job-total": self.shards, "secrets.SIGNING_KEY": secret}
        for step in self.jobs[job]["steps"]:
            if "run" in step and step["name"] != "Install packages":
                own = {name: str(values[text.strip("${} ")]) for name, text in step.get("env", {}).items()}
                yield step["run"], own


class GitLab:
    def __init__(self):
        self.jobs = yaml.safe_load((TEMPLATES / "gitlab-ci.yml").read_text())
        self.variables = self.jobs["variables"]
        self.shards = self.jobs["shard"]["parallel"]

    def steps(self, job, shard, secret):
        own = {"CI_NODE_INDEX": str(shard), "CI_NODE_TOTAL": str(self.shards)}
        if self.jobs[job].get("environment") == "signing":
            own["SIGNING_KEY"] = secret
        yield "\n".join(self.jobs[job]["script"]), own


class Pipeline:
    def __init__(self, service, folder):
        self.service, self.folder, self.count = service, folder, 0
        self.project = Project(folder / "project")
        self.project.write("scale.cu", SCALE)
        self.project.write("kbake.json", scale_manifest(archs=["sm_80", "sm_90"], modes=["standard", "fast"]))
        shutil.copy(self.project.dir / "key.pub", self.project.dir / "release.pub")

    def job(self, name, inputs=(), shard=0, status=0, **variables):
        """Gives the job's folder, which starts with the sources and `inputs`, and its output."""
        self.count += 1
        folder = self.folder / f"job {self.count}"
        shutil.copytree(self.project.dir, folder, ignore=shutil.ignore_patterns("key.*"))
        for path in inputs:
            if path.is_dir():
                shutil.copytree(path, folder / path.name, dirs_exist_ok=True)
            else:
                shutil.copy(path, folder)
        base = {**self.service.variables, **variables, "PATH": f"{KBAKE.parent}:{os.environ['PATH']}"}
        steps = list(self.service.steps(name, shard, (self.project.dir / "key.key").read_text()))
        output = ""
        for number, (script, own) in enumerate(steps, 1):
            expected = status if number == len(steps) else 0
            output += run(
                "bash", "-eo", "pipefail", "-c", script, cwd=folder, env=base | own, status=expected
            )
        return folder, output


@pytest.mark.parametrize("service", [GitHub, GitLab])
def test_pipeline_gives_the_archive_that_one_build_gives(tmp_path, service):
    require_cuda_compiler()
    pipeline = Pipeline(service(), tmp_path)
    jobs = [pipeline.job("shard", shard=index + 1)[0] for index in range(pipeline.service.shards)]
    shards = [job / "shards" for job in jobs]
    merged, _ = pipeline.job("merge", shards)
    signed, _ = pipeline.job("sign", [merged / "kernels.kba"])
    pipeline.project.build()
    assert (signed / "kernels.kba").read_bytes() == (pipeline.project.dir / "a.kba").read_bytes()

    for index, job in enumerate(jobs):
        _, output = pipeline.job("shard", [job / ".kbake-cache"], shard=index + 1)
        assert re.search(r"\b0 compiled", output)
    assert "sm_120" in pipeline.job("merge", shards, status=1, COVERAGE="--arch sm_120")[1]


@pytest.mark.parametrize("service", [GitHub, GitLab])
def test_only_the_signing_job_names_the_key_and_it_has_no_cache(service):
    jobs = {name: json.dumps(job) for name, job in service().jobs.items()}
    assert [name for name, text in jobs.items() if "SIGNING_KEY" in text] == ["sign"]
    assert "cache" not in jobs["sign"]


def test_workflow_passes_actionlint():
    require("actionlint")
    assert run("actionlint", TEMPLATES / "github-actions.yml") == ""


def test_no_merge_request_pipeline_holds_a_job_without_those_that_it_needs():
    """GitLab leaves a job with no rules out of such a pipeline."""
    jobs = GitLab().jobs
    assert [name for name, job in jobs.items() if "rules" in job] == ["sign"]
    first = jobs["sign"]["rules"][0]
    assert '$CI_PIPELINE_SOURCE == "merge_request_event"' in first["if"] and first["when"] == "never"
