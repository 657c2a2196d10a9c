"""A recording of the tools is stale for a pass when anything that the pass is built from has changed."""

import hashlib

import pytest

from kernellab.profiling.recorded import PROFILES

FILES = {
    "given.cu": "// given\n",
    "_part.py": 'GIVEN = (Path(__file__).parent / "given.cu").read_text()\n# %%\nPART = 1\n',
    "0_first.py": 'earlier_pass(__file__, "_part.py")\n# %%\nA = Path(__file__).with_suffix(".cu").read_text()\n',
    "0_first.cu": "// first\n",
    "1_second.py": 'earlier_pass(__file__, "0_first.py")\n# %%\nB = 2\n',
    "2_alone.py": "import math\n# %%\nC = 3\n",
}


@pytest.fixture
def folder(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    return tmp_path


@pytest.mark.parametrize("changed", FILES)
def test_a_comment_changes_the_hash_of_just_the_passes_that_are_built_from_its_file(folder, changed):
    passes = ("1_second.py", "2_alone.py")
    before = {name: PROFILES.digest(folder / name) for name in passes}
    (folder / changed).write_text(FILES[changed] + ("// more\n" if changed.endswith(".cu") else "# more\n"))
    stale = [name for name in passes if PROFILES.digest(folder / name) != before[name]]
    assert stale == ["2_alone.py" if changed == "2_alone.py" else "1_second.py"]


def test_a_pass_with_no_parts_has_the_hash_of_its_cell(folder):
    assert PROFILES.digest(folder / "2_alone.py") == hashlib.sha256(b"C = 3\n").hexdigest()
