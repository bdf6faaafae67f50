"""The example manifests and applications."""

import json

from support import BUILD, ROOT


def example(name):
    """An example's manifest, with paths that hold from any folder."""
    manifest = json.loads((ROOT / "manifests" / f"{name}.json").read_text())
    for module in manifest["modules"]:
        module["sources"] = [str(ROOT / "manifests" / path) for path in module["sources"]]
    for label, value in manifest.get("bounds", {}).items():
        manifest["bounds"][label] = str(ROOT / "manifests" / value) if isinstance(value, str) else value
    return manifest


def run(project, name, archive, *words, env=None, **variables):
    env = (env or {}) | {f"KBAKE_{key.upper()}": str(value) for key, value in variables.items()}
    result = project.json(archive, "key.pub", *words, program=BUILD / "bin" / f"kbake-{name}", env=env)
    assert result["ok"]
    return result["modules"]
