// What both peers share: Node's own HTTP server, with one route.
"use strict";

const http = require("node:http");

function reply(response, status, value) {
  const body = JSON.stringify(value);
  response.writeHead(status, { "content-type": "application/json", "content-length": Buffer.byteLength(body) });
  response.end(body);
}

module.exports = function serve(transfer, close) {
  const server = http.createServer((request, response) => {
    if (request.method !== "POST" || request.url !== "/v1/call/transfer") {
      return reply(response, 404, { error: "unknown_route" });
    }
    const chunks = [];
    request.on("data", (chunk) => chunks.push(chunk));
    request.on("end", async () => {
      try {
        const { source, target, amount } = JSON.parse(Buffer.concat(chunks));
        if (![source, target, amount].every(Number.isSafeInteger) || source === target || amount <= 0) {
          throw new Error("invalid_transfer");
        }
        const pending = transfer(source, target, amount);
        if (pending) await pending;
        reply(response, 200, { result: null });
      } catch (error) {
        reply(response, 409, { error: error.message });
      }
    });
  });
  server.listen(0, "127.0.0.1", () => console.log(`http://127.0.0.1:${server.address().port}`));
  process.on("SIGTERM", async () => {
    await close();
    process.exit(0);
  });
};
