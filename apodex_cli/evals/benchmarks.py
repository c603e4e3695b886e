"""FrontierAgent's benchmarks, under its names: where the questions lie, and how they are judged here."""

from dataclasses import dataclass

from apodex_cli.evals.judges.answers import EXTERNAL

QUESTION_FILE = "standardized_data.jsonl"


@dataclass(frozen=True)
class Benchmark:
    folder: str
    judge: str
    needs_web: bool = False
    file: str = QUESTION_FILE
    corpus: str | None = None
    """A folder of the data set that every question gets as an input."""
    files: tuple[str, ...] = ()
    """What fills the workspace, named with the fields of a question. Only the first has to exist."""


_BULLETINS = "treasury_bulletins_parsed/transformed"
BENCHMARKS = {
    "apex": Benchmark(
        "APEX", "criteria", files=("world_files_zipped/{world_id}.zip", "task_files/{task_id}")
    ),
    "browsecomp": Benchmark("BrowseComp", "equivalent", needs_web=True),
    "browsecomp_zh": Benchmark("BrowseComp-ZH", "equivalent", needs_web=True),
    "deepsearchqa": Benchmark("DeepSearchQA", "items", needs_web=True),
    "frontier_science_olympiad": Benchmark("FrontierScience-Olympiad", "equivalent"),
    "frontier_science_research": Benchmark("FrontierScience-Research", "rubric"),
    "frontier_search": Benchmark("frontier_search_bench", EXTERNAL, True, "queries/verifiable.json"),
    "gdpval": Benchmark("GDPval", "artefacts"),
    "hle_text": Benchmark("HLE-text", "equivalent"),
    "officeqa": Benchmark("OfficeQA", "numeric", corpus=_BULLETINS),
    "officeqa_full": Benchmark("OfficeQA", "numeric", file="standardized_full.jsonl", corpus=_BULLETINS),
    "onemillion_bench": Benchmark("OneMillion-Bench", "weighted", needs_web=True),
    "superchem_text": Benchmark("SUPERChem-Text", "equivalent"),
    "widesearch": Benchmark("WideSearch", "table", needs_web=True),
    "xbench_dr_202510": Benchmark("XBench-DeepResearch-202510", "equivalent", needs_web=True),
}
