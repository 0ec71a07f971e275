"""The errors that greenloop raises on purpose. Each message names the cause and, where there is one, the cure."""


class OrchestratorError(Exception):
    """The base of greenloop's errors. The command line prints one as a line, with no traceback."""


class InputError(OrchestratorError):
    """A list, setting, repository or machine that the user must put right."""


class Refused(OrchestratorError):
    """A request that the session's state does not allow."""


class InvalidInteraction(OrchestratorError):
    """The workflow has no such step."""


class InvalidState(OrchestratorError):
    """The workflow has no route for this step and outcome."""


class SessionComplete(OrchestratorError):
    """The workflow has ended, so no step is next."""
