"""The review's web server. It listens on loopback only, and every address starts with a secret token."""

import asyncio
import secrets
import socket
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import msgspec
from tornado.httpserver import HTTPServer
from tornado.web import Application, HTTPError, RequestHandler, StaticFileHandler, url

from crowdsweep.reading.pictures import NoPictureError, misfit
from crowdsweep.review import requests
from crowdsweep.review.image_view import PAGE, Json
from crowdsweep.review.pyramid import PATCH, Pyramids
from crowdsweep.review.session import Session
from crowdsweep_common.errors import IncompleteSweepError, InputError

Result = TypeVar("Result")

# With any port, as an SSH tunnel may have its own.
_LOOPBACK_NAMES = "127.0.0.1", "localhost", "[::1]"
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_STRANGER = "This is not the address that the server printed. Each start prints a new one."
_NO_PICTURES = "There are no pictures. To see them under the marks, give their folder with --images."
_EXPECTED = InputError, IncompleteSweepError, NoPictureError, OSError, msgspec.MsgspecError


class _Guarded(RequestHandler):
    """Refuses a request without the token, to another name than this machine's own, or from another site."""

    def set_default_headers(self) -> None:
        for name, value in _HEADERS.items():
            self.set_header(name, value)

    def prepare(self) -> None:
        request = self.request
        own_origin = f"http://{request.host}"
        origin = request.headers.get("Origin")
        if origin is None and request.method != "POST":
            origin = own_origin
        token = request.path.removeprefix("/").partition("/")[0]
        has_token = secrets.compare_digest(token.encode(), self.settings["token"].encode())
        if not (has_token and request.host_name in _LOOPBACK_NAMES and origin == own_origin):
            raise HTTPError(403)

    def log_exception(self, kind: Any, error: Any, traceback: Any) -> None:
        if not isinstance(error, (HTTPError, *_EXPECTED)):
            super().log_exception(kind, error, traceback)

    def write_error(self, status_code: int, **details: Any) -> None:
        _, error, _ = details.get("exc_info", (None, None, None))
        if not isinstance(error, _EXPECTED):
            self.finish({"error": _STRANGER if status_code == 403 else self._reason})
            return
        cause = error if isinstance(error, OSError) else error.__cause__
        if isinstance(cause, OSError) and not isinstance(error, NoPictureError):
            self.set_status(507)
            self.finish({"error": f"The review folder cannot be written: {cause.strerror or cause}."})
        else:
            self.set_status(400)
            self.finish({"error": str(error)})


class _Elsewhere(_Guarded):
    def get(self) -> None:
        """An address that has lost its last slash still leads to the page."""
        if self.request.path.count("/") > 1:
            raise HTTPError(404)
        self.redirect(self.request.path + "/")


class _Page(_Guarded, StaticFileHandler):
    def get_content_type(self) -> str:
        """Some systems list JavaScript as plain text, which a browser does not run."""
        if str(self.absolute_path).endswith(".js"):
            return "text/javascript"
        return super().get_content_type()


class _Api(_Guarded):
    """Requests are answered one at a time, on the server's own thread. Only pictures are decoded aside."""

    @property
    def session(self) -> Session:
        session: Session = self.settings["session"]
        return session

    def query(self, kind: type[Result]) -> Result:
        given = {name: self.get_query_argument(name) for name in self.request.query_arguments}
        return msgspec.convert(given, kind, strict=False)

    def body(self, kind: type[Result]) -> Result:
        return msgspec.json.decode(self.request.body, type=kind)

    def answer(self, content: object) -> None:
        self.set_header("Content-Type", "application/json")
        self.set_header("Cache-Control", "no-store")
        self.finish(msgspec.json.encode(content))

    async def with_pyramids(self, work: Callable[[Pyramids], Result]) -> Result:
        pyramids = self.settings["pyramids"]
        if pyramids is None:
            raise NoPictureError(_NO_PICTURES)
        return await asyncio.get_running_loop().run_in_executor(self.settings["decoder"], work, pyramids)

    async def picture_of(self, image: int) -> Json:
        """Its size and its levels. Once it has failed, the session offers the image no more."""
        name = self.session.name_of(image)
        try:
            levels = await self.with_pyramids(lambda pyramids: pyramids.levels(name))
        except NoPictureError:
            self.session.lose_picture(image)
            raise
        return {"width": levels[0].width, "height": levels[0].height, "levels": len(levels), "patch": PATCH}


class _Study(_Api):
    def get(self) -> None:
        self.answer(self.session.study())


class _Scene(_Api):
    def get(self, number: str) -> None:
        self.answer(self.session.scene(int(number)))


class _Delegating(_Api):
    """Hands one kind of request to one of the session's methods."""

    def initialize(self, method: Callable[[Any], Json], kind: type) -> None:
        self._method = method
        self._kind = kind


class _Query(_Delegating):
    def get(self) -> None:
        self.answer(self._method(self.query(self._kind)))


class _Action(_Delegating):
    def post(self) -> None:
        self.answer(self._method(self.body(self._kind)))


class _MarkedImage(_Api):
    def get(self, place: str) -> None:
        self.answer(self.session.marked_image(None if place == "next" else int(place)))

    async def post(self, place: str) -> None:
        if place == "next":
            raise HTTPError(405)
        said = self.body(requests.MarkedImage)
        if isinstance(said.signed_off, list) and self.session.pictures is not None:
            await self.picture_of(self.session.image_at(int(place)))  # What cannot be seen is not signed off.
        self.answer(self.session.save_marked_image(int(place), said))


class _Image(_Api):
    async def get(self, number: str) -> None:
        image = int(number)
        marks = self.session.groups.members.marks
        try:
            picture = await self.picture_of(image)
        except NoPictureError as error:
            size = None
            shown: Json = {"picture": None, "notice": str(error)}
        else:
            size = picture["width"], picture["height"]
            notice = misfit(marks.names[image], size, marks.shape.centres(marks.of_image(image)))
            shown = {"picture": picture, "notice": notice}
        self.answer(self.session.image(image, self.query(requests.ImageQuery), size) | shown)


class _Patch(_Api):
    async def get(self, image: str, *place: str) -> None:
        name = self.session.name_of(int(image))
        content, media_type = await self.with_pyramids(lambda pyramids: pyramids.patch(name, *map(int, place)))
        self.set_header("Content-Type", media_type)
        self.set_header("Cache-Control", "private, max-age=86400")
        self.finish(content)


def _application(session: Session, token: str, decoder: ThreadPoolExecutor) -> Application:
    number = r"([0-9]{1,12})"
    routes: list[Any] = [
        ("api/study", _Study),
        ("api/images", _Query, {"method": session.images, "kind": requests.ImagesQuery}),
        ("api/questions", _Query, {"method": session.questions, "kind": requests.QuestionsQuery}),
        ("api/verdict", _Action, {"method": session.verdict, "kind": requests.Verdict}),
        ("api/add", _Action, {"method": session.add, "kind": requests.Addition}),
        ("api/reclassify", _Action, {"method": session.reclassify, "kind": requests.Reclassification}),
        ("api/clear", _Action, {"method": session.clear, "kind": requests.Clearing}),
        ("api/undo", _Action, {"method": session.undo, "kind": requests.Replay}),
        ("api/redo", _Action, {"method": session.redo, "kind": requests.Replay}),
        ("api/marking/([0-9]{1,12}|next)", _MarkedImage),
        (f"api/image/{number}", _Image),
        (f"api/scene/{number}", _Scene),
        (f"picture/{number}/{number}/{number}/{number}", _Patch),
        (r"((?:[a-z]+/)?[a-z-]+\.[a-z]+|)", _Page, {"path": str(PAGE), "default_filename": "index.html"}),
    ]
    return Application(
        [url(f"/[^/]+/{path}", *rest) for path, *rest in routes],
        default_handler_class=_Elsewhere,
        # The log would show the token.
        log_function=lambda handler: None,
        token=token,
        session=session,
        pyramids=None if session.pictures is None else Pyramids(session.pictures),
        decoder=decoder,
    )


def listen(port: int) -> socket.socket:
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise InputError(f"Cannot listen on port {port}: {error.strerror}. Choose another --port.") from error
    listener.setblocking(False)
    return listener


async def serve(session: Session, listener: socket.socket, announce: Callable[[str], None]) -> None:
    """Serve the page until this is cancelled. `announce` is given its address."""
    with ThreadPoolExecutor(1) as decoder:
        token = secrets.token_urlsafe(18)
        server = HTTPServer(_application(session, token, decoder))
        server.add_socket(listener)
        announce(f"http://127.0.0.1:{listener.getsockname()[1]}/{token}/")
        try:
            await asyncio.Event().wait()
        finally:
            server.stop()
            await server.close_all_connections()
