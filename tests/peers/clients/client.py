"""The official Python client, steered as client.cjs is. Usage: client.py COMMAND ARG..."""

import asyncio
import json
import os
import sys
from contextlib import AsyncExitStack
from typing import Any

import httpx2
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.oauth import BrowserAuth
from mcp.client.streamable_http import streamable_http_client
from mcp.types import ElicitResult


async def open_page(url: str) -> None:
    print(json.dumps({"open": url}), flush=True)


async def elicit(context: Any, params: Any) -> ElicitResult:
    await open_page(params.url)
    return ElicitResult(action="accept")


class Steps:
    def __init__(self, client: Client, stack: AsyncExitStack) -> None:
        self.client = client
        self.stack = stack

    async def instructions(self) -> str | None:
        assert self.client.protocol_version >= "2026", "the client fell back to the legacy era"
        return self.client.instructions

    async def list(self) -> dict[str, Any]:
        return (await self.client.list_tools()).model_dump(mode="json", by_alias=True, exclude_none=True)

    async def call(self, name: str, input: dict[str, Any]) -> dict[str, Any]:
        progress: list[float] = []

        async def on_progress(done: float, total: float | None, message: str | None) -> None:
            progress.append(done)

        result = await self.client.call_tool(name, input, progress_callback=on_progress)
        return result.model_dump(mode="json", by_alias=True, exclude_none=True) | {"progress": progress}

    async def listen(self) -> None:
        self.changes = await self.stack.enter_async_context(self.client.listen(tools_list_changed=True))

    async def changed(self) -> None:
        await anext(self.changes)


async def main() -> None:
    server: Any = StdioServerParameters(command=sys.argv[1], args=sys.argv[2:], env=dict(os.environ))
    options: dict[str, Any] = {}
    if sys.argv[1].startswith("http://"):
        http = httpx2.AsyncClient(timeout=60, trust_env=False)
        if token := os.environ.get("BEARER"):
            http.headers["Authorization"] = f"Bearer {token}"
        else:
            http.auth = BrowserAuth("python-peer", open_url=open_page)
            options["elicitation_callback"] = elicit
        server = streamable_http_client(sys.argv[1], http_client=http)
    async with Client(server, **options) as client, AsyncExitStack() as stack:
        steps = Steps(client, stack)
        while line := await asyncio.to_thread(sys.stdin.readline):
            step = json.loads(line)
            try:
                answer = {"ok": await getattr(steps, step.pop("do"))(**step)}
            except MCPError as error:
                answer = {"error": {"code": error.code, "message": error.message}}
            print(json.dumps(answer), flush=True)


asyncio.run(main())
