"""A WSGI application with a few kinds of request."""

import os
import resource
import traceback


def answer(environment, start_response):
    path = environment["PATH_INFO"]
    body = b"x" * 4_000_000 if path == "/large" else b"hello"
    if path == "/usage":
        body = repr((resource.getrusage(resource.RUSAGE_SELF), os.uname(), os.urandom(4))).encode()
    if path == "/traceback":
        try:
            raise ValueError
        except ValueError:
            body = traceback.format_exc().encode()
    if path == "/shadow":
        try:
            with open("/etc/shadow", "rb") as shadow:
                body = shadow.read()
        except PermissionError:
            body = b"refused"
    start_response("200 OK", [("Content-Length", str(len(body)))])
    return [body]
