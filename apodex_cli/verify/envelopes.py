"""Tells a whole binary file from text under its name, or from one that was cut short, without decoding it."""

from collections.abc import Callable


def _size(data: bytes, at: int) -> int:
    return int.from_bytes(data[at : at + 4], "little")


_WHOLE: dict[tuple[str, ...], Callable[[bytes], bool]] = {
    (".jpg", ".jpeg"): lambda data: (
        data[:3] == b"\xff\xd8\xff" and data.rfind(b"\xff\xd9") > data.rfind(b"\xff\xda") > 0
    ),
    (".gif",): lambda data: data.startswith((b"GIF87a", b"GIF89a")) and data.endswith(b"\0;"),
    (".webp",): lambda data: data[:4] + data[8:12] == b"RIFFWEBP" and _size(data, 4) + 8 <= len(data),
    (".bmp",): lambda data: data[:2] == b"BM" and 26 <= _size(data, 2) <= len(data),
    (".tif", ".tiff"): lambda data: data.startswith((b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")),
    (".zip", ".odt", ".ods", ".odp"): lambda data: data[:4] == b"PK\3\4" and b"PK\5\6" in data[-(1 << 17) :],
    (".doc", ".xls", ".ppt"): lambda data: data.startswith(b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"),
    (".parquet",): lambda data: data[:4] == data[-4:] == b"PAR1" and len(data) > 12,
}


def envelope_flaw(suffix: str, data: bytes) -> str | None:
    broken = any(suffix in suffixes and not is_whole(data) for suffixes, is_whole in _WHOLE.items())
    return f"it is cut short, or is not a real {suffix[1:].upper()} file" if broken else None
