"""What a host needs in a request, as named rules, and where that knowledge comes from."""
