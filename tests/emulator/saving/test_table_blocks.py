"""The quick reader of saved tables gives what the csv module gives."""

import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from emulator.saving.table_blocks import DamagedTableError, read_table


@given(
    st.lists(st.lists(st.sampled_from(["", "x", "y z", '"a,\nb"']), min_size=2, max_size=4), max_size=5), st.booleans()
)
def test_rows_lines_and_errors_are_those_of_the_csv_module(rows, ends_in_a_newline):
    text = "\n".join(["a,b,c", *map(",".join, rows)]) + "\n" * ends_in_a_newline
    reader = csv.reader(io.StringIO(text))
    expected = [(reader.line_num, row) for row in reader if any(row)][1:]
    blocks = read_table(io.StringIO(text))[1]
    if damaged := [line for line, row in expected if len(row) != 3]:
        with pytest.raises(DamagedTableError, match=f"line {damaged[0]}: "):
            list(blocks)
    else:
        found = [each for block in blocks for each in zip(block.lines, block.pick(["c", "none", "a"]), strict=True)]
        assert found == [(line, (c, "", a)) for line, (a, _, c) in expected]


def test_a_short_row_does_not_make_up_for_a_long_one():
    with pytest.raises(DamagedTableError, match="line 2: 2 cells in 3 columns"):
        list(read_table(io.StringIO("a,b,c\n1,2\n3,4,5,6\n"))[1])
