"""The settings in greenloop.toml, with a model for each of its tables."""

import re
from typing import Annotated, Literal

from pydantic import Field, field_validator

from orchestrator.core.frozen import Frozen
from orchestrator.core.proposals import AutonomyLevel, in_force
from orchestrator.core.validation import UserRecord, read_toml, validate

FILE = "greenloop.toml"
DEFAULT_MODEL = "claude-sonnet-5-6"
INSTRUCTION_FILES = ("AGENTS.md", "CLAUDE.md")
_PACKAGE_SCRIPT = re.compile(r"((npm|pnpm|yarn) (run )?|bun run )[\w:.-]+")
"""A test command that needs no {report}: the script's runner is given a reporter."""

Count = Annotated[int, Field(gt=0, strict=True)]
Amount = Annotated[float, Field(ge=0, strict=True, allow_inf_nan=False)]
Rate = Annotated[Amount, Field(le=100_000)]


class Detected(Frozen):
    """What detection has noted of a suite, so that it can go on from there for another tree."""

    keys: tuple[str, ...] = ()
    """The settings that are detected, as the user has not given them."""
    language: str = ""
    is_given: bool = False
    """True if greenloop.toml has a `[suites.NAME]` for it."""
    uses: tuple[str, ...] = ()
    """The folders of the other projects that it depends on."""
    left_out: str = ""
    """Why it is not run. No change to it, or to what it uses, can land."""
    failing_checks: tuple[str, ...] = ()
    """The optional checks that failed when the run started."""
    check_errors: dict[str, str] = {}
    """Why each of those failed."""
    remedies: tuple[str, ...] = ()
    """The names of what was added to the settings, as tests failed on the base without it."""
    env_files: dict[str, tuple[str, ...]] = {}
    """For a file such as `.env.example`, the variables in `env` that a remedy has taken from it."""
    discovers: bool = False
    """In `[tests]`: true if the repository is searched for projects."""
    wants_checks: bool = True
    """In `[tests]`: false if no suite is to have checks detected."""
    future_paths: tuple[str, ...] = ()
    """In `[tests]`: where the tests of projects that do not exist yet would lie."""


class TestSettings(Frozen):
    """The table `[tests]`. A setting left at None is detected from the repository."""

    setup: str | None = None
    command: str | None = None
    paths: tuple[str, ...] | None = None
    protected: tuple[str, ...] = ()
    build: str = ""
    services: tuple[str, ...] = ()
    checks: tuple[str, ...] = ()
    optional_checks: tuple[str, ...] | None = None
    """Checks that join `checks` if they pass on the base."""
    record: str | None = None
    canary: str | None = None
    env: dict[str, str] = {}
    timeout: Annotated[Amount, Field(gt=0)] = 600
    bite_seconds: Amount = 60
    detected_setup: str = ""
    """The part of `setup` that greenloop detected. It is detected again for each tree, whose manifests may be new."""
    detected: Detected = Detected()

    @field_validator("command")
    @classmethod
    def _writes_a_report(cls, command: str | None) -> str | None:
        if command is not None and "{report}" not in command and not _PACKAGE_SCRIPT.fullmatch(command):
            raise ValueError("it must write JUnit XML to {report}, as in: pytest --junitxml={report}")
        return command

    @field_validator("paths")
    @classmethod
    def _names_some(cls, paths: tuple[str, ...] | None) -> tuple[str, ...] | None:
        if paths is not None and not paths:
            raise ValueError('it must name where tests live, as in: paths = ["tests/**"]')
        return paths


class SuiteSettings(TestSettings):
    """A table `[suites.NAME]`: one of several projects. Its commands run in `root`, and its patterns start there."""

    root: str | None = None
    """Left at None, it is that of the detected suite of this name, or else the name."""
    enabled: Annotated[bool, Field(strict=True)] = True

    @field_validator("root")
    @classmethod
    def _lies_inside(cls, root: str | None) -> str | None:
        if root is not None and (root.startswith("/") or ".." in root.split("/")):
            raise ValueError('it must be a folder of the repository, as in: root = "frontend"')
        return root and "/".join(part for part in root.split("/") if part not in ("", "."))


class SandboxSettings(Frozen):
    backend: Literal["auto", "bubblewrap", "landlock", "srt", "none"] = "auto"
    read: tuple[str, ...] = ()
    credentials: tuple[str, ...] = ()
    """Variables, and files in the home folder, that `setup` alone is given."""
    ignored: tuple[str, ...] = ()
    """Files of the checkout that git does not hold, and every workspace needs."""

    @field_validator("credentials")
    @classmethod
    def _are_not_greenloops(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        for name in names:
            is_file = name.startswith("~/") and ".." not in name.split("/") and "//" not in name
            if not (is_file or name.isidentifier()) or name.startswith(("ANTHROPIC_", "CLAUDE_", "GREENLOOP_")):
                raise ValueError(f'"{name}" must be a file such as ~/.netrc, or a variable of your own')
        return names


class GitSettings(Frozen):
    hooks: Annotated[bool, Field(strict=True)] = True
    sign: Annotated[bool, Field(strict=True)] = True
    """Whether to sign where the user's git does."""
    sign_seconds: Annotated[Amount, Field(gt=0)] = 20
    without: tuple[Literal["submodules", "lfs"], ...] = ()


class Budget(Frozen):
    usd: Amount = 20.0
    tokens: Annotated[int, Field(ge=0, strict=True)] = 100_000_000
    task_usd: Amount | None = None


class Price(Frozen):
    """What a model costs, in dollars for a million tokens."""

    input: Rate
    output: Rate
    cache_read: Rate | None = None
    cache_write: Rate | None = None


class AgentSettings(Frozen):
    model: str = ""
    max_turns: Count = 60
    max_tokens: Count | None = None
    """For each reply. With None, it follows the model and the budget."""
    effort: Literal["low", "medium", "high", "xhigh", "max"] | None = None
    tests: Literal["hidden", "read-only"] | None = None
    prompt: str = ""
    add_to_prompt: str = ""


class TriggerConfig(UserRecord):
    """When the curator is called. None or 0 turns a trigger off."""

    on_commit_count: Annotated[int, Field(ge=0, strict=True)] | None = None
    on_token_threshold: Annotated[Amount, Field(le=1)] | None = 0.35
    on_compile: bool = False
    autonomy: AutonomyLevel = AutonomyLevel.AUTONOMOUS
    """The highest level of autonomy for the curator's actions."""


class CuratorSettings(Frozen):
    enabled: bool = True
    autonomy_ceiling: AutonomyLevel = AutonomyLevel.AUTONOMOUS
    context_tokens: Count = 200_000
    max_steps: Count = 10
    profile: Literal["self", "supervisor", "full"] = "self"
    system_prompt: str = ""
    task_context: str = ""
    triggers: TriggerConfig = TriggerConfig()
    model: str = ""
    temperature: Annotated[Amount, Field(le=1)] | None = None

    @property
    def level(self) -> AutonomyLevel:
        return in_force(self.autonomy_ceiling, self.triggers.autonomy)

    @property
    def notices(self) -> tuple[str, ...]:
        if self.temperature is None:
            return ()
        return ("The curator's temperature is not sent: the API no longer takes one, for any model.",)


class Settings(Frozen):
    model: str = ""
    """For every agent that names none."""
    retry_model: str = ""
    """For every agent of a task that has escalated."""
    autonomy: AutonomyLevel = AutonomyLevel.COLLABORATIVE
    proposal_timeout: Annotated[Amount, Field(gt=0)] | None = None
    curator: CuratorSettings = CuratorSettings()
    tests: TestSettings = TestSettings()
    suites: dict[Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]+$")], SuiteSettings] = {}
    proposed: str = ""
    """The `[tests]` and `[suites]` that an agent has proposed, as TOML. No person has agreed to them, so their set-up
    reaches package indexes only."""
    sandbox: SandboxSettings = SandboxSettings()
    git: GitSettings = GitSettings()
    budget: Budget = Budget()
    prices: dict[str, Price] = {}
    limits: dict[str, Annotated[int, Field(ge=0, le=1000, strict=True)]] = {}
    agents: dict[str, AgentSettings] = {}

    def agent(self, name: str) -> AgentSettings:
        return self.agents.get(name) or AgentSettings()


def read_settings(text: str) -> Settings:
    return validate(Settings, FILE, read_toml(FILE, text))
