import tarfile
from pathlib import Path

import pytest


@pytest.fixture
def release(tmp_path):
    """What users of the release have stored. make_release.py says what each thing is."""
    folder = tmp_path / "my work"
    with tarfile.open(Path(__file__).with_name("release.tar.xz")) as archive:
        for member in archive:
            (folder / member.name).parent.mkdir(parents=True, exist_ok=True)
            (folder / member.name).write_bytes(archive.extractfile(member).read())
    return folder
