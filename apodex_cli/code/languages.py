"""The languages that are parsed, each with its tree-sitter grammar and a query for its definitions."""

from dataclasses import dataclass
from functools import cache
from pathlib import PurePosixPath

import tree_sitter
import tree_sitter_c
import tree_sitter_cpp
import tree_sitter_go
import tree_sitter_java
import tree_sitter_javascript
import tree_sitter_python
import tree_sitter_rust
import tree_sitter_typescript

# Each pattern captures a @name, and the whole as a @function, a @type or a @value.
_PYTHON = """
(function_definition name: (_) @name) @function
(class_definition name: (_) @name) @type
(expression_statement (assignment left: (identifier) @name)) @value
"""
_JAVASCRIPT = """
([(function_declaration name: (_) @name) (generator_function_declaration name: (_) @name)
  (method_definition name: (_) @name)] @function)
(class_declaration name: (_) @name) @type
(_ (variable_declarator name: (identifier) @name value: [(arrow_function) (function_expression)])) @function
(pair key: (_) @name value: [(arrow_function) (function_expression)]) @function
(expression_statement (assignment_expression left: (member_expression property: (_) @name)
  right: [(arrow_function) (function_expression)])) @function
(_ (variable_declarator name: (identifier) @name)) @value
(expression_statement (assignment_expression left: (member_expression property: (_) @name))) @value
"""
_TYPESCRIPT = f"""{_JAVASCRIPT}
([(interface_declaration name: (_) @name) (type_alias_declaration name: (_) @name)
  (enum_declaration name: (_) @name) (abstract_class_declaration name: (_) @name)] @type)
(public_field_definition name: (_) @name) @value
"""
_GO = """
([(function_declaration name: (_) @name) (method_declaration name: (_) @name)] @function)
(type_declaration (type_spec name: (_) @name)) @type
([(const_spec name: (_) @name) (var_spec name: (_) @name)] @value)
"""
_RUST = """
([(function_item name: (_) @name) (macro_definition name: (_) @name)] @function)
([(struct_item name: (_) @name) (enum_item name: (_) @name) (trait_item name: (_) @name)
  (type_item name: (_) @name) (mod_item name: (_) @name body: (_))] @type)
(impl_item type: [(type_identifier) @name (generic_type type: (_) @name)]) @type
([(const_item name: (_) @name) (static_item name: (_) @name)] @value)
"""
_JAVA = """
([(method_declaration name: (_) @name) (constructor_declaration name: (_) @name)] @function)
([(class_declaration name: (_) @name) (interface_declaration name: (_) @name)
  (enum_declaration name: (_) @name) (record_declaration name: (_) @name)] @type)
(field_declaration declarator: (variable_declarator name: (_) @name)) @value
"""
# Here the name lies at the bottom of the declarator that is captured.
_C = """
(function_definition declarator: (_) @name) @function
([(struct_specifier name: (_) @name body: (_)) (enum_specifier name: (_) @name body: (_))
  (union_specifier name: (_) @name body: (_)) (type_definition declarator: (_) @name)] @type)
([(preproc_def name: (_) @name) (preproc_function_def name: (_) @name)] @value)
(declaration declarator: (init_declarator declarator: (_) @name)) @value
"""
_CPP = f"{_C}\n(class_specifier name: (_) @name body: (_)) @type"

_GRAMMARS = {
    "python": (tree_sitter_python.language, _PYTHON, ".py .pyi"),
    "javascript": (tree_sitter_javascript.language, _JAVASCRIPT, ".js .jsx .mjs .cjs"),
    "typescript": (tree_sitter_typescript.language_typescript, _TYPESCRIPT, ".ts .mts .cts"),
    "tsx": (tree_sitter_typescript.language_tsx, _TYPESCRIPT, ".tsx"),
    "go": (tree_sitter_go.language, _GO, ".go"),
    "rust": (tree_sitter_rust.language, _RUST, ".rs"),
    "java": (tree_sitter_java.language, _JAVA, ".java"),
    "c": (tree_sitter_c.language, _C, ".c"),
    "cpp": (tree_sitter_cpp.language, _CPP, ".h .cc .cpp .cxx .hh .hpp .hxx"),
}
_NAMES = {suffix: name for name, (_, _, suffixes) in _GRAMMARS.items() for suffix in suffixes.split()}
_UNPARSED = ".rb .sh .bash .bats .pl .t .r .jl .ex .exs .lua .kt .scala .swift .cs .php .dart .zig"
_CODE = {*_NAMES, *_UNPARSED.split()}


@dataclass(frozen=True)
class Language:
    parser: tree_sitter.Parser
    definitions: tree_sitter.Query


def is_code(path: str) -> bool:
    return PurePosixPath(path).suffix.lower() in _CODE


def language_name(path: str) -> str:
    """As a Markdown fence has it. Empty for a file that is not parsed."""
    return _NAMES.get(PurePosixPath(path).suffix.lower(), "")


def language_of(path: str) -> Language | None:
    return _loaded(name) if (name := language_name(path)) else None


@cache
def _loaded(name: str) -> Language:
    grammar, query, _ = _GRAMMARS[name]
    language = tree_sitter.Language(grammar())
    return Language(tree_sitter.Parser(language), tree_sitter.Query(language, query))
