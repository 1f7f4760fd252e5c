import io
import re

import numpy as np
import pandas as pd
import pytest

from loglinear.io.tables import read_table, read_validation_table

NAMES = ["rain", "wind", "fog"]
BITS = np.random.default_rng(0).integers(2, size=(200, 3))
WORDS = np.array(["no", "yes"])[BITS]
FRAME = pd.DataFrame(WORDS, columns=NAMES)


def format_rows(rows, delimiter=","):
    return "".join(delimiter.join(map(str, row)) + "\n" for row in rows)


def format_with_savetxt(**options):
    buffer = io.StringIO()
    np.savetxt(buffer, 2 * BITS - 1, **options)
    return buffer.getvalue()


def replace_cell(rows, row, column, text):
    rows = rows.astype(object)
    rows[row, column] = text
    return format_rows([NAMES, *rows])


CLEAN = format_rows([NAMES, *WORDS])
NUMBERED = np.c_[np.arange(1, 201), WORDS]
NAMED_VARIANTS = {
    "clean": CLEAN,
    "letter_case": CLEAN.replace("yes", "Yes", 30).replace("no", "NO", 170),
    "case_per_column": FRAME.assign(wind=FRAME.wind.str.upper()).to_csv(),
    "separator_line": "sep=;\n" + CLEAN.replace(",", ";"),
    "padded_title": "Log,,\n,,\nStation:,4,\n" + CLEAN,
    "title_of_table_width": "Weather log 2024\n" + CLEAN.replace(",", " "),
    "title_with_data_value": "Run 1\n" + format_rows([NAMES, *BITS], " "),
    "footer": CLEAN + "\nSource: station log, page 2\n(200 rows)\n",
    "footer_of_table_width": CLEAN.replace(",", " ") + "Source: station log\n",
    "totals": format_rows([["day", *NAMES], *np.c_[np.arange(200), BITS], ["Total", *BITS.sum(axis=0)]]),
    "units": format_rows([NAMES, ["[mm]", "[m/s]", "-"], *BITS]),
    "constant_column": format_rows([[*NAMES, "year"], *np.c_[WORDS, np.full(200, 2024)]]),
    "markdown": "```\n| rain | wind | fog |\n|---|:---:|---|\n"
    + "".join(f"| {' | '.join(row)} |\n" for row in WORDS),
    "signs": CLEAN.replace("yes", "+").replace("no", "-"),
    "accounting": CLEAN.replace("yes", "1").replace("no", "(1)"),
    "thousands": CLEAN.replace("yes", '"1,500"').replace("no", "20"),
    "decimal_commas": CLEAN.replace(",", ";").replace("yes", "1.234,5").replace("no", "-0,5"),
    "spaced_decimal_commas": CLEAN.replace(",", " ").replace("yes", "1,0").replace("no", "-1,0"),
    "pandas": FRAME.to_csv(),
    "pandas_spaces": FRAME.to_csv(sep=" "),
    "pandas_repeated_index": FRAME.set_axis([*range(100)] * 2).to_csv(),
    "pandas_shuffled_index": FRAME.set_axis(np.arange(200) * 7 % 200).to_csv(index_label="case"),
    "pandas_dates": FRAME.set_axis(pd.date_range("2024", periods=200, freq="h")).to_csv(index_label="time"),
    "pandas_multi_index": FRAME.set_axis(pd.MultiIndex.from_product([range(2), range(100)])).to_csv(),
    "pandas_twice": pd.read_csv(io.StringIO(FRAME.to_csv())).to_csv(),
    "pandas_booleans": (FRAME == "yes").to_csv(sep="\t"),
    "pandas_to_string": FRAME.rename_axis("id").to_string() + "\n\n[200 rows x 3 columns]",
    "r_write_table": '"rain" "wind" "fog"\n' + format_rows(NUMBERED, " "),
    "r_write_table_tabs": format_rows([NAMES, *NUMBERED], "\t"),
    "r_write_csv2": '"";"rain";"wind";"fog"\n' + format_rows(NUMBERED, ";"),
    "savetxt": format_with_savetxt(header="rain wind fog", footer="end"),
    "savetxt_mixed_delimiters": format_with_savetxt(header="Log\nrain, wind, fog", fmt="%3d"),
    "savetxt_bare_marker": format_with_savetxt(header="rain,wind,fog", delimiter=",", comments="#"),
}
UNNAMED_VARIANTS = {
    "words": format_rows(WORDS),
    "title": "Weather log\n" + format_rows(BITS, " "),
    "comment": "# seed: 4, 5\n" + format_rows(BITS, " "),
    "index": FRAME.to_csv(header=False),
    "savetxt": format_with_savetxt(),
}


@pytest.fixture
def write_file(tmp_path):
    def write_text(text, name="table.csv"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write_text


@pytest.mark.parametrize(("variants", "names"), [(NAMED_VARIANTS, NAMES), (UNNAMED_VARIANTS, None)])
def test_variants_give_clean_result(write_file, subtests, variants, names):
    for variant, text in variants.items():
        with subtests.test(variant):
            table = read_table(write_file(text))
            assert table.names == names
            np.testing.assert_array_equal(table.codes, BITS)


@pytest.mark.parametrize("index", [False, True])
@pytest.mark.parametrize("column_count", [2, 3])
def test_default_pandas_names_are_header(write_file, index, column_count):
    table = read_table(write_file(pd.DataFrame(2 * BITS[:, :column_count] - 1).to_csv(index=index)))
    assert table.names == ["0", "1", "2"][:column_count]
    np.testing.assert_array_equal(table.codes, BITS[:, :column_count])


def test_first_row_of_two_bits_is_data(write_file):
    assert (
        len(read_table(write_file(format_rows([[0, 1, ""], *np.c_[BITS[:, :2], [""] * 200]]))).codes) == 201
    )


def test_gaps_in_alignment_are_categories(write_file):
    rows = np.random.default_rng(0).choice(list("ACGT-"), (100, 4))
    assert read_table(write_file(format_rows(rows))).values == list("-ACGT")


def test_header_option_overrides_detection(write_file):
    path = write_file(format_rows([[0, 1, 2], *(BITS + BITS[::-1])]))
    assert "--no-header" in read_table(path).notes[0]
    assert len(read_table(path, header=False).codes) == 201
    assert read_table(write_file(format_rows([["no", "yes"], *WORDS[:, :2]])), header=True).names == [
        "no",
        "yes",
    ]


def test_case_is_kept_where_it_distinguishes_values(write_file):
    assert read_table(write_file(format_rows(np.array(["A", "a"])[BITS]))).values == ["A", "a"]
    rows = np.c_[np.array(["m", "s"])[BITS[:, 0]], np.array(["F", "M"])[BITS[:, 1]]]
    assert read_table(write_file(format_rows(rows))).values == ["F", "M", "m", "s"]


@pytest.mark.parametrize("row", [0, 57, 199])
@pytest.mark.parametrize("column", [0, 2])
def test_invalid_value_error_names_line_and_column(write_file, subtests, row, column):
    cases = [(WORDS, text) for text in ("yse", "maybe", "", "NA", "#DIV/0!", "1")]
    cases += [(BITS, text) for text in ("11", "-999", "O", "inf", ".")]
    for rows, text in cases:
        with (
            subtests.test(text),
            pytest.raises(ValueError, match=f"line {row + 2}: .* column {column + 1} is"),
        ):
            read_table(write_file(replace_cell(rows, row, column, text)))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("yes", "yse", 12), "resembles the more frequent 'yes'"),
        (CLEAN.replace("yes", "-", 40), "marks a missing value"),
        (format_rows(BITS).replace("1", "-999", 40), "marks a missing value"),
        (CLEAN + "yes,no\n", "line 202: it has 2 cells"),
        (CLEAN + "yes\n", "line 202: it has 1 cells"),
        (CLEAN + "NA,NA,NA\n", "line 202"),
        (CLEAN + "maybe,maybe,maybe\n", "line 202"),
        (CLEAN.replace("\n", "\nmaybe,maybe,maybe\n", 1), "line 2:"),
        ("yes,no\n" + format_rows(WORDS), "line 1: it has 2 cells"),
        ("rain,wind\n" + format_rows(WORDS), "line 1: it has 2 cells"),
        (replace_cell(WORDS, 150, 0, '"yes'), "line 152"),
        (CLEAN.replace("wind", "rain"), "several columns named 'rain'"),
        (
            format_rows([["a", "b"], *zip(WORDS[:, 0], ["yes", *"xy" * 99, "x"], strict=True)]),
            "column 2 is 'yes'",
        ),
        ("rain,wind,fog\n", "holds no samples"),
        ("a\nb\na\n", "two or more columns"),
    ],
    ids=lambda text: text[-20:],
)
def test_damaged_table_is_rejected(write_file, text, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        read_table(write_file(text))


def test_rare_category_is_accepted_if_allowed_or_frequent_elsewhere(write_file):
    path = write_file(replace_cell(WORDS, 5, 1, "maybe"))
    assert read_table(path, allow_rare=True).values == ["maybe", "no", "yes"]
    rows = BITS.copy()
    rows[:, 0] = np.arange(200) == 7
    np.testing.assert_array_equal(read_table(write_file(format_rows(rows))).codes, rows)


@pytest.mark.parametrize(
    ("labels", "counts"),
    [
        ([0, 1], [2995, 5]),
        (["no", "yes"], [2999, 1]),
        ([0, 1, 2, 3], [2964, 12, 12, 12]),
        ([1, 2, 3, 4, 5], [4, 60, 936, 1000, 1000]),
        (["no", "refused", "yes"], [2000, 12, 988]),
        (["atypical", "typical"], [150, 2850]),
        (["A+", "AB+", "O+"], [1500, 99, 1401]),
        ([0, 1, "2+"], [1000, 1000, 1000]),
    ],
    ids=["sparse", "single", "cold_potts", "scale", "survey", "prefix", "blood_groups", "range"],
)
def test_skewed_categories_are_accepted(write_file, labels, counts):
    codes = np.random.default_rng(0).permutation(np.repeat(range(len(labels)), counts)).reshape(-1, 3)
    table = read_table(write_file(format_rows([NAMES, *np.array(labels, object)[codes]])))
    assert table.values == labels
    np.testing.assert_array_equal(table.codes, codes)


@pytest.mark.parametrize(
    ("text", "is_error"), [("refused", False), ("y", True), ("yess", True), ("2", False), ("9", True)]
)
def test_recurring_rare_value_is_reported(write_file, text, is_error):
    rows = np.tile(BITS if text.isdigit() else WORDS, (10, 1)).astype(object)
    rows[100::100, 1] = text
    path = write_file(format_rows([NAMES, *rows]))
    if is_error:
        with pytest.raises(ValueError, match=f"line 102: the value in column 2 is '{text}'"):
            read_table(path)
    else:
        [note] = read_table(path).notes
        assert re.match(f"kept the category '?{text}'? .line 102, column 2", note)


@pytest.mark.parametrize(
    ("names", "alphabet"),
    [("ABC", "abc"), ("ABC", "ABC"), ("ab", "AB"), ("XY", "ny"), ("ABCD", "ACGT"), ("SML", "lms")],
)
def test_letter_names_above_letter_values_are_a_header(write_file, names, alphabet):
    codes = np.random.default_rng(0).integers(len(alphabet), size=(100, len(names)))
    path = write_file(format_rows([names, *np.array(list(alphabet))[codes]]))
    table = read_table(path)
    assert table.names == list(names)
    assert "--no-header" in table.notes[0]
    np.testing.assert_array_equal(table.codes, codes)
    assert len(read_table(path, header=False, allow_rare=True).codes) == len(codes) + 1


@pytest.mark.parametrize("selectors", [["fog", "RAIN"], ["fog,rain"], ["4", "2-2"]])
def test_columns_selects_by_name_or_number(write_file, selectors):
    path = write_file(FRAME.assign(wind=None).to_csv())
    table = read_table(path, columns=selectors)
    assert table.names == ["fog", "rain"]
    np.testing.assert_array_equal(table.codes, BITS[:, [2, 0]])
    with pytest.raises(ValueError, match="no column 'snow'"):
        read_table(path, columns=[*selectors, "snow"])


def test_validation_table_is_aligned_with_training_table(write_file):
    training = read_table(write_file(FRAME.to_csv()))
    label_sets = [training.values] * 3
    path = write_file(FRAME[NAMES[::-1]].head(3).to_csv(index=False).upper(), "valid.csv")
    valid = read_validation_table(path, None, training, 3)
    np.testing.assert_array_equal(valid.encode_labels(label_sets), BITS[:3])
    valid = read_validation_table(write_file(replace_cell(WORDS, 4, 1, "yse")), None, training, 3)
    with pytest.raises(ValueError, match="line 6: the value in column 2 is 'yse'"):
        valid.encode_labels(label_sets)
