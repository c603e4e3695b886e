import json

import pytest

from apodex_cli.strategies.guided.tactics import Tactic, opening
from inference.local import LocalModel
from tests.inference.tiny_models import template, write_model

FILES = {
    "/workspace/a.py": 'def f(x):\r\n\treturn x * "é" # <[1-2]+> & ~\\n\r\n',
    "/workspace/b.py": "cents: int\n",
}
LINES = 'def f(x):\n\treturn x * "é" # <[1-2]+> & ~\\n'


@pytest.mark.parametrize(
    ("path", "quoted", "allowed"),
    [
        ("a.py", LINES, True),
        ("b.py", "cents: int", True),
        ("a.py", "cents: int", False),
        ("a.py", "x", False),
    ],
)
async def test_a_quick_edit_quotes_whole_lines_of_its_own_file(
    small_checkpoint, tmp_path, path, quoted, allowed
):
    file = write_model(tmp_path / "tiny.gguf", small_checkpoint, template("json_calls"))
    model = await LocalModel.load(file, threads=1)
    language, (tool,) = model._language, opening(Tactic.EDIT, 0, FILES).tools
    call = {"name": tool.name, "arguments": {"path": path, "old_str": quoted, "new_str": "y"}}
    tokens = language.vocabulary.encode(json.dumps(call, ensure_ascii=False))
    fits = language.grammars.compile(language.framing.dialect.grammar([tool])).allows(*tokens)
    await model.close()
    assert fits == allowed
