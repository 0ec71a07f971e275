"""Writes the JSON Schemas beside this file from the models that read and write jobs."""

import json
from pathlib import Path

from orchestrator.core.jobs import Job, JobResult


def schemas() -> dict[str, str]:
    found = {"job": Job.model_json_schema(), "result": JobResult.model_json_schema(mode="serialization")}
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return {f"{name}.json": json.dumps(dialect | schema, indent=2) + "\n" for name, schema in found.items()}


if __name__ == "__main__":
    for name, text in schemas().items():
        Path(__file__).with_name(name).write_text(text)
