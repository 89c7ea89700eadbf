"""FastMCP as a gateway. Arguments: the servers as JSON, the era, and a port or `stdio`."""

import asyncio
import json
import sys
from typing import Any

from fastmcp import Client, FastMCP
from fastmcp.server import create_proxy


async def serve(servers: dict[str, dict[str, Any]], era: str, port: str) -> None:
    mode: str = "legacy" if era == "legacy" else "auto"
    clients: dict[str, Client[Any]] = {
        name: Client({"mcpServers": {name: server}}, mode=mode) for name, server in servers.items()
    }
    # A connected client is reused. Any other would open a session for each request.
    await asyncio.gather(*(client.__aenter__() for client in clients.values()))
    gateway: FastMCP[Any] = FastMCP("bench")
    for name, client in clients.items():
        gateway.mount(create_proxy(client), namespace=name)
    if port == "stdio":
        await gateway.run_async("stdio")
    else:
        await gateway.run_async(
            "http",
            host="127.0.0.1",
            port=int(port),
            json_response=True,
            uvicorn_config={"access_log": False, "timeout_keep_alive": 600},
        )


asyncio.run(serve(json.loads(sys.argv[1]), sys.argv[2], sys.argv[3]))
