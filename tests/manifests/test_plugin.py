"""The kubectl plugin's archives and krew manifest, as the release workflow makes them."""

import hashlib
import tarfile
from pathlib import Path

import pytest
import yaml
from render import PROJECT, Refused, run

REPOSITORY = "https://example.com/team/leasehold"


def package(folder: Path, platforms: list[str]) -> Path:
    for platform in platforms:
        (folder / platform).mkdir()
        (folder / platform / "leasehold").write_text(f"built for {platform}")
    out = folder / "out"
    run(str(PROJECT / "scripts/package-plugin"), "1.2.3", REPOSITORY, str(folder), str(out))
    return out


def built_platforms() -> list[str]:
    workflow = yaml.safe_load((PROJECT / ".github/workflows/release.yaml").read_text())
    return [it["platform"] for it in workflow["jobs"]["plugin"]["strategy"]["matrix"]["include"]]


def test_the_manifest_has_the_archive_of_each_platform_that_is_built(tmp_path: Path) -> None:
    out = package(tmp_path, built_platforms())
    text = (out / "leasehold.yaml").read_text()
    assert "@" not in text
    spec = yaml.safe_load(text)["spec"]
    assert spec["version"] == "v1.2.3"
    offered = {
        "{os}-{arch}".format(**it["selector"]["matchLabels"]): it for it in spec["platforms"]
    }
    assert list(offered) == built_platforms()
    for platform, offer in offered.items():
        path = out / offer["uri"].removeprefix(f"{REPOSITORY}/releases/download/v1.2.3/")
        assert hashlib.sha256(path.read_bytes()).hexdigest() == offer["sha256"]
        with tarfile.open(path) as archive:
            assert archive.getnames() == [offer["bin"], "LICENSE"]
            assert archive.getmember(offer["bin"]).mode == 0o755
            binary = archive.extractfile(offer["bin"])
            assert binary is not None
            assert binary.read().decode() == f"built for {platform}"


def test_a_missing_binary_leaves_no_manifest(tmp_path: Path) -> None:
    *present, missing = built_platforms()
    with pytest.raises(Refused, match=missing):
        package(tmp_path, present)
    assert not (tmp_path / "out/leasehold.yaml").exists()
