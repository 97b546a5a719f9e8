"""The Chat Completions wire format: repairs to its histories and replies."""
