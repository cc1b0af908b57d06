import runpy
from importlib.metadata import PathDistribution
from pathlib import Path

import pytest

SCRIPT = runpy.run_path(str(Path(__file__).parents[2] / "scripts" / "check_dependencies.py"))


@pytest.mark.parametrize(
    ("declared", "copyleft"),
    [
        ("License-Expression: AGPL-3.0-only", True),
        ("License-Expression: MIT AND GPL-2.0-or-later", True),
        ("License: GPLv3", True),
        ("Classifier: License :: OSI Approved :: GNU Affero General Public License v3", True),
        ("License-Expression: LGPL-2.1-only", False),
        ("License-Expression: GPL-3.0-or-later WITH GCC-exception-3.1", False),
        ("Classifier: License :: OSI Approved :: GNU Lesser General Public License v3 (LGPLv3)", False),
        ("License: BSD\n  It bundles libgfortran, under the GNU General Public License", False),
    ],
)
def test_licences(tmp_path, declared, copyleft):
    (tmp_path / "METADATA").write_text(f"Name: package\n{declared}\n")
    assert SCRIPT["is_copyleft"](PathDistribution(tmp_path)) == copyleft


def test_a_requirement_without_a_wheel_fails_by_platform(tmp_path, monkeypatch):
    monkeypatch.setenv("UV_OFFLINE", "1")
    project = 'name = "a"\nversion = "1"\ndependencies = ["numpy<0.1"]\noptional-dependencies = {serve = []}'
    (path := tmp_path / "pyproject.toml").write_text(f"[project]\n{project}")
    with pytest.raises(SystemExit, match=r"(?s)x86_64-apple-darwin: .*numpy"):
        SCRIPT["resolve"]("x86_64-apple-darwin", path)
