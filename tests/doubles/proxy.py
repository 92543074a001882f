"""An HTTP proxy that tunnels to loopback alone, and logs each tunnel: proxy.py PORT"""

import select
import socket
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Tunnel(BaseHTTPRequestHandler):
    def do_CONNECT(self):
        with socket.create_connection(("127.0.0.1", int(self.path.split(":")[1]))) as far:
            self.send_response(200)
            self.end_headers()
            other = {far: self.connection, self.connection: far}
            while True:
                ready = select.select(list(other), [], [])[0][0]
                data = ready.recv(65536)
                if not data:
                    return
                other[ready].sendall(data)


ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Tunnel).serve_forever()
