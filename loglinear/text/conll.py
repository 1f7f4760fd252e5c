"""CoNLL files: a word on each line, columns between tabs or spaces, and empty lines between sentences."""

import os
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from itertools import chain, filterfalse, pairwise
from typing import NoReturn

from ..runtime.checks import brief
from ..runtime.text_files import read_text
from .conll_lines import (
    DOCUMENT_START,
    PREDICTION_COLUMN_NAME,
    LineFormat,
    is_header,
    is_supplementary,
    parse_id,
    split_rows,
)
from .tag_schemes import find_invalid_span_tags
from .tags import convert_to_bio

_EMPTY_FIELD = "_"
_MIN_ID_FRACTION = 0.75
_MIN_NAME_REPEATS = 3  # Fewer repetitions may be words, as in "ha ha".
_ID_SAMPLE_SIZE = 200  # Sentences from which to infer whether a column holds numbering.
# CoNLL-X has the same layout as CoNLL-U.
_CONLLU_COLUMN_COUNT = 10
_CONLLU_TAG_COLUMNS = (3, 4)  # UPOS, then XPOS
_CONLLU_HEAD_COLUMN = 6


def read_conll(
    path: str | os.PathLike[str],
    *,
    word_column: int | None = None,
    tag_column: int | None = None,
    encoding: str = "utf-8-sig",
    valid_spans: bool = True,
) -> tuple[list[list[str]], list[list[str]]]:
    """Return `sentences, tags`, each with a list of strings per sentence.

    Comments, a header, `-DOCSTART-` lines, and CoNLL-U's multiword ranges and empty nodes are skipped.
    For the formats, see Tjong Kim Sang and De Meulder (2003), and Buchholz and Marsi (2006).

    Args:
        path: The file. With the suffix .gz, .bz2 or .xz, it is decompressed.
        word_column: Counted from 0. By default the first column that does not identify tokens or sentences.
        tag_column: By default the last column, or the part of speech in CoNLL-U and CoNLL-X.
        valid_spans: If the tags mark spans, validate them and convert them to BIO.

    >>> import pathlib, tempfile
    >>> path = pathlib.Path(tempfile.mkdtemp(), "example.conll")
    >>> _ = path.write_text("1 Ada S-PER\\n2 sings O\\n")
    >>> read_conll(path)
    ([['Ada', 'sings']], [['B-PER', 'O']])
    """
    file = ConllFile(path, encoding)
    sentences = file.get_words(word_column)
    tags = file.get_tags(tag_column, word_column)
    if valid_spans and file.validate_span_tags(tags):
        return sentences, convert_to_bio(tags)
    return sentences, tags


class ConllSyntaxError(ValueError):
    """A line does not have the layout of the rest of its file."""


class ConllFile:
    """The lines of a CoNLL file, grouped into sentences."""

    def __init__(self, path: str | os.PathLike[str], encoding: str) -> None:
        self._path = os.fspath(path)
        # Concatenated files have a byte-order mark at the start of each part.
        self._lines = read_text(path, encoding).replace("\n\ufeff", "\n").split("\n")
        self._rows = split_rows(self._lines)
        self._format = self._infer_format()
        self._header_index = self._find_header()
        self.sentence_lines = self._group_sentences()  # Line indices, shape (sentence, word)
        self.is_numbered = self._is_id_column(0)
        if self.is_numbered:
            self._remove_supplementary_lines()
        if not self.sentence_lines:
            raise ValueError(f"{path} holds no words")
        self._check_column_counts()
        if self.is_numbered:
            self._split_by_numbering()

    @property
    def column_count(self) -> int:
        return self._format.column_count

    def get_words(self, column: int | None) -> list[list[str]]:
        word_column = self._resolve_word_column(column)
        words = self._get_column(word_column)
        if not any(chain(*words)):
            self.raise_syntax_error(self.sentence_lines[0][0], f"column {word_column} is empty")
        if column is None and self.is_numbered:
            self._check_values(
                self._get_column(0),
                lambda value: parse_id(value) is not None,
                "expected a number in column 0",
            )
        return words

    def get_tags(self, column: int | None, word_column: int | None) -> list[list[str]]:
        """Return the tags as they are spelled in the file."""
        tag_column = self._infer_tag_column() if column is None else column
        tags = self._get_column(tag_column)
        if (tag_column - self._resolve_word_column(word_column)) % self.column_count == 0:
            self.raise_syntax_error(
                self.sentence_lines[0][0], "expected a word and its tag, with a tab or a space between them"
            )
        self._check_values(tags, lambda tag: bool(tag.strip(" ")), f"column {tag_column} is empty")
        if column is None and set(chain(*tags)) == {_EMPTY_FIELD}:
            raise ValueError(
                f"{self._path} has only {_EMPTY_FIELD!r} in column {tag_column}; "
                "select the tags with tag_column (--tag-column)"
            )
        return tags

    def validate_span_tags(self, tags: list[list[str]]) -> bool:
        """Return whether `tags`, from `get_tags`, mark spans. Raise ValueError if only most of them do."""
        invalid_tags = find_invalid_span_tags(tags)
        if invalid_tags:
            message = f"the other tags are like O, B-PER and I-PER, and {invalid_tags[0]!r} is not"
            self._check_values(tags, lambda tag: tag != invalid_tags[0], message)
        return invalid_tags is not None

    def format_with_tags(self, tags: list[list[str]]) -> str:
        """Return the file's text with `tags` as an additional column, which reads back as the same tokens."""
        new_fields = dict(zip(chain(*self.sentence_lines), chain(*tags), strict=True))
        output_format = replace(
            self._format, column_count=self.column_count + 1, last_fields=set(new_fields.values())
        )
        if self._header_index is not None:
            new_fields[self._header_index] = PREDICTION_COLUMN_NAME
        lines = (
            self._format_line(index, new_fields.get(index), output_format)
            for index in range(len(self._lines))
        )
        return "\n".join(lines).rstrip("\n") + "\n"

    def raise_syntax_error(self, index: int, message: str) -> NoReturn:
        raise ConllSyntaxError(f"{self._path}, line {index + 1}: {message}: {brief(self._lines[index])}")

    def _check_values(self, values: list[list[str]], is_valid: Callable[[str], bool], message: str) -> None:
        """Raise ConllSyntaxError at the first invalid one of `values`, which has shape (sentence, word)."""
        for value in filterfalse(is_valid, dict.fromkeys(chain(*values))):
            token_index = list(chain(*values)).index(value)
            self.raise_syntax_error(list(chain(*self.sentence_lines))[token_index], message)

    def _infer_format(self) -> LineFormat:
        """Infer the format from the lines that can only be tokens with all their fields, if there are any."""
        indices = [
            index
            for index, (line, row) in enumerate(zip(self._lines, self._rows, strict=True))
            if row and line[0] not in "# \t" and row[0] != DOCUMENT_START
        ]
        if not indices:
            nonempty = [index for index, row in enumerate(self._rows) if row and row[0] != DOCUMENT_START]
            indices = [index for index in nonempty if not self._rows[index][0].startswith("#")] or nonempty
        if not indices:
            raise ValueError(f"{self._path} holds no words")
        rows = [self._rows[index] for index in indices]
        column_counts = Counter(map(len, rows))
        if len(column_counts) > 1 and self._collapse_alignment_tabs(indices):
            return self._infer_format()
        column_count = column_counts.most_common(1)[0][0]
        is_tab_separated = column_count == 1 or all("\t" in self._lines[index] for index in indices)
        return LineFormat(column_count, is_tab_separated, {row[-1] for row in rows})

    def _collapse_alignment_tabs(self, indices: list[int]) -> bool:
        """Remove empty fields and return True, if that gives the rows at `indices` equal lengths."""
        rows = [[field for field in row if field] for row in self._rows]
        is_aligned = len({len(rows[index]) for index in indices}) == 1
        if is_aligned:
            self._rows = rows
        return is_aligned

    def _find_header(self) -> int | None:
        index = next((index for index, row in enumerate(self._rows) if row and row[0][0] != "#"), 0)
        if not is_header(self._rows[index]):
            return None
        is_tag = any(row[-1:] == self._rows[index][-1:] and not is_header(row) for row in self._rows)
        return None if is_tag else index

    def _group_sentences(self) -> list[list[int]]:
        sentences: list[list[int]] = [[]]
        column_count = self.column_count
        for index, (line, row) in enumerate(zip(self._lines, self._rows, strict=True)):
            if not row or row[0] == DOCUMENT_START or index == self._header_index:
                sentences.append([])
                continue
            if len(row) != column_count:
                row = self._rows[index] = self._format.restore_blank_word(line, row)
            if not (row[0].startswith("#") and self._format.is_comment(line, row, bool(sentences[-1]))):
                sentences[-1].append(index)
        return list(filter(None, sentences))

    def _is_id_column(self, column: int) -> bool:
        """Return whether `column` numbers the tokens or the sentences, and so does not hold words."""
        remaining_count = self.column_count - column - 1
        values = [
            [self._rows[index][column] for index in lines] for lines in self.sentence_lines[:_ID_SAMPLE_SIZE]
        ]
        ids = [[number for number in map(parse_id, row) if number is not None] for row in values]
        token_count = sum(not is_supplementary(value) for value in chain(*values))
        if not remaining_count or sum(map(len, ids)) <= _MIN_ID_FRACTION * token_count:
            return False
        if remaining_count == 1 and self._has_evident_tags():
            return False
        steps = Counter(second - first for row in ids for first, second in pairwise(row))
        if not steps:
            return remaining_count > 1 and all(row in (["0"], ["1"]) for row in values)
        # Sentence numbers are constant, or ascend where no empty line separates the sentences.
        is_sentence_number = steps.keys() == {0} or (remaining_count > 1 and 2 * steps[0] > steps.total())
        return 2 * steps[1] > steps.total() or is_sentence_number

    def _has_evident_tags(self) -> bool:
        """Return whether the last column is constant, or holds integers or span tags."""
        values = [[self._rows[index][-1] for index in lines] for lines in self.sentence_lines]
        distinct = set(chain(*values))
        return (
            len(distinct) == 1
            or all(map(str.isdecimal, distinct))
            or find_invalid_span_tags(values) is not None
        )

    def _remove_supplementary_lines(self) -> None:
        sentences = (
            [index for index in lines if not is_supplementary(self._rows[index][0])]
            for lines in self.sentence_lines
        )
        self.sentence_lines = list(filter(None, sentences))

    def _split_by_numbering(self) -> None:
        """Without empty lines, a sentence starts where its number changes or token numbers restart."""
        if len(self.sentence_lines) > 1:
            return
        [lines] = self.sentence_lines
        numbers = [parse_id(self._rows[index][0]) or 0 for index in lines]
        steps = [second - first for first, second in pairwise(numbers)]
        is_sentence_number = 2 * steps.count(0) > len(steps)
        self.sentence_lines = [lines[:1]]
        for index, step in zip(lines[1:], steps, strict=True):
            if step != 0 if is_sentence_number else step <= 0:
                self.sentence_lines.append([])
            self.sentence_lines[-1].append(index)

    def _is_name_column(self, column: int) -> bool:
        """Return whether `column` names the sentence or document: it is constant within each sentence."""
        sentences = self.sentence_lines[:_ID_SAMPLE_SIZE]
        return (
            self.column_count - column > 2
            and sum(len(lines) - 1 for lines in sentences) >= _MIN_NAME_REPEATS
            and all(len({self._rows[index][column] for index in lines}) == 1 for lines in sentences)
        )

    def _check_column_counts(self) -> None:
        column_count = self.column_count
        for index in chain(*self.sentence_lines):
            if len(self._rows[index]) != column_count:
                self.raise_syntax_error(
                    index, f"it has {len(self._rows[index])} columns, and most lines have {column_count}"
                )

    def _get_column(self, column: int) -> list[list[str]]:
        if not -self.column_count <= column < self.column_count:
            raise ValueError(
                f"{self._path} has no column {column}: it has {self.column_count}, counted from 0"
            )
        return [[self._rows[index][column] for index in lines] for lines in self.sentence_lines]

    def _resolve_word_column(self, column: int | None) -> int:
        if column is not None:
            return column
        return next(
            index
            for index in range(self.column_count)
            if not (
                self._is_name_column(index) or self._is_id_column(index) or (index == 0 and self.is_numbered)
            )
        )

    def _infer_tag_column(self) -> int:
        if not self.is_numbered or self.column_count != _CONLLU_COLUMN_COUNT:
            return -1
        heads = set(chain(*self._get_column(_CONLLU_HEAD_COLUMN))) - {_EMPTY_FIELD}
        if not all(map(str.isdecimal, heads)) or find_invalid_span_tags(self._get_column(-1)) is not None:
            return -1
        annotated_columns = (
            column
            for column in _CONLLU_TAG_COLUMNS
            if set(chain(*self._get_column(column))) != {_EMPTY_FIELD}
        )
        return next(annotated_columns, -1)

    def _format_line(self, index: int, new_field: str | None, output_format: LineFormat) -> str:
        line = self._lines[index]
        row = self._rows[index]
        if not row:
            return line
        separator = "\t" if output_format.is_tab_separated or "\t" in line else " "
        if new_field is not None:
            fields = [*row, new_field]
            line = separator.join(fields)
            # Tabs make a token that starts with # unambiguous.
            is_ambiguous = line.startswith("#") and output_format.is_comment(line, fields, False)
            return "\t".join(fields) if is_ambiguous else line
        if row[0].startswith("#"):
            # A second # keeps a comment from having the new column count.
            may_be_in_sentence = row[0] == "#" and len(row) > self.column_count
            is_comment = output_format.is_comment(line, row, may_be_in_sentence)
            return line if is_comment or (self.is_numbered and row[0] == "#") else f"# {line}"
        padding = "O" if row[0] == DOCUMENT_START else _EMPTY_FIELD
        fields = row[: self.column_count]
        return separator.join(fields + [padding] * (output_format.column_count - len(fields)))
