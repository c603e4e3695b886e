def plain_ranges():
    from pages import format_pages, parse_pages

    for text, pages in {"6": [6], "1-3,7": [1, 2, 3, 7], "9-11,40,99-100": [9, 10, 11, 40, 99, 100]}.items():
        assert parse_pages(text) == pages
        assert format_pages(pages) == text


def order_and_repeats():
    from pages import parse_pages

    assert parse_pages("4,2,4") == [2, 4]
    assert parse_pages("100,8,33,16") == [8, 16, 33, 100]
    assert parse_pages("3-6,1-4,5") == [1, 2, 3, 4, 5, 6]


def backward_ranges():
    from pages import parse_pages

    assert parse_pages("4-4") == [4]
    for text in ("5-2", "1,10-9"):
        try:
            parse_pages(text)
        except ValueError:
            continue
        raise AssertionError(f"{text} was accepted")
