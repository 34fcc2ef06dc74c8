"""A symbol server on loopback, and the keys of files, worked out from the files themselves."""

import contextlib
import http.server
import re
import ssl
import struct
import subprocess
import threading
import uuid
from pathlib import Path


def build_id(path):
    return re.search(r"Build ID: (\w+)", subprocess.check_output(["readelf", "-n", path], text=True))[1]


def pe_id(path):
    """The time stamp and the size of the image."""
    data = Path(path).read_bytes()
    (header,) = struct.unpack_from("<I", data, 0x3C)
    return struct.unpack_from("<I", data, header + 8)[0], struct.unpack_from("<I", data, header + 80)[0]


def pdb_id(path):
    data = Path(path).read_bytes()
    (offset,) = struct.unpack_from("<I", data, data.index(b"#Pdb\0") - 8)
    return data[offset : offset + 20]


def id_in_words(path):
    if path.suffix == ".dll":
        return "time stamp {:08x} and image size {:x}".format(*pe_id(path))
    return f"PDB id {pdb_id(path).hex()}" if path.suffix == ".pdb" else f"build id {build_id(path)}"


def key_of(path):
    if path.suffix == ".dll":
        middle = "{:08X}{:x}".format(*pe_id(path))
    elif path.suffix == ".pdb":
        middle = f"{uuid.UUID(bytes_le=pdb_id(path)[:16]).hex}FFFFFFFF"
    else:
        middle = f"elf-buildid-{build_id(path):0<40}"
    return f"{path.name.lower()}/{middle}/{path.name.lower()}"


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self.server.requests.append(self.path)
        with contextlib.suppress(ConnectionError):
            self.server.routes.get(self.path, self.server.otherwise)(self)

    def answer(self, status, body=b"", **headers):
        """A header that is None is left out."""
        self.send_response(status)
        for name, value in ({"Content_Length": len(body)} | headers).items():
            if value is not None:
                self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def status(code, **headers):
    return lambda request: request.answer(code, **headers)


def contents(path):
    return lambda request: request.answer(200, path.read_bytes())


def silence(request):
    request.server.closing.wait()


class Server(http.server.ThreadingHTTPServer):
    """`routes` maps a path to a function that answers a Handler. Use it in a `with` block."""

    def __init__(self, certificate=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if certificate else 'http'}://127.0.0.1:{self.server_port}"
        self.routes = {}
        self.otherwise = status(404)
        self.requests = []
        self.connections = 0
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.005], daemon=True).start()

    def verify_request(self, *_):
        self.connections += 1
        return True

    def handle_error(self, *_):
        """A client may hang up at any time."""

    def publish(self, *files):
        self.routes |= {f"/{key_of(file)}": contents(file) for file in files}

    def server_close(self):
        self.closing.set()
        self.shutdown()
        super().server_close()
