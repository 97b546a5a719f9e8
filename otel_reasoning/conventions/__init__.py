"""OpenTelemetry's GenAI conventions as plain data: the names, and how values and messages are written."""
