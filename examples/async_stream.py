"""A plain streaming loop. On a bare client, a provider that streams lists of blocks would crash it."""

import asyncio

from endpoint import API_KEY, BASE_URL, MODEL
from openai import AsyncOpenAI

from otel_reasoning import wrap


async def main():
    reasoning = answer = ""
    async with wrap(AsyncOpenAI(base_url=BASE_URL, api_key=API_KEY)) as client:
        messages = [{"role": "user", "content": "What is 12 times 12?"}]
        async for chunk in await client.chat.completions.create(model=MODEL, messages=messages, stream=True):
            for choice in chunk.choices:
                reasoning += getattr(choice.delta, "reasoning_content", None) or ""
                answer += choice.delta.content or ""
    print("Reasoning:", reasoning)
    print("Answer:", answer)


asyncio.run(main())
