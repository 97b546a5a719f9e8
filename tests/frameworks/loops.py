"""Each framework's own tool loop, given the `llm` that the manual's snippet builds."""

import json

from .strict_provider import TIDES

QUESTION = "When is high tide in Brest and Cork?"
MAX_STEPS = 5


def get_tide(port: str) -> str:
    """The next high tide at a port."""
    return TIDES[port]


async def openai_agents(llm, streamed):
    from agents import Agent, Runner, function_tool

    agent = Agent(name="tides", model=llm, tools=[function_tool(get_tide)])
    if not streamed:
        return (await Runner.run(agent, QUESTION, max_turns=MAX_STEPS)).final_output
    run = Runner.run_streamed(agent, QUESTION, max_turns=MAX_STEPS)
    async for _ in run.stream_events():
        pass
    return run.final_output


async def langchain(llm, streamed):
    from langchain_core.messages import HumanMessage
    from langchain_core.tools import tool

    tide = tool(get_tide)
    model, messages = llm.bind_tools([tide]), [HumanMessage(QUESTION)]
    for _ in range(MAX_STEPS):
        if streamed:
            first, *rest = [chunk async for chunk in model.astream(messages)]
            reply = sum(rest, first)
        else:
            reply = await model.ainvoke(messages)
        if not reply.tool_calls:
            break
        messages += [reply, *map(tide.invoke, reply.tool_calls)]
    return reply.content


async def pydantic_ai(llm, streamed):
    from pydantic_ai import Agent

    async def read(_, events):
        async for _ in events:
            pass

    return (await Agent(llm, tools=[get_tide]).run(QUESTION, event_stream_handler=read if streamed else None)).output


async def llama_index(llm, streamed):
    from llama_index.core.agent.workflow import FunctionAgent

    agent = FunctionAgent(llm=llm, tools=[get_tide], streaming=streamed)
    return (await agent.run(QUESTION, max_iterations=MAX_STEPS)).response.content


async def litellm(llm, streamed):
    from litellm import stream_chunk_builder

    schema = {"type": "object", "properties": {"port": {"type": "string"}}}
    tools = [{"type": "function", "function": {"name": "get_tide", "parameters": schema}}]
    messages = [{"role": "user", "content": QUESTION}]
    for _ in range(MAX_STEPS):
        reply = await llm(messages=messages, tools=tools, stream=streamed)
        message = (stream_chunk_builder([chunk async for chunk in reply]) if streamed else reply).choices[0].message
        if not message.tool_calls:
            break
        messages.append(message)
        for call in message.tool_calls:
            messages.append(
                {"role": "tool", "tool_call_id": call.id, "content": get_tide(**json.loads(call.function.arguments))}
            )
    return message.content


LOOPS = {
    "openai-agents": openai_agents,
    "LangChain": langchain,
    "pydantic-ai": pydantic_ai,
    "pydantic-ai with OpenRouter": pydantic_ai,
    "LlamaIndex": llama_index,
    "LiteLLM": litellm,
}
