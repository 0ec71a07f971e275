"""Workflows whose steps are functions, which need neither a repository nor a model."""

import secrets


def function_workflow(folder, steps, agent="clerk"):
    """Writes one that takes `steps` (name: function) in order, and returns its path."""
    tables = [
        f'[steps.{name}]\nagent = "{agent}"\naction = "function"\nfunction = "{function}"\non.success = "{following}"\n'
        for (name, function), following in zip(steps.items(), [*list(steps)[1:], "done"], strict=True)
    ]
    file = folder / f"workflow-{secrets.token_hex(4)}.toml"
    file.write_text(f'name = "functions"\nstart = "{next(iter(steps))}"\n' + "".join(tables))
    return str(file)
