"""An agent's context: its turns, and the edits that the curator can make to it."""
