"""The build back end of the checkout's root: maturin, at work in the Python package's folder."""

import os

from maturin import build_editable, build_sdist, build_wheel, prepare_metadata_for_build_wheel

__all__ = ["build_editable", "build_sdist", "build_wheel", "prepare_metadata_for_build_wheel"]

os.chdir("clients/python")
