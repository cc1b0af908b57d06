"""Failures as answers: JSON for a program, and a sentence for a person who has opened the address in a browser."""

import json
import sqlite3
from collections.abc import Mapping
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException


def failure(
    asked: Headers, status: int, detail: str | list[dict[str, Any]], headers: Mapping[str, str] | None = None
) -> Response:
    """The answer to a request whose headers are `asked`. `detail` is a reason, or the faults in its parameters."""
    if not asked.get("accept", "").startswith("text/html"):
        return Response(json.dumps({"detail": detail}), status, headers, "application/json")
    reason = detail if isinstance(detail, str) else f"this address is wrong: {detail[0]['msg']}"
    return Response(f"{reason[:1].upper()}{reason[1:]}.\n", status, headers, "text/plain")


def answer_failures(app: FastAPI) -> None:
    @app.exception_handler(HTTPException)
    def refused(request: Request, error: HTTPException) -> Response:
        detail = "there is nothing at this address" if error.detail == "Not Found" else error.detail
        return failure(request.headers, error.status_code, detail, error.headers)

    @app.exception_handler(OSError)
    @app.exception_handler(sqlite3.Error)
    def storage_failed(request: Request, error: Exception) -> Response:
        return failure(request.headers, 507, f"the storage failed: {getattr(error, 'strerror', None) or error}")

    @app.exception_handler(RequestValidationError)
    def invalid(request: Request, error: RequestValidationError) -> Response:
        """FastAPI's own answer quotes the input, and fails on a NaN."""
        faults = [{key: fault[key] for key in ("loc", "msg", "type")} for fault in error.errors()]
        return failure(request.headers, 422, faults)
