"""Harbor's separate verifier: the grader starts from an image, and gets only the task's artifacts."""

import asyncio
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from apodex_cli.evals.judges.script import Script
from apodex_cli.evals.judges.verdict import Grade, JudgeError, Submission, Verdict
from apodex_cli.evals.scene import Scene
from apodex_cli.evals.stage import Stage, copy_untrusted, staged
from sandbox.hostpaths import real
from sandbox.plan import Bind
from sandbox.throwaway import remove_tree


@dataclass(frozen=True)
class Apart:
    script: Script
    scene: Scene
    artifacts: tuple[Path, ...]
    """Each has the same path in both jails."""
    name = Script.name

    async def prepare(self, stage: Stage) -> Grade:
        for path in self.artifacts:
            if ".." in path.parts or not (stage.workdir / path).is_relative_to(stage.workdir):
                raise JudgeError(f"The artifact {path} lies outside {stage.workdir}, and only that is kept.")
        # So that a missing image is found before the agent has spent its time.
        async with staged(self.scene, stage.settings, stage.invocation.hidden):
            return partial(self._grade, stage)

    async def _grade(self, agents: Stage, submission: Submission) -> Verdict:
        async with staged(self.scene, agents.settings, agents.invocation.hidden) as own:
            binds = await asyncio.to_thread(self._hand_over, agents, own)
            grade = await replace(self.script, binds=binds).prepare(own)
            return await grade(submission)

    def _hand_over(self, agents: Stage, own: Stage) -> tuple[Bind, ...]:
        """Returns the mounts for those that lie outside the grader's working folder."""
        binds = []
        for number, path in enumerate(agents.workdir / path for path in self.artifacts):
            source = real(agents.workspace / path.relative_to(agents.workdir))
            # A link of the agent's may lead anywhere on the host.
            if not source.is_relative_to(agents.workspace) or not (source.is_dir() or source.is_file()):
                continue
            if path.is_relative_to(own.workdir):
                target = own.workspace / path.relative_to(own.workdir)
            else:
                target = own.private / "artifacts" / str(number)
                binds.append(Bind(path, target, writable=True))
            if real(target.parent) != target.parent and target.is_relative_to(own.workspace):
                raise JudgeError(f"The artifact {path} lies behind a link in the grader's folder.")
            _replace(source, target)
        return tuple(binds)


def _replace(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if target.is_dir() and not target.is_symlink():
        remove_tree(target)
    target.unlink(missing_ok=True)
    copy_untrusted(source, target)
