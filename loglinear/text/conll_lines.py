"""The syntax of the lines of a CoNLL file: fields, token numbers, comments and headers."""

import re
from collections.abc import Collection
from dataclasses import dataclass

DOCUMENT_START = "-DOCSTART-"
PREDICTION_COLUMN_NAME = "prediction"
_COLUMN_NAME = re.compile(
    r"(sentence_?|token_?|word_?)?(id|index)|(word|token|form|text|lemma|tag|label|feat)s?|head|deprel|deps|misc"
    rf"|([ux]?pos|chunk|ner?|entity|bio|iob2?)([-_]?(tag|label)s?)?|gold|{PREDICTION_COLUMN_NAME}",
    re.IGNORECASE,
)
_QUOTED_FIELD = re.compile(r'".+"')
_ID = re.compile(r"(\d{1,18})(\.0?)?")
_SUPPLEMENTARY_ID = re.compile(r"\d+[-.][1-9]\d*")
_METADATA = re.compile(r"#[^\t]*[^\s#] = ")


def _split_fields(line: str) -> list[str]:
    """Split at tabs, between which a word may contain or consist of spaces; without tabs, split at spaces.

    Other white space, such as a no-break space, may be a word.
    """
    line = line.strip(" \t")
    if "\t" in line:
        fields = line.split("\t")
        return [field.strip(" ") or field for field in fields] if " " in line else fields
    fields = line.split(" ") if line.strip() else []
    return list(filter(None, fields)) if "  " in line else fields


def split_rows(lines: list[str]) -> list[list[str]]:
    """Return the fields of each line, unquoted if every line ends in a quoted field, as R writes tables."""
    rows = list(map(_split_fields, lines))
    if all(_QUOTED_FIELD.fullmatch(row[-1]) for row in rows if row):
        return [list(map(_unquote_field, row)) for row in rows]
    return rows


def _unquote_field(field: str) -> str:
    return re.sub(r'["\\]"', '"', field[1:-1]) if _QUOTED_FIELD.fullmatch(field) else field


def parse_id(field: str) -> int | None:
    """Return the number of a token or sentence, spelled `7`, `7.` or `7.0`, or None for any other field."""
    match = _ID.fullmatch(field)
    return int(match[1]) if match else None


def is_supplementary(first_field: str) -> bool:
    """Return whether a line of a numbered file is a comment, a multiword range or an empty node."""
    return first_field == "#" or _SUPPLEMENTARY_ID.fullmatch(first_field) is not None


def is_header(fields: list[str]) -> bool:
    return len(set(fields)) == len(fields) > 1 and all(map(_COLUMN_NAME.fullmatch, fields))


@dataclass(frozen=True)
class LineFormat:
    """What the token lines of one file have in common."""

    column_count: int
    is_tab_separated: bool
    last_fields: Collection[str]  # The values in the last column, which usually holds the tags

    def is_comment(self, line: str, fields: list[str], is_in_sentence: bool) -> bool:
        """Distinguish a comment from a token that is `#` or a hashtag. `fields[0]` must start with `#`."""
        if _METADATA.match(line):
            return True
        lacks_separator = (
            self.is_tab_separated
            and len(fields) > 1
            and "\t" not in line
            and fields[-1] not in self.last_fields
        )
        if is_in_sentence:
            return fields[0] == "#" and (lacks_separator or len(fields) > self.column_count)
        if lacks_separator or len(fields) != self.column_count or fields[0].startswith("# "):
            return True
        if self.column_count == 1 or "\t" in line or fields[-1] in self.last_fields:
            return False
        return fields[0] == "#" and fields[1] != "#" and not fields[-1].isupper()

    def restore_blank_word(self, line: str, fields: list[str]) -> list[str]:
        """Return `fields` with the first one restored, if `split_rows` stripped it as white space."""
        if len(fields) != self.column_count - 1:
            return fields
        indentation = line[: len(line) - len(line.lstrip(" \t"))]
        if "\t" in indentation:
            return [indentation.partition("\t")[0], *fields]
        # A space as a word is followed by a second space as the separator.
        if len(indentation) > 1 or (indentation and fields[-1] in self.last_fields):
            return [" ", *fields]
        return fields
