import asyncio

from edgeweb.web.lanes import with_lanes


def test_a_flood_of_log_batches_is_queued_and_delays_no_other_request():
    async def flood():
        inside, bodies, release = [], [], asyncio.Event()

        async def application(scope, receive, send):
            inside.append(scope["path"].rpartition("/")[2])
            bodies.append((await receive())["body"] + (await receive())["body"])
            await release.wait()

        def request(path):
            parts = [{"body": b"{", "more_body": True}, {"body": b"}"}]

            async def receive():
                return parts.pop(0)

            scope = {"path": f"/api/v1/{path}", "headers": [(b"content-length", b"2")]}
            return asyncio.create_task(lanes(scope, receive, None))

        lanes = with_lanes(application)
        requests = [
            *(request(f"worker/tasks/{id}/progress") for id in range(50)),
            request("worker/advert"),
            request("jobs"),
        ]
        await asyncio.sleep(0)
        at_first = list(inside)
        release.set()
        await asyncio.gather(*requests)
        return at_first, bodies

    assert asyncio.run(flood()) == (["progress", "progress", "advert", "jobs"], [b"{}"] * 52)
