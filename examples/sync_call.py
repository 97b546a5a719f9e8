"""A history with reasoning replayed as its own turn, and a reply with think tags, both repaired."""

from endpoint import API_KEY, BASE_URL, MODEL
from openai import OpenAI

from otel_reasoning import wrap

client = wrap(OpenAI(base_url=BASE_URL, api_key=API_KEY), on_finding=lambda finding: print("Found:", finding.kind))

reply = client.chat.completions.create(
    model=MODEL,
    messages=[
        {"role": "user", "content": "What is 6 times 7?"},
        {"role": "assistant", "content": None, "reasoning": "Six sevens."},
        {"role": "assistant", "content": "42"},
        {"role": "user", "content": "What is the capital of Ireland?"},
    ],
)
print("Answer:", reply.choices[0].message.content)
