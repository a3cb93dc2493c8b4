"""Where the tests find the source, the build and their data."""

from pathlib import Path

import tegula

ROOT = Path(__file__).resolve().parents[2]
SHARED = (ROOT.parent / "shared").resolve()


def build_folder():
    """The build that the package under test came from, through PYTHONPATH=<build>/python."""
    return Path(tegula.__file__).absolute().parents[2]


def shared_files(*patterns):
    """Names under the shared folder, to parametrize a test that also takes the `shared` fixture.

    Without the data there is still one case, so that the fixture can skip or fail it.
    """
    return [str(path.relative_to(SHARED)) for pattern in patterns for path in sorted(SHARED.glob(pattern))] or ["none"]
