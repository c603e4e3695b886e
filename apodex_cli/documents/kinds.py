"""What a file is taken for, by its suffix."""

WORKBOOKS = frozenset({".xlsx", ".xlsm", ".xls", ".xlsb", ".ods"})
OTHER_OFFICE = frozenset({".doc", ".xls", ".xlsb", ".ppt", ".odt", ".ods", ".odp"})
"""The old formats of Office, and OpenDocument."""
BINARY = WORKBOOKS | OTHER_OFFICE | {".pdf", ".docx", ".pptx"}
PICTURES = frozenset({".png", ".jpg", ".jpeg", ".gif", ".bmp", ".tif", ".tiff", ".webp"})
PICTURE_FORMATS = ("PNG", "JPEG", "GIF", "BMP", "TIFF", "WEBP")
"""By Pillow's names. It may open no other, whatever a file holds."""
PAGED = frozenset({".pdf", ".tif", ".tiff", ".pptx", ".ppt", ".odp"})
NOTEBOOK = ".ipynb"
RENDERED = BINARY | {NOTEBOOK}
"""What the model reads of these is not what is in the file."""
DELIMITED = frozenset({".csv", ".tsv"})
SQLITE = frozenset({".sqlite", ".sqlite3", ".db"})
JSON_LINES = frozenset({".jsonl", ".ndjson"})
TABLES = DELIMITED | WORKBOOKS | SQLITE | JSON_LINES | {".parquet"}
PROSE = frozenset({".txt", ".md", ".markdown", ".rst", ".adoc", ".org", ".tex"})
PLAIN = PROSE | DELIMITED | {".json"}
"""Deliverables that can be written by hand."""
SEARCHED = RENDERED | DELIMITED | PROSE
VERIFIED = RENDERED | DELIMITED | {".png"}


def suffix(path: str) -> str:
    """Without pathlib, which takes several times as long, and this is asked of every file in a project."""
    stem, dot, ending = path.rstrip("/").rpartition("/")[2].rpartition(".")
    return f"{dot}{ending}".lower() if stem and ending else ""


def is_picture(path: str) -> bool:
    return suffix(path) in PICTURES
