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
VERSION_2 = {
    "otel_reasoning:111b4fb0101835350e28ae44f6d3ae6b3692da5090b48ffb05396d3448978285": ONE,
    "otel_reasoning:fd691b5a570361dd4dcd81fccd10d302ddd5ceb80f2e8411a1eb6c69d22cd66c": TWO,
    "otel_reasoning:0e1bb4a30a0b40051c442cb5857fb201cd97463c259b959ee7f070f437ea87ca": TWO,
    "otel_reasoning:6c7d83e29de684b2cee856396553da930f4cea422bd42aeee1895f6d76a78a66": TWO,
    "otel_reasoning:7dc01b7de91af749357ff4cc7d0e8aef97f0ebdf2b6290d6db8039e74f93a836": THREE,
    "otel_reasoning:a1f9cc8c865949fa48d021fcb90052a1ad5ef633ec77edd1483e07947308817a": THREE,
    "otel_reasoning:66d03df05fa8fceb1a213b24703ceb5b18e32acf6fc85721b2491298467199a3": THREE,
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
