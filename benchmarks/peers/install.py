"""Gives each peer an environment of its own, under benchmarks/out/peers."""

import subprocess
import sys
from pathlib import Path

FOLDER = Path(__file__).resolve().parents[1] / "out" / "peers"
# Each string is one pip command.
PEERS = {
    # TAPS asks for the GPU build of onnxruntime, so its requirements are named here.
    "taps": ("torch==2.13.0 monai nibabel onnxruntime scipy", "--no-deps lavlab-taps==1.1.2"),
    # Without OpenCV, menpo warps its images more slowly.
    "menpofit": ("menpofit==0.7.1 numpy==1.26.4 scipy==1.13.1 opencv-python-headless<4.12",),
    "pyradiomics": ("numpy<2 setuptools<80 wheel versioneer", "--no-build-isolation pyradiomics==3.0.1"),
}

for name in sys.argv[1:] or PEERS:
    environment = FOLDER / name
    if not (environment / "installed").exists():
        print(f"Installing {name}", flush=True)
        subprocess.run([sys.executable, "-m", "venv", environment], check=True)
        pip = [
            environment / "bin" / "python",
            "-m",
            "pip",
            "install",
            "--quiet",
            "--disable-pip-version-check",
        ]
        if all(subprocess.run([*pip, *command.split()]).returncode == 0 for command in PEERS[name]):
            (environment / "installed").touch()
        else:
            print(f"{name} could not be installed, and will be reported as absent.")
