"""The examples that test_examples.py does not run. test_pages.py still checks their programs and flags."""

import re

from tests.docs.pages import PAGES, SHELLS

GENERATED = "docs/commands.md"
"""Its blocks are output, and are compared with a fresh run of the generator."""

BLOCKS = {
    r"\b(install|bundle|kit|probe)\.sh\b": "tests/bundle runs these scripts",
}
COMMANDS = {
    r"^apodex models pull\b": "it downloads several GB",
    r"^apodex eval run .*--model smollm3-3b\b": "it runs a 3B model for many minutes",
    r"^python benchmarks/(ordinary/|table_q|real_documents|team_tasks)": "it needs outside data and a 3B",
    r"^python benchmarks/peer_agents\.py\b": "it compiles llama-server, and runs a 3B model",
    r"^(\.ci/run|scripts/test\.sh)\b": "it runs these tests",
    r"^scripts/lock\.sh\b": "it needs a package index, and rewrites the checkout",
}


def _matches(patterns, block):
    return block.language in SHELLS and any(re.search(pattern, block.text) for pattern in patterns)


TO_RUN = [
    piece
    for page in PAGES.values()
    if page.name != GENERATED
    for block in page.blocks
    if not _matches(BLOCKS, block)
    for piece in block.pieces
    if not _matches(COMMANDS, piece)
]
