"""A small XLSB file, record by record, since no free program saves one."""

import io
import struct
import zipfile

_RELATIONS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


def _record(kind, *parts):
    def number(value):
        return bytes([value]) if value < 128 else bytes([value % 128 + 128]) + number(value >> 7)

    return number(kind) + number(len(body := b"".join(parts))) + body


def _string(text):
    return struct.pack("<I", len(text)) + text.encode("utf-16-le")


def _links(**targets):
    links = "".join(
        f'<Relationship Id="{kind}" Type="{_RELATIONS}/{kind}" Target="{target}"/>'
        for kind, target in targets.items()
    )
    return f'<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">{links}</Relationships>'


def _row(number, cells, is_hidden=False):
    """A number's column is also its style."""
    data = _record(0, struct.pack("<IIHBBBI", number, 0, 300, 0, 0x10 * is_hidden, 0, 0))
    for column, value in enumerate(cells):
        if isinstance(value, str):
            data += _record(6, struct.pack("<II", column, 0), _string(value))
        elif value is not None:
            data += _record(5, struct.pack("<IId", column, column, value))
    return data


def binary_workbook():
    """A title, a label merged over two rows of which one is hidden, dates, percentages and euros."""
    rows = [
        _row(0, ["Sales in March"]),
        _row(2, ["Region", "Day", "Share", "Amount"]),
        _row(3, ["Nîmes", 46082, 0.07, 1200.5]),
        _row(4, [None, 46083, 0.125, 0.25], is_hidden=True),
    ]
    sheet = [
        *(_record(129), _record(148, struct.pack("<4I", 0, 4, 0, 3)), _record(145), *rows, _record(146)),
        *(_record(177, struct.pack("<I", 1)), _record(176, struct.pack("<4I", 3, 4, 0, 0)), _record(178)),
        _record(130),
    ]
    styles = [
        *(_record(278), _record(615, struct.pack("<I", 1))),
        *(_record(44, struct.pack("<H", 164), _string('0.00 "€"')), _record(616)),
        _record(617, struct.pack("<I", 4)),
        *(_record(47, struct.pack("<HH12x", 0, form)) for form in (0, 14, 9, 164)),
        *(_record(618), _record(279)),
    ]
    book = [
        *(_record(131), _record(143)),
        _record(156, struct.pack("<II", 0, 1), _string("worksheet"), _string("Sales")),
        *(_record(144), _record(157, bytes(26)), _record(132)),
    ]
    with zipfile.ZipFile(saved := io.BytesIO(), "w") as archive:
        archive.writestr("_rels/.rels", _links(officeDocument="xl/workbook.bin"))
        archive.writestr(
            "xl/_rels/workbook.bin.rels", _links(worksheet="worksheets/s.bin", styles="styles.bin")
        )
        for name, records in {"workbook": book, "styles": styles, "worksheets/s": sheet}.items():
            archive.writestr(f"xl/{name}.bin", b"".join(records))
    return saved.getvalue()
