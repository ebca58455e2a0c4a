// A peer for transfers: node sqlite_server.js DATABASE FULL|NORMAL
"use strict";

const Database = require("better-sqlite3");
const serve = require("./serving");

const database = new Database(process.argv[2], { fileMustExist: true });
database.pragma("journal_mode = WAL");
database.pragma(`synchronous = ${process.argv[3]}`);
database.pragma("fullfsync = ON"); // On macOS a plain fsync is not durable, and worldstore does not use one.
database.pragma("cache_size = -65536");

const read = database.prepare("SELECT balance FROM account WHERE id = ?").pluck();
const write = database.prepare("UPDATE account SET balance = ? WHERE id = ?");

const transfer = database.transaction((source, target, amount) => {
  const paying = read.get(source);
  const paid = read.get(target);
  if (paying === undefined || paid === undefined) throw new Error("unknown_account");
  if (paying < amount) throw new Error("insufficient_funds");
  write.run(paying - amount, source);
  write.run(paid + amount, target);
});

serve(transfer.immediate, () => database.close());
