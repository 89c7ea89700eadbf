"""A FastAPI app with a Strawberry endpoint at /graphql. It prints its port, and ends with its stdin."""

import logging
import os
import socket
import sys
import threading
from enum import Enum
from typing import Annotated

import strawberry
import uvicorn
from fastapi import Cookie, Depends, FastAPI, Form, Header, HTTPException, Query, UploadFile
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import BaseModel
from strawberry.fastapi import GraphQLRouter
from strawberry.file_uploads import Upload

app = FastAPI(title="Shop", generate_unique_id_function=lambda route: route.name)


class Item(BaseModel):
    id: int
    name: str
    note: str | None = None
    parts: list["Item"] = []


@app.get("/items/{id}")
def get_item(
    id: int,
    tags: Annotated[list[str], Query()] = [],
    trace: Annotated[str | None, Header()] = None,
    visit: Annotated[str | None, Cookie()] = None,
) -> dict[str, object]:
    if id == 404:
        raise HTTPException(404, "there is no such item")
    return {"id": id, "tags": tags, "trace": trace, "visit": visit}


@app.post("/items")
def create_item(item: Item) -> Item:
    return item


@app.post("/feedback")
def send_feedback(text: Annotated[str, Form()], stars: Annotated[int, Form()]) -> dict[str, object]:
    return {"text": text, "stars": stars}


@app.post("/uploads")
def upload(file: UploadFile, title: Annotated[str, Form()]) -> dict[str, object]:
    return {"title": title, "type": file.content_type, "bytes": list(file.file.read())}


@app.get("/me")
def me(login: Annotated[HTTPAuthorizationCredentials, Depends(HTTPBearer())]) -> dict[str, bool]:
    return {"known": login.credentials == "open-sesame"}


@strawberry.enum
class Size(Enum):
    SMALL = "small"
    LARGE = "large"


@strawberry.type
class Order:
    id: strawberry.ID
    size: Size

    @strawberry.field
    def courier(self) -> str | None:
        if self.id == "lost":
            raise LookupError("the courier is unknown")
        return "Ada"


@strawberry.input
class NewOrder:
    size: Size
    rush: bool | None = strawberry.field(default=None, deprecation_reason="every order is fast")


@strawberry.input
class Album:
    photos: list[Upload]


@strawberry.type(name="Query")
class Queries:
    @strawberry.field
    def order(self, id: strawberry.ID) -> Order:
        return Order(id=id, size=Size.SMALL)


@strawberry.type
class Mutation:
    @strawberry.mutation
    def place(self, order: NewOrder) -> Order:
        return Order(id=strawberry.ID("lost" if order.rush else "new"), size=order.size)

    @strawberry.mutation
    async def attach(self, cover: Upload, album: Album) -> list[str]:
        return [f"{file.filename} {list(await file.read())}" for file in [cover, *album.photos]]


router = GraphQLRouter(strawberry.Schema(Queries, Mutation), multipart_uploads_enabled=True)
app.include_router(router, prefix="/graphql", include_in_schema=False)


def end_with_stdin() -> None:
    sys.stdin.read()
    os._exit(0)


if __name__ == "__main__":
    logging.disable()
    listener = socket.create_server(("127.0.0.1", 0))
    print(listener.getsockname()[1], flush=True)
    threading.Thread(target=end_with_stdin, daemon=True).start()
    uvicorn.Server(uvicorn.Config(app, log_level="critical")).run([listener])
