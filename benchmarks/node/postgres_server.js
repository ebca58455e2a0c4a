// A peer for transfers: node postgres_server.js PORT POOL_SIZE
"use strict";

const { Pool } = require("pg");
const serve = require("./serving");

// One round trip for a transfer. It locks the lower id first, so that no two deadlock.
const DEFINITION = `
  CREATE FUNCTION transfer(source integer, target integer, amount bigint) RETURNS void LANGUAGE plpgsql AS $$
  DECLARE
    change bigint := CASE WHEN source < target THEN -amount ELSE amount END;
  BEGIN
    UPDATE account SET balance = balance + change WHERE id = least(source, target) AND balance + change >= 0;
    IF FOUND THEN
      UPDATE account SET balance = balance - change WHERE id = greatest(source, target) AND balance - change >= 0;
    END IF;
    IF NOT FOUND THEN RAISE 'unknown_account or insufficient_funds'; END IF;
  END $$`;

const max = Number(process.argv[3]);
const pool = new Pool({ host: "127.0.0.1", port: process.argv[2], user: "bench", database: "postgres", max, idleTimeoutMillis: 0 });

pool.query(DEFINITION).then(() => {
  const transfer = (...values) => pool.query({ name: "transfer", text: "SELECT transfer($1, $2, $3)", values });
  serve(transfer, () => pool.end());
});
