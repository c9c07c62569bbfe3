"""Seeded fuzzing of the tokenizer, against the standard library and against itself."""

import csv
import io
import random
from itertools import pairwise

import pytest

from parallel_arm import InputError
from parallel_arm.model.labels import Vocabulary
from parallel_arm.readers.input_file import Source
from parallel_arm.readers.sources import Share
from parallel_arm.readers.text.byte_stream import ByteStream
from parallel_arm.readers.text.reader import TextReader
from parallel_arm.readers.text.splitter import BLANKS, LINES, Dialect


def read(path, dialect, cuts=(), block=1 << 20):
    """Read a file in shares, each from where the last one ended, as the ranks come to do."""
    source, vocabulary, rows, start = Source.at(str(path)), Vocabulary(), [], 0
    stream, reader = ByteStream(source, None), TextReader()
    for cut in [*cuts, source.size]:
        _, stop = stream.bounds(Share(source, 0, cut), 0)
        lines = stream.lines(start, stop, block)
        for records in reader.read(stream, lines, dialect.syntax(ragged=True), start, stop):
            offsets, ids = records.baskets((), vocabulary)
            labels = vocabulary.labels().decoded()
            rows += [[labels[i] for i in ids[a:b]] for a, b in pairwise(offsets)]
        start = reader.end
    return rows, reader.blank_rows


def random_text(rng, pieces, most):
    return "".join(rng.choices(pieces, k=rng.randint(0, most)))


@pytest.mark.parametrize("seed", range(25))
def test_blank_separated_text_splits_as_python_does(tmp_path, seed):
    rng = random.Random(seed)
    text = random_text(
        rng, ["1", "23", "é", '"', "x" * 70, " ", " ", "\t", "\n", "\r\n", "\r"], 300
    )
    (tmp_path / "f").write_bytes(text.encode())
    lines = [line.split() for line in text.splitlines()]
    expected = [line for line in lines if line], lines.count([])
    for cut in rng.choices(range(len(text) + 1), k=8):
        assert read(tmp_path / "f", BLANKS, [cut], rng.choice([1, 64, 999])) == expected


@pytest.mark.parametrize("seed", range(25))
def test_csv_reads_as_it_was_written_wherever_it_is_cut(tmp_path, seed):
    rng, out, separator = random.Random(seed), io.StringIO(), ",;\t"[seed % 3]
    pieces = ["a", "é", "x" * 70, ",", ";", "\t", '"', " ", "\n", "\r\n"]
    rows = [
        [f"<{random_text(rng, pieces, 3)}>" for _ in range(rng.randint(1, 3))] for _ in range(4)
    ]
    quoting = rng.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL])
    csv.writer(out, delimiter=separator, quoting=quoting).writerows(rows)
    data = out.getvalue().encode().removesuffix(rng.choice([b"", b"\r\n"]))
    (tmp_path / "f").write_bytes(data)
    for cut in range(len(data) + 1):
        assert read(tmp_path / "f", Dialect(separator), [cut], rng.choice([1, 50, 999])) == (
            rows,
            0,
        )


@pytest.mark.parametrize("seed", range(20))
def test_any_bytes_give_the_same_rows_or_the_same_error(tmp_path, seed):
    rng = random.Random(seed)
    pieces = [
        b"a",
        b"b" * 63,
        b",",
        b",",
        b'"',
        b"'",
        b"\\",
        b":",
        b" ",
        b"\t",
        b"\n",
        b"\r",
        b"\xc2\xa0",
    ]

    def outcome(*arguments):
        try:
            return read(tmp_path / "f", *arguments)
        except InputError as error:
            return str(error) if not faulty else "refused"

    for _ in range(30):
        faulty = [b"\0", b"\xff"] * (rng.random() < 0.2)
        data = b"".join(rng.choices(pieces + faulty, k=rng.randint(1, 40)))
        (tmp_path / "f").write_bytes(data)
        dialect = rng.choice(
            [BLANKS, Dialect(" "), Dialect(","), Dialect("\t"), Dialect("::"), LINES]
        )
        cuts = sorted(rng.choices(range(len(data)), k=3))
        assert outcome(dialect, cuts, rng.choice([1, 7, 64])) == outcome(dialect), (data, dialect)
