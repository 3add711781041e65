"""What a file's bytes are, and the reader for them. First bytes tell more than a suffix does."""

from __future__ import annotations

import bz2
import codecs
import gzip
import io
import lzma
import re
import zipfile
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import PurePath

from ..errors import BadInput, CausalError, listing
from . import frames, records, workbooks
from .cells import QUOTED_LENGTH
from .delimited import from_delimited
from .limits import MAX_BYTES, check_bytes
from .table import SourceTable
from .warning import warn

_ZIP = b"PK\x03\x04"
_OLD_OFFICE = b"\xd0\xcf\x11\xe0"
_ENCRYPTED_OFFICE = "EncryptedPackage".encode("utf-16-le")
_COMPRESSED: dict[bytes, Callable[[io.BytesIO], io.BufferedIOBase]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY&SY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}
_FROM_R = "In R, load it with {}, and save the table with write.csv(table, 'data.csv')."
_NOT_READ = {
    rb"RD[ABX]\d\n": "R's own format (.RData). " + _FROM_R.format("load()"),
    rb"[XB]\n\0|B\n[\x02\x03]\0|A\n[23]\n\d+\n": "R's own format (.rds). "
    + _FROM_R.format("readRDS()"),
    rb"MATLAB \d": "a MATLAB file. In MATLAB, save the table as CSV with writetable.",
    rb"ARROW1\0": "a Feather file. Load it with pandas.read_feather, and pass the DataFrame.",
    rb"\x28\xb5\x2f\xfd": "packed with Zstandard. Unpack it first.",
    rb"(?s).{257}ustar[\0 ]": "a tar archive. Unpack it first.",
}

_NO_TEXT = (b"", codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32)
_JSON = re.compile(r'\s*(\{\s*"|\[\s*[\[\]{])')
_NOTATION = re.compile(r"(\s|#.*\n)*+(\{[^{}]*\}|\w+)[-+?‐-―−﹣－](?![^\s,;*A-Z{])")


def from_content(
    content: str | bytes,
    name: str,
    sheet: str | int | None,
    encoding: str | None,
    expect: Collection[str],
) -> SourceTable:
    """Read all that a file holds, in whichever format it is."""
    suffix = PurePath(name).suffix.lower()
    if isinstance(content, bytes):
        with _reading(name, "a compressed file or a workbook"):
            content, suffix = _unpack(content, name, suffix)
        if (table := _from_workbook(content, name, sheet, expect)) is not None:
            return table
    if sheet is not None:
        raise BadInput(f"{name} is not a workbook, so it has no sheets. Leave out sheet=.")
    if isinstance(content, bytes):
        if (table := _from_statistics_file(content, name, suffix)) is not None:
            return table
        content = _decode(content, name, encoding)
    return _from_text(content, name, suffix, expect)


@contextmanager
def _reading(name: str, kind: str, module: str = "") -> Iterator[None]:
    """Run another library's reader, which needs ``module``, and put its failure in our words."""
    if module and find_spec(module) is None:
        package = module.replace("_", "-")
        raise BadInput(
            f"{name} is {kind}, and reading it needs {package}. Install that, or run "
            "pip install 'causal-theories[formats]'."
        )
    try:
        yield
    except (CausalError, MemoryError, Warning):
        raise
    except Exception as error:  # each library has errors of its own for a damaged file
        raise BadInput(
            f"{name} starts like {kind}, but is damaged or locked ({error}). Save it again, or "
            "save it as .xlsx or CSV."
        ) from error


def _unpack(data: bytes, name: str, suffix: str) -> tuple[bytes, str]:
    """The bytes and the suffix of the file inside a compressed one. Other files pass through."""
    for signature, open_packed in _COMPRESSED.items():
        if re.match(signature, data):
            with open_packed(io.BytesIO(data)) as file:
                data = file.read(MAX_BYTES + 1)
            check_bytes(f"{name}, unpacked,", len(data))
            suffix = PurePath(PurePath(name).stem).suffix.lower()
            break
    if not data.startswith(_ZIP):
        return data, suffix
    archive = _open_zip(data, name)
    if {"[Content_Types].xml", "content.xml"} & set(archive.namelist()):
        return data, suffix  # a workbook
    # Folders end in a slash, and macOS adds files whose names start with a dot.
    files = [part for part in archive.namelist() if not re.search(r"/$|(^|/)\.[^/]+$", part)]
    if len(files) != 1:
        raise BadInput(
            f"{name} must hold one file, and it holds {listing(files)}. Unpack it, and pass the "
            "files that you need."
        )
    return archive.read(files[0]), PurePath(files[0]).suffix.lower()


def _open_zip(data: bytes, name: str) -> zipfile.ZipFile:
    archive = zipfile.ZipFile(io.BytesIO(data))
    check_bytes(f"{name}, unpacked,", sum(part.file_size for part in archive.infolist()))
    return archive


def _from_workbook(
    data: bytes, name: str, sheet: str | int | None, expect: Collection[str]
) -> SourceTable | None:
    if data.startswith(_OLD_OFFICE):
        if _ENCRYPTED_OFFICE in data:
            raise BadInput(f"{name} has a password. Save it as .xlsx without one.")
        with _reading(name, "an .xls workbook", "python_calamine"):
            return workbooks.from_sheets(workbooks.xls_sheets(data), name, sheet, expect)
    if not data.startswith(_ZIP):
        return None
    with _reading(name, "a workbook"):
        if "content.xml" not in _open_zip(data, name).namelist():
            return workbooks.from_sheets(workbooks.xlsx_sheets(data), name, sheet, expect)
    with _reading(name, "an .ods workbook", "python_calamine"):
        return workbooks.from_sheets(workbooks.ods_sheets(data, name), name, sheet, expect)


def _from_statistics_file(data: bytes, name: str, suffix: str) -> SourceTable | None:
    for signature, description in _NOT_READ.items():
        if re.match(signature, data):
            raise BadInput(f"{name} is {description}")
    if data.startswith(b"PAR1") and b"\0" in data:
        with _reading(name, "a Parquet file", "pyarrow"):
            return frames.from_parquet(data, name)
    if data.startswith((b"$FL2", b"$FL3")):
        with _reading(name, "an SPSS file", "pyreadstat"):
            return frames.from_spss(data, name)
    # Before Stata 13, a file began with its version, its byte order, a 1 and a 0.
    if re.match(rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01\x00", data) or suffix == ".dta":
        with _reading(name, "a Stata file"):
            return frames.from_stata(data, name)
    return None


def _decode(data: bytes, name: str, encoding: str | None) -> str:
    if encoding is not None:
        try:
            return data.decode(encoding)
        except (UnicodeError, LookupError) as error:
            raise BadInput(
                f"Cannot read {name} as {encoding} ({error}). Check encoding=."
            ) from None
    if data in _NO_TEXT:
        return ""

    from bs4.dammit import UnicodeDammit

    # This goes by the byte-order mark, and then by the list. Latin-1 takes any bytes, so the call
    # never gets as far as a statistical detector, whose answer depends on what is installed.
    decoded = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252", "latin-1"])
    content = decoded.unicode_markup or ""
    if not str(decoded.original_encoding).startswith("utf") and "\0" not in content:
        word = re.search(r"\w{0,20}[^\x00-\x7f]\w*", content)
        example = word[0][:QUOTED_LENGTH] if word else ""
        warn(
            f"{name} is not UTF-8. Its encoding is guessed to be {decoded.original_encoding}, "
            f"which gives {example!r}. Name the right one, as in encoding='cp1252' for Western "
            "or encoding='cp1250' for Central Europe."
        )
    return content


def _from_text(content: str, name: str, suffix: str, expect: Collection[str]) -> SourceTable:
    content = content.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    if not content or content.isspace():
        raise BadInput(f"{name} is empty. Check that it was saved in full.")
    if "\0" in content:
        raise BadInput(
            f"{name} has NUL bytes, so it is not plain text. Save it as CSV in UTF-8, or name "
            "its encoding, as in encoding='utf-16-le'."
        )
    if _JSON.match(content) or suffix in (".json", ".jsonl", ".ndjson"):
        return records.from_json(content, name)
    if suffix not in (".csv", ".tsv") and _NOTATION.match(content):
        return records.from_notation(content, name)
    return from_delimited(content, name, expect)
