"""A tool loop on the real `anthropic` client."""

from itertools import pairwise

from anthropic import Anthropic

from .host import TOOLS, assistant, result, text, unmarked, user

ENABLED, ADAPTIVE = {"type": "enabled", "budget_tokens": 1024}, {"type": "adaptive"}


def client_for(url, key="key"):
    return Anthropic(base_url=url.removesuffix("/v1"), api_key=key, max_retries=0, timeout=20)


def create(client, messages, stream=False, **fields):
    """The reply, as a dict."""
    request = {"model": "claude-house", "max_tokens": 4096, "messages": messages, "extra_body": fields}
    if not stream:
        return client.messages.create(**request).to_dict()
    with client.messages.stream(**request) as events:
        return events.get_final_message().to_dict(exclude_none=True)


class Agent:
    """`replay` gives each of its history's messages as it is to be sent."""

    def __init__(self, client, history=(), replay=lambda message: message, **fields):
        self.client, self.history, self.replay = client, list(history), replay
        self.fields = {"tools": TOOLS, "thinking": ENABLED, "system": "Be brief.", **fields}

    def step(self):
        """Makes one call, and answers any tool call. True if there was one."""
        messages = [self.replay(each) if each["role"] == "assistant" else each for each in self.history]
        content = create(self.client, messages, **self.fields)["content"]
        results = [result(block["id"]) for block in content if block["type"] == "tool_use"]
        self.history += [assistant(*content), *([user(*results)] if results else [])]
        return bool(results)

    def ask(self, question="When is high tide?"):
        self.history.append(user(text(question)))
        while self.step():
            pass
        return self


def only_grows(requests):
    """Whether each request begins with all the messages of the one before."""
    histories = [unmarked(request["messages"]) for request in requests]
    return all(later[: len(earlier)] == earlier for earlier, later in pairwise(histories))
