"""The read model: sessions and runs as the terminal, the pages, the API and the report show them."""
