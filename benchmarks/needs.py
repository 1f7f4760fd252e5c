"""What a suite needs besides loglinear: peers, and public data."""

import argparse
import configparser
from functools import cache
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from .peers_python import get_interpreter, run_in_worker
from .worker_peers import Environment, inspect_environment

PEERS = {  # By the name of its module, that of its package.
    "bkgco": "bkgco",
    "cv2": "opencv-python-headless",
    "distributed": "distributed",
    "dwave": "dwave-samplers",
    "maxflow": "PyMaxflow",
    "mcising": "mcising",
    "peapods": "peapods",
    "pgmax": "pgmax",
    "pyagrum": "pyAgrum",
    "pycrfsuite": "python-crfsuite",
    "skimage": "scikit-image",
    "sklearn": "scikit-learn",
    "thrml": "thrml",
    "torch": "torch",
}

WORKER_REQUIREMENTS = Path(__file__).with_name("requirements-peers.txt")
_SETUP_CONFIG = Path(__file__).parents[1] / "setup.cfg"


class Skipped(Exception):
    """The rest of a suite cannot run."""


def require(*modules: str, data: argparse.Namespace | None = None) -> None:
    """`data` is the options, if the suite reads their folder."""
    reasons = list(filter(None, map(describe_unusable_peer, modules)))
    if data is not None and data.data is None:
        reasons.append("--data is not given")
    if reasons:
        raise Skipped("; ".join(reasons))


def describe_unusable_peer(module: str) -> str | None:
    """Why the peer with this module must not be timed: it is missing, or older than required."""
    if module not in PEERS:
        return None
    package = PEERS[module]
    if is_worker_peer(package):
        version = inspect_worker_environment().versions.get(package)
        location = " under --peers-python"
    else:
        version = inspect_environment([package]).versions.get(package)
        location = ""
    if version is None:
        return f"{package} is not installed{location}"
    requirement = (_read_worker_requirements() | _read_extra_requirements()).get(canonicalize_name(package))
    if requirement is not None and not requirement.specifier.contains(version, prereleases=True):
        return f"{package} {version} is installed{location}, but {requirement} is required"
    return None


def is_worker_peer(package: str) -> bool:
    """Whether `package` runs under `--peers-python`."""
    return canonicalize_name(package) in _read_worker_requirements()


def inspect_worker_environment() -> Environment:
    """The versions under `--peers-python`."""
    return _inspect_interpreter(get_interpreter())


@cache
def _inspect_interpreter(interpreter: str) -> Environment:
    """`interpreter` is the key of the cache."""
    return run_in_worker(inspect_environment, ["numpy", *filter(is_worker_peer, PEERS.values())])


def _read_worker_requirements() -> dict[str, Requirement]:
    return _parse_requirements(WORKER_REQUIREMENTS.read_text("utf-8"))


def _read_extra_requirements() -> dict[str, Requirement]:
    config = configparser.ConfigParser()
    config.read(_SETUP_CONFIG, "utf-8")
    return _parse_requirements(config["options.extras_require"]["benchmarks"])


def _parse_requirements(text: str) -> dict[str, Requirement]:
    requirements = [Requirement(line) for line in text.splitlines() if line and not line.startswith("#")]
    return {canonicalize_name(requirement.name): requirement for requirement in requirements}
