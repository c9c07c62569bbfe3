"""Read back the results in a workbook that `writers.workbook` made."""

import json
import re
from typing import Any

import pyarrow as pa

from parallel_arm.errors import InputError
from parallel_arm.readers.input_file import Source, reading
from parallel_arm.results.parsing import TEXTS, schema_of
from parallel_arm.writers.formats import LISTS
from parallel_arm.writers.workbook import ABOUT, JOINER, VERSION_NAME, WORKBOOK_VERSION

_LABEL = re.compile(rf'(?:("(?:[^"\\]|\\.)*")|(.+?))(?:{re.escape(JOINER)}|\Z)', re.DOTALL)


def read_workbook(source: Source) -> pa.Table:
    """Raise `ValueError` or `KeyError` if it is another kind of workbook."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with reading(source.path), source.open() as file:
            book = CalamineWorkbook.from_filelike(file)
        facts = book.get_sheet_by_name(ABOUT, load_merged_cells=False).to_python()
        about = {row[0]: row[1] for row in facts if row[1:]}
        header, *rows = book.get_sheet_by_index(0, load_merged_cells=False).to_python()
    except CalamineError as error:
        raise ValueError(str(error)) from None
    if int(str(about[VERSION_NAME])) > WORKBOOK_VERSION:
        raise InputError(f"{source.path} was written by a later release. Upgrade to read it.")
    is_numbered = bool(rows) and not isinstance(rows[0][0], str)
    schema = schema_of(list(map(str, header)), is_numbered)
    columns = ([_value(field, row[at]) for row in rows] for at, field in enumerate(schema))
    return pa.table(list(columns), schema=schema)


def _value(field: pa.Field, cell: Any) -> Any:
    if field.name in LISTS or (field.name in TEXTS and field.type == pa.string()):
        labels = [
            json.loads(quoted) if quoted else plain for quoted, plain in _LABEL.findall(str(cell))
        ]
        return labels if field.name in LISTS else JOINER.join(labels)
    return None if cell == "" else float(cell)
