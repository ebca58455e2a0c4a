"""WebSockets. A `LiveSocket` speaks WebSocket, its `Session` speaks a protocol, and one `Desk` serves them all."""
