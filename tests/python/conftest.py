"""Fixtures for all Python tests."""

import os
import subprocess
from pathlib import Path

import pytest
from hypothesis import settings

from places import SHARED, build_folder

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared() -> Path:
    """The folder of real models, photos and conformance vectors."""
    if not SHARED.is_dir():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"there is no test data in {SHARED}")
    return SHARED


@pytest.fixture(scope="session")
def tool() -> Path:
    """The built command-line tool."""
    return build_folder() / "tegula"


@pytest.fixture(scope="session")
def cli(tool):
    """Runs the tool and returns the finished process, after checking its exit status."""

    def run(*arguments, status=0, **options):
        command = [tool, *map(str, arguments)]
        process = subprocess.run(command, capture_output=True, text=True, check=False, timeout=300, **options)
        assert process.returncode == status, process.stdout + process.stderr
        return process

    return run


@pytest.fixture
def without_a_cache(monkeypatch):
    """PoCL compiles everything a second time when it is asked for a binary."""
    monkeypatch.setenv("TEGULA_CACHE", "")
