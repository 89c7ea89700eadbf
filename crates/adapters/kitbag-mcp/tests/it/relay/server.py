"""A server of the official Python SDK: on the loopback port in PORT if that is set, else on stdio."""

import os
from typing import Annotated

from mcp.server.mcpserver import Context, Elicit, MCPServer, Resolve
from pydantic import BaseModel

server = MCPServer("relay")


class Word(BaseModel):
    word: str


def ask(who: str) -> Elicit[Word]:
    return Elicit(who, Word)


@server.tool()
async def interview(who: str, answer: Annotated[Word, Resolve(ask)], ctx: Context) -> str:
    await ctx.report_progress(1, 1, who)
    return f"{who} said {answer.word}"


@server.tool()
async def touch(ctx: Context) -> str:
    await ctx.notify_resource_updated("note://one")
    return "touched"


@server.resource("note://one")
def one() -> str:
    return "the first"


@server.resource("note://by/{name}")
def by(name: str) -> str:
    return f"by {name}"


@server.prompt()
def greet(name: str) -> str:
    return f"Greet {name}"


if port := os.environ.get("PORT"):
    server.run("streamable-http", host="127.0.0.1", port=int(port))
else:
    server.run("stdio")
