"""Judges that compare text, numbers, lists and tables, with no model."""

import re
import unicodedata
from collections.abc import Callable
from decimal import Decimal
from itertools import pairwise
from typing import Any

from pydantic import BaseModel, Field

from apodex_cli.documents.numbers import NUMERAL, rounding_error, value_of
from apodex_cli.evals.judges.verdict import Grade, Submission, Verdict

POWERS = {"thousand": 3, "million": 6, "billion": 9, "trillion": 12}
_LABEL = re.compile(r"(?im)^(?:[^\S\n]|[*#>_])*+(?:final )?answer[*_ ]*:[*_]*\s*(.+)")
_BOXED = re.compile(r"\\boxed\{([^{}]*)\}")
_CHOICE = re.compile(r"\(?([a-z])(?:[).:](?: .*)?)?")
_CURRENCY = "[$€£¥₹¢₩₽]"
_IN_BRACKETS = re.compile(rf"\( ?({_CURRENCY}?) ?({NUMERAL}) ?\)")
_YEAR = re.compile(r"19\d\d|20\d\d|2100")
_LIST = re.compile(r"\[([^\[\]]+)\]")
_MOST_GROUPS = 6
_NUMBER = re.compile(rf"(?<![\w.^])(-?){_CURRENCY}?({NUMERAL}|\.\d{{1,300}})(e[-+]?\d{{1,3}})?")
_COMMA = re.compile(r"(?<!\d),|,(?!\d{3}(?!\d))")


class _GoldTable(BaseModel):
    gold_table: list[dict[str, Any]] = Field(min_length=1)
    unique_columns: list[str] = Field(min_length=1)
    required: list[str] = Field(min_length=1)


def exact(question: str, truth: str) -> Grade:
    return _on_final_answer(lambda answer: Verdict.of(_same_text(answer, truth)))


def numeric(question: str, truth: str) -> Grade:
    return _on_final_answer(
        lambda answer: Verdict.of(_same_value(answer, truth) or _same_list(answer, truth))
    )


def items(question: str, truth: str) -> Grade:
    def judge(answer: str) -> Verdict:
        given = _items(answer)
        # An item may hold a comma itself, so the reading that suits the answer best counts.
        readings = [_items(truth), [_normal(truth)]]
        return max((_overlap(given, wanted) for wanted in readings), key=lambda verdict: verdict.score or 0)

    return _on_final_answer(judge)


def table(question: str, truth: str) -> Grade:
    gold = _GoldTable.model_validate_json(truth)
    columns, keys = [*map(_column, gold.required)], [*map(_column, gold.unique_columns)]

    def keyed(rows: list[dict[str, Any]]) -> dict[tuple[str, ...], dict[str, str]]:
        named = [
            {_column(name): "" if cell is None else str(cell) for name, cell in row.items()} for row in rows
        ]
        return {tuple(_normal(row.get(key, "")) for key in keys): row for row in named}

    wanted = keyed(gold.gold_table)

    async def grade(submission: Submission) -> Verdict:
        given = keyed(_markdown_rows(submission.answer))
        right = sum(
            name in given[key] and _same_value(given[key][name], wanted[key].get(name, ""))
            for key in given.keys() & wanted.keys()
            for name in columns
        )
        return _f1(right, len(given) * len(columns), len(wanted) * len(columns))

    return grade


def _on_final_answer(judge: Callable[[str], Verdict]) -> Grade:
    async def grade(submission: Submission) -> Verdict:
        answer = submission.answer
        for marker in (_LABEL, _BOXED):
            answer = [answer, *marker.findall(answer)][-1]
        return judge(answer)

    return grade


def _normal(text: str) -> str:
    text = unicodedata.normalize("NFKC", text).casefold().replace("\u2212", "-")
    return " ".join(text.split()).lstrip("*`\"' ").rstrip("*`\"'. ")


def _same_text(answer: str, truth: str) -> bool:
    answer, truth = _normal(answer), _normal(truth)
    choice = _CHOICE.fullmatch(answer)
    return answer == truth or bool(choice and choice[1] == truth)


def _same_value(answer: str, truth: str) -> bool:
    """Two numbers are no answer. One with more decimals than the truth has is rounded."""
    if _same_text(answer, truth):
        return True
    given, wanted = _numbers(_signed(answer)), _numbers(_signed(truth))
    if len(given) != 1 or not _is_number(truth):
        return False
    (value, scale), (target, target_scale) = given[0], wanted[0]
    slack = rounding_error(target) if int(target.as_tuple().exponent) < 0 else 0
    # A bare number is in the unit that the question asks for, which only one side may have spelt out.
    readings = [value * scale / target_scale, *([value] if 1 in (scale, target_scale) else [])]
    return any(abs(reading - target) <= slack for reading in readings)


def _same_list(answer: str, truth: str) -> bool:
    """In brackets, the truth's order counts. The answer needs neither them nor commas."""
    bracketed = _LIST.fullmatch(truth := _normal(truth))
    wanted = _COMMA.split(bracketed[1] if bracketed else truth)
    found = _LIST.search(answer := _signed(answer))
    if found and not re.search(r"\d", answer.replace(found[0], "", 1)):
        answer = found[1]
    if bracketed and _spells(answer.split(","), wanted):
        return True
    starts = [number.start() for number in _NUMBER.finditer(answer)]
    if len(starts) != len(wanted) or not all(map(_is_number, wanted)):
        return False
    given = [answer[start:end] for start, end in pairwise([*starts, len(answer)])]
    if not bracketed:
        given, wanted = (sorted(each, key=lambda item: _numbers(_signed(item))) for each in (given, wanted))
    return all(map(_same_value, given, wanted))


def _spells(pieces: list[str], wanted: list[str]) -> bool:
    """Whether some reading of the commas gives those items, as 8,152,260 may be 8 and 152,260."""
    ends = {0}
    for item in wanted:
        ends = {
            end
            for start in ends
            for end in range(start + 1, min(start + _MOST_GROUPS, len(pieces)) + 1)
            if not _COMMA.search(joined := ",".join(pieces[start:end])) and _same_value(joined, item)
        }
    return len(pieces) in ends


def _signed(text: str) -> str:
    """Accounts write a negative amount in round brackets. A year in them is no amount."""

    def negative(found: re.Match[str]) -> str:
        return found[0] if not found[1] and _YEAR.fullmatch(found[2]) else f"-{found[2]}"

    return _IN_BRACKETS.sub(negative, _normal(text))


def _is_number(text: str) -> bool:
    rest, count = _NUMBER.subn("", _signed(text))
    return count == 1 and re.sub(_CURRENCY, "", rest).strip("% ") in ("", *POWERS)


def _numbers(text: str) -> list[tuple[Decimal, int]]:
    scale = next((10**power for word, power in POWERS.items() if word in text), 1)
    return [(value_of("".join(parts)), scale) for parts in _NUMBER.findall(text)]


def _items(text: str) -> list[str]:
    parts = re.split(r"[;\n]", text) if re.search(r"[;\n]", text.strip()) else _COMMA.split(text)
    return list(dict.fromkeys(filter(None, (_normal(part).removeprefix("and ") for part in parts))))


def _overlap(given: list[str], wanted: list[str]) -> Verdict:
    found = sum(any(_same_value(item, target) for item in given) for target in wanted)
    return _f1(min(found, len(given)), len(given), len(wanted))


def _f1(right: int, given: int, wanted: int) -> Verdict:
    reason = f"{right} right of {given} given and {wanted} wanted"
    return Verdict(2 * right / (given + wanted), right == given == wanted, reason)


def _column(name: str) -> str:
    return _normal(name).replace(" ", "")


def _markdown_rows(text: str) -> list[dict[str, Any]]:
    lines = [line.strip() for line in text.splitlines() if "|" in line and line.strip("|-: \t")]
    rows = [re.split(r"(?<!\\)\|", line.removeprefix("|").removesuffix("|")) for line in lines]
    return [dict(zip(rows[0], row, strict=False)) for row in rows[1:]]
