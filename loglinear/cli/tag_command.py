"""`loglinear tag`."""

import argparse
from pathlib import Path
from typing import Any

from ..runtime.text_files import read_text, write_output
from .options import add_action, add_command, add_common_options, output_paths, spare_inputs, writable
lazy from ..io import load, save
lazy from ..text import ChainCRF, default_features, entity_scores, read_conll
lazy from ..text.conll import ConllFile, ConllSyntaxError
lazy from ..text.tag_schemes import find_invalid_span_tags

_EXAMPLES = """\
  loglinear tag train train.conll -o tagger.npz --gazetteer places.txt
  loglinear tag evaluate tagger.npz test.conll
  loglinear tag predict tagger.npz new.conll -o tagged.conll
  loglinear tag predict tagger.npz --text sentences.txt
"""


def add_to(commands: Any) -> None:
    summary = "Train a tagger of named entities on CoNLL columns, run it, or score it."
    actions = add_command(commands, "tag", summary, _EXAMPLES).add_subparsers(metavar="ACTION", required=True)

    train = _add_action(actions, "train", "Learn from tagged files.", _train)
    train.add_argument("files", nargs="+", metavar="FILE", help="a word and its tag on each line")
    train.add_argument(
        "--l1", type=float, default=0.0, metavar="X", help="makes the tagger smaller (default: 0)"
    )
    train.add_argument("--l2", type=float, default=0.1, metavar="X", help="default: 0.1")
    train.add_argument(
        "--gazetteer",
        action="append",
        default=[],
        metavar="FILE",
        help="a name on each line; may be repeated",
    )
    train.add_argument("--valid", metavar="FILE", help="held-out sentences to score")
    add_common_options(train, "a .npz file (default: tagger.npz, then tagger-2.npz, ...)")

    predict = _add_action(actions, "predict", "Add a column of tags to a file.", _predict)
    evaluate = _add_action(actions, "evaluate", "Score a tagger on a tagged file.", _evaluate)
    for action in predict, evaluate:
        action.add_argument("tagger", help="a file from `tag train`")
        action.add_argument("file", help="CoNLL columns")
        add_common_options(action, "a file to write (default: print)")
    predict.add_argument(
        "--text", action="store_true", help="each line is a sentence, with spaces between words"
    )
    for action in train, evaluate:
        action.add_argument(
            "--tag-column", type=int, metavar="N", help="default: the last, or UPOS in CoNLL-U"
        )


def _add_action(actions: Any, name: str, summary: str, run: Any) -> argparse.ArgumentParser:
    parser = add_action(actions, f"tag {name}", summary, _EXAMPLES, run)
    parser.add_argument(
        "--word-column",
        type=int,
        metavar="N",
        help="counted from 0 (default: the first, after any numbering)",
    )
    parser.add_argument("--encoding", default="utf-8-sig", help="default: UTF-8")
    return parser


def _train(options: argparse.Namespace) -> None:
    inputs = [*options.files, *options.gazetteer, options.valid]
    (path,) = spare_inputs(output_paths(options.output, "tagger", [".npz"]), inputs)
    sentences, tags = _read(options, *options.files)
    valid = options.valid and _read(
        options, options.valid, valid_spans=find_invalid_span_tags(tags) is not None
    )
    atlases = {f"in {name}": read_text(name, options.encoding).split("\n") for name in options.gazetteer}
    crf = ChainCRF(default_features() | atlases, options.l1, options.l2)
    crf.set_params(threads=options.threads, progress=options.progress).fit(sentences, tags)
    save(crf, path)
    print(f"{len(sentences):,} sentences, {sum(map(len, sentences)):,} words, {len(crf.classes_)} labels")
    print(f"{len(crf.history_) - 1:,} iterations{'' if crf.converged_ else ', not converged'}")
    print("The strongest features:")
    for label, feature, weight in crf.strongest_features(10):
        print(f"  {weight:6.2f}  {label}  {feature}")
    if valid:
        print(_scores(crf, *valid), end="")
    print("Wrote", path)


def _predict(options: argparse.Namespace) -> None:
    crf, path = _tagger_and_output(options)
    write_output(_predict_text(crf, options) if options.text else _predict_columns(crf, options), path)


def _predict_text(crf: ChainCRF, options: argparse.Namespace) -> str:
    lines = read_text(options.file, options.encoding).split("\n")
    sentences = [words for line in lines if (words := line.split())]
    rows = map(zip, sentences, crf.predict(sentences), strict=True)
    return "".join("".join(f"{word}\t{tag}\n" for word, tag in row) + "\n" for row in rows)


def _predict_columns(crf: ChainCRF, options: argparse.Namespace) -> str:
    try:
        file = ConllFile(options.file, options.encoding)
        is_single_line = sum(map(len, file.sentence_lines)) == 1
        if is_single_line and file.column_count > 2 and not file.is_numbered:
            file.raise_syntax_error(file.sentence_lines[0][0], "expected a word on each line")
    except ConllSyntaxError as error:
        raise ValueError(f"{error}; for a sentence on each line, add --text") from None
    predicted = crf.predict(file.get_words(options.word_column))
    return file.format_with_tags([list(map(str, row)) for row in predicted])


def _evaluate(options: argparse.Namespace) -> None:
    crf, path = _tagger_and_output(options)
    write_output(_scores(crf, *_read(options, options.file, valid_spans=crf.tagger_.spans_only)), path)


def _read(
    options: argparse.Namespace, *paths: str, valid_spans: bool = True
) -> tuple[list[list[str]], list[list[str]]]:
    layout = {name: getattr(options, name) for name in ("word_column", "tag_column", "encoding")}
    sentences, tags = zip(
        *(read_conll(path, valid_spans=valid_spans, **layout) for path in paths), strict=True
    )
    return [row for rows in sentences for row in rows], [row for rows in tags for row in rows]


def _tagger_and_output(options: argparse.Namespace) -> tuple[Any, Path | None]:
    path = options.output and writable(Path(options.output).expanduser())
    spare_inputs([path] if path else [], [options.tagger, options.file])
    if not isinstance(crf := load(options.tagger), ChainCRF):
        raise TypeError(f"{options.tagger} holds a {type(crf).__name__}, not a tagger")
    return crf.set_params(threads=options.threads), path


def _scores(crf: Any, sentences: list[list[str]], tags: list[list[str]]) -> str:
    if crf._is_scored_by_entities(tags):
        return f"{entity_scores(tags, crf.predict(sentences))}\n"
    return f"{100 * crf.score(sentences, tags):.2f}% of the tags are right\n"
