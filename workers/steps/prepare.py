"""The step `prepare`, a run's first: finds the base, takes in the user's new commits, and works out the settings."""

from functools import partial

from orchestrator.core.endings import Verdict
from orchestrator.core.errors import InputError
from orchestrator.core.proposed_settings import OFFER, has_own_commands, seeks_settings, with_proposal
from orchestrator.core.red_suite import FIX_TESTS, may_mend
from orchestrator.core.run_data import BuiltCommit, Conflict, Context, RunData
from orchestrator.core.session import RunOptions
from orchestrator.core.settings import FILE, Settings, read_settings
from orchestrator.core.suites import overall
from orchestrator.core.text import clip, some
from orchestrator.core.validation import did_you_mean
from orchestrator.core.workflow.actions import CHAT_AGENTS, MODEL_AGENTS, TESTER
from workers.agent import specs
from workers.agent.model_choice import model_of_environment
from workers.agent.preflight import price_notices, refuse_without_a_key
from workers.ecosystems.detect import detect_suites, project_at
from workers.git.git import GitError
from workers.git.repository import Repository
from workers.landing.branch import RunBranch, await_checkout
from workers.landing.catch_up import merge_in, move_to, next_to_take_in
from workers.landing.forge import forge_of
from workers.landing.signing import Unsigned, signed_commit
from workers.step.context import StepContext
from workers.step.instructions import read_instructions
from workers.workspace.hooks import with_their_tools
from workers.workspace.unsupported import out_of_reach, try_filters, with_lfs

LONGEST_INSTRUCTIONS = 60_000


def perform(step: StepContext) -> Verdict:
    assert step.session.board
    options, clone = step.session.board.orders, step.clone
    _refuse_its_format(step)
    base = _find_base(step, options.base)
    branch = RunBranch.find(step, base, otherwise=base)
    try_filters(clone, base, step.rules.conversions)
    conflict = None
    if theirs := next_to_take_in(branch, options.take_in):
        if built := _catch_up(branch, theirs, may_resolve=options.resolver is not None):
            return RunData(built=built).verdict("behind", "Taking in new commits.")
        conflict = Conflict(theirs=theirs)
    first = next((task.text for task in branch.tasks.open), "") if options.task is None else options.task.text
    settings = _settings(step, options, branch.tip)
    instructions = read_instructions(clone, branch.tip) if options.instructions is None else options.instructions
    models = [each.model or "" for each in options.workflow.steps.values()]
    models.append(step.session.overrides.curator.get("model", "") if step.session.overrides else "")
    context = Context(
        base=base,
        tip=branch.tip,
        settings=settings,
        instructions=step.put(clip(instructions.strip(), LONGEST_INSTRUCTIONS).encode()),
        identity=options.identity,
        hooks=options.hooks,
        specs=specs.gather(step, branch.tip),
        protected=(*filter(None, [step.spec.list_path]), *options.protected),
        notices=price_notices(step, settings, models),
        conversions=with_lfs(clone, branch.tip, settings, partial(step.machine.clone, clone.url)),
        usual_model=model_of_environment(),
        conflict=conflict,
        mending=bool(step.spec.input.get(FIX_TESTS)) or may_mend(first),
    )
    found = branch.marks_to_keep().but(context=context, tip=branch.tip)
    if not (conflict or (options.task and options.task.amends) or (branch.tasks.open and options.within != "")):
        return found.verdict("nothing-open")
    await_checkout(step)
    if not Repository(clone).is_writable():
        raise InputError(f"The worker's user may not write to the git directory of {clone.url}, so nothing could land.")
    if options.signing:
        try:
            signed_commit(clone, f"{base}^{{tree}}", [], "A trial", options)
        except Unsigned as unsigned:
            raise InputError(str(unsigned)) from None
    if options.pull_request:
        forge_of(step)
    refuse_without_a_key(step, options.workflow)
    if command := overall(settings).command:
        return found.verdict("success", f"Tests are run with: {command}")
    return found.verdict("success", "There is no project yet. How to test one is worked out when a task adds it.")


def _refuse_its_format(step: StepContext) -> None:
    found = Repository(step.clone).configuration(r"^extensions\.(objectformat|partialclone)$|^remote\..*\.promisor$")
    if found.pop("extensions.objectformat", "sha1") != "sha1":
        raise InputError("This repository names its objects by SHA-256, which greenloop does not support.")
    if set(found.values()) - {"false"}:
        raise InputError("This is a partial clone, which lacks objects that workers need. Clone it without --filter.")


def _find_base(step: StepContext, name: str) -> str:
    repository = Repository(step.clone)
    try:
        base = name if len(name) == 40 and not name.strip("0123456789abcdef") else repository.resolve(name)
        in_the_way = repository.resolve("refs/heads/greenloop")
    except GitError as error:
        if step.attempt.visit.faults < 2:
            raise
        raise InputError(f"{step.clone.url} cannot be read: {' '.join(str(error).split())}") from None
    if base is None:
        raise InputError(f"{step.clone.url} has no commit at {name}.")
    if in_the_way:
        raise InputError(f"Your branch `greenloop` keeps git from making {step.spec.branch}. Rename it.")
    return base


def _settings(step: StepContext, options: RunOptions, tip: str) -> Settings:
    clone = step.clone
    settings = options.settings or options.applied_to(read_settings(clone.text(tip, FILE)))
    settings = step.machine.policy.constrain(step.spec, settings)
    known = (options.workflow.agents | {*MODEL_AGENTS}) - {TESTER}
    for agent in settings.agents.keys() - known - {*CHAT_AGENTS}:
        # Another workflow may have that agent, so only what looks like a slip is refused.
        if hint := did_you_mean(agent, known):
            raise InputError(f'{FILE}: [agents] has no agent "{agent}".{hint}')
    if not seeks_settings(step.spec):
        settings = _detected(step, settings, tip)
    tests = with_their_tools(settings.tests, options.hooks)
    tests = tests.but(protected=(*tests.protected, *out_of_reach(clone, tip, settings)))
    return settings.but(tests=tests, autonomy=options.autonomy or settings.autonomy)


def _detected(step: StepContext, settings: Settings, tip: str) -> Settings:
    """The settings with what detection finds. Those that an agent has proposed last until the run ends."""
    earlier = step.session.context.settings.proposed if step.session.context else ""
    if (proposal := settings.proposed or earlier) and not has_own_commands(settings):
        settings = with_proposal(settings, proposal)
    try:
        return detect_suites(settings, project_at(step.clone, tip))
    except InputError as error:
        raise InputError(f"{error} {OFFER}") from None


def _catch_up(branch: RunBranch, theirs: str, may_resolve: bool) -> BuiltCommit | None:
    """The commit with which the branch takes `theirs` in, or None if agents must resolve a conflict first."""
    name = branch.step.spec.branch
    if branch.tip == branch.base or branch.step.clone.is_ancestor(branch.tip, theirs):
        return move_to(branch, theirs)
    merge = merge_in(branch, theirs)
    if merge.conflicts and not may_resolve:
        raise InputError(
            f"Your new commits conflict with {name} in {some(merge.conflicts)}. "
            f"`greenloop run` has the agents resolve that, or do it yourself: git merge {name}"
        )
    return None if merge.conflicts else merge.build()
