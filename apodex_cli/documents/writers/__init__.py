"""Blocks as DOCX, XLSX, PPTX or PDF. This runs only inside the jail."""
