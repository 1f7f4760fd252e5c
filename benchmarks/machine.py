"""The hardware and software on which the other suites run."""

import argparse
import platform
from pathlib import Path

import llvmlite.binding

from loglinear.kernels.compiling import has_wide_vectors
from loglinear.runtime.threads import usable_cores

from .needs import PEERS, describe_unusable_peer, inspect_worker_environment, is_worker_peer
from .report import header, row
from .worker_peers import Environment, inspect_environment


def processor() -> str:
    listing = Path("/proc/cpuinfo")
    names = (
        [line for line in listing.read_text().splitlines() if "model name" in line]
        if listing.exists()
        else []
    )
    return names[0].partition(": ")[2] if names else platform.processor()


def format_software(environment: Environment) -> str:
    versions = [f"{package} {version}" for package, version in environment.versions.items()]
    return ", ".join([f"Python {environment.python_version}", *versions])


def run(options: argparse.Namespace) -> None:
    header("part", "was")
    vectors = "with" if has_wide_vectors() else "without"
    row(
        "processor",
        f"{processor()} ({llvmlite.binding.get_host_cpu_name()}), {usable_cores()} cores, {vectors} AVX-512",
    )
    row("software", format_software(inspect_environment(["loglinear", "numba", "numpy", "scipy"])))
    peers = inspect_environment([package for package in PEERS.values() if not is_worker_peer(package)])
    row("peers", format_software(peers))
    row("peers under `--peers-python`", format_software(inspect_worker_environment()))
    if reasons := list(filter(None, map(describe_unusable_peer, PEERS))):
        row("unusable peers", "; ".join(reasons))
