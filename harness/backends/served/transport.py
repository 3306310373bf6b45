"""Kept-alive connections to one server, and the key that it may be sent. Retries are bounded."""

import json
import os
import random
import re
import socket
import ssl
import threading
import time
import urllib.request
from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import SplitResult, unquote, urlsplit
from weakref import WeakSet

import msgspec
import urllib3

from harness.backends.base import METER, Bill, Request
from harness.backends.served.dialects import DIALECTS, service_at
from harness.backends.served.faults import (
    Busy,
    CutOff,
    NoModel,
    Passing,
    Refused,
    Unmet,
    asked_wait,
    fault_for,
)
from harness.errors import BackendError, InputError, ItemError

_AZURE_QUERY = re.compile(r"(api-version=[\w.-]{1,32})?")


def parse_url(url: str) -> SplitResult:
    """No message quotes the URL, which may hold a secret."""
    try:
        parts = urlsplit(url.strip())
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid:
        raise InputError("a base URL must look like http://HOST:PORT/v1 or https://HOST/v1")
    if "@" in parts.netloc or parts.fragment or not _AZURE_QUERY.fullmatch(parts.query):
        raise InputError(
            "a base URL may hold no password, and no query but api-version; "
            "`api_key_env` names a key's variable"
        )
    return parts._replace(path=parts.path.rstrip("/"))


def key_for(url: SplitResult, variable: str | None) -> str:
    """The key from the environment, or "" where none is to be sent."""
    # A service's own variable goes to that service alone, and only over TLS.
    if variable is None and url.scheme == "https" and (service := service_at(url)):
        usual = DIALECTS[service].key_variables
        variable = next(filter(os.environ.get, usual), usual[0])
    if variable is None:
        return ""
    key = os.environ.get(variable, "").strip()
    # Anything but a conventional name may be the key itself, pasted into the wrong place.
    name = variable if re.fullmatch(r"[A-Z_][A-Z0-9_]*", variable) else "that `api_key_env` names"
    if not key:
        raise InputError(f"{url.netloc} needs a key: set the environment variable {name}")
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"the environment variable {name} holds characters that no key has")
    return key


ATTEMPTS = 12  # the waits add up to over a minute, which outlasts a per-minute rate limit
ATTEMPTS_UNREACHED = 4  # a server that never answered is more likely a wrong address than a passing fault
FIRST_WAIT = 0.05
LONGEST_WAIT = 30.0
LONGEST_ASKED_WAIT = 300.0
DEADLINE = 1800.0  # seconds after which a call is not tried again
TIMEOUT = urllib3.Timeout(connect=10.0, read=600.0)
MOST_CONNECTIONS = 1024
LOOPBACK = ("localhost", "127.0.0.1", "::1", "0.0.0.0")


def _manager(url: SplitResult) -> urllib3.PoolManager:
    proxies = urllib.request.getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if not proxy or url.hostname in LOOPBACK or urllib.request.proxy_bypass(url.netloc):
        return urllib3.PoolManager(maxsize=MOST_CONNECTIONS)
    with suppress(ValueError):  # its message would quote the address, which may hold a password
        address = urllib3.util.parse_url(proxy if "://" in proxy else f"http://{proxy}")
        user, _, password = (unquote(part) for part in (address.auth or "").partition(":"))
        bare = address._replace(auth=None)
        if bare.scheme in ("http", "https"):
            login = urllib3.make_headers(proxy_basic_auth=f"{user}:{password}") if user else None
            return urllib3.ProxyManager(bare.url, proxy_headers=login, maxsize=MOST_CONNECTIONS)
        from urllib3.contrib.socks import SOCKSProxyManager

        socks = bare._replace(scheme="socks5h") if bare.scheme == "socks" else bare  # as GNOME writes it
        return SOCKSProxyManager(socks.url, user or None, password or None, maxsize=MOST_CONNECTIONS)
    raise InputError("the proxy in HTTPS_PROXY, HTTP_PROXY or ALL_PROXY must be an http, https or socks URL")


def _unreadable(data: bytes, error: Exception) -> BackendError:
    """Whole JSON whose text is no Unicode, such as half of a surrogate pair, would come back the same."""
    if not isinstance(error, msgspec.ValidationError):
        with suppress(ValueError, RecursionError):
            json.loads(data.decode(errors="replace"))
            return Unmet(f"the reply holds text that cannot be decoded ({error})")
    return Passing(f"the reply is malformed: {error}")


def _never_ran(status: int, fault: BackendError) -> bool:
    """A server error may come after the model has run, and so may a cut-off or a filter's verdict."""
    return isinstance(fault, Busy) or (status < 500 and not isinstance(fault, CutOff | ItemError))


@dataclass(frozen=True)
class _Call[T]:
    path: str
    read: Callable[[bytes], T]  # may find a fault inside a 200, which is retried alike
    payload: bytes | None = None
    request: Request | None = None


def _error_in(data: bytes) -> object:
    text = data.decode(errors="replace")
    with suppress(msgspec.DecodeError):
        return msgspec.json.decode(text)
    return text


class Transport:
    def __init__(self, url: SplitResult, key_variable: str | None) -> None:
        self.url = url
        self._key = key_for(url, key_variable)
        self._headers = {"Content-Type": "application/json", "User-Agent": "calibration-floor"}
        if self._key:
            self._headers["Authorization"] = f"Bearer {self._key}"
            if url.query:  # Azure's dated API
                self._headers["api-key"] = self._key
        self._query = f"?{url.query}" if url.query else ""
        self._meter = METER.get()
        self.usage_in: Callable[[bytes], tuple[int, int] | None] = lambda data: None  # set by the server
        self.settled = False  # the handshake is over
        self.connections_made = 0
        self._proven: _Call[Any] | None = None  # the first completion that the server gave
        self._pool = _manager(url).connection_from_url(url.geturl())
        # A plain proxy is told the whole address; a server or a tunnel, only the path.
        self._origin = f"http://{url.netloc}" if self._pool.proxy and url.scheme == "http" else ""
        self._connections: WeakSet[Any] = WeakSet()
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._reached = False
        self._track_connections()

    def _track_connections(self) -> None:
        """The pool forgets a connection while it is in use, and `close` must be able to break it."""
        connect = self._pool.ConnectionCls

        def tracked(**options: Any) -> Any:
            connection = connect(**options)
            with self._lock:
                self._connections.add(connection)
                self.connections_made += 1
            return connection

        self._pool.ConnectionCls = tracked  # type: ignore[assignment]

    def get[T](self, path: str, read: Callable[[bytes], T]) -> T:
        return self._retried(_Call(path, read), ATTEMPTS)

    def post[T](self, path: str, body: object, request: Request, read: Callable[[bytes], T]) -> T:
        """A failure is this request's own if it goes on while the server answers another."""
        try:
            call = _Call(path, read, msgspec.json.encode(body), request)
        except UnicodeEncodeError as error:
            raise ItemError(f"the prompt holds text that cannot be encoded ({error.reason})") from None
        try:
            result = self._retried(call, ATTEMPTS)
        except (Refused, Passing) as fault:
            if isinstance(fault, Busy | NoModel) or not (self.settled and self._answers_another()):
                raise
        else:
            self._proven = self._proven or call
            return result
        try:
            return self._retried(call, ATTEMPTS_UNREACHED)
        except Busy, NoModel:
            raise
        except (Refused, Passing) as fault:
            raise ItemError(str(fault)) from None

    @property
    def has_answered(self) -> bool:
        return self._proven is not None

    def _answers_another(self) -> bool:
        with suppress(Refused, Passing):
            return bool(self._proven and self._retried(self._proven, ATTEMPTS_UNREACHED))
        return False

    def _retried[T](self, call: _Call[T], attempts: int) -> T:
        deadline = time.monotonic() + DEADLINE
        attempt = unmet = 0
        while not self._closed.is_set():
            attempt += 1
            asked = 0.0
            try:
                with self._meter(call.request) if call.request else nullcontext(Bill()) as bill:
                    response = self._send(call.path, call.payload, bill)
                    if response.status != 200:
                        asked = asked_wait(response.status, response.headers)
                        refusal = fault_for(response.status, _error_in(response.data))
                        bill.is_free = _never_ran(response.status, refusal)
                        raise refusal
                    with suppress(ValueError):
                        bill.tokens = self.usage_in(response.data) if call.request else None
                return call.read(response.data)
            except (msgspec.DecodeError, UnicodeDecodeError) as error:
                fault = _unreadable(response.data, error)
            except BackendError as error:
                fault = error
            unmet += isinstance(fault, Unmet)
            if not (isinstance(fault, Passing) or (isinstance(fault, Unmet) and unmet == 1)):
                raise self._named(fault)
            if asked > LONGEST_ASKED_WAIT:
                raise self._named(BackendError(f"the quota is spent for {asked / 60:.0f} minutes ({fault})"))
            if attempt >= (attempts if self._reached else ATTEMPTS_UNREACHED) or time.monotonic() > deadline:
                raise self._named(type(fault)(f"gave up after {attempt} attempts: {fault}"))
            backoff = min(FIRST_WAIT * 2 ** (attempt - 1), LONGEST_WAIT)
            self._closed.wait(asked + backoff * random.uniform(0.8, 1.2))
        raise self._named(BackendError("the run was stopped"))

    def _send(self, path: str, payload: bytes | None, bill: Bill) -> urllib3.BaseHTTPResponse:
        try:
            response = self._pool.urlopen(
                "GET" if payload is None else "POST",
                self._origin + path + self._query,
                payload,
                self._headers,
                retries=False,
                redirect=False,
                assert_same_host=False,
                timeout=TIMEOUT,
            )
        except urllib3.exceptions.ConnectTimeoutError as error:  # refused and unresolved ones too
            bill.is_free = True
            fault: BackendError = Passing(f"no server answers there ({error.__cause__ or 'timed out'})")
        except urllib3.exceptions.HTTPError as error:
            if error.args and isinstance(error.args[0], ssl.SSLCertVerificationError):
                fault = BackendError(f"its certificate is not trusted ({error}); see SSL_CERT_FILE")
            else:
                self._reached |= isinstance(error, urllib3.exceptions.ProtocolError)
                fault = Passing(f"the connection failed ({error})")
        else:
            self._reached = True
            return response
        raise fault  # outside the handlers: a chained traceback would show the headers

    def _named(self, fault: BackendError) -> BackendError:
        message = str(fault).replace(self._key, "[key]") if self._key else fault
        return type(fault)(f"{self.url.geturl()}: {message}")

    def close(self) -> None:
        self._closed.set()
        with self._lock:
            connections = list(self._connections)
        for connection in connections:
            with suppress(OSError, AttributeError):  # already closed, or not yet open
                connection.sock.shutdown(socket.SHUT_RDWR)
        self._pool.close()
