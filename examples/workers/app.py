"""A stateless service that knows nothing of otel_reasoning: POST a chat request, and get the next message."""

import json
import os

from openai import OpenAI

client = OpenAI()  # reads OPENAI_BASE_URL and OPENAI_API_KEY


def application(environ, start_response):
    request = json.loads(environ["wsgi.input"].read(int(environ["CONTENT_LENGTH"])))
    message = client.chat.completions.create(**request).choices[0].message
    start_response("200 OK", [("Content-Type", "application/json"), ("X-Worker", str(os.getpid()))])
    return [message.to_json().encode()]
