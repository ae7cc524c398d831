"""Runs beside the operator and passes its requests to the real API server, with the fault named in a file.

It prints the fault and the path of each request, and of each stream that stalls.
"""

import asyncio
import os
import ssl
from pathlib import Path

from aiohttp import ClientSession, ClientTimeout, web

ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
SERVER = f"https://{os.environ['KUBERNETES_SERVICE_HOST']}:{os.environ['KUBERNETES_SERVICE_PORT']}"
TLS = ssl.create_default_context(cafile=ACCOUNT / "ca.crt")
FAULT = Path("/tmp/fault")


def fault():
    return FAULT.read_text().strip() if FAULT.exists() else "none"


async def forward(request):
    print(at_start := fault(), request.path_qs, flush=True)
    # A 404 for its lease could end the operator before the watch has met one.
    if at_start == "429" or (at_start == "404" and "/delayedqueues?watch" in request.path_qs):
        return web.json_response({"message": "refused"}, status=int(at_start), headers={"Retry-After": "1"})
    if at_start == "no-lease" and "/leases/" in request.path:
        await asyncio.Event().wait()
    token = "expired" if at_start == "401" else (ACCOUNT / "token").read_text()
    headers = {
        "Authorization": f"Bearer {token}",
        "Content-Type": request.headers.get("Content-Type", "application/json"),
    }
    async with (
        ClientSession(timeout=ClientTimeout()) as session,
        session.request(
            request.method, SERVER + request.path_qs, headers=headers, data=await request.read(), ssl=TLS
        ) as answer,
    ):
        response = web.StreamResponse(status=answer.status, headers={"Content-Type": answer.content_type})
        await response.prepare(request)
        async for chunk in answer.content.iter_any():
            if "watch" in request.query and fault() == "stall":
                print("stalled", request.path_qs, flush=True)
                await asyncio.Event().wait()
            if "watch" in request.query and fault() not in ("none", at_start):
                break  # Only a new request can be refused, so this one must make way.
            await response.write(chunk)
        return response


app = web.Application()
app.router.add_route("*", "/{path:.*}", forward)
web.run_app(app, host="127.0.0.1", port=8001, shutdown_timeout=0.1)
