"""A reverse proxy on loopback, which serves a daemon over TLS under a path prefix."""

import contextlib
import http.server
import ssl
import threading

import harness

PREFIX = "/tools/berth"
OF_ONE_HOP = {"connection", "content-length", "transfer-encoding"}


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        if not self.path.startswith(f"{PREFIX}/"):
            self.server.strays.append(self.path)
            self.send_error(404)
            return
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))) or None
        daemon = self.server.daemon
        try:
            with contextlib.closing(harness.Client(daemon.port, tls=daemon.tls)) as client:
                reply = client.send(
                    self.command, self.path[len(PREFIX) :], body, dict(self.headers)
                )
        except OSError:
            self.send_error(502)
            return
        self.send_response_only(reply.status)
        for name, value in reply.headers.items():
            if name.lower() not in OF_ONE_HOP:
                self.send_header(name, value)
        self.send_header("Content-Length", len(reply.body))
        self.end_headers()
        self.wfile.write(reply.body)

    do_POST = do_GET

    def log_message(self, *_):
        pass


class Proxy(http.server.ThreadingHTTPServer):
    """`strays` has the paths that were asked for outside the prefix."""

    request_queue_size = 64

    def __init__(self, daemon, authority):
        super().__init__(("127.0.0.1", 0), Handler)
        self.daemon, self.strays = daemon, []
        self.url = f"https://127.0.0.1:{self.server_port}{PREFIX}"
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*authority.issue("proxy"))
        self.socket = context.wrap_socket(
            self.socket, server_side=True, do_handshake_on_connect=False
        )
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def handle_error(self, *_):
        """A browser drops the connections that it opened ahead of need."""

    def close(self):
        self.shutdown()
        self.server_close()
