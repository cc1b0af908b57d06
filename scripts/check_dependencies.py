"""Check that irdrone installs from wheels on each platform, and that no dependency's licence is GPL or AGPL.

Run it in an environment that has the `dev` extra. It asks the package index, and installs nothing there.
"""

import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import Distribution, distributions
from os import environ
from pathlib import Path

PYPROJECT = Path(__file__).parents[1] / "pyproject.toml"
# The `train` extra is left out where torch has no wheels (Intel Macs, Windows on Arm) or mat-io has none (Arm Linux).
PLATFORMS = {
    "x86_64-manylinux_2_28": ("serve", "train"),
    "aarch64-manylinux_2_28": ("serve",),
    "x86_64-apple-darwin": ("serve",),
    "aarch64-apple-darwin": ("serve", "train"),
    "x86_64-pc-windows-msvc": ("serve", "train"),
    "aarch64-pc-windows-msvc": ("serve",),
}
PYTHON, MACOS = "3.12", "14.0"
_COPYLEFT = re.compile(r"\bA?GPL(?!.*exception)|GNU (Affero )?General Public", re.IGNORECASE)


def uv(arguments: str, platform: str, *more: str | Path) -> str:
    options = f"--quiet --system-certs --only-binary :all: --python-version {PYTHON} --python-platform {platform}"
    command = [sys.executable, "-m", "uv", "pip", *arguments.split(), *options.split(), *more]
    done = subprocess.run(command, capture_output=True, text=True, env=environ | {"MACOSX_DEPLOYMENT_TARGET": MACOS})
    if done.returncode:
        sys.exit(f"{platform}: {done.stderr.strip()}")
    return done.stdout


def resolve(platform: str, pyproject: Path = PYPROJECT) -> list[str]:
    """The names of all that would be installed there."""
    extras = "".join(f" --extra {extra}" for extra in PLATFORMS[platform])
    pins = uv(f"compile --no-header --no-annotate{extras}", platform, pyproject)
    return [pin.partition("==")[0] for pin in pins.splitlines()]


def is_copyleft(package: Distribution) -> bool:
    """By what it declares. A long `License` is a text, which goes on to list the licences of bundled libraries."""
    fields = package.metadata
    declared = [fields.get("License-Expression") or fields.get("License", "").strip().partition("\n")[0]]
    declared += [line for line in fields.get_all("Classifier", []) if line.startswith("License ::")]
    return any(map(_COPYLEFT.search, declared))


def by_name(*folders: str) -> dict[str, Distribution]:
    return {re.sub(r"[-_.]+", "-", it.name).lower(): it for it in distributions(path=list(folders))}


def main() -> None:
    with ThreadPoolExecutor(len(PLATFORMS)) as pool:
        wanted = dict(zip(PLATFORMS, pool.map(resolve, PLATFORMS), strict=True))
    with tempfile.TemporaryDirectory() as folder:
        for platform, names in wanted.items():
            packages = by_name(folder, *sys.path)
            # torch's GPU libraries take gigabytes. They are under NVIDIA's own terms, and triton under MIT's.
            absent = [it for it in names if it not in packages and not it.startswith(("nvidia-", "cuda-", "triton"))]
            if absent:
                uv("install --no-deps", platform, "--target", folder, *absent)
        packages = by_name(folder, *sys.path)
        names = sorted(packages.keys() & set().union(*wanted.values()))
        if copyleft := [name for name in names if is_copyleft(packages[name])]:
            sys.exit(f"GPL or AGPL: {', '.join(copyleft)}")
    print(f"wheels resolve for {len(wanted)} platforms, and none of {len(names)} packages is GPL or AGPL")


if __name__ == "__main__":
    main()
