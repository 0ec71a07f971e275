"""Git, patches, the sandbox and test runs."""
