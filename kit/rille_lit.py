"""For a lit.cfg: rille_lit.configure(config)."""
import json
import os
import shlex
import shutil
import subprocess


def configure(config, command=("rille",)):
    """Adds %rille, and features for what the gate says to that command."""
    for name, value in os.environ.items():
        if name.startswith(("RILLE_", "CUDA_")):
            config.environment.setdefault(name, value)
    report = subprocess.run(
        [*command, "info", "--json"], env=config.environment, stdout=subprocess.PIPE, check=False
    )
    if not report.stdout:
        report.check_returncode()
    info = json.loads(report.stdout)
    features = {
        "rille-" + info["device"]: True,
        "rille-ptx": info["build"]["cuda"] and info["runtime"]["cuda"],
        "rille-" + info["gpu"].get("target", ""): info["gpu"]["enabled"],
        "ptxas": shutil.which("ptxas", path=config.environment.get("PATH")),
    }
    config.available_features.update(name for name, holds in features.items() if holds)
    config.substitutions.append(("%rille", shlex.join(command)))
