def clock_module():
    from clock import to_seconds, to_text

    texts = {
        0: "0:00:00",
        59: "0:00:59",
        3600: "1:00:00",
        3725: "1:02:05",
        7199: "1:59:59",
        93784: "26:03:04",
    }
    for seconds, text in texts.items():
        assert to_text(seconds) == text
        assert to_seconds(text) == seconds


def paging_module():
    from paging import page, page_count

    for length, size, count in [(0, 3, 0), (1, 5, 1), (6, 3, 2), (7, 3, 3), (4, 1, 4), (21, 10, 3)]:
        items = list(range(length))
        assert page_count(items, size) == count
        assert [item for number in range(1, count + 1) for item in page(items, number, size)] == items
