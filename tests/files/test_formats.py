"""Workbooks, compressed text, and the files of statistics programs."""

import bz2
import datetime
import gzip
import io
import lzma
import re
import sys
import zipfile

import openpyxl
import pandas as pd
import pytest

from causal_theories.errors import BadInput, TooLarge
from causal_theories.files import read_responses, read_trials

pytestmark = pytest.mark.filterwarnings("error")

FRAME = pd.DataFrame({"objects": ["A, B", "A"], "outcome": [1, 0]})
CSV = FRAME.to_csv(index=False).encode()
HEADER = ["objects", "outcome", "other"]
DAY = datetime.datetime(2026, 3, 4)


def read(source, **options):
    source = io.BytesIO(source) if isinstance(source, bytes) else source
    return " ".join(map(str, read_trials(source, **options)))


def zipped(files):
    saved = io.BytesIO()
    with zipfile.ZipFile(saved, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return saved.getvalue()


def edited(book, old, new):
    archive = zipfile.ZipFile(io.BytesIO(book))
    return zipped({name: re.sub(old, new, archive.read(name)) for name in archive.namelist()})


def xlsx(rows, merged=None):
    """A hidden sheet, and then the rows. ``merged`` is a row to join to the next."""
    book, saved = openpyxl.Workbook(), io.BytesIO()
    old, page = book.active, book.create_sheet("data")
    old.title, old.sheet_state, book.active = "old", "hidden", 1
    for sheet, content in ((old, [HEADER, ["Z", 1]]), (page, rows)):
        for row in content:
            sheet.append(row)
    if merged:
        page.merge_cells(f"A{merged + 1}:A{merged + 2}")
    book.save(saved)
    return saved.getvalue()


def xls(rows, merged=None):
    import xlwt

    book, saved = xlwt.Workbook(), io.BytesIO()
    old, page = book.add_sheet("old"), book.add_sheet("data", cell_overwrite_ok=True)
    old.visibility = 1
    for sheet, content in ((old, [HEADER, ["Z", 1]]), (page, rows)):
        for top, row in enumerate(content):
            for left, cell in enumerate(row):
                if cell == "#DIV/0!":
                    sheet.row(top).set_cell_error(left, cell)
                else:
                    style = xlwt.easyxf(num_format_str="D-MMM" if cell == DAY else "General")
                    sheet.write(top, left, cell, style)
    if merged:
        page.merge(merged, merged + 1, 0, 0)
    book.save(saved)
    return saved.getvalue()


def ods(rows, merged=None):
    from odf import opendocument, style, table, text

    def cell(value):
        if value is None:
            return table.CoveredTableCell()
        if value == DAY:
            return table.TableCell(valuetype="date", datevalue=DAY.date().isoformat())
        if isinstance(value, int):
            return table.TableCell(valuetype="float", value=value)
        if value.startswith("="):
            return table.TableCell(formula=f"of:{value}")
        made = table.TableCell(valuetype="string")
        if value.startswith("#"):  # as LibreOffice saves an error
            made.setAttribute("stringvalue", "")
            calc = "urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0"
            made.setAttrNS(calc, "value-type", "error")
        made.addElement(text.P(text=value))
        return made

    book, saved = opendocument.OpenDocumentSpreadsheet(), io.BytesIO()
    hidden = style.Style(name="hidden", family="table")
    hidden.addElement(style.TableProperties(display="false"))
    book.automaticstyles.addElement(hidden)
    old, page = table.Table(name="old", stylename=hidden), table.Table(name="data")
    for sheet, content in ((old, [HEADER, ["Z", 1]]), (page, rows)):
        book.spreadsheet.addElement(sheet)
        for values in content:
            sheet.addElement(row := table.TableRow())
            for value in values:
                row.addElement(cell(value))
    if merged:
        page.childNodes[merged].firstChild.setAttribute("numberrowsspanned", 2)
    book.write(saved)
    return saved.getvalue()


@pytest.mark.parametrize("save", [xlsx, xls, ods])
def test_workbooks(save):
    book = save([["Pilot"], HEADER, ["A", 1, DAY], [None, 0, "#DIV/0!"], [7, 0]], merged=2)
    assert read(book) == "A+ A- {7}-"
    assert read(book, sheet="old") == "Z+"
    with pytest.raises(BadInput, match=r"row 3, column 'objects'.*date"):
        read(save([HEADER, ["A", 1], [DAY, 0]]))
    with pytest.raises(BadInput, match="row 2, column 'objects' has '#DIV/0!'"):
        read(save([HEADER, ["#DIV/0!", 1]]))
    with pytest.raises(BadInput, match=r"hidden.*sheet='old'"):
        read(save([["Notes"]]))


@pytest.mark.parametrize("save", [xlsx, ods])
def test_a_formula_with_no_saved_value(save):
    assert read(save([HEADER, ["A", 1, "=1+1"]])) == "A+"
    with pytest.raises(BadInput, match=r"row 2, column 'outcome'.*no saved value"):
        read(save([HEADER, ["A", "=1>0", 5]]))


def test_formulas_with_saved_values():
    zero = edited(xlsx([HEADER, ["A", "=1-1"]]), rb"<v ?/>|<v></v>", b"<v>0</v>")
    with pytest.raises(BadInput, match="no saved value"):  # 0 only holds the place
        read(zero)
    assert read(edited(zero, b'fullCalcOnLoad="1"', b"")) == "A-"


def as_zip(data):
    return zipped({"export/": "", "export/log.csv": data, "__MACOSX/export/._log.csv": "x"})


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress, as_zip])
def test_compressed_text(pack):
    assert read(pack(CSV)) == "AB+ A-"
    with pytest.raises(BadInput, match="damaged"):
        read(pack(CSV)[:-9])


def test_the_limit_is_on_what_is_unpacked():
    book = bytearray(zipped({"log.csv": CSV}))
    size = book.index(b"PK\x01\x02") + 24  # where the directory has the unpacked size
    book[size : size + 4] = (2 * 10**9).to_bytes(4, "little")
    with pytest.raises(TooLarge, match="unpacked"):
        read(bytes(book))


def test_parquet_and_polars():
    import polars

    lists = {"objects": [["A", "B"], ["A"]], "outcome": [True, False]}
    assert read(pd.DataFrame(lists).to_parquet()) == read(polars.DataFrame(lists)) == "AB+ A-"


@pytest.mark.parametrize("kind", ["sav", 114, 118])
def test_labels_give_names_and_numbers_give_ratings(kind):
    frame = pd.DataFrame(
        {"condition": [1, 2], "object": "A", "rating": [7, 3], "said": [1, 2]}
    ).astype({"object": object})
    labels = {"condition": {1: "one", 2: "two"}, "rating": {7: "sure"}, "said": {1: "yes", 2: "no"}}
    if kind == "sav":
        import pyreadstat

        pyreadstat.write_sav(frame, "data", variable_value_labels=labels)
    else:
        frame.to_stata("data", value_labels=labels, write_index=False, version=kind)
    found = read_responses("data")
    assert found[["condition", "response"]].values.tolist() == [["one", 7], ["two", 3]]
    assert read_responses("data", response="said")["response"].tolist() == [1, 0]


def test_a_missing_library_is_named(monkeypatch):
    book = xls([HEADER, ["A", 1]])
    monkeypatch.setitem(sys.modules, "python_calamine", None)
    with pytest.raises(BadInput, match=r"python-calamine.*causal-theories\[formats\]"):
        read(book)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (gzip.compress(b"X\n\0\0\0\3\0\4\3\1"), "rds.*readRDS.*write.csv"),
        (lzma.compress(b"RDX3\nX\n\0\0\0\3"), "RData.*load"),
        (zipped({"a.csv": CSV, "b.csv": CSV}), "'a.csv', 'b.csv'"),
    ],
    ids=["rds", "RData", "zip"],
)
def test_formats_that_are_not_read(data, message):
    with pytest.raises(BadInput, match=message):
        read(data)
