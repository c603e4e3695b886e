"""Two sessions and a user work on one folder, and a model that knows nothing of git says what must result.

For a long run: APODEX_HISTORIES=1000 pytest tests/checkpoints/test_any_history.py --timeout 0
"""

import asyncio
import inspect
import itertools
import os
import shlex
import shutil
import stat
import tempfile
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.internal.conjecture import providers
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from checkpoints.retention import drop_sessions
from checkpoints.steps import Step
from sandbox.jail import Jail
from sandbox.plan import Access, Layout
from sandbox.staging import Gate
from tests.checkpoints.project import Project, git

pytestmark = pytest.mark.slow

NAMES = ["a", "a,link", 'new\nline "\\', "git~1", "-é%2C *", os.fsdecode(b"latin\xe9"), ".gitattributes"]
SLOTS = 4
GAP = b"\n" + b"".join(b"unchanging %d\r\n" % number for number in range(4))


class Thing(NamedTuple):
    kind: str
    mode: int = 0
    content: bytes = b""


paths = st.builds(
    lambda folders, name: "/".join((*folders, name)),
    st.lists(st.sampled_from(NAMES[:2]), max_size=2),
    st.sampled_from(NAMES),
)
modes = st.sampled_from([0o644, 0o755, 0o600, 0o444, 0o4750])
text = st.builds(
    Thing, st.just("file"), modes, st.just(b"".join(b"slot%d" % n + GAP for n in range(SLOTS)) + b"end")
)
files = text | st.builds(
    Thing, st.just("file"), modes, st.binary(max_size=6).map(lambda data: data and b"\0" + data)
)
things = st.one_of(
    text,
    files,
    st.none(),
    st.builds(Thing, st.just("link"), st.just(0), st.sampled_from([b"a", b"..", b"../outside", b"\xff"])),
    st.builds(Thing, st.just("folder"), st.sampled_from([0o755, 0o700, 0o555]), st.just(b"")),
)
sessions = st.integers(0, 1)


def above(path):
    return [str(parent) for parent in Path(path).parents][:-1]


def is_folder(thing):
    return thing is not None and thing.kind == "folder"


def slots(thing):
    return thing.content.split(GAP) if thing and thing.kind == "file" and GAP in thing.content else None


def observe(root):
    tree = {}
    for folder, folders, names in os.walk(root):
        for path in (Path(folder, name) for name in folders + names):
            mode, name = stat.S_IMODE(path.lstat().st_mode), str(path.relative_to(root))
            if path.is_symlink():
                tree[name] = Thing("link", 0, os.readlink(bytes(path)))
            else:
                tree[name] = (
                    Thing("folder", mode) if path.is_dir() else Thing("file", mode, path.read_bytes())
                )
    return tree


def materialise(root, old, new):
    """Files are rewritten in place, as an editor does, so that little but their times gives them away."""
    for name in filter(lambda name: is_folder(old[name]) and not old[name].mode & 0o200, old):
        (root / name).chmod(0o700)
    for name in sorted(old, reverse=True):
        if old[name] != new.get(name) and (
            name not in new or {old[name].kind, new[name].kind} not in ({"file"}, {"folder"})
        ):
            (os.rmdir if is_folder(old[name]) else os.unlink)(root / name)
    for name, thing in sorted(new.items()):
        path = root / name
        if is_folder(thing):
            path.mkdir(exist_ok=True)
        elif thing != old.get(name) and thing.kind == "link":
            os.symlink(thing.content, path)
        elif thing != old.get(name):
            if path.exists():
                path.chmod(0o600)
            path.write_bytes(thing.content)
            path.chmod(thing.mode)
    for name in filter(lambda name: is_folder(new[name]), new):
        if stat.S_IMODE((root / name).stat().st_mode) != new[name].mode:
            (root / name).chmod(new[name].mode)


def as_command(old, new):
    """The same change, for a shell in the jail."""
    code = [
        "import os, pathlib, stat; from typing import NamedTuple",
        *map(inspect.getsource, (Thing, is_folder, materialise)),
        f"materialise(pathlib.Path(), {old!a}, {new!a}); print('written')",
    ]
    return shlex.join(["/usr/bin/python3", "-IS", "-c", "\n".join(code)])


def are_related(one, other):
    return one == other or one in above(other) or other in above(one)


def put(tree, path, thing):
    """Whatever is in the way goes."""
    keeps_inside = is_folder(thing)
    tree = {
        name: old for name, old in tree.items() if name != path and (keeps_inside or path not in above(name))
    }
    if thing:
        tree |= {folder: Thing("folder", 0o755) for folder in above(path) if not is_folder(tree.get(folder))}
        tree[path] = thing
    return tree


class Clash(Exception):
    pass


def pick(now, was, wanted):
    if now in (was, wanted):
        return wanted
    if was == wanted:
        return now
    raise Clash


def undo(now, old, new):
    """A change is taken back piece by piece: the mode, and each slot of a text."""
    if now in (old, new):
        return old
    if not (now and old and new and now.kind == old.kind == new.kind):
        raise Clash
    if all(map(slots, (now, new, old))):
        content = GAP.join(map(pick, slots(now), slots(new), slots(old)))
    else:
        content = pick(now.content, new.content, old.content)
    return Thing(now.kind, pick(now.mode, new.mode, old.mode), content)


def undone(now, edits):
    """Edits that follow one another directly count as one."""
    runs = []
    for old, new in edits:
        if runs and runs[-1][1] == old:
            old = runs.pop()[0]
        if old != new:
            runs.append((old, new))
    for old, new in reversed(runs):
        now = undo(now, old, new)
    return now


def difference(old, new):
    return {name: (old.get(name), new.get(name)) for name in old | new if old.get(name) != new.get(name)}


class History(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.base = Path(tempfile.mkdtemp()).resolve()
        (self.base / "outside").mkdir()
        self.sessions = [self.open(0), self.open(1)]
        self.root = self.sessions[0].root
        self.jails = {}
        self.tree = {}
        self.steps = [[], []]
        self.words = (b"word%d" % number for number in itertools.count(100))

    def teardown(self):
        materialise(self.root, observe(self.root), {})
        shutil.rmtree(self.base)

    def open(self, session):
        return Project(self.base, f"../outputs{session}", session=str(session))

    def become(self, tree):
        materialise(self.root, self.tree, tree)
        self.tree = tree

    def step(self, session, tree, named=None, meanwhile=None):
        checkpoints, edits = self.sessions[session].checkpoints, difference(self.tree, tree)
        only = named and (f"/workspace/{named}",)
        before = checkpoints.snapshot("before", only=only).id
        self.become(tree | (meanwhile or {}))
        step = Step(before, checkpoints.snapshot("after", only=only).id, only)
        self.steps[session].append((step, edits))

    def place(self, data):
        return data.draw(st.sampled_from(sorted(self.tree)) | paths if self.tree else paths)

    def texts(self):
        return sorted(name for name, thing in self.tree.items() if slots(thing))

    def with_new_word(self, data):
        name = data.draw(st.sampled_from(self.texts()))
        parts = slots(self.tree[name])
        parts[data.draw(st.integers(0, SLOTS - 1))] = next(self.words)
        return name, self.tree | {name: self.tree[name]._replace(content=GAP.join(parts))}

    @initialize(first=text, others=st.lists(st.tuples(paths, things), max_size=5))
    def start(self, first, others):
        for path, thing in (*others, ("text", first)):
            self.become(put(self.tree, path, thing))

    @rule(session=sessions, data=st.data(), moves=st.lists(things, min_size=1, max_size=3))
    def shell(self, session, data, moves):
        tree = self.tree
        for thing in moves:
            tree = put(tree, self.place(data), thing)
        self.step(session, tree)

    @rule(session=sessions, data=st.data(), moves=st.lists(things, min_size=1, max_size=3), saved=files)
    def staged_command_runs_while_the_user_saves(self, session, data, moves, saved):
        start = wanted = self.tree
        for thing in moves:
            wanted = put(wanted, self.place(data), thing)
        users = put(start, self.place(data), saved)
        step = asyncio.run(self.staged(session, as_command(start, wanted), lambda: self.become(users)))
        found, theirs = observe(self.root), difference(start, users)
        assert all(found.get(name) == new for name, (_, new) in theirs.items() if new and not is_folder(new))
        # Saving in a read-only folder opens it for a moment, which counts as a change to it.
        theirs = {*theirs, *(name for name, thing in start.items() if thing.mode == 0o555)}
        changes = difference(start, wanted)
        contested = {name for name in changes if any(are_related(name, other) for other in theirs)}
        for name in start | wanted | found:
            held_back = contested and name not in wanted
            if not held_back and not any(are_related(name, other) for other in theirs | contested):
                assert found.get(name) == wanted.get(name)
        self.steps[session].append((step, difference(users, found)))
        self.tree = found

    async def staged(self, session, command, meanwhile):
        project, begun, printed = self.sessions[session], [], []
        project.outputs.mkdir(exist_ok=True)
        self.jails[session] = self.jails.get(session) or await Jail.open(
            Layout(self.root, project.outputs, self.base / f"scratch{session}")
        )

        def admit(writes):
            begun.extend((project.checkpoints.snapshot("before", only=writes.paths).id, tuple(writes.paths)))
            return Access()

        def on_output(text):
            printed.append(text)
            if len(printed) == 1:
                meanwhile()

        result = await self.jails[session].run(command, timeout=60, gate=Gate(admit), on_output=on_output)
        assert (result.exit_code, result.output) == (0, "written\n"), result
        before, paths = begun
        return Step(before, project.checkpoints.snapshot("after", only=paths).id, paths)

    @rule(session=sessions, data=st.data(), file=files)
    def file_tool_writes_while_the_user_saves(self, session, data, file):
        path = self.place(data)
        tree = put(self.tree, path, file)
        if path != "saved" and all(
            not old or (new and old.kind == "file" == new.kind)
            for old, new in difference(self.tree, tree).values()
        ):
            saved = {"saved": Thing("file", 0o644, b"\0" + next(self.words))}
            self.step(session, tree, path, None if is_folder(tree.get("saved")) else saved)

    @precondition(lambda self: self.texts())
    @rule(session=sessions, data=st.data(), then_the_user=st.booleans())
    def file_tool_edits(self, session, data, then_the_user):
        name, tree = self.with_new_word(data)
        self.step(session, tree, name)
        if then_the_user:
            self.become(self.with_new_word(data)[1])

    @rule(data=st.data(), thing=things)
    def user_replaces(self, data, thing):
        self.become(put(self.tree, self.place(data), thing))

    @rule(session=sessions, lose_cache=st.booleans())
    def restart_after_another_session_is_dropped(self, session, lose_cache):
        passing = self.open(2)
        if lose_cache:
            passing.checkpoints.snapshot("passing")
        asyncio.run(drop_sessions(passing.store, ["2"]))
        self.sessions[session] = self.open(session)

    @precondition(lambda self: any(self.steps))
    @rule(data=st.data(), and_back=st.booleans())
    def revert_some(self, data, and_back):
        session = data.draw(st.sampled_from([session for session in (0, 1) if self.steps[session]]))
        numbers = data.draw(st.sets(st.integers(0, len(self.steps[session]) - 1), min_size=1))
        self.revert_and_back(session, [self.steps[session][number] for number in sorted(numbers)], and_back)

    @precondition(lambda self: any(self.steps))
    @rule(data=st.data(), count=st.integers(1, 8), and_back=st.booleans())
    def revert_latest(self, data, count, and_back):
        session = data.draw(st.sampled_from([session for session in (0, 1) if self.steps[session]]))
        self.revert_and_back(session, self.steps[session][-count:], and_back)

    def revert_and_back(self, session, steps, and_back):
        before = self.tree
        self.revert(session, steps)
        if and_back:
            self.revert(session, self.steps[session][-1:])
            assert self.tree == before

    def revert(self, session, steps):
        checkpoints, now = self.sessions[session].checkpoints, self.tree
        plan = checkpoints.plan_revert([step for step, _ in steps])
        assert observe(self.root) == now
        step = checkpoints.revert(plan)
        found = observe(self.root)
        expected, clashes = self.expected(steps, found)
        assert found == expected
        conflicts = {
            entry.path.removeprefix("/workspace/") for entry in plan.entries if entry.action == "conflict"
        }
        assert clashes <= conflicts
        self.steps[session].append((step, difference(now, found)))
        self.tree = found

    def expected(self, steps, found):
        """What the agent did is undone, unless that would cost something that somebody else did."""
        now, wanted, clashes = self.tree, dict(self.tree), set()
        for name in sorted({name for _, edits in steps for name in edits}):
            try:
                target = undone(now.get(name), [edits[name] for _, edits in steps if name in edits])
                blocked = any(wanted.get(folder) and not is_folder(wanted[folder]) for folder in above(name))
                if target and target != now.get(name) and blocked:
                    raise Clash
                wanted[name] = target
            except Clash:
                clashes.add(name)
        for name in sorted(wanted, reverse=True):
            for folder in above(name) if wanted[name] else ():
                if not is_folder(wanted.get(folder)):
                    clashes |= {folder} if wanted.get(folder) else set()
                    # A folder that has to be made again may have any mode.
                    again = found[folder] if is_folder(found.get(folder)) else Thing("folder")
                    wanted[folder] = now[folder] if is_folder(now.get(folder)) else again
        return {name: thing for name, thing in wanted.items() if thing}, clashes

    @invariant()
    def the_disk_matches_the_model(self):
        assert observe(self.root) == self.tree
        assert not os.listdir(self.base / "outside")

    @precondition(lambda self: any(self.steps))
    @rule()
    def the_store_is_whole(self):
        git(self.base / "store/git", "fsck", "--connectivity-only", "--no-dangling", "--no-progress")


@pytest.fixture(autouse=True)
def only_the_seed_decides(monkeypatch):
    """Hypothesis also draws on constants of whatever modules are loaded, which depends on the other tests."""
    monkeypatch.setattr(providers, "_get_local_constants", providers.Constants)


TestHistory = seed(int(os.environ.get("APODEX_SEED", "4")))(History).TestCase
TestHistory.settings = settings(
    max_examples=int(os.environ.get("APODEX_HISTORIES", "25")),
    stateful_step_count=25,
    deadline=None,
    database=None,
    # Shrinking a history takes minutes.
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)


def test_a_conflict_is_reported_even_where_its_path_is_made_again_as_a_folder():
    history, file = History(), Thing("file", 0o644, b"\0")
    history.become({"a": file})
    history.step(0, {"a": Thing("folder", 0o700)})
    history.become({"a": Thing("folder", 0o755), "a/b": file})
    history.step(0, {"a": Thing("folder", 0o700)})
    history.become({})
    plan = history.sessions[0].checkpoints.plan_revert([step for step, _ in history.steps[0]])
    history.teardown()
    assert [(entry.path, entry.action) for entry in plan.entries] == [
        ("/workspace/a", "conflict"),
        ("/workspace/a/b", "restore"),
    ]
