"""A server of the official Python SDK, on the loopback port in PORT."""

import os
from typing import Annotated

from mcp.server.mcpserver import Context, MCPServer
from pydantic import Field

server = MCPServer("real")


@server.tool()
async def greet(name: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Name"})], ctx: Context) -> str:
    """Greets someone."""
    await ctx.report_progress(1, 1)
    return f"Hello, {name}"


server.run("streamable-http", host="127.0.0.1", port=int(os.environ["PORT"]))
