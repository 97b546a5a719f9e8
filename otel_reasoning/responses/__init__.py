"""The Responses API: repairs to the items that a request replays, and to the events of a reply."""
