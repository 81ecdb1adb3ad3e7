"""The web server: on loopback only, and under a secret first step of every address."""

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
from crowdsweep.review.image_view import PAGE
from crowdsweep.review.pyramid import TILE, Tiles
from crowdsweep.review.session import Desk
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
_EXPECTED = InputError, IncompleteSweepError, NoPictureError, OSError, msgspec.MsgspecError


class _Guarded(RequestHandler):
    """Refuses a request without the token, to another name than this machine's own, or from another site."""

    def set_default_headers(self) -> None:
        for name, value in _HEADERS.items():
            self.set_header(name, value)

    def prepare(self) -> None:
        request = self.request
        origin = request.headers.get("Origin", None if request.method == "POST" else f"http://{request.host}")
        token = request.path.split("/")[1] if request.path.startswith("/") else ""
        has_token = secrets.compare_digest(token.encode(), self.settings["token"].encode())
        if not (has_token and request.host_name in _LOOPBACK_NAMES and origin == f"http://{request.host}"):
            raise HTTPError(403)

    def log_exception(self, kind: Any, error: Any, traceback: Any) -> None:
        if not isinstance(error, (HTTPError, *_EXPECTED)):
            super().log_exception(kind, error, traceback)

    def write_error(self, status_code: int, **details: Any) -> None:
        error = details["exc_info"][1] if "exc_info" in details else None
        message = _STRANGER if status_code == 403 else self._reason
        if isinstance(error, _EXPECTED):
            cause = error if isinstance(error, OSError) else error.__cause__
            failed = isinstance(cause, OSError) and not isinstance(error, NoPictureError)
            self.set_status(507 if failed else 400)
            message = (
                f"The review folder cannot be written: {getattr(cause, 'strerror', cause)}." if failed else str(error)
            )
        self.finish({"error": message})


class _Elsewhere(_Guarded):
    def get(self) -> None:
        """An address that has lost its last slash still leads to the page."""
        if self.request.path.count("/") > 1:
            raise HTTPError(404)
        self.redirect(self.request.path + "/")


class _Page(_Guarded, StaticFileHandler):
    def get_content_type(self) -> str:
        """Some systems list JavaScript as plain text, which a browser does not run."""
        return "text/javascript" if str(self.absolute_path).endswith(".js") else super().get_content_type()


class _Api(_Guarded):
    @property
    def desk(self) -> Desk:
        desk: Desk = self.settings["desk"]
        return desk

    def query(self, kind: type[Result]) -> Result:
        given = {name: self.get_query_argument(name) for name in self.request.query_arguments}
        return msgspec.convert(given, kind, strict=False)

    def body(self, kind: type[Result]) -> Result:
        return msgspec.json.decode(self.request.body, type=kind)

    def answer(self, content: object) -> None:
        self.set_header("Content-Type", "application/json")
        self.set_header("Cache-Control", "no-store")
        self.finish(msgspec.json.encode(content))

    async def with_tiles(self, work: Callable[[Tiles], Result]) -> Result:
        """Aside, so that no verdict waits for a picture."""
        if self.settings["tiles"] is None:
            raise NoPictureError("There are no pictures. To see them under the marks, give their folder with --images.")
        return await asyncio.get_running_loop().run_in_executor(self.settings["decoder"], work, self.settings["tiles"])


class _Simple(_Api):
    """Answers with one of the desk's methods."""

    def initialize(self, method: Callable[..., object], kind: type | None) -> None:
        self._method, self._kind = method, kind


class _Question(_Simple):
    def get(self) -> None:
        self.answer(self._method(self.query(self._kind)) if self._kind else self._method())


class _Change(_Simple):
    def post(self) -> None:
        assert self._kind
        self.answer(self._method(self.body(self._kind)))


class _Sheet(_Api):
    def get(self, place: str) -> None:
        self.answer(self.desk.sheet(None if place == "next" else int(place)))

    def post(self, place: str) -> None:
        if place == "next":
            raise HTTPError(405)
        self.answer(self.desk.change_sheet(int(place), self.body(requests.SheetChange)))


class _Scene(_Api):
    async def get(self, number: str) -> None:
        image, marks = int(number), self.desk.groups.members.marks
        name, size, picture = self.desk.name_of(image), None, None
        try:
            levels = await self.with_tiles(lambda tiles: tiles.levels(name))
            size = levels[0].size
            picture = {"width": size[0], "height": size[1], "levels": len(levels), "tile": TILE}
            notice = misfit(name, size, marks.shape.centres(marks.of_image(image)))
        except NoPictureError as error:
            notice = str(error)
        scene = self.desk.scene(image, self.query(requests.SceneQuery), size)
        self.answer(scene | {"picture": picture, "notice": notice})


class _Tile(_Api):
    async def get(self, image: str, *place: str) -> None:
        name = self.desk.name_of(int(image))
        content, media_type = await self.with_tiles(lambda tiles: tiles.tile(name, *map(int, place)))
        self.set_header("Content-Type", media_type)
        self.set_header("Cache-Control", "private, max-age=86400")
        self.finish(content)


def _application(desk: Desk, token: str, decoder: ThreadPoolExecutor) -> Application:
    number = r"([0-9]{1,12})"
    routes: list[Any] = [
        ("api/study", _Question, {"method": desk.study, "kind": None}),
        ("api/images", _Question, {"method": desk.images, "kind": requests.ImagesQuery}),
        ("api/doubtful", _Question, {"method": desk.doubtful, "kind": requests.DoubtfulQuery}),
        ("api/verdict", _Change, {"method": desk.verdict, "kind": requests.Verdict}),
        ("api/withdraw", _Change, {"method": desk.withdraw, "kind": requests.Withdrawal}),
        ("api/sheet/([0-9]{1,12}|next)", _Sheet),
        (f"api/scene/{number}", _Scene),
        (f"tile/{number}/{number}/{number}/{number}", _Tile),
        (r"((?:[a-z]+/)?[a-z-]+\.[a-z]+|)", _Page, {"path": str(PAGE), "default_filename": "index.html"}),
    ]
    return Application(
        [url(f"/[^/]+/{path}", *rest) for path, *rest in routes],
        default_handler_class=_Elsewhere,
        # The log would show the token.
        log_function=lambda handler: None,
        token=token,
        desk=desk,
        tiles=Tiles(desk.pictures) if desk.pictures else None,
        decoder=decoder,
    )


def listen(port: int) -> socket.socket:
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise InputError(f"Cannot listen on port {port}: {error.strerror}. Choose another --port.") from error
    listener.setblocking(False)
    return listener


async def serve(desk: Desk, listener: socket.socket, announce: Callable[[str], None]) -> None:
    """Until it is cancelled. `announce` is given the page's address."""
    with ThreadPoolExecutor(1) as decoder:
        token = secrets.token_urlsafe(18)
        server = HTTPServer(_application(desk, token, decoder))
        server.add_socket(listener)
        announce(f"http://127.0.0.1:{listener.getsockname()[1]}/{token}/")
        try:
            await asyncio.Event().wait()
        finally:
            server.stop()
            await server.close_all_connections()
