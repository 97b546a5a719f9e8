"""The proxy's own CPU time and memory, beside a proxy that does nothing and LiteLLM's. It reads Linux's /proc."""
