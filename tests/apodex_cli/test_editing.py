import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from apodex_cli.documents.text import decode, decode_start
from apodex_cli.tools.files import TextFile
from apodex_cli.tools.replace import Edit, replaced
from apodex_cli.tools.tool import ToolError
from tests.apodex_cli.scripted import create, edit, read, say


def after(data, old, new, path="a.txt"):
    file = TextFile(path, data, decode(data))
    return file.decoded.encode(replaced(file, Edit(path=path, old_str=old, new_str=new))[0])


@pytest.mark.parametrize(
    ("data", "old", "new", "expected"),
    [
        (b"a\r\nb\r\nc\r\n", "b", "x\ny", b"a\r\nx\r\ny\r\nc\r\n"),
        (b"a\nb\r\nc\nd", "a\nb\nc", "a\nB\nn\nc", b"a\nB\r\nn\r\nc\nd"),
        (b"a\rb\rc", "a\nb", "a\nx\nb", b"a\rx\rb\rc"),
        (b"a\r\nb", "b", "b\nc", b"a\r\nb\r\nc"),
        (b"a\r\nb\r\n", "\nb", "", b"a\r\n"),
        (b"caf\xe9\nx = 1\n", "x = 1", "x = 'é'", b"caf\xe9\nx = '\xe9'\n"),
        (b"\xef\xbb\xbfx\n", "x", "é", b"\xef\xbb\xbf\xc3\xa9\n"),
        (b"\xfe\xff\0a\0\n\0b", "b", "c", b"\xfe\xff\0a\0\n\0c"),
        (b"\x93\xfa\x96{\x81@ = 1\n", "= 1", "= 2", b"\x93\xfa\x96{\x81@ = 2\n"),
        (b"a\x0cb\nc\n", "c", "d", b"a\x0cb\nd\n"),
    ],
)
def test_an_edit_changes_only_the_bytes_that_it_names(data, old, new, expected):
    assert after(data, old, new) == expected


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(
    st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0\ufeff@")),
    st.text(st.sampled_from("ab é\t\r\n")),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32"]),
)
def test_any_text_around_an_edit_survives(head, tail, encoding):
    assert after(f"{head}@old@{tail}".encode(encoding), "@old@", "né") == f"{head}né{tail}".encode(encoding)


FUNCTION = b"def f(x):\n    if x:\n        return 1\n    return 2\n"


@pytest.mark.parametrize(
    ("data", "old", "new", "expected"),
    [
        (
            b"def f(x):\n\tif x:\n\t\treturn 1\n",
            "    if x:\n        return 1",
            "    if x:\n        if x > 1:\n            return 2\n        return 1",
            b"def f(x):\n\tif x:\n\t\tif x > 1:\n\t\t\treturn 2\n\t\treturn 1\n",
        ),
        (
            FUNCTION,
            "if x:\n    return 1",
            "if not x:\n    return 0",
            FUNCTION.replace(b"x:\n        return 1", b"not x:\n        return 0"),
        ),
        (
            FUNCTION,
            "if x:\nreturn 1\nreturn 2",
            "if x:\nreturn 3\nreturn 4",
            FUNCTION.replace(b"1", b"3").replace(b"2", b"4"),
        ),
        (FUNCTION, "return 2", "y = 2\nreturn y", FUNCTION.replace(b"return 2", b"y = 2\n    return y")),
        (FUNCTION, "return 2", "y = 2\n    return y", FUNCTION.replace(b"return 2", b"y = 2\n    return y")),
        (
            FUNCTION,
            "return 2",
            "while x:\n    x -= 1",
            FUNCTION.replace(b"return 2", b"while x:\n        x -= 1"),
        ),
        (FUNCTION, "return 2", "return 2\n\n\ndef g():\n    pass", FUNCTION + b"\n\ndef g():\n    pass\n"),
    ],
)
def test_a_replacement_takes_the_files_indentation(data, old, new, expected):
    assert after(data, old, new, "a.py") == expected


@pytest.mark.parametrize(
    ("path", "data", "old", "new"),
    [
        ("a.yml", "db:\n  port: 1\n", "port: 1", "port: 1\ndebug: true"),
        ("a.py", "for x in y:\n    n += x\n", "n += x", "n += x\nprint(n)"),
        ("a.py", "def f():\n    s = 'a'\n", "s = 'a'", "s = '''a\nb'''"),
        ("Makefile", "a:\n\techo a\n", "echo a", "echo a\nb:\n\techo b"),
        ("a.py", "# coding: latin-1\ns = 'é'\n", "é", "è"),
    ],
)
def test_an_exact_edit_that_makes_sense_is_taken_literally(path, data, old, new):
    assert after(data.encode(), old, new, path).decode() == data.replace(old, new)


def test_a_miss_shows_the_nearest_lines():
    with pytest.raises(ToolError, match=r"line 2:\n    if x:\n        return 1"):
        after(FUNCTION, "return 11", "")


def test_a_quotation_that_fits_twice_is_refused():
    with pytest.raises(ToolError, match="lines 3, 4"):
        after(FUNCTION, "return", "yield")


def test_an_edited_script_keeps_its_mode(user, project):
    (project / "calc.py").chmod(0o751)
    user.task(edit("calc.py", "a - b", "b - a"), say("Done."))
    assert ((project / "calc.py").stat().st_mode & 0o777, "b - a" in (project / "calc.py").read_text()) == (
        0o751,
        True,
    )


def test_a_rewrite_keeps_the_files_encoding_and_endings(user, project):
    (project / "a.txt").write_bytes(b"caf\xe9\r\nold\r\n")
    user.task(read("a.txt"), create("a.txt", "café\nnew\n"), say("Done."))
    assert (project / "a.txt").read_bytes() == b"caf\xe9\r\nnew\r\n"


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("// 温度の上限を設定します。\n", "shift_jis"),
        ("// 设置温度的上限。设备过热时停止运行。\n", "gbk"),
        ("// Установить верхний предел температуры.\n", "cp1251"),
        ("// El niño comió mañana\n", "cp1252"),
        ("date,amount\n" + "2024-01-01,£7.50\n" * 28, "cp1252"),
        ("item,price\ntea,€3\ncake,€10\n", "cp1252"),
        ("name,city\nHélène,Tromsø\n", "cp1252"),
    ],
)
def test_a_legacy_encoding_is_read_rightly_even_when_cut(text, encoding):
    data = text.encode(encoding)
    assert decode(data).text == text
    assert decode_start(data + data[:6]).text == text


@given(st.binary(max_size=60).filter(lambda data: b"\0" not in data and not data.startswith(b"%PDF-")))
@settings(max_examples=60, derandomize=True, deadline=None)
def test_any_bytes_are_saved_as_they_were_read(data):
    assert (decoded := decode(data)).encode(decoded.text) == data


def test_an_edit_adds_no_character_whose_bytes_are_a_guess(user, server, project):
    text = "// 温度の上限を設定します。\nint limit = 80;\n"
    (project / "oven.c").write_bytes(text.encode("shift_jis"))
    user.task(edit("oven.c", "80;", "90; // °C"), edit("oven.c", "80;", "90; // 上限"), say("Done."))
    assert "guessed to be cp932" in server.results[0]
    assert (project / "oven.c").read_bytes() == text.replace("80;", "90; // 上限").encode("shift_jis")


@pytest.mark.parametrize(
    ("choices", "words"),
    [
        ([create("calc.py", "x = 1\n")], "not read all"),
        ([read("calc.py", end_line=1), create("calc.py", "x = 1\n")], "not read all"),
        ([read("calc.py"), create("calc.py", "x = 1\n# ... rest unchanged ...\n")], "would be lost"),
    ],
)
def test_a_rewrite_that_would_lose_content_is_refused(user, server, choices, words):
    before = user.files()
    user.task(*choices, say("Oh."))
    assert words in server.results[-1]
    assert user.files() == before


def test_a_file_read_in_pages_may_be_rewritten(user, project):
    user.task(
        read("calc.py", end_line=1), read("calc.py", start_line=2), create("calc.py", "x = 1\n"), say("Done.")
    )
    assert (project / "calc.py").read_text() == "x = 1\n"


def test_a_stale_rewrite_is_refused_with_what_changed(user, server, project):
    def user_saves():
        (project / "calc.py").write_text("mine = 1\n")

    user.task(read("calc.py"), create("calc.py", "x = 1\n", before=user_saves), say("Oh."))
    assert "+mine = 1" in server.results[-1]
    assert (project / "calc.py").read_text() == "mine = 1\n"


@pytest.mark.parametrize(
    ("saved", "quoted"), [("\u201ca\u00a0b\u201d", '"a b"'), ("cafe\u0301\u200b \u2013", "caf\u00e9 -")]
)
def test_an_edit_matches_through_look_alikes_and_keeps_them(user, project, saved, quoted):
    (project / "a.txt").write_text(f"{saved} one\n")
    user.task(edit("a.txt", f"{quoted} one", f"{quoted} two"), say("Done."))
    assert (project / "a.txt").read_text() == f"{saved} two\n"


def test_an_edit_that_misses_names_the_characters_that_it_lacks(user, server, project):
    (project / "a.txt").write_text("the \ufb01nal line\n")
    user.task(edit("a.txt", "the final line", "x"), say("Done."))
    assert "U+FB01 LATIN SMALL LIGATURE FI" in server.results[0]
