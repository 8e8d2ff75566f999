"""A server on the official Python SDK, which speaks both eras. Usage: sdk.py [PORT]."""

import sys
from typing import Annotated

from mcp.server.mcpserver import Context, Elicit, MCPServer, Resolve
from pydantic import BaseModel

server = MCPServer("sdk", log_level="ERROR")


class Name(BaseModel):
    name: str


class Loan(BaseModel):
    book: str
    days: int | None = None


def ask_name() -> Elicit[Name]:
    return Elicit("Your name?", Name)


@server.tool()
async def lend(loan: Loan, member: Annotated[Name, Resolve(ask_name)], ctx: Context) -> str:
    await ctx.report_progress(1, 1)
    return f"{loan.book} to {member.name} for {loan.days}"


if len(sys.argv) > 1:
    server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
else:
    server.run()
