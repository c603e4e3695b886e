"""The syntax layer, in each language that it parses."""

import pytest

from apodex_cli.code import splicing
from apodex_cli.code.excerpts import Excerpt, excerpts
from apodex_cli.code.source import Source
from apodex_cli.code.syntax import new_syntax_error

SAMPLES = {
    "a.py": (
        "LIMIT = 3\n\n\nclass Box:\n    # Its area.\n    @cache\n"
        "    def area(self, w, h):\n        local = 1\n        return w + h\n",
        ["LIMIT", "Box", "Box.area"],
    ),
    "a.js": (
        "const LIMIT = 3;\nconst half = (x) => x / 2;\nclass Box {\n  // Its area.\n"
        "  area(w, h) {\n    const local = 1;\n    return w + h;\n  }\n}\n",
        ["LIMIT", "half", "Box", "Box.area"],
    ),
    "a.ts": (
        "interface Box { w: number }\n/** Its area. */\n"
        "export function area(w: number, h: number): number {\n  return w + h;\n}\n",
        ["Box", "area"],
    ),
    "a.go": (
        "package a\n\nconst Limit = 3\n\ntype Box struct{}\n\n// Its area.\n"
        "func (b Box) area(w, h int) int {\n\treturn w + h\n}\n",
        ["Limit", "Box", "area"],
    ),
    "a.rs": (
        "const LIMIT: u8 = 3;\nstruct Box;\nimpl Box {\n    /// Its area.\n    #[inline]\n"
        "    fn area(w: u8, h: u8) -> u8 {\n        return w + h;\n    }\n}\n",
        ["LIMIT", "Box", "Box", "Box.area"],
    ),
    "A.java": (
        "class Box {\n    int limit = 3;\n    /** Its area. */\n"
        "    int area(int w, int h) {\n        return w + h;\n    }\n}\n",
        ["Box", "Box.limit", "Box.area"],
    ),
    "a.c": (
        "#define LIMIT 3\nstruct box { int w; };\n/* Its area. */\n"
        "static int *area(int *w, int h)\n{\n    return w + h;\n}\n",
        ["LIMIT", "box", "area"],
    ),
    "a.cpp": (
        "class Box { int w; };\n// Its area.\ntemplate <class T>\nT Box::area(T w, T h) {\n"
        "    return w + h;\n}\n",
        ["Box", "area"],
    ),
}
each_language = pytest.mark.parametrize("path", SAMPLES)


def area_in(path, text=None):
    source = Source(path, text or SAMPLES[path][0])
    return Excerpt.of(source, next(each for each in source.definitions if each.name == "area"))


@each_language
def test_definitions_come_with_their_comments(path):
    text, names = SAMPLES[path]
    assert [each.qualified for each in Source(path, text).definitions] == names
    assert "Its area." in area_in(path).lines[0]
    assert "Its area." not in area_in(path).code


@each_language
def test_a_file_as_windows_saves_it_has_the_same_definitions(path):
    text = SAMPLES[path][0].replace("Its", "Größe: its")
    assert Source(path, text.replace("\n", "\r\n")).definitions == Source(path, text).definitions


@each_language
def test_excerpts_leave_out_no_line(path):
    source = Source(path, SAMPLES[path][0])
    covered = [line for part in excerpts(source) for line in part.lines if line.strip()]
    assert covered == [line for line in source.lines if line.strip()]


@each_language
def test_only_a_new_syntax_error_is_named(path):
    text = SAMPLES[path][0]
    broken = text.replace("w + h", "(w + h")
    assert new_syntax_error(path, text, broken)
    assert not new_syntax_error(path, text, text.replace("w + h", "w * h"))
    assert not new_syntax_error(path, broken, broken.replace("Its", "The"))


@each_language
def test_a_function_or_one_line_is_spliced_in_at_any_indentation(path):
    part, wanted = area_in(path), SAMPLES[path][0].replace("w + h", "w * h")
    own = part.source.lines[part.definition.line - 1 : part.end]
    indent = own[0][: -len(own[0].lstrip())]
    function = "\n".join(line.removeprefix(indent) for line in own).replace("w + h", "w * h")
    at, line = next((at, line) for at, line in enumerate(part.source.lines, 1) if "w + h" in line)
    assert splicing.spliced(part, function) == wanted
    assert splicing.at_line(part, at, line.strip().replace("+", "*"))[0] == wanted


@each_language
def test_code_that_does_not_parse_is_not_spliced_in(path):
    part = area_in(path)
    at = next(at for at, line in enumerate(part.source.lines, 1) if "w + h" in line)
    assert splicing.at_line(part, at, "return (w * h") == []


LONG = '''def area(w, h):
    """Its area."""
    check(w)
    check(h)
    # In square metres.
    total = w + h
    log(total)
    return total


def other():
    return 1
'''


@pytest.mark.parametrize(
    "code",
    [
        "total = w * h",
        "def area(w, h):\n    # ... as before\n    total = w * h\n    log(total)\n    return total",
        "def area(w, h):\n  check(w)\n  check(h)\n  total = w * h\n  log(total)\n  return total",
    ],
)
def test_what_the_model_left_out_stays(code):
    assert splicing.spliced(area_in("a.py", LONG), code) == LONG.replace("w + h", "w * h")


def test_a_new_function_goes_beside_the_old():
    part = area_in("a.py", LONG)
    (text,) = splicing.with_block({}, [part], "def double(x):\n    return 2 * x").values()
    assert text == LONG.replace("def other", "def double(x):\n    return 2 * x\n\n\ndef other")


def test_a_whole_function_may_lose_its_end_and_bring_a_constant():
    code = "LIMIT = 5\n\ndef area(w, h):\n    check(w)\n    check(h, LIMIT)\n\nexample = area(1, 2)"
    (text,) = splicing.with_block({}, [area_in("a.py", LONG)], code, "whole").values()
    assert text.startswith("LIMIT = 5\n\n\ndef area") and text.endswith("def other():\n    return 1\n")
    assert ("check(h, LIMIT)" in text, "total" in text, "example" in text) == (True, False, False)


def test_tabs_and_trailing_blanks_that_matter_stay():
    make = Source("Makefile", "FILES = a \\\n  b \\\n  c\nall:\n\tcc a\n")
    assert splicing.at_line(Excerpt(make, 1, 5), 5, "cc -O2 a")[0] == make.text.replace("cc", "cc -O2")
    text = 'def area(w, h):\n    note = """a  \n\tb"""\n    return w + h\n'
    assert splicing.spliced(area_in("a.py", text), text.replace("+", "*")) == text.replace("+", "*")
