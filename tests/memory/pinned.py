"""One conversation, and what each version of the keys stored for it. Add a version when it is released; edit none."""

from tests.support.wire import DEEPSEEK, RANDOM_ID, TOOLS, assistant, call, calling, completion, result, text_part, user

HISTORY = [
    user([text_part("When is high tide?"), {"type": "image_url", "image_url": {"url": "u"}}]),
    calling(),
    result(),
    calling(call(RANDOM_ID)),
    result(RANDOM_ID),
    assistant("Soon."),
    user(),
]
ONE = b'{"version":1,"fields":{"reasoning_content":"One."},"calls":[],"blocks":[],"tagged":null}'
TWO = b'{"version":1,"fields":{"reasoning_content":"Two."},"calls":[],"blocks":[],"tagged":null}'
THREE = b'{"version":1,"fields":{"reasoning_content":"Three."},"calls":[],"blocks":[],"tagged":null}'
VERSION_1 = {
    "otel_reasoning:8d59f8a0c0cf0c8fe994cefa12f1c13ea566214c9869bba68def9782b9db7a91": ONE,
    "otel_reasoning:dd6242943a777930edb4fd1504390168def62bcba49c840792dd77ce0a49f86a": TWO,
    "otel_reasoning:70aab7c5a21f831d0516f7f4eadd6637d1e5bcf80f52f208910da86a6e7f5265": THREE,
}
_CALLER = "otel_reasoning:c84369257004aae7e69e9473f8ed0dd2"
VERSION_2 = {
    f"{_CALLER}2579c9dc93ac04b896b9f9f9eda8735dd6632bf3cdd8f43888cb4a22e6e409db": ONE,
    f"{_CALLER}58dbe45f500fb40b822c7a01aec52e749d8c39b0996a4ce8c9bf03c1357e9163": TWO,
    "otel_reasoning:58dbe45f500fb40b822c7a01aec52e749d8c39b0996a4ce8c9bf03c1357e9163": TWO,
    f"{_CALLER}135b53046ad2807760b380731297b30fcf727e4f0804b33d6c332e2a662e8e75": TWO,
    f"{_CALLER}67e38ab7cccd9bf03aa9c17aae23ab1c20e4266d87917437dac38c46ac379b9a": THREE,
    "otel_reasoning:67e38ab7cccd9bf03aa9c17aae23ab1c20e4266d87917437dac38c46ac379b9a": THREE,
    f"{_CALLER}931678b46c8662a829ec0c01977a88de7eb6532c0214d4325296c2465f539dcb": THREE,
}


def pinned_client(rig, memory, way="sync", **arguments):
    bare = rig.bare(DEEPSEEK, way, organization="org", default_headers={"X-Api-Key": "second"}, **arguments)
    return rig.wrap(bare, memory=memory)


def converse(rig, client):
    for position, thought in ((1, "One."), (3, "Two."), (5, "Three.")):
        rig.ask(
            client, HISTORY[:position], completion({**HISTORY[position], "reasoning_content": thought}), tools=TOOLS
        )


def restored(rig, client, history=HISTORY):
    """The reasoning that goes out with each turn, which is a space where DeepSeek's placeholder stands for it."""
    rig.ask(client, history, completion(), tools=TOOLS)
    return [message["reasoning_content"] for message in rig.sent[0] if message["role"] == "assistant"]
