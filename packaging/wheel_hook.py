"""Builds Tenon with make, and puts the installed tree into the wheel beside the Python package."""

import os
import platform
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class InstalledTree(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self.work = tempfile.TemporaryDirectory()
        tree = Path(self.work.name)
        make = ["make", "-C", self.root, "wheel-tree"]
        subprocess.run(make, env=os.environ | {"WHEEL_TREE": str(tree)}, check=True)
        build_data["shared_scripts"] = {str(tree / "bin/tenon"): "tenon"}
        build_data["shared_data"] = {str(tree / name): name for name in ("include", "lib", "share")}
        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-linux_{platform.machine()}"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.work.cleanup()
