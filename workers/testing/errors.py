"""The scripted model's errors, which end a request without a message."""

from typing import Any

TYPES = {
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    504: "timeout_error",
    529: "overloaded_error",
}


class ApiError(Exception):
    def __init__(self, status: int, message: str, type: str | None = None, retry_after: float | None = None) -> None:
        super().__init__(message)
        kind = type or TYPES.get(status, "api_error" if status >= 500 else "invalid_request_error")
        self.status = status
        self.headers = {} if retry_after is None else {"retry-after": str(retry_after)}
        self.body: dict[str, Any] = {"type": "error", "error": {"type": kind, "message": message or kind}}


class Abandoned(ConnectionError):
    """The client went away, or the model was reset, before the reply was due."""
