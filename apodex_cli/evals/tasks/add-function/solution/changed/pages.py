def format_pages(pages):
    """Write page numbers briefly: [1, 2, 3, 7] becomes "1-3,7"."""
    runs = []
    for page in sorted(set(pages)):
        if runs and page == runs[-1][1] + 1:
            runs[-1][1] = page
        else:
            runs.append([page, page])
    return ",".join(str(first) if first == last else f"{first}-{last}" for first, last in runs)


def parse_pages(text):
    pages = set()
    for part in text.split(","):
        ends = [int(end) for end in part.split("-")]
        if ends[0] > ends[-1]:
            raise ValueError(f"the range {part} runs backwards")
        pages.update(range(ends[0], ends[-1] + 1))
    return sorted(pages)
