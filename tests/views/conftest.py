from tests.web.conftest import _server, server

__all__ = ["_server", "server"]
