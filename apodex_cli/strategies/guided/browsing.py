"""Leads a small model to the web: to the pages that a request names, or to a search and its best results."""

from apodex_cli.agent.briefing.leads import files_named, paths_in
from apodex_cli.agent.dialogue import Question
from apodex_cli.agent.prompting import prompt
from apodex_cli.session.jail_paths import short_name
from apodex_cli.session.status import Unverified
from apodex_cli.strategies.guided.answering import reply_from
from apodex_cli.strategies.guided.job import COLDEST, Job
from apodex_cli.strategies.guided.routing import Kind
from apodex_cli.tools.clipping import clip
from apodex_cli.tools.listing import project_files
from apodex_cli.tools.tool import Observation
from apodex_cli.tools.web_results import DOWNLOAD, FETCH, SEARCH, URL, read_hits, read_pages
from inference.conversation import Pattern, Request, RequiredCall

_READ, _SAVE = "I will read the page", "I will download the file"
_SEARCH, _NEITHER = "I will search the web for ", "I will work with the project"
_ANSWERED = (Kind.QUESTION, Kind.TEXT, Kind.COMPUTE, Kind.OTHER)
_REQUEST_CHARS, _TOKENS = 700, 40
_MOST_NAMED, _HITS_READ, _SNIPPETS = 4, 2, 5


async def browse(job: Job, kind: Kind) -> bool:
    """Whether the model took the request for one about the web. If it was a question, it is answered."""
    tools = job.agent.config.tools
    if not {FETCH, DOWNLOAD} <= tools.keys() or job.task.role == "coordinator":
        return False
    urls = [*dict.fromkeys(URL.findall(job.request))][:_MOST_NAMED]
    if not (urls or await _may_search(job, kind)):
        return False
    said, material = await _intention(job, has_url=bool(urls)), list[tuple[str, str]]()
    if urls and said.startswith(_SAVE):
        await _download(job, urls)
        return True
    if not urls and said.startswith(_SEARCH):
        found = await _call(job, SEARCH, q=said.removeprefix(_SEARCH))
        if not (hits := read_hits(found.text)):
            raise Unverified(found.text)
        material = [(hit.url, f"{hit.title}\n{hit.snippet}") for hit in reversed(hits[:_SNIPPETS])]
        urls = [hit.url for hit in hits[:_HITS_READ]]
    elif not (urls and said.startswith(_READ)):
        return False
    question = " ".join(URL.sub(" ", job.request[:_REQUEST_CHARS]).split())
    fetched = await _call(job, FETCH, url=urls[0] if len(urls) == 1 else urls, info_to_extract=question)
    pages = [*read_pages(fetched.text)]
    # A small model heeds most what it has read last.
    material += [(page.url, "\n".join(page.lines)) for page in reversed(pages)]
    if not material:
        # Left to itself, it would make up what the page says.
        raise Unverified(f"No page could be read.\n{fetched.text}")
    if kind in _ANSWERED and job.task.role == "alone" and not (job.checks.required or job.checks.failing):
        read = [*dict.fromkeys(name for name, _ in reversed(material))][: len(pages) or _SNIPPETS]
        ending = prompt("sources", places=read)
        await reply_from(job, material, lambda answer: ending, is_brief=kind is not Kind.TEXT)
    return True


async def _may_search(job: Job, kind: Kind) -> bool:
    """It would ask the web how many lines a file of the project has."""
    if SEARCH not in job.agent.config.tools or kind not in _ANSWERED:
        return False
    return not files_named(paths_in(job.request), await project_files(job.agent.workspace))


async def _intention(job: Job, *, has_url: bool) -> str:
    request, earlier = clip(job.request, _REQUEST_CHARS), clip(job.earlier, _REQUEST_CHARS // 2)
    attached = [*map(short_name, job.task.inputs)][:_MOST_NAMED]
    question = Question(
        prompt("route", request=request, earlier=earlier, attached=attached, required=()),
        prompt("choose_web", has_url=has_url),
        thinks=False,
    )
    form = f"{_READ}|{_SAVE}|{_NEITHER}" if has_url else rf"{_SEARCH}\S[^\n]*|{_NEITHER}"
    (reply,) = await job.agent.sample(question, Request(_TOKENS, Pattern(form), extra_temperature=COLDEST))
    return reply.text.strip().partition("\n")[0]


async def _call(job: Job, name: str, **arguments: str | list[str]) -> Observation:
    turn = await job.act([(name, arguments)])
    if not turn.observations:
        raise Unverified("The conversation does not fit the window.")
    return turn.observations[0]


async def _download(job: Job, urls: list[str]) -> None:
    """The model says only where the file goes."""
    spec = job.agent.config.tools[DOWNLOAD].basic_spec(url={"type": "string", "enum": urls})
    await job.turn(Request(job.agent.budget.reply_tokens, RequiredCall(0, (spec,))))
