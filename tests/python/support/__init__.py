"""What several tests share."""

import os

import tegula

# The tests of whole models run on another device with, for example, TEGULA_TEST_DEVICE=opencl.
DEVICE = os.environ.get("TEGULA_TEST_DEVICE", "cpu")
OPENCL = "opencl" if DEVICE == "cpu" else DEVICE


def load(model, **options):
    """A model on the device under test."""
    return tegula.Model(model, **{"device": DEVICE, "threads": 1, **options})
