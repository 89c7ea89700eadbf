"""Holds one conversation with a mock through its maker's SDK, and prints what the SDK read.

Usage: sdks.py openai|responses|anthropic URL KEY SCHEMA. Whole and then streamed, it asks once, answers the reply's
calls, and asks again for an object. Replies are validated against the SDK's types.
"""

import json
import sys

api, url, key, schema = sys.argv[1], sys.argv[2], sys.argv[3], json.loads(sys.argv[4])
options = {"base_url": url, "api_key": key, "max_retries": 0, "_strict_response_validation": True}
PICTURE = "aGk="


def with_openai(streamed):
    import openai
    from openai.lib.streaming.chat import ChatCompletionStreamState

    client = openai.OpenAI(**options)
    tools = [{"type": "function", "function": {"name": "take", "description": "Takes some", "parameters": schema}}]

    def ask(messages, **more):
        if streamed:
            more |= {"stream": True, "stream_options": {"include_usage": True}}
        answer = client.chat.completions.create(model="m", messages=messages, tools=tools, max_tokens=100, **more)
        if not streamed:
            return answer
        state = ChatCompletionStreamState()
        for chunk in answer:
            state.handle_chunk(chunk)
        return state.get_final_completion()

    messages = [{"role": "system", "content": "Be brief"}, {"role": "user", "content": "Go on"}]
    reply = ask(messages)
    message, usage = reply.choices[0].message, reply.usage
    calls = [
        {"type": call.type, "id": call.id, "function": {"name": call.function.name, "arguments": call.function.arguments}}
        for call in message.tool_calls
    ]
    first, second = (call.id for call in message.tool_calls)
    picture = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PICTURE}"}}
    messages += [
        {"role": "assistant", "content": message.content, "reasoning_content": message.reasoning_content, "tool_calls": calls},
        {"role": "tool", "tool_call_id": first, "content": "Taken\n[a picture, which follows]"},
        {"role": "tool", "tool_call_id": second, "content": "Error: None left"},
        {"role": "user", "content": [{"type": "text", "text": f"From the call {first}:"}, picture]},
    ]
    answer = {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}
    ask(messages, tool_choice="none", response_format=answer)
    return {
        "text": message.content,
        "calls": [[call.id, call.function.name, json.loads(call.function.arguments)] for call in message.tool_calls],
        "finish": reply.choices[0].finish_reason,
        "tokens": {
            "input": usage.prompt_tokens,
            "cacheRead": usage.prompt_tokens_details.cached_tokens,
            "cacheWrite": usage.prompt_tokens_details.cache_write_tokens,
            "output": usage.completion_tokens,
            "reasoning": usage.completion_tokens_details.reasoning_tokens,
        },
    }


def with_responses(streamed):
    import openai

    client = openai.OpenAI(**options)
    tools = [{"type": "function", "name": "take", "description": "Takes some", "parameters": schema, "strict": False}]

    def ask(items, **more):
        more |= {"model": "m", "store": False, "instructions": "Be brief", "max_output_tokens": 100}
        if not streamed:
            return client.responses.create(input=items, tools=tools, **more)
        with client.responses.stream(input=items, tools=tools, **more) as stream:
            return stream.get_final_response()

    items = [{"role": "user", "content": [{"type": "input_text", "text": "Go on"}]}]
    reply = ask(items)
    (thought, message, *calls), usage = reply.output, reply.usage
    picture = {"type": "input_image", "image_url": f"data:image/png;base64,{PICTURE}", "detail": "auto"}
    items += [
        thought.to_dict(),
        {"role": message.role, "content": reply.output_text, "phase": message.phase},
        *({"type": call.type, "call_id": call.call_id, "name": call.name, "arguments": call.arguments} for call in calls),
        {"type": "function_call_output", "call_id": calls[0].call_id, "output": [{"type": "input_text", "text": "Taken"}, picture]},
        {"type": "function_call_output", "call_id": calls[1].call_id, "output": "Error: None left"},
    ]
    ask(items, tool_choice="none", text={"format": {"type": "json_schema", "name": "answer", "schema": schema, "strict": False}})
    return {
        "text": reply.output_text,
        "calls": [[call.call_id, call.name, json.loads(call.arguments)] for call in calls],
        "finish": reply.status,
        "tokens": {
            "input": usage.input_tokens,
            "cacheRead": usage.input_tokens_details.cached_tokens,
            "cacheWrite": usage.input_tokens_details.cache_write_tokens,
            "output": usage.output_tokens,
            "reasoning": usage.output_tokens_details.reasoning_tokens,
        },
    }


def with_anthropic(streamed):
    import anthropic

    client = anthropic.Anthropic(**options)
    tools = [{"name": "take", "description": "Takes some", "input_schema": schema}]

    def ask(messages, **more):
        more |= {"model": "m", "max_tokens": 100, "system": "Be brief", "cache_control": {"type": "ephemeral"}}
        if not streamed:
            return client.messages.create(messages=messages, tools=tools, **more)
        with client.messages.stream(messages=messages, tools=tools, **more) as stream:
            return stream.get_final_message()

    messages = [{"role": "user", "content": [{"type": "text", "text": "Go on"}]}]
    reply = ask(messages)
    calls, usage = [block for block in reply.content if block.type == "tool_use"], reply.usage
    picture = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PICTURE}}
    results = [
        {"type": "tool_result", "tool_use_id": calls[0].id, "content": [{"type": "text", "text": "Taken"}, picture]},
        {"type": "tool_result", "tool_use_id": calls[1].id, "content": [{"type": "text", "text": "None left"}], "is_error": True},
    ]
    messages += [reply.to_param(), {"role": "user", "content": results}]
    answer = {"format": {"type": "json_schema", "schema": anthropic.transform_schema(schema)}}
    ask(messages, tool_choice={"type": "none"}, output_config=answer)
    return {
        "text": "".join(block.text for block in reply.content if block.type == "text"),
        "calls": [[call.id, call.name, call.input] for call in calls],
        "finish": reply.stop_reason,
        "tokens": {
            "input": usage.input_tokens + usage.cache_read_input_tokens + usage.cache_creation_input_tokens,
            "cacheRead": usage.cache_read_input_tokens,
            "cacheWrite": usage.cache_creation_input_tokens,
            "output": usage.output_tokens,
            "reasoning": usage.output_tokens_details.thinking_tokens,
        },
    }


converse = {"openai": with_openai, "responses": with_responses, "anthropic": with_anthropic}[api]
read = [converse(streamed) for streamed in (False, True)]
if api == "openai":
    import openai

    embedded = openai.OpenAI(**options).embeddings.create(model="m", input=["one", "three"], encoding_format="float")
    read.append([vector.embedding for vector in sorted(embedded.data, key=lambda vector: vector.index)])
print(json.dumps(read))
