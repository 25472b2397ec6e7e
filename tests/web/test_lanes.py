import asyncio
import functools

from edgeweb.web.lanes import Lanes


class Server:
    """Its requests last until `release` is set."""

    def __init__(self):
        self.lanes, self.entered, self.release = Lanes(), [], asyncio.Event()

    def request(self, name, route, method="POST"):
        return asyncio.ensure_future(self.lanes.run(method, f"/api/v1/{route}", functools.partial(self._answer, name)))

    async def _answer(self, name):
        self.entered.append(name)
        await self.release.wait()
        return name


async def settle():
    for _ in range(5):
        await asyncio.sleep(0)


def test_floods_of_log_batches_and_submissions_wait_in_order_and_hold_up_nothing_else():
    async def flood():
        server = Server()
        requests = [
            *(server.request(f"batch {id}", f"worker/tasks/{id}/progress") for id in range(50)),
            *(server.request(id, "jobs") for id in range(6)),
            server.request("heartbeat", "worker/advert"),
            server.request("history", "jobs", "GET"),
        ]
        await settle()
        assert set(server.entered) == {"batch 0", "batch 1", 0, 1, 2, 3, "heartbeat", "history"}
        server.release.set()
        assert set(await asyncio.gather(*requests)) == set(server.entered)
        assert [name for name in server.entered if isinstance(name, int)] == list(range(6))

    asyncio.run(flood())


def test_a_request_whose_sender_gave_up_is_dropped_if_it_waits_and_keeps_its_place_if_it_runs():
    async def give_up():
        server = Server()
        running, _, waiting, last = (server.request(id, f"worker/tasks/{id}/progress") for id in range(4))
        await settle()
        running.cancel()
        waiting.cancel()
        await settle()
        assert server.entered == [0, 1]
        server.release.set()
        await last
        assert server.entered == [0, 1, 3]

    asyncio.run(give_up())
