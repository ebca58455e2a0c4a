"""The gateway: one address for a whole cluster. It stores nothing, and knows nothing of Ray.

`GatewayApp` is the ASGI application, and `serve_gateway` runs one on a listening socket. Each region's server needs
the same directory, as `services.gateway.border.directory`: without it, it refuses the calls that a gateway sends.
"""

from worldstore.cluster.gateway.app import GatewayApp
from worldstore.cluster.gateway.serving import serve_gateway

__all__ = ["GatewayApp", "serve_gateway"]
