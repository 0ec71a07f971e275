"""What greenloop knows of languages and their tools. Each language is one module in `languages`, and the modules here
ask them all. docs/adding-a-language.md is the guide."""
