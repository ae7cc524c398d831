"""The few calls that the operator makes to the Kubernetes API, on plain JSON."""

import json
import math
import re
from dataclasses import dataclass
from http import HTTPStatus

from kubernetes.aio.client import ApiClient

from rq_delayed_operator.control.term import Term
from rq_delayed_operator.names import MANAGER, Kind, Object

TIMEOUT_SECONDS = 15
_APPLY = "application/apply-patch+yaml; charset=utf-8"
"""With a charset, the client sends our text as it is."""


class ApiError(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status

    @property
    def is_stale(self) -> bool:
        """The object has changed or gone since it was read."""
        return self.status in (HTTPStatus.CONFLICT, HTTPStatus.NOT_FOUND)

    @property
    def is_refusal(self) -> bool:
        """Sending the same again won't help until someone acts."""
        refusals = (HTTPStatus.BAD_REQUEST, HTTPStatus.FORBIDDEN, HTTPStatus.UNPROCESSABLE_ENTITY)
        # These come with a 500: an unknown or mistyped field, and an admission webhook that is down.
        causes = (
            "failed to create typed patch object",
            "failed to convert new object",
            "failed calling webhook",
        )
        return self.status in refusals or any(cause in str(self) for cause in causes)


@dataclass(frozen=True)
class Api:
    client: ApiClient
    namespace: str | None
    term: Term | None = None
    """With one, nothing is written past its deadline."""

    async def get(self, kind: Kind, name: str) -> Object | None:
        try:
            return await self._call("GET", kind, name)
        except ApiError as error:
            if error.status == HTTPStatus.NOT_FOUND:
                return None
            raise

    async def find(self, kind: Kind, **query: str) -> list[Object]:
        items: list[Object] = (await self._call("GET", kind, **query))["items"]
        return items

    async def create(self, kind: Kind, body: Object) -> Object:
        return await self._call("POST", kind, "", body, fieldManager=MANAGER)

    async def apply(self, kind: Kind, body: Object, *, force: bool, subresource: str = "") -> Object:
        path = "/".join(filter(None, [body["metadata"]["name"], subresource]))
        options = {"fieldManager": MANAGER, "force": json.dumps(force)}
        return await self._call("PATCH", kind, path, _as_yaml(body), _APPLY, **options)

    async def patch(self, kind: Kind, name: str, body: Object) -> Object:
        return await self._call(
            "PATCH", kind, name, body, "application/merge-patch+json", fieldManager=MANAGER
        )

    async def edit(self, kind: Kind, name: str, operations: list[Object]) -> Object:
        """A JSON patch, which can test one field where a merge patch can only test the whole object."""
        return await self._call(
            "PATCH", kind, name, operations, "application/json-patch+json", fieldManager=MANAGER
        )

    async def delete(self, kind: Kind, obj: Object) -> None:
        options = {"preconditions": {"uid": obj["metadata"]["uid"]}, "propagationPolicy": "Background"}
        await self._call("DELETE", kind, obj["metadata"]["name"], options)

    async def _call(
        self,
        method: str,
        kind: Kind,
        name: str = "",
        body: Object | list[Object] | str | None = None,
        content_type: str = "application/json",
        /,
        **query: str,
    ) -> Object:
        if method == "GET" or self.term is None:
            return await self._send(method, kind, name, body, content_type, query)
        async with self.term.writing(TIMEOUT_SECONDS) as seconds:
            # The API server is told too, or it might carry out a write that we have stopped waiting for.
            query["timeout"] = f"{math.ceil(seconds * 1000)}ms"
            return await self._send(method, kind, name, body, content_type, query)

    async def _send(
        self,
        method: str,
        kind: Kind,
        name: str,
        body: Object | list[Object] | str | None,
        content_type: str,
        query: dict[str, str],
    ) -> Object:
        root = "apis" if "/" in kind.api_version else "api"
        scope = f"namespaces/{self.namespace}" if self.namespace else ""
        request = await self.client.param_serialize(
            method,
            "/" + "/".join(filter(None, [root, kind.api_version, scope, kind.plural, name])),
            query_params=list(query.items()),
            header_params={"Accept": "application/json", "Content-Type": content_type},
            body=body,
            auth_settings=["BearerToken"],
        )
        response = await self.client.call_api(*request, _request_timeout=TIMEOUT_SECONDS)
        text = await response.read()  # type: ignore[no-untyped-call]
        if response.status >= HTTPStatus.BAD_REQUEST:
            is_status = response.headers.get("Content-Type") == "application/json"
            raise ApiError(response.status, json.loads(text)["message"] if is_status else response.reason)
        answer: Object = json.loads(text)
        for obj in answer.get("items", [answer]):
            obj["metadata"].pop("managedFields", None)  # Most of an object's size, and we keep many.
        return answer


def _as_yaml(body: Object) -> str:
    """JSON is YAML, but for the pair of escapes in which it writes an emoji."""
    return re.sub(r"[^ -~]", lambda odd: f"\\U{ord(odd[0]):08x}", json.dumps(body, ensure_ascii=False))
