"""`auto` on the UAI competition's models against the published answers, and against pyAgrum's time.

Times are for the marginals on one thread, from the file. The second table allows the tree only 1 MB.
"""

import argparse
import multiprocessing
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

import loglinear as ll

from .harness import one_core, seconds
from .needs import require
from .report import header, row

PEER_MEMORY = 8 * 2**30
PEER_SECONDS = 60


def published(path: Path, task: str) -> np.ndarray | None:
    answer = Path(f"{path}.{task}")
    return np.array(answer.read_text().split()[1:], float) if answer.exists() else None


def read(path: Path) -> ll.Model:
    return ll.io.read_uai(path, evidence if (evidence := Path(f"{path}.evid")).exists() else None)


def pyagrum_seconds(path: Path, evidence: dict[int, int]) -> float:
    import pyagrum

    resource.setrlimit(resource.RLIMIT_AS, (PEER_MEMORY, PEER_MEMORY))
    resource.setrlimit(resource.RLIMIT_CPU, (PEER_SECONDS, PEER_SECONDS))
    pyagrum.setNumberOfThreads(1)
    times: list[float] = []
    while len(times) < 3 and sum(times) < 5:
        start = time.perf_counter()
        network = pyagrum.loadMRF(str(path))
        solver = pyagrum.ShaferShenoyMRFInference(network)
        solver.setEvidence(evidence)
        solver.makeInference()
        for variable in network.nodes():
            solver.posterior(variable)
        times.append(time.perf_counter() - start)
    return min(times)


def peer_seconds(path: Path) -> float | None:
    """In a process of its own, since it may run out of memory or time."""
    with suppress(Exception), ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(pyagrum_seconds, path, read(path).evidence).result()
    return None


def accuracy(path: Path, **options: float) -> list[str]:
    model, options = read(path), options | {"seed": 0, "progress": False}
    total, cells = ll.log_partition(model, **options), ["", ""]
    error = "" if total.exact else f" ± {total.error / np.log(10):.1g}{'' if total.converged else '*'}"
    if (truth := published(path, "MAR")) is not None:
        found = ll.marginals(model, **options)
        ours = np.concatenate([np.r_[len(found[variable]), found[variable]] for variable in model.domain])
        cells[0] = f"{np.abs(ours - truth[1:]).max():.1g}{'' if found.converged else '*'}"
        cells[0] += "" if found.exact else f", {found.method}"
    best = ll.minimize(model, **options)
    stored = published(path, "MAP")
    cells[1] = f"{best.energy:.3f}" + ("" if stored is None else f" ({model.energy(stored[1:]):.3f})")
    cells[1] += ", proved" if best.optimal else ""
    value = f"{total.value / np.log(10):.6g}{error}" + ("" if total.exact else f", {total.method}")
    return [path.name.split(".")[0], f"{published(path, 'PR')[0]:.6g}", value, *cells]


def marginals_of(path: Path) -> object:
    return ll.marginals(read(path), threads=1, seed=0, progress=False)


def run(options: argparse.Namespace) -> None:
    require("pyagrum", data=options)
    paths = [
        path for path in sorted((options.data / "uai").glob("*.uai")) if published(path, "PR") is not None
    ]
    columns = "model", "published log10 Z", "ours", "largest error in a marginal", "least energy (stored)"
    header(*columns, "seconds", "pyAgrum", "ratio")
    for path in paths:
        with one_core():
            mine, peer = seconds(partial(marginals_of, path), 1), peer_seconds(path)
        row(*accuracy(path), mine, peer or "failed", f"{peer / mine:.1f}x" if peer else "")
    header(*columns)
    for path in paths:
        if not ll.log_partition(read(path), max_memory=1e6, sweeps=1).exact:
            row(*accuracy(path, max_memory=1e6))
