"""Issues, pull requests and review comments. Only `github` knows which forge holds them."""
