"""Two samples from files of which at least one is a table."""

import dataclasses
from collections.abc import Sequence
from itertools import accumulate

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..._base.types import Array
from ..._tables.text.cells import Cells
from ..._tables.text.column_types import assign_types
from ..._tables.text.request import Loaded, Request, column_list, counted, listed, quoted
from ..._tables.text.sheet import Sheet, array_sheet, position_names
from .delimited import text_sheet
from .file import KEYED, File, require_room_to_parse
from .footers import refuse_summary
from .header import Top, decide_headers
from .records import read_text
from .split import Split, split_rows
from .stored import stored_sheet


def load_tables(
    files: Sequence[File], arrays: dict[str, Array], names: tuple[str, str], request: Request
) -> Loaded:
    """`arrays` has the array chosen from each file of arrays. `names` gives way to the values of --by."""
    sheets = _without_indexes(_sheets(files, arrays, request), request)
    notes = [note for sheet in sheets for note in sheet.notes]
    if len(sheets) == 2:
        sheets = _with_shared_names(sheets, notes)
    known = list(dict.fromkeys(name for sheet in sheets for name in sheet.names))
    columns, drop, categorical, strata, groups = (
        [_own_spelling(sheets, name, option) for name in column_list(filter(None, typed), known)]
        for option, typed in (
            ("--columns", request.columns),
            ("--drop", request.drop),
            ("--categorical", request.categorical),
            ("--strata", [request.strata]),
            ("--groups", [request.groups]),
        )
    )
    if len(strata) > 1 or len(groups) > 1:
        raise ValueError("--strata and --groups each take one column.")

    weights = None if request.weights is None else _own_spelling(sheets, request.weights, "--weights")

    split, by = None, None
    if request.by is not None:
        by = _own_spelling(sheets, request.by, "--by")
        if by in (*strata, *groups, weights):
            raise ValueError(f"--by {quoted(by)} cannot also be the strata, groups or weights.")
        split = _split(sheets[0], by, request)
        notes += split.notes
        sheets = [_without(sheets[0], by)]

    # Other columns stay as text, so that --drop gets past a bad cell.
    compared = [name for name in columns or known if name not in (by, weights, *drop, *strata, *groups)]
    if not compared:
        raise ValueError("No columns are left to compare. Name more in --columns, or fewer in --drop.")
    used = list(dict.fromkeys(compared + strata + groups))
    _require_in_both(sheets, used)
    notes += assign_types(sheets, used, categorical, request)
    if weights is not None and weights not in used:  # One file may lack them.
        notes += assign_types([sheet for sheet in sheets if weights in sheet.names], [weights], [], request)

    for sheet in sheets:
        refuse_summary(sheet)
    if split is None:
        x, y = sheets[0].table(), sheets[-1].table()
    else:
        middle, end = accumulate(map(len, split.rows))
        x, y, names = sheets[0].table(0, middle), sheets[0].table(middle, end), split.names
    return Loaded(
        x=x,
        y=y,
        names=names,
        columns=[name for name in columns if name != by] or None,
        drop=[name for name in drop if name != by] or None,
        strata=next(iter(strata), None),
        groups=next(iter(groups), None),
        weights=weights,
        style=sheets[0].style,
        notes=tuple(dict.fromkeys(notes)),
        grouping=split.grouping if split else None,
    )


def _sheets(files: Sequence[File], arrays: dict[str, Array], request: Request) -> list[Sheet]:
    require_room_to_parse(files)
    sheets, tops = {}, {}
    for index, file in enumerate(files):
        if file.format == "text":
            tops[index] = Top.of(read_text(file, request))
        elif file.format == "workbook":
            from .workbook import workbook_text

            tops[index] = Top.of(workbook_text(file, request, sum(f.format in KEYED for f in files) > 1))
        elif file.arrays:
            sheets[index] = array_sheet(file.path, arrays[file.path])
            if apart := set(request.label_columns).intersection(file.arrays).difference(sheets[index].names):
                raise ValueError(
                    f"{file.path} has to be read as a table here, so {listed(sorted(apart))}, which it keeps "
                    "apart from its rows, cannot label or weight them. Save them together, as Parquet or CSV."
                )
        else:
            sheets[index] = stored_sheet(file, request)
    stored_names = [name for sheet in sheets.values() for name in sheet.names]
    headers = decide_headers(list(tops.values()), stored_names, request)
    for (index, top), has_header in zip(tops.items(), headers, strict=True):
        sheets[index] = text_sheet(top, has_header)
    return [sheets[index] for index in range(len(files))]


def _without_indexes(sheets: list[Sheet], request: Request) -> list[Sheet]:
    """An index stays if an option names it, or if the other file has a column to match it."""
    options = (*request.columns, *request.drop, *request.categorical, *request.label_columns)
    kept = []
    for sheet, other in zip(sheets, sheets[::-1], strict=True):
        if sheet.has_index and 0 not in map(sheet.find, column_list(options, sheet.names)):
            is_matched = (
                sheet.names[0] in other.names if other.named else len(other.names) == len(sheet.names)
            )
            if other.has_index or not is_matched:
                sheet.notes.append(f"{sheet.path}: the unnamed first column was left out, as row numbers.")
                sheet = _without(sheet, sheet.names[0])
        kept.append(sheet)
    return kept


def _with_shared_names(sheets: list[Sheet], notes: list[str]) -> list[Sheet]:
    first, second = sheets
    if first.named and second.named:
        # Only where the two choose each other: a file may have both "t" and "T".
        spelled = [
            first.names[at]
            if (at := first.find(name)) is not None and second.find(first.names[at]) == position
            else name
            for position, name in enumerate(second.names)
        ]
        return [first, dataclasses.replace(second, names=spelled)]
    bare, other = (second, first) if first.named else (first, second)
    if len(first.names) != len(second.names):
        raise ValueError(
            f"{first.path} has {counted(len(first.names), 'column')} and {second.path} has "
            f"{len(second.names):,}. {bare.path} does not name them, so both need "
            "the same ones in the same order."
        )
    if other.names != position_names(len(other.names)):
        notes[:] = [note for note in notes if not note.startswith(f"{bare.path}: there is no header")]
        notes.append(
            f"{bare.path} does not name its columns, so they were taken to be those of "
            f"{other.path}, in order."
        )
    return [dataclasses.replace(sheet, names=other.names, named=other.named) for sheet in sheets]


def _own_spelling(sheets: list[Sheet], name: str, option: str) -> str:
    sheet = next((sheet for sheet in sheets if sheet.find(name) is not None), sheets[0])
    return sheet.names[sheet.require(name, option)]


def _require_in_both(sheets: list[Sheet], names: list[str]) -> None:
    lacking = {sheet.path: sorted(set(names).difference(sheet.names)) for sheet in sheets}
    if causes := "; ".join(f"{path} lacks {listed(absent)}" for path, absent in lacking.items() if absent):
        raise ValueError(f"The files' columns differ: {causes}. Name them alike, or use --columns or --drop.")


def _split(sheet: Sheet, by: str, request: Request) -> Split:
    """Leaves the sheet with the first sample's rows, then the second's."""
    position = sheet.names.index(by)
    if sheet.is_text:
        labels = Cells.of(sheet, position).as_text()
    else:
        labels = sheet.texts(position)
        if pa.types.is_floating(sheet.columns[position].type):
            labels = pc.if_else(pc.equal(labels, "nan"), None, labels)
    distinct = labels.drop_null().unique()
    codes = pc.index_in(labels, distinct).fill_null(len(distinct)).to_numpy()
    split = split_rows(codes, [*distinct.to_pylist(), None], by, request)
    sheet.keep_rows(np.concatenate(split.rows))
    return split


def _without(sheet: Sheet, name: str) -> Sheet:
    kept = {other: column for other, column in zip(sheet.names, sheet.columns, strict=True) if other != name}
    return dataclasses.replace(sheet, names=list(kept), columns=list(kept.values()))
