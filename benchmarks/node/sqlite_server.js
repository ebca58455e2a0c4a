// The peer for transfers over HTTP: node sqlite_server.js DATABASE
"use strict";

const http = require("node:http");
const Database = require("better-sqlite3");

const database = new Database(process.argv[2], { fileMustExist: true });
database.pragma("journal_mode = WAL");
database.pragma("synchronous = FULL");
database.pragma("fullfsync = ON"); // On macOS a plain fsync is not durable, and worldstore does not use one.
database.pragma("cache_size = -65536");

const read = database.prepare("SELECT balance FROM account WHERE id = ?").pluck();
const write = database.prepare("UPDATE account SET balance = ? WHERE id = ?");

const transfer = database.transaction((source, target, amount) => {
  if (![source, target, amount].every(Number.isSafeInteger) || source === target || amount <= 0) {
    throw new Error("invalid_transfer");
  }
  const paying = read.get(source);
  const paid = read.get(target);
  if (paying === undefined || paid === undefined) throw new Error("unknown_account");
  if (paying < amount) throw new Error("insufficient_funds");
  write.run(paying - amount, source);
  write.run(paid + amount, target);
});

function reply(response, status, value) {
  const body = JSON.stringify(value);
  response.writeHead(status, { "content-type": "application/json", "content-length": Buffer.byteLength(body) });
  response.end(body);
}

const server = http.createServer((request, response) => {
  if (request.method !== "POST" || request.url !== "/v1/call/transfer") {
    return reply(response, 404, { error: "unknown_route" });
  }
  const chunks = [];
  request.on("data", (chunk) => chunks.push(chunk));
  request.on("end", () => {
    try {
      const { source, target, amount } = JSON.parse(Buffer.concat(chunks));
      transfer.immediate(source, target, amount);
      reply(response, 200, { result: null });
    } catch (error) {
      reply(response, 409, { error: error.message });
    }
  });
});

server.listen(0, "127.0.0.1", () => console.log(`http://127.0.0.1:${server.address().port}`));

process.on("SIGTERM", () => {
  database.close();
  process.exit(0);
});
