"""Sentences written for these tests, and model-labelled."""

_TEXT = """
Ada/B-PER Marsh/I-PER flew to Lima/B-LOC .
The river runs past New/B-LOC Haven/I-LOC .
Bo/B-PER works for Acme/B-ORG Tools/I-ORG in Oslo/B-LOC .
We met Cy/B-PER Young/I-PER in Rome/B-LOC .
Acme/B-ORG hired Dee/B-PER .
Nobody came .
Eve/B-PER drove to San/B-LOC Remo/I-LOC with Bo/B-PER .
"""

_ROWS = [[f"{word}/O".split("/") for word in line.split()] for line in _TEXT.strip().splitlines()]
SENTENCES, TAGS = ([[parts[place] for parts in row] for row in _ROWS] for place in (0, 1))


def as_conll(gap="\t"):
    rows = map(zip, SENTENCES, TAGS, strict=True)
    return "".join("".join(f"{word}{gap}{tag}\n" for word, tag in row) + "\n" for row in rows)
