"""The review's server in a thread of this process."""

import asyncio
import json
import queue
import threading
from contextlib import contextmanager, suppress
from http.client import HTTPConnection
from urllib.parse import urlsplit

from crowdsweep.review.opening import open_review
from crowdsweep.review.options import ReviewOptions
from crowdsweep.review.server import listen, serve


class Client:
    """Asks as the page does."""

    def __init__(self, url):
        self.url = url
        parts = urlsplit(url)
        self._host = parts.netloc
        self._root = parts.path

    def request(self, path, body=None, **headers):
        """Gives the status and the content. A header that is None is left out."""
        headers = {"Origin": f"http://{self._host}"} | headers
        headers = {name: value for name, value in headers.items() if value is not None}
        if not path.startswith("/"):
            path = self._root + path
        connection = HTTPConnection(self._host)
        try:
            if body is None:
                connection.request("GET", path, headers=headers)
            else:
                connection.request("POST", path, json.dumps(body), headers)
            response = connection.getresponse()
            return response.status, response.read()
        finally:
            connection.close()

    def __call__(self, path, body=None, status=200):
        found, content = self.request(f"api/{path}", body)
        assert found == status, content
        return json.loads(content)


@contextmanager
def serving(volunteers, out, **options):
    addresses = queue.Queue()
    loop = asyncio.new_event_loop()
    with open_review(ReviewOptions.of(volunteers=volunteers, out=out, **options)) as session, listen(0) as listener:
        task = loop.create_task(serve(session, listener, addresses.put))

        def run():
            with suppress(asyncio.CancelledError):
                loop.run_until_complete(task)

        (thread := threading.Thread(target=run)).start()
        try:
            yield Client(addresses.get(timeout=60))
        finally:
            loop.call_soon_threadsafe(task.cancel)
            thread.join()
            loop.close()
