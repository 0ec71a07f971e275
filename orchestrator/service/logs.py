"""The log of a long-running part, on standard error."""

import logging
import sys

import structlog
from structlog.processors import JSONRenderer, TimeStamper, add_log_level, format_exc_info


def start_logging(greeting: str, json: bool) -> None:
    # Tracebacks are plain text: the richer ones show local variables, and so secrets.
    plain = structlog.dev.ConsoleRenderer(colors=False, exception_formatter=structlog.dev.plain_traceback)
    structlog.configure(
        processors=[add_log_level, TimeStamper("iso"), *([format_exc_info, JSONRenderer()] if json else [plain])],
        logger_factory=structlog.PrintLoggerFactory(sys.stderr),
    )
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(name)s %(message)s")
    structlog.get_logger().info(greeting)
