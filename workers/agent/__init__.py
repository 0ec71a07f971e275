"""The model loop, its tools and its prompts."""
