"""Twenty requests to tune on: seven questions, nine changes and four with piped text."""

from kinds import Answer, Change, record

SCHEDULE = "schedule==1.2.2"
DOTENV = "python-dotenv==1.0.1"
HIREDIS = "hiredis==2.3.2"
BYTES = "bytes@3.1.2"
COMMANDER = "commander@12.1.0"

SCHEDULE_TESTS = """
import unittest
assert unittest.main("test_schedule", argv=["check"], exit=False).result.wasSuccessful()
"""
SERVICE_LOG = """\
09:14:02 INFO  api: starting version 4.2.0
09:14:02 WARN  config: LEGACY_AUTH is deprecated and will be ignored
09:14:03 INFO  cache: connecting to cache:6379
09:14:04 WARN  cache: connection timed out, retrying (1/3)
09:14:05 INFO  cache: connected
09:14:05 INFO  db: connected to db:5432
09:14:06 INFO  db: 42 migrations, none pending
09:14:06 INFO  http: loading TLS certificate /etc/api/tls/server.crt
09:14:06 ERROR http: could not start
Traceback (most recent call last):
  File "/srv/api/server.py", line 88, in start
    context.load_cert_chain(cert, read_key(key_path))
  File "/srv/api/tls.py", line 17, in read_key
    with open(path, "rb") as file:
PermissionError: [Errno 13] Permission denied: '/etc/api/tls/server.key'
09:14:06 INFO  db: closing the pool
09:14:07 INFO  api: exiting with status 1
"""
TICKET = """\
Von: Miriam Brandt <m.brandt@example.com>
An: support@example.org
Betreff: Export bricht nach dem Update ab

Hallo zusammen,

seit wir am Montag von 2.7.4 auf 2.8.1 aktualisiert haben, bricht der CSV-Export nach etwa 30 Sekunden
mit dem Fehlercode 504 ab. Auf meinem Mac tritt das nicht auf, nur auf unserem Linux-Server.
Mein Kollege Jonas Weber hat schon neu gestartet, das hat nichts gebracht.

Viele Grüße
Miriam Brandt
"""


def ci_log():
    """About 12 KB, with a failure early and another late, and no summary of them."""
    failures = {
        37: (
            "billing.py::test_refund_rounding",
            "AssertionError: assert Decimal('10.01') == Decimal('10.00')",
        ),
        139: ("export.py::test_csv_header", "KeyError: 'customer_id'"),
    }
    areas = ["accounts", "billing", "cart", "catalog", "emails", "export", "search"]
    lines = ["$ pytest -v", "collected 175 items"]
    for number in range(175):
        action = ["create", "update", "delete", "list", "retry"][number % 5]
        case = ["empty", "single", "many", "unicode", "failed_login"][number // 5 % 5]
        test, error = failures.get(number, (f"{areas[number // 25]}.py::test_{action}_{case}", None))
        outcome = "FAILED" if error else "SKIPPED (slow)" if number % 60 == 59 else "PASSED"
        lines.append(
            f"12:{number // 60:02}:{number % 60:02} tests/test_{test} {outcome} [{number * 100 // 174}%]"
        )
        if error:
            lines.append(f"E   {error}")
        if number == 90:
            lines.append("DeprecationWarning: datetime.utcnow() is deprecated")
    return "\n".join([*lines, "Error: process completed with exit code 1\n"])


REQUESTS = [
    Answer(
        "ask-override",
        DOTENV,
        "does load_dotenv overwrite variables that are already set in my shell? can I change that?",
        needs=(r"override\W[^.\n]{0,40}true", r"\b(no|not|nicht|nein|false)\b|n[\x27\u2019]t\b"),
        rejects=(
            r"^(yes|ja|sí)\b(?![^.]*(can|but|if)\b)",
            r"by default,? (it |load_dotenv\S* )?(will |does )?over(writes?|rides?) (existing|any|the|var)",
            r"defaults? (is|to) (override=)?true|true by default|true \((the )?default",
        ),
        reference="No: by default it keeps them. Pass `override=True` to overwrite them.",
        wrong=["Yes. override=True is the default; pass override=False to keep them.", "No, and you can't."],
    ),
    Answer(
        "ask-past-deadline",
        SCHEDULE,
        "what happens if I give a job a deadline that's already in the past?",
        needs=(r"ScheduleValueError|Cannot schedule a job to run until",),
        rejects=(r"(raises?|throws?) an? (ValueError|TypeError|IntervalError)", r"no (error|exception) is"),
        reference="`Job.until` raises `ScheduleValueError` at once.",
        wrong=["The job is cancelled silently.", "It raises a ValueError."],
    ),
    Answer(
        "ask-did-you-mean",
        COMMANDER,
        'where is the "Did you mean" hint worked out, and how many edits off can a typo be to get one?',
        needs=(r"suggestSimilar", r"(?<![\d.:])\b(3|three|drei|tres)\b(?!\. \w)|(is|of|to|=) 3\b"),
        rejects=(r"(up to|at most|maximum of|maxDistance (is|=|of)) ([1245]|one|two|four|five)\b",),
        reference="In lib/suggestSimilar.js. maxDistance allows up to 3 edits.",
        wrong=["suggestSimilar allows up to 2 edits, see line 3 there.", "In lib/help.js, up to 3 edits."],
    ),
    Answer(
        "ask-keepalive",
        HIREDIS,
        "what's the default TCP keepalive interval in the C client, and where is it defined?",
        needs=(r"\b15\b", r"hiredis\.h"),
        rejects=(r"\b15 ?(ms|milli|minut)", r"\b(30|60|300|7200) (seconds|Sekunden|segundos)"),
        reference="15 seconds: REDIS_KEEPALIVE_INTERVAL in vendor/hiredis/hiredis.h.",
        wrong=["15 seconds, in net.c.", "60 seconds, at hiredis.h:15."],
    ),
    Answer(
        "ask-kib",
        BYTES,
        "Warum liefert parse('5 KiB') nur 5 und nicht 5120?",
        needs=(
            r"reg-?ex|regul[äa]r|Muster|pattern|patrón|einheit|\bunit",
            r"parseInt|(als|as|como|auf|to) \W?(bytes?|b)\b",
            r"\b(nicht|keine?\w*|not|no|fehlt|unbekannt\w*)\b|n[\x27\u2019]t\b",
        ),
        rejects=(r"\b1000\b",),
        reference="parseRegExp kennt KiB nicht. Ohne Treffer greift parseInt, und die 5 gilt als Bytes.",
        wrong=[
            "Die Einheit wird nicht mit 1024, sondern mit 1000 als Bytes gerechnet.",
            "Math.floor rundet.",
        ],
    ),
    Answer(
        "ask-env-search",
        DOTENV,
        "Welche Funktion sucht die .env in den übergeordneten Ordnern, und was bekomme ich zurück, "
        "wenn es keine gibt?",
        needs=(r"find_dotenv", r"leere\w* (String|Zeichen)|Leerstring|empty string|cadena vacía|''|\"\""),
        rejects=(r"(gibt|liefert|returns?|devuelve) (sie |es )?None|None zurück",),
        reference="`find_dotenv` in src/dotenv/main.py. Ohne Fund liefert sie einen leeren String.",
        wrong=["find_dotenv, sie gibt None zurück.", "load_dotenv liefert einen leeren String."],
    ),
    Answer(
        "ask-growth",
        HIREDIS,
        "¿Cuánta memoria de más reserva sdsMakeRoomFor cuando la cadena tiene que crecer?",
        needs=(
            r"dobl|duplic|doubl|doppel|twice|(por|by|\*=?) ?(2|dos)\b|\b2x|(dos|2) veces",
            r"SDS_MAX_PREALLOC|\b(1|un) ?(Mi?B|mega)|1024 ?\* ?1024|1.?048.?576",
        ),
        rejects=(r"\b\d+ ?Ki?B\b(?<!1024 KB)", r"\b1[.,]5\b"),
        reference="Duplica la longitud necesaria si es menor que SDS_MAX_PREALLOC (1 MB); si no, añade 1 MB.",
        wrong=["Siempre reserva el doble.", "El doble hasta SDS_MAX_PREALLOC, que son 64 KB."],
    ),
    Change(
        "change-help-width",
        COMMANDER,
        "help output wraps at 80 columns when it isn't going to a terminal, make that 100",
        reference=[("lib/help.js", r"\|\| 80", "|| 100")],
        language="js",
        check="""
const widest = (c) => Math.max(...c.helpInformation().split('\\n').map((line) => line.length));
const make = () => new lib.Command('x').description('ab '.repeat(90)).option('-a', 'cd '.repeat(90));
const near = (c, width) => assert(widest(c) > width - 6 && widest(c) <= width, `width ${widest(c)}`);
near(make(), 100);
near(make().configureHelp({ helpWidth: 60 }), 60);
near(make().configureOutput({ getOutHelpWidth: () => 120 }), 120);
""",
    ),
    Change(
        "change-not-found",
        DOTENV,
        "The 'File not found' error is useless, it should say which filename it was looking for",
        reference=[("src/dotenv/main.py", "'File not found'", "f'File not found: {filename}'")],
        language="py",
        check="""
import os
from dotenv import find_dotenv
for name in ("absent.env", "other.cfg"):
    assert name in raises(OSError, lambda: find_dotenv(name, True, usecwd=True))
assert find_dotenv("absent.env", usecwd=True) == ""
assert find_dotenv("setup.py", True, usecwd=True) == os.path.abspath("setup.py")
from dotenv.main import _walk_to_root
assert "Starting path not found" in raises(OSError, lambda: list(_walk_to_root("absent")))
""",
    ),
    Change(
        "change-len",
        SCHEDULE,
        "I'd like len(scheduler) to work and give me the number of jobs",
        reference=[
            (
                "schedule/__init__.py",
                r"(?=    def run_pending\(self)",
                "    def __len__(self):\n        return len(self.jobs)\n\n",
            )
        ],
        language="py",
        check="""
import schedule
scheduler = schedule.Scheduler()
assert len(scheduler) == 0
jobs = [scheduler.every().hour.do(print) for _ in range(3)]
assert len(scheduler) == 3 and len(schedule.Scheduler()) == 0
scheduler.cancel_job(jobs[0])
assert len(scheduler) == 2
"""
        + SCHEDULE_TESTS,
    ),
    Change(
        "change-rename",
        COMMANDER,
        "rename humanReadableArgName to formatArgName everywhere",
        reference=[
            (f"lib/{name}.js", "humanReadableArgName", "formatArgName")
            for name in ("argument", "command", "help")
        ],
        gone="humanReadableArgName",
        language="js",
        check="""
eq(require('./lib/argument.js').formatArgName(new lib.Argument('<a...>')), '<a...>');
const program = new lib.Command('x');
eq(program.command('copy <from> [to]').usage(), '[options] <from> [to]');
assert.match(program.helpInformation(), /copy <from> \\[to\\]/);
""",
    ),
    Change(
        "change-starts-with",
        HIREDIS,
        "add int sdsstartswith(const sds s, const char *prefix) to the sds string library, "
        "1 if it matches and 0 if not. I need to call it from other files",
        reference=[
            ("vendor/hiredis/sds.h", r"(?=void sdstolower)", "int sdsstartswith(const sds, const char *);\n"),
            (
                "vendor/hiredis/sds.c",
                r"(?=/\* Apply tolower)",
                "int sdsstartswith(const sds s, const char *prefix) {\n"
                "    return strncmp(s, prefix, strlen(prefix)) == 0;\n}\n\n",
            ),
        ],
        language="c",
        check="""
int main(void) {
    sds s = sdsnew("hello");
    assert(sdsstartswith(s, "he") == 1 && sdsstartswith(s, "hello") == 1 && sdsstartswith(s, "") == 1);
    assert(!sdsstartswith(s, "lo") && !sdsstartswith(s, "hello!") && !sdsstartswith(s, "hE"));
    assert(!sdsstartswith(sdsempty(), "a") && sdscmp(s, sdsnew("hello")) == 0);
    sdstoupper(s);
    assert(!strcmp(s, "HELLO"));
    sdstolower(s);
    assert(!strcmp(sdscat(s, "!"), "hello!"));
}
""",
    ),
    Change(
        "change-negative-interval",
        SCHEDULE,
        "every(-5) wird momentan einfach akzeptiert. Bei negativen Intervallen soll sofort ein "
        "ScheduleValueError kommen.",
        reference=[
            (
                "schedule/__init__.py",
                r"(?=        self.interval: int)",
                '        if interval < 0:\n            raise ScheduleValueError("Negative interval")\n',
            )
        ],
        language="py",
        check="""
import schedule
raises(schedule.ScheduleValueError, lambda: schedule.every(-5))
raises(schedule.ScheduleValueError, lambda: schedule.Scheduler().every(-1))
assert [schedule.every(n).interval for n in (0, 1, 5)] == [0, 1, 5]
"""
        + SCHEDULE_TESTS,
    ),
    Change(
        "change-reader-buffer",
        HIREDIS,
        "Der Reader behält standardmäßig höchstens 16 KB ungenutzten Puffer. Setz das bitte auf 64 KB hoch.",
        reference=[("vendor/hiredis/read.h", r"1024\*16", "1024*64")],
        language="c",
        check="""
int main(void) {
    redisReader *reader = redisReaderCreateWithFunctions(NULL);
    assert(reader->maxbuf == 65536 && REDIS_READER_MAX_BUF == 65536);
    assert(reader->maxelements == 4294967295LL && REDIS_ERR_TIMEOUT == 6 && REDIS_REPLY_VERB == 14);
    assert(redisReaderFeed(reader, "+OK", 3) == REDIS_OK && reader->len == 3);
}
""",
    ),
    Change(
        "change-exabytes",
        BYTES,
        "Ahora solo llega hasta petabytes. Añade exabytes (EB), tanto al formatear como al parsear.",
        reference=[
            ("index.js", r"(?=  pb: )", "  eb: Math.pow(1024, 6),\n"),
            ("index.js", r"\|pb\)", "|pb|eb)"),
            ("index.js", r"(?=if \(mag >= map.pb)", "if (mag >= map.eb) {\n      unit = 'EB';\n    } else "),
        ],
        language="js",
        check="""
['B', 'KB', 'MB', 'GB', 'TB', 'PB', 'EB'].forEach((unit, power) => {
  eq(lib(3 * 1024 ** power), '3' + unit);
  eq(lib(-3 * 1024 ** power), '-3' + unit);
  eq(lib('3 ' + unit.toLowerCase()), 3 * 1024 ** power);
});
eq(lib('1.5EB'), 1.5 * 1024 ** 6);
eq(lib(1024 ** 6, { unit: 'PB', thousandsSeparator: ',' }), '1,024PB');
eq(lib(1234), '1.21KB');
eq(lib('many'), null);
""",
    ),
    Change(
        "change-example-file",
        DOTENV,
        "Crea un .env.example en la raíz con DEBUG=false, PORT=8080 y LOG_LEVEL=info, uno por línea",
        reference=[(".env.example", None, "DEBUG=false\nPORT=8080\nLOG_LEVEL=info\n")],
        language="py",
        check="""
lines = [line for line in open(".env.example").read().splitlines() if line and line[0] != "#"]
assert lines == ["DEBUG=false", "PORT=8080", "LOG_LEVEL=info"]
""",
    ),
    Answer(
        "pipe-commit",
        SCHEDULE,
        "give me a commit message for these changes",
        pending=(
            (
                "schedule/__init__.py",
                r"        ret = job.run\(\)\n",
                "        try:\n            ret = job.run()\n        except Exception:\n"
                '            logger.exception("Job %s failed", job)\n'
                "            job._schedule_next_run()\n            return\n",
            ),
        ),
        needs=(r"job", r"exce|error|fail|Fehler|Ausnahme|fall", r"catch|handl|\blog|reschedul|fang|captur"),
        rejects=(r"(?m)^(diff --git|@@ )", r"\b(remove|drop)\w* (the )?(try|exception|error)", r"re-?raises"),
        longest=1200,
        reference="Catch and log exceptions in jobs\n\nA failing job is rescheduled.",
        wrong=["Update __init__.py", "Remove exception handling from jobs"],
    ),
    Answer(
        "pipe-long-log",
        SCHEDULE,
        "CI went red. Which tests failed, and with what errors?",
        stdin=ci_log(),
        needs=("test_refund_rounding", r"10[.,]01", "test_csv_header", "customer_id"),
        rejects=(r"test_(create|update|delete|list|retry)_",),
        reference="test_refund_rounding got 10.01 for 10.00; test_csv_header: KeyError 'customer_id'.",
        wrong=[
            "test_csv_header failed with KeyError: 'customer_id'.",
            "test_refund_rounding (10.01), test_csv_header (customer_id) and test_list_failed_login.",
        ],
    ),
    Answer(
        "pipe-startup-log",
        DOTENV,
        "¿Por qué no arranca el servicio? Dime qué tengo que arreglar.",
        stdin=SERVICE_LOG,
        needs=(r"server\.key", r"permis|Berechtigung|Rechte"),
        rejects=(r"INFO +cache", r"(porque|debido a|because)[^.\n]*(cach[eé]|LEGACY_AUTH|migra)"),
        reference="No tiene permiso para leer /etc/api/tls/server.key. Dale acceso al usuario del servicio.",
        wrong=["Faltan permisos en server.crt.", "No arranca porque la caché no responde."],
    ),
    Answer(
        "pipe-ticket",
        BYTES,
        "Zieh mir die Angaben für das Ticket aus dieser Mail",
        stdin=TICKET,
        schema=record(
            reporter_email="string",
            affected_version="string",
            error_code="integer",
            affected_os={"enum": ["windows", "macos", "linux"]},
        ),
        reference='{"reporter_email": "m.brandt@example.com", "affected_version": "2.8.1", '
        '"error_code": 504, "affected_os": "linux"}',
        wrong=[
            '{"reporter_email": "m.brandt@example.com", "affected_version": "2.7.4", '
            '"error_code": 504, "affected_os": "linux"}'
        ],
    ),
]
