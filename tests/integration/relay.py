"""A link between two loopback ports, which a test can cut."""

import contextlib
import socket
import threading


class Relay:
    def __init__(self, target_port):
        self.target_port = target_port
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        self.passing = threading.Event()
        self.passing.set()
        self.fatal_request = None
        threading.Thread(target=self.accept, daemon=True).start()

    def cut(self):
        """Nothing passes until `mend`, not even the news that one end has closed."""
        self.passing.clear()

    def mend(self):
        self.passing.set()

    def lose_answer_to(self, text):
        """The next request that holds these bytes arrives, and its answer ends the connection."""
        self.fatal_request = text

    def accept(self):
        with contextlib.suppress(OSError):
            while True:
                near, _ = self.listener.accept()
                threading.Thread(target=self.serve, args=(near,), daemon=True).start()

    def serve(self, near):
        with near, contextlib.suppress(OSError), socket.socket() as far:
            far.connect(("127.0.0.1", self.target_port))
            for end in near, far:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            doomed = threading.Event()
            requests = threading.Thread(target=self.pump, args=(near, far, doomed, True))
            requests.start()
            self.pump(far, near, doomed, False)
            requests.join()

    def pump(self, source, sink, doomed, carries_requests):
        with contextlib.suppress(OSError):
            while data := source.recv(65536):
                self.passing.wait()
                if not carries_requests and doomed.is_set():
                    break
                if carries_requests and self.fatal_request and self.fatal_request in data:
                    self.fatal_request = None
                    doomed.set()
                sink.sendall(data)
        self.passing.wait()
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)

    def close(self):
        self.mend()
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()
