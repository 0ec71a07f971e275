"""Carries out an agent's tool calls in its workspace."""

import errno
import os
import re
import subprocess
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from pathspec import GitIgnoreSpec
from redis import RedisError

from orchestrator.core.endings import Verdict
from orchestrator.core.errors import InputError
from orchestrator.core.text import clip
from orchestrator.core.work import GuardBlock
from workers.agent import reading, tools
from workers.agent.textfile import TextFile, shown
from workers.git.git import GitError, split
from workers.step.context import Interrupted
from workers.workspace.guard import Writes
from workers.workspace.workspace import LARGEST_FILE, SetupFailed, Workspace, WorkspaceFactory

LONGEST_OUTPUT = 16_000
SEARCH_SECONDS = 20


@dataclass(frozen=True)
class Output:
    text: str
    error: bool = False
    blocks: list[GuardBlock] = field(default_factory=list)
    failed: bool = False
    """True if the tool worked, and what it ran has failed."""


class Blocked(Exception):
    """The guard refused a tool call."""

    def __init__(self, action: str, path: str, reason: str) -> None:
        self.action, self.path, self.reason = action, path, reason


@dataclass
class Toolbox:
    """One agent's tools, its workspace, and the patch that it has made so far."""

    agent: str
    factory: WorkspaceFactory
    tree: str
    """The git tree that the agent starts from. Its patch is relative to this."""
    patch: bytes = b""
    writes: Writes = "nothing"
    blind: bool = False
    """True if the tests are hidden from the agent."""
    run_tests: Callable[[str, bytes, str], Verdict] | None = None
    """Has the step `run-tests` performed, given the call's id, the patch and the filter."""
    mask: Callable[[str], str] = str
    """Redacts credentials. One that spans lines would no longer be known once they are numbered."""
    specs: dict[str, str] = field(default_factory=dict)
    """Uncommitted specifications, which can be read as if they were in the workspace."""
    stack: ExitStack = field(default_factory=ExitStack)
    _known_as_left_out: set[str] = field(default_factory=set, init=False)

    @cached_property
    def workspace(self) -> Workspace:
        workspace = self.stack.enter_context(self.factory.workspace(self.blind, for_agent=True))
        workspace.check_out(self.tree, self.patch)
        return workspace

    def use(self, id: str, tool: tools.Tool) -> Output:
        try:
            match tool:
                case tools.ReadFile():
                    return self._read(tool)
                case tools.WriteFile():
                    return self._write(tool.path, lambda file: file.rewritten(tool.content))
                case tools.EditFile(old=str(old)):
                    return self._write(tool.path, lambda file: file.edited(old, tool.new), must_exist=True)
                case tools.EditFile():
                    return self._write(tool.path, lambda file: file.appended(tool.new), must_exist=True)
                case tools.ListFiles():
                    return self._list(tool.pattern)
                case tools.Search():
                    return self._search(tool)
                case tools.Run(network=True) if self.writes != "code":
                    return Output("Only an agent that writes the code may use the network.", True)
                case tools.Run():
                    return self._run(tool.command, tool.network)
                case tools.RunTests() if self.run_tests:
                    ran = self.run_tests(id, self.patch, tool.filter or "")
                    return Output(ran.note, failed=bool(ran.output.get("failed")))
        except Blocked as blocked:
            block = self._block(blocked.action, blocked.path, blocked.reason)
            return Output(f"Refused: {block.path}: {block.reason}.", True, [block])
        except Exception as error:
            return Output(self.recover(error, undo=isinstance(tool, tools.Run)), True)
        return Output("That tool is not available in this step.", True)

    def recover(self, error: Exception, undo: bool = False) -> str:
        """Turns a tool call's exception into a message for the agent. `undo` restores the workspace first.

        The journal would replay a call that failed the step for ever, so only the worker's own faults are raised.
        """
        is_full = getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT) or "No space left" in str(error)
        if is_full or isinstance(error, Interrupted | InputError | RedisError):
            raise error
        if isinstance(error, GitError):
            self.factory.clone.mend()
            if not self.factory.clone.git.directory.exists():
                raise error
        if undo:
            self.workspace.check_out(self.tree, self.patch)
        if isinstance(error, OSError) and error.strerror:
            said = f"{error.strerror}{f': {error.filename}' if error.filename else ''}."
        else:
            said = str(error) if isinstance(error, ValueError | GitError) else f"{type(error).__name__}: {error}"
        return clip(said.replace(f"{self.workspace.root.resolve()}/", ""), 2000)

    def _block(self, action: str, path: str, reason: str) -> GuardBlock:
        return GuardBlock(agent=self.agent, action=action, path=storable(path[:300]), reason=storable(reason))

    def _text_file(self, path: str, content: bytes) -> TextFile:
        return TextFile(path, content, self.factory.clone.encoding(self.tree, path))

    def _locate(self, action: str, given: str) -> tuple[Path, str]:
        """Resolves a path, and raises `Blocked` if it is outside the workspace or hidden.

        File tools run outside the sandbox, so `..` and links are resolved before the path is judged.
        """
        root = self.workspace.root.resolve()
        if len(given) > 1000 or any(len(os.fsencode(part)) > 255 for part in given.split("/")):
            raise ValueError("That path is too long.")
        file = Path(os.path.realpath(root / given))
        if not file.is_relative_to(root) or file.is_symlink():
            raise Blocked(action, given, "it is outside the workspace")
        path = file.relative_to(root).as_posix()
        if self.blind and action == "read" and self._is_hidden(path):
            raise Blocked(action, path, "tests are hidden from you; run_tests tells you how they fare")
        return file, path

    def _is_hidden(self, path: str) -> bool:
        is_test = self.factory.guard.is_test
        return not self.workspace.slot.is_leftover(path) and (is_test(path) or is_test(f"{path}/_"))

    def _read(self, tool: tools.ReadFile) -> Output:
        file, path = self._locate("read", tool.path)
        if path in self.specs:
            whole = self.specs[path]
        elif not file.is_file():
            return Output(
                f"{path} is a folder; use list_files." if file.is_dir() else f"There is no file {path}.", True
            )
        elif file.stat().st_size > LARGEST_FILE:
            return Output(f"{path} is too large to read.", True)
        else:
            whole = shown(self._text_file(path, file.read_bytes()).text)
        return Output(reading.page(self.mask(whole), tool.line, tool.lines))

    def _write(self, given: str, change: Callable[[TextFile], bytes], must_exist: bool = False) -> Output:
        file, path = self._locate("write", given)
        old = file.read_bytes() if file.is_file() else None
        if reason := self.factory.refusal(self.writes, path, old, old):
            raise Blocked("write", path, reason)
        if self.workspace.slot.is_leftover(path) and path not in self.workspace.files:
            raise Blocked("write", path, "it is made by the project's set-up")
        if old is None and must_exist:
            return Output(f"There is no file {path}.", True)
        new = change(self._text_file(path, old or b""))
        if reason := self.factory.refusal(self.writes, path, old, new):
            raise Blocked("write", path, reason)
        if old is None and not file.is_dir():
            # A pipe that a command left there would never take the write.
            file.unlink(missing_ok=True)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(new)
        before = self.patch
        output = self._collect(f"Wrote {path}.")
        if self.patch == before and new != old and not output.blocks:
            return Output(f"Wrote {path}, but git ignores it, so it will not be part of the change.", True)
        return output

    def _list(self, pattern: str) -> Output:
        listed = split(self.workspace.slot.git("ls-files", "-z"))
        everything = pattern.strip("./*") == ""
        found = (
            listed if everything else list(GitIgnoreSpec.from_lines([pattern.removeprefix("./")]).match_files(listed))
        )
        return Output(clip("\n".join(found), LONGEST_OUTPUT) or "No file matches.")

    def _search(self, tool: tools.Search) -> Output:
        git, within, globs = self.workspace.slot.git, [], {"GIT_LITERAL_PATHSPECS": "0"}
        if tool.path:
            file, path = self._locate("read", tool.path)
            within = [f":(literal){path}" if file.exists() else f":(top){path}"]
            if not git("ls-files", "--", *within, env=globs):
                return Output(f"No file of the project matches the path {path}.", True)
        after = max(tool.after, tool.context)
        options = ("-Inz", f"-B{min(tool.context, 200)}", f"-A{min(after, 200)}", "-m1000")
        for syntax in ("--perl-regexp", "--extended-regexp", "--fixed-strings"):
            try:
                found = git.attempt(
                    "grep", *options, syntax, "-e", tool.pattern, "--", *within, env=globs, timeout=SEARCH_SECONDS
                )
            except subprocess.TimeoutExpired:
                return Output("The search took too long. Use a simpler pattern.", True)
            if found.returncode <= 1:
                break
        return Output(reading.matches(shown(found.stdout.decode(errors="surrogateescape")), after))

    def _run(self, command: str, network: bool) -> Output:
        try:
            if not network:
                self.workspace.set_up()
        except SetupFailed as failed:
            return Output(f"The command was not run, as the project's set-up fails:\n{clip(failed.output, 4000)}", True)
        run = self.workspace.run_with_indexes if network else self.workspace.run
        finished = run(command, self.factory.settings.tests.timeout)
        how = f"ended by greenloop: {finished.ended}" if finished.ended else f"exit status {finished.status}"
        said, self.workspace.setup_failure = self.workspace.setup_failure, ""
        warning = f"[The set-up fails with your new files, and was run without them.]\n{clip(said, 2000)}\n" * bool(
            said
        )
        output = self._collect(f"{warning}{clip(finished.output, LONGEST_OUTPUT)}\n[{how}]".lstrip("\n"))
        output = replace(output, failed=bool(finished.status or finished.ended))
        if self.blind and re.search("No such file|not found|cannot access|does not exist", finished.output):
            sought = {
                word for word in re.findall(r"[\w.*/-]+", command) if "/" in word or "." in word or word == "tests"
            }
            output.blocks.extend(
                self._block("read", path, "tests are hidden from the shell too")
                for path in sorted(sought)
                if self._is_hidden(path)
            )
        return output

    def _collect(self, text: str) -> Output:
        """Takes the workspace's changes into the patch, and tells the agent which were undone or left out."""
        try:
            patch, refused = self.workspace.collect(self.writes)
        except Exception as error:
            return Output(f"{text}\nAll changes of this call are undone: {self.recover(error, undo=True)}", True)
        self.patch = patch
        blocks = [self._block("write", path, reason) for path, reason in list(refused.items())[:20]]
        undone = "".join(f"\nUndone: {block.path}: {block.reason}." for block in blocks)
        left_out = [path for path in self.workspace.left_out if path not in self._known_as_left_out]
        self._known_as_left_out.update(left_out)
        undone += "".join(
            f"\nNot part of the change: {path}: {self.workspace.left_out[path]}." for path in left_out[:5]
        )
        undone += f"\nNor are {len(left_out) - 5:,} more such files." if len(left_out) > 5 else ""
        # So that `greenloop show` names them to the user too.
        noted = [self._block("write", path, self.workspace.left_out[path]) for path in left_out[:5]]
        return Output(text + undone, bool(blocks), [*blocks, *noted])


def storable(text: str) -> str:
    """The text as valid UTF-8. A file's name may hold bytes that neither Redis nor a model accepts."""
    return text.encode(errors="replace").decode()
