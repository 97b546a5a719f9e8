"""Faulty histories, each with what it becomes when cured, and with ways in which hosts complain of it."""

import json

from tests.support.wire import assistant, call, calling, detail, result, text_part, thinking, user

BYPASS = "skip_thought_signature_validator"
ASK, AGAIN, ANSWER = user(), user("And tomorrow?"), assistant("At six.")


def says(role, content):
    return {"role": role, "content": content}


def turn(message):
    return [ASK, message, AGAIN]


def step(*calls, **fields):
    calls = calls or [call()]
    return [ASK, calling(*calls, **fields), *(result(each["id"]) for each in calls)]


def signed_call(signature, call_id="call_0"):
    return call(call_id, extra_content={"google": {"thought_signature": signature}})


def pydantic_error(kind, message, *where, given="x"):
    return json.dumps({"detail": [{"type": kind, "loc": ["body", *where], "msg": message, "input": given}]})


CURABLE = {
    "missing reasoning": (
        step(),
        step(reasoning_content=" "),
        "The `reasoning_content` in the thinking mode must be passed back to the API.",
        "Missing `reasoning_content` field in the assistant message at message index 14.",
        "thinking is enabled but reasoning_content is missing in assistant tool call message at index 50",
        pydantic_error("missing", "Field required", "messages", 1, "reasoning_content"),
        "The request failed because it is missing `messages.reasoning_content` parameter.",
        "In thinking mode, you must pass back reasoning_content",
        "reasoning_content must be passed back. previous_errors: [Request timed out]",
    ),
    "missing signature": (
        step(),
        step(signed_call(BYPASS)),
        "Function call is missing a thought_signature in functionCall parts.",
        "function call `tide` in the 2. content block is missing a `thought_signature`.",
        "Function call is missing a thought_signature. Additional data, function call `default_api:moderation`",
    ),
    "missing signature detail": (
        step(),
        step(
            reasoning_details=[
                {
                    "type": "reasoning.encrypted",
                    "data": BYPASS,
                    "id": "call_0",
                    "format": "google-gemini-v1",
                    "index": 0,
                }
            ]
        ),
        "Gemini models require OpenRouter reasoning details to be preserved in each request.",
    ),
    "foreign signature": (
        turn({**ANSWER, "reasoning_details": [detail("Hm.", signature="stale")]}),
        turn(ANSWER),
        "messages.39.content.0: Invalid `signature` in `thinking` block",
        "messages.1.content.0: Invalid `data` in `redacted_thinking` block",
        "`thinking` or `redacted_thinking` blocks in the latest assistant message cannot be modified.",
        "The encrypted content gAAA...XX== could not be verified.",
        "Could not decrypt the provided encrypted_content.",
        "encrypted reasoning was created for a different account or model",
    ),
    "foreign call signature": (
        step(signed_call("stale")),
        step(signed_call(BYPASS)),
        "Corrupted thought signature.",
        "Invalid thought signature.",
        "Unable to submit request because Thought signature is not valid.",
    ),
    "unsigned reasoning": (
        turn({**ANSWER, "reasoning_details": [detail("Hm.")]}),
        turn(ANSWER),
        "messages.1.content.0.thinking.signature: Field required",
    ),
    "refused reasoning": (
        turn({**ANSWER, "reasoning_content": "Hm.", "reasoning": "Hm."}),
        turn({**ANSWER, "reasoning": "Hm."}),
        "'messages.4' : for 'role:assistant' the following must be satisfied[('messages.4' : property "
        "'reasoning_content' is unsupported)]",
        pydantic_error(
            "extra_forbidden", "Extra inputs are not permitted", "messages", 2, "assistant", "reasoning_content"
        ),
        "[{'type': 'extra_forbidden', 'loc': ('body', 'messages', 1, 'typed-dict', 'reasoning_content')}]",
        "body -> messages -> 1 -> reasoning_content\n  extra fields not permitted",
        "Extra inputs are not permitted, field: 'messages[8].reasoning_content', value: 'the context window is full'",
        "messages[1]: unknown field `reasoning_content`, expected one of `role`, `content`, `reasoning` at line 1",
        'json: unknown field "reasoning_content"',
        "Unknown parameter: 'messages[1].reasoning_content'.",
        "Additional properties are not allowed ('reasoning_content' was unexpected) - 'messages.1'",
        "Unrecognized key(s) in object: 'reasoning_content'",
        "Invalid JSON payload received. Unknown name \"reasoning_content\" at 'messages[1]': Cannot find field.",
        "Please remove the reasoning_content from your message to avoid network traffic.",
        "messages.1.reasoning_content is forbidden in input",
    ),
    "refused fields": (
        turn({**ANSWER, "finish_reason": "stop", "annotations": []}),
        turn(ANSWER),
        "messages.1.finish_reason: Extra inputs are not permitted; "
        "messages.1.annotations: Extra inputs are not permitted",
        "Additional properties are not allowed ('annotations', 'finish_reason' were unexpected)",
    ),
    "refused call field": (
        step(signed_call("good")),
        step(),
        "Extra inputs are not permitted, field: 'messages[1].tool_calls[0].extra_content'",
    ),
    "refused part field": (
        [user([text_part("When?", cache_control={"type": "ephemeral"})])],
        [user([text_part("When?")])],
        "messages.0.content.0.cache_control: Extra inputs are not permitted",
    ),
    "thinking block": (
        turn(assistant([thinking("Hm."), text_part("At six.")])),
        turn(ANSWER),
        "messages[1]: unknown variant `thinking`, expected `text`",
        "Invalid value: 'thinking'. Supported values are: 'text', 'image_url' and 'refusal'.",
        "unsupported content[].type",
        "Reasoning input is not enabled for this model",
        "Type mismatch of '/messages/1/content', 'array' not in 'string'",
    ),
    "blank message": (
        turn(assistant("")),
        [ASK, AGAIN],
        "the message at position 8 with role 'assistant' must not be empty",
        "Assistant message must have either content or tool_calls, but not none.",
        "Invalid assistant message: content or tool_calls must be set",
        "invalid message provided at index 1: must have non-empty content or tool calls.",
        "The content field in the Message object at messages.45 is empty.",
        "Invalid request content: Each message must have at least one content element.",
        "An empty message was provided. Every message needs at least one non-empty content element.",
        "GenerateContentRequest.contents[41].parts: contents.parts must not be empty.",
        "messages[4]:content和tool_calls 字段不能同时为空",
        "Value error, Empty content is not allowed for assistant messages",
        pydantic_error("string_too_short", "String should have at least 1 character", "messages", 1, "content"),
    ),
    "empty text part": (
        step(content=[text_part("")]),
        step(),
        "messages: text content blocks must be non-empty",
        "messages: text content blocks must contain non-whitespace text",
        "The text field in the ContentBlock object at messages.28.content.1 is blank",
        "Invalid request: text content is empty",
    ),
    "empty text beside calls": (step(content=""), step(), "messages: text content blocks must be non-empty"),
    "null content": (
        step(),
        step(content=""),
        "Invalid value for 'content': expected a string, got null.",
        "invalid message content type: <nil>",
        "messages[1]: data did not match any variant of untagged enum MessageContent at line 1 column 90",
        "messages[1]: invalid type: null, expected a string",
        "Type mismatch of '/messages/1/content', 'string' not in 'null'",
        "None is not of type 'string' - 'messages.1.content'",
        "<400> InternalError.Algo.InvalidParameter: The content field is a required field.",
        pydantic_error("string_type", "Input should be a valid string", "messages", 1, "content", given=None),
    ),
    "absent content": (
        [ASK, {"role": "assistant", "tool_calls": [call()]}, result()],
        step(content=""),
        "messages[1]: missing field `content` at line 8 column 5",
        "Assistant message must contain either 'content' or 'tool_calls'!",
        "'content' is a required property - 'messages.1'",
        "Missing required parameter: 'messages[1].content'.",
        "required properties at '/messages/3' are 'role,content'",
        pydantic_error("missing", "Field required", "messages", 1, "content", given={"role": "assistant"}),
    ),
    "list content": (
        [user([text_part("When?"), text_part("Where?")])],
        [user("When?\nWhere?")],
        "messages[2]: invalid type: sequence, expected a string at line 1 column 9340",
        "for 'role:user' the following must be satisfied[('messages.2.content' : value must be a string)]",
        "Invalid type for 'messages[0].content': expected a string, but got an array instead",
        "json: cannot unmarshal array into Go struct field Message.messages.content of type string",
        "array-of-parts message content is not supported (use a string)",
        "JSON format issue: expected string at field messages.content got instead array",
        "Type mismatch of '/messages/0/content', 'array' not in 'string'",
        'can only concatenate str (not "list") to str',
        '[{"expected": "string", "path": ["messages", 0, "content"], "message": "Expected string, received array"}]',
    ),
    "empty call list": (
        turn({**ANSWER, "tool_calls": []}),
        turn(ANSWER),
        "Invalid 'messages[437].tool_calls': empty array. Expected an array with minimum length 1",
        "Empty tool_calls is not supported in message.",
        "[] is too short - 'messages.1.tool_calls'",
        "This model only supports single tool-calls at once!",
    ),
    "null reasoning": (
        turn({**ANSWER, "reasoning_content": None}),
        turn(ANSWER),
        "[json.exception.type_error.302] type must be string, but is null",
    ),
    "cut arguments": (
        step(call(arguments='{"port": "Br')),
        step(call(arguments="{}")),
        "invalid params, invalid function arguments json string, tool_call_id: call_1 (2013)",
        'The "function.arguments" parameter of the code model must be in JSON format.',
        "Unterminated string starting at: line 1 column 113 (char 112)",
        "Expecting ',' delimiter: line 1 column 9 (char 8)",
        "Failed to parse tool call arguments as JSON",
        "messages.1.content.0.tool_use.input: Input should be a valid dictionary",
    ),
    "developer role": (
        [says("developer", "Be brief."), ASK],
        [says("system", "Be brief."), ASK],
        "messages[1].role: unknown variant `developer`, expected one of `system`, `user`, `assistant`, `tool`",
        "invalid parameter 'messages[0].role': invalid role 'developer', must be one of: system, user",
        "developer is not one of ['system', 'assistant', 'user', 'tool', 'function']",
        "Input tag 'developer' found using 'role' does not match any of the expected tags",
        "Unsupported value: 'messages[0].role' does not support 'developer' with this model.",
        'Invalid option: expected one of "user"|"assistant" at "params.messages[0].role"',
        "chat template rejected the request: Unexpected message role.",
        "角色信息不正确",
        "Invalid enum value. Expected 'system' | 'user' | 'assistant' | 'tool', received 'developer'",
    ),
    "misplaced system message": (
        [says("system", "Be brief."), ASK, ANSWER, says("system", "Use local time."), AGAIN],
        [says("system", "Be brief.\n\nUse local time."), ASK, ANSWER, AGAIN],
        "Jinja Exception: System message must be at the beginning.",
        "Unexpected role 'system' after role 'assistant'",
        "Invalid request: Incorrect role system.",
        "A system message cannot follow a user message",
        "messages.67: role 'system' must precede an 'assistant' message or end the array",
        "Conversation roles must alternate user/assistant/user/assistant/...",
    ),
    "repeated role": (
        [ASK, AGAIN],
        [user(f"{ASK['content']}\n\n{AGAIN['content']}")],
        'messages: roles must alternate between "user" and "assistant", but found multiple "user" roles in a row',
        "deepseek-reasoner does not support successive user or assistant messages (messages[0] and messages[1])",
        "After the (optional) system message(s), user or tool message(s) should alternate with assistant message(s).",
        "Please ensure that multiturn requests alternate between user and model.",
        "Messages with the same role cannot be adjacent",
    ),
}

# The ids that a history has, the pattern that they must come to fit, and the wordings.
IDS = (
    (
        ["call_0"],
        "[A-Za-z0-9]{9}",
        "Tool call id was call_0 but must be a-z, A-Z, 0-9, with a length of 9.",
        "Tool call IDs should be alphanumeric strings with length 9!",
    ),
    (
        ["functions.tide:0"],
        "[A-Za-z0-9_-]+",
        "messages.1.content.0.tool_use.id: String should match pattern '^[a-zA-Z0-9_-]+$'",
        "Value at 'messages.2.member.content.1.member.toolUse.toolUseId' failed to satisfy constraint: "
        "Member must satisfy regular expression pattern: [a-zA-Z0-9_-]+",
        "tool_call_id contains illegal characters",
    ),
    (
        ["x7" * 40],
        ".{1,40}",
        "Invalid 'messages[2].tool_calls[0].id': string too long. Expected a string with maximum length 40",
        "'toolUse.toolUseId' failed to satisfy constraint: Member must have length less than or equal to 64",
    ),
    (
        ["call_0", "call_0"],
        ".+",
        "messages.1.content.1: `tool_use` ids must be unique",
        "Duplicate value for 'tool_call_id' of 'call_0', in messages[7] and messages[8].",
        "invalid params, tool call result does not follow tool call (2013)",
    ),
)
UNPAIRED = (
    "An assistant message with 'tool_calls' must be followed by tool messages responding to each 'tool_call_id'.",
    "messages.208: `tool_use` ids were found without `tool_result` blocks immediately after: toolu_1",
    "Not the same number of function calls and responses",
    "Tool result is missing for tool call call_0.",
)
INCURABLE = {
    "messages.1.content.0.type: Expected `thinking` or `redacted_thinking`, but found `tool_use`.": "thinking block",
    "Unexpected role 'user' after role 'tool'": "No repair fits",
    "The first message (except the system message) of deepseek-reasoner must be a user message": "user message first",
    "Jinja Exception: No user query found in messages.": "user message first",
    "Expected last role User or Tool but got assistant": "End the history",
    "messages.1: `tool_use` ids were found without `tool_result` blocks": "each has its partner",
}
TOO_LARGE = (
    "This model's maximum context length is 8192 tokens. Please reduce the length of the messages.",
    "prompt is too long: 210000 tokens > 200000 maximum",
    "The input token count (1200000) exceeds the maximum number of tokens allowed (1048576).",
    "the request exceeds the available context size, try increasing it",
    "Range of input length should be [1, 30720]",
    "Request Entity Too Large",
)
UNRELATED = (
    "The tool_choice parameter does not support being set to required or object in thinking mode",
    "Unsupported parameter: 'reasoning_effort'.",
    "property 'reasoning' is unsupported",
    "thinking: unknown field `thinking`, expected one of `messages`, `reasoning_content`, `developer`",
    "tools.3.custom.name: String should match pattern '^[a-zA-Z0-9_-]{1,64}$'",
    "Invalid JSON payload received. Unknown name \"name\" at 'tools[0].function_declarations[0].parameters'",
    "Invalid schema for function 'write': 'content' is a required property, in tools[0].function.parameters",
    "Invalid 'tools': empty array. Expected an array with minimum length 1",
    "'messages' must contain the word 'json' in some form, to use 'response_format' of type 'json_object'.",
    "messages.3.content.1.image_url: Extra inputs are not permitted",
    "Assistant response prefill is incompatible with enable_thinking.",
    "Unsupported Content-Type: text/plain",
    "The request signature we calculated does not match the signature you provided.",
    "Expecting value: line 1 column 1 (char 0)",
    "Upstream returned an empty message",
    "The model returned empty content. Please retry.",
    "'NoneType' object has no attribute 'content'",
    "The system is overloaded and must restart first.",
    "Internal server error",
    "A value is missing. The request: {'role': 'user'}, {'tool_call_id': 'invalid', 'reasoning_content': 'x'}",
    "Value is not callable: null in {%- if required %}{%- set reasoning_content = '' %}",
    "The upstream timed out: Unterminated string starting at: line 1 column 10",
)
