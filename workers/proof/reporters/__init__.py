"""Files that are copied into the sandbox, and loaded there by the project's own runner or Python."""
