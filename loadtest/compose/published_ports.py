"""Passes connections from the host's published ports on to containers, until its standard input closes.

This file runs as a script in the bridge's namespace. The listening sockets that it inherits belong to the host's
namespace, so connections can come in though no route leads out. Each argument is DESCRIPTOR:IP:PORT.
"""

import socket
import sys
from contextlib import suppress
from threading import Thread


def _copy(source: socket.socket, target: socket.socket) -> None:
    with suppress(OSError):
        while data := source.recv(2**16):
            target.sendall(data)
    with suppress(OSError):
        target.shutdown(socket.SHUT_WR)


def _pass_on(client: socket.socket, address: tuple[str, int]) -> None:
    with client, suppress(OSError), socket.create_connection(address) as server:
        (answers := Thread(target=_copy, args=(server, client), daemon=True)).start()
        _copy(client, server)
        answers.join()


def _serve(descriptor: str, ip: str, port: str) -> None:
    listener = socket.socket(fileno=int(descriptor))
    while True:
        Thread(target=_pass_on, args=(listener.accept()[0], (ip, int(port))), daemon=True).start()


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        Thread(target=_serve, args=argument.split(":"), daemon=True).start()
    print("ready", flush=True)
    sys.stdin.read()
