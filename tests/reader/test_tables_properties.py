"""Whatever a standard writer saves comes back, and whatever else a file holds ends in a clean error."""

import contextlib
import csv
import gzip
import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reader.records import ReadOptions, read_records
from tokenization.errors import InputError

SEEDED = settings(max_examples=60, derandomize=True, database=None, deadline=None)
PIECES = ['"', '""', ",", ";", "|", " ", "\\", "a", "é", "文", "😀", "\u2028", "\x0c", "{", "label"]
ENCODINGS = st.sampled_from(["utf-8", "utf-8-sig", "utf-16"])


def rows_of(pieces):
    texts = st.lists(st.sampled_from(pieces), min_size=1, max_size=8).map("".join).filter(str.strip)
    row = st.tuples(st.sampled_from(["007", "a7"]), texts, st.sampled_from(["0", "pos", "体育"]))
    return st.lists(row, min_size=1, max_size=5)


ROWS = rows_of([*PIECES, "\t", "\n", "\r\n"])


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "data.txt"

    def read_content(content, **options):
        path.write_bytes(content)
        return [(row.id, row.text, row.label) for row in read_records(path, ReadOptions(**options))]

    return read_content


@SEEDED
@given(ROWS, st.sampled_from(",;\t"), st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]), ENCODINGS)
def test_quoted_files_round_trip(read, rows, delimiter, quoting, encoding):
    written = io.StringIO()
    csv.writer(written, delimiter=delimiter, quoting=quoting).writerows([("id", "text", "label"), *rows])
    try:
        assert read(written.getvalue().encode(encoding)) == rows
    except InputError as error:
        # Only a TSV that is also a sound unquoted one may be refused.
        assert delimiter == "\t" and "one quoted text, or several plain ones" in str(error)


@SEEDED
@given(rows_of(PIECES), st.sampled_from(["\n", "\r\n"]), ENCODINGS)
def test_unquoted_tsv_round_trips(read, rows, line_end, encoding):
    # A text that is a well-formed quoted cell can only be told from one by the rows around it.
    rows = rows + [("1", '"Great" film', "0")] * (len(rows) + 1)
    lines = ["\t".join(row) + line_end for row in [("id", "text", "label"), *rows]]
    assert read("".join(lines).encode(encoding)) == rows


@SEEDED
@given(ROWS, st.booleans(), st.booleans(), ENCODINGS)
def test_json_round_trips(read, rows, as_lines, escaped, encoding):
    objects = [dict(zip(("id", "text", "label"), row, strict=True)) for row in rows]
    lines = [json.dumps(value, ensure_ascii=escaped) for value in (objects if as_lines else [objects])]
    assert read(gzip.compress("\n".join(lines).encode(encoding))) == rows


@SEEDED
@given(
    st.sampled_from([b"", b"text,label\n", b"text\tlabel\n", b'{"text": ', b'[{"text": "a"}', b"\xff\xfe"]),
    st.binary(max_size=40) | st.text('"\t,\r\n\0{}[]:a1é', max_size=40).map(str.encode),
    st.booleans(),
)
def test_any_bytes_give_records_or_an_input_error(read, start, rest, skip_bad_rows):
    with contextlib.suppress(InputError):
        read(start + rest, skip_bad_rows=skip_bad_rows)
