"""The log of a long-running process, on standard error."""

import logging
import sys

import structlog
from structlog.processors import JSONRenderer, TimeStamper, add_log_level, format_exc_info
from structlog.stdlib import ProcessorFormatter
from structlog.typing import Processor


def start_logging(greeting: str, json: bool) -> None:
    # Tracebacks are plain text: the richer ones show local variables, and so secrets.
    plain = structlog.dev.ConsoleRenderer(colors=False, exception_formatter=structlog.dev.plain_traceback)
    stamps: list[Processor] = [add_log_level, TimeStamper("iso")]
    render: list[Processor] = [format_exc_info, JSONRenderer()] if json else [plain]
    structlog.configure(
        processors=[*stamps, *render],
        logger_factory=structlog.PrintLoggerFactory(sys.stderr),
    )
    # Celery and uvicorn log through the standard library.
    handler = logging.StreamHandler()
    handler.setFormatter(ProcessorFormatter(processors=[*stamps, ProcessorFormatter.remove_processors_meta, *render]))
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.captureWarnings(True)
    structlog.get_logger().info(greeting)
