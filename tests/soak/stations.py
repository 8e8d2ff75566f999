"""What agents connect to: a process that is started again whenever it ends."""

import asyncio
import contextlib
import os
import signal
from asyncio.subprocess import PIPE, Process
from pathlib import Path

from links import Link


class Station:
    """A gateway."""

    def __init__(self, name: str, command: list[str], client: type[Link], principals: tuple[str, ...]) -> None:
        self.name, self.command, self.client, self.principals = name, command, client, principals
        self.process: Process | None = None
        self.link: Link | None = None
        self.kills = self.ended_unasked = 0
        self.is_doomed = False

    def is_up(self) -> bool:
        return self.link is not None and not self.link.closed.is_set()

    def is_busy(self) -> bool:
        return self.link is not None and self.is_up() and not self.is_doomed and self.link.in_flight > 0

    def kill(self) -> None:
        """Agents are not told. They find out from the connection, after reading what it still holds."""
        assert self.process
        self.is_doomed = True
        with contextlib.suppress(ProcessLookupError):
            os.kill(self.process.pid, signal.SIGKILL)

    async def keep_up(self, folder: Path) -> None:
        with (folder / f"{self.name}.stderr").open("ab") as stderr:
            while True:
                process = await asyncio.create_subprocess_exec(*self.command, stdin=PIPE, stdout=PIPE, stderr=stderr)
                self.process, self.link, self.is_doomed = process, None, False
                link = self.client(process)
                try:
                    with contextlib.suppress(ConnectionError):
                        await link.open(self.principals)
                        self.link = link
                        await link.closed.wait()
                    await self.bury(process)
                except BaseException:
                    link.close()
                    with contextlib.suppress(ProcessLookupError):
                        process.terminate()
                    await process.wait()
                    raise

    async def bury(self, process: Process) -> None:
        if await process.wait() == -signal.SIGKILL and self.is_doomed:
            self.kills += 1
        elif self.link is None and not self.kills:
            raise RuntimeError(f"{self.name} did not start. See {self.name}.stderr")
        else:
            self.ended_unasked += 1


class BareServer(Station):
    """The server with no gateway. A kill breaks the connection, and the server finishes what it has begun."""

    def kill(self) -> None:
        assert self.link
        self.kills += 1
        self.link.close()

    async def bury(self, process: Process) -> None:
        pass
