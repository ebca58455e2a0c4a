"""`WS /v1/live`. A `LiveSocket` speaks WebSocket, its `Session` speaks our protocol, and one `Desk` serves them all."""
