"""`ChainCRF` against python-crfsuite on one thread. Training counts from the lists of dicts."""

import argparse
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from loglinear.text import ChainCRF, entity_scores, read_conll

from .harness import one_core, seconds, timed
from .needs import require
from .peers_python import run_in_worker
from .report import header, row
from .worker_peers import measure_crfsuite

REPEATS = 7


def tutorial_features(words: list[str]) -> list[dict[str, Any]]:
    """The set in sklearn-crfsuite's tutorial, but for parts of speech, which the data lacks."""
    rows = [
        {"bias": 1.0, "word": word.lower(), "end3": word[-3:], "end2": word[-2:], "digits": word.isdigit()}
        | {"upper": word.isupper(), "title": word.istitle()}
        for word in words
    ]
    for side, others in ("before", [None, *rows]), ("after", [*rows[1:], None]):
        for own, other in zip(rows, others, strict=False):
            own |= (
                {f"{side} {key}": other[key] for key in ("word", "upper", "title")} if other else {side: True}
            )
    return rows


def corpora(folder: Path, folds: Iterable[int] = (4,)) -> Iterator[tuple[str, Any, Any]]:
    whole = read_conll(folder / "wikigold.conll.txt")
    for fold in folds:
        start, end = (len(whole[0]) * each // 5 for each in (fold, fold + 1))
        train, test = [rows[:start] + rows[end:] for rows in whole], [rows[start:end] for rows in whole]
        yield f"WikiGold, fifth {fold + 1}", train, test
    yield "WNUT-17", read_conll(folder / "wnut17train.conll"), read_conll(folder / "emerging.dev.conll")


def compare(name: str, train: Any, test: Any, l1: float, l2: float) -> None:
    words, new = (list(map(tutorial_features, sentences)) for sentences in (train[0], test[0]))
    crf, taken = timed(lambda: ChainCRF(l1=l1, l2=l2, valid_spans=False, threads=1).fit(words, train[1]))
    peer = run_in_worker(measure_crfsuite, words, train[1], new, l1, l2, REPEATS)
    together = seconds(partial(crf.predict, new), REPEATS)
    singly = seconds(lambda: [crf.predict([sentence]) for sentence in new], REPEATS)
    row(
        f"{name}, l1 = {l1}, l2 = {l2}",
        f"{crf.history_[-1]:.2f}, {peer.loss:.2f}",
        f"{taken:.2f}, {peer.training_seconds:.2f}",
        f"{peer.training_seconds / taken:.1f}x",
        ", ".join(f"{100 * entity_scores(test[1], tags).f1:.1f}" for tags in (crf.predict(new), peer.tags)),
        f"{peer.tagging_seconds / together:.1f}x, {peer.tagging_seconds / singly:.1f}x",
    )


def run(options: argparse.Namespace) -> None:
    require("pycrfsuite", data=options)
    ChainCRF().fit([["a", "b"]], [["B-X", "O"]]).predict([["a"]])
    header("ours, crfsuite", "objective", "seconds", "ratio", "F1", "tagging: all at once, one by one")
    with one_core():
        for name, train, test in corpora(options.data / "ner"):
            for l1, l2 in (0, 1), (0.1, 0.1), (1, 0.001):
                compare(name, train, test, l1, l2)
    header(
        "F1", "defaults", "crfsuite as in its tutorial", "seconds: one thread, all", "words tagged per second"
    )
    for name, train, test in corpora(options.data / "ner", folds=range(5)):
        (crf, one), (_, every) = (timed(partial(ChainCRF(threads=n).fit, *train)) for n in (1, None))
        train_features = list(map(tutorial_features, train[0]))
        test_features = list(map(tutorial_features, test[0]))
        peer = run_in_worker(measure_crfsuite, train_features, train[1], test_features, 0.1, 0.1, 1)
        theirs = entity_scores(test[1], peer.tags).f1
        rate = sum(map(len, test[0])) / seconds(partial(crf.predict, test[0]))
        row(
            name,
            f"{100 * crf.score(*test):.1f}",
            f"{100 * theirs:.1f}",
            f"{one:.1f}, {every:.1f}",
            f"{round(rate, -3):,.0f}",
        )
