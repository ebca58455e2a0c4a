from tests.server.process import Server, failure, last_reply, transfer, wait_until


def test_calls_get_503_health_says_so_and_reads_go_on(tmp_path):
    with Server(tmp_path) as server:
        server.call("transfer", **transfer("kept"))
        durable = server.tx()
        with server.disk_held():
            waiting = [server.send("/v1/call/transfer", transfer("lost", 999))]
            wait_until(lambda: server.metric("worldstore_calls_in_flight") == 1)
            # This would be refused only because of the call before it, which will not last.
            waiting.append(server.send("/v1/call/transfer", transfer("refused")))
            wait_until(lambda: server.metric("worldstore_calls_in_flight") == 2)
            (tmp_path / "fail").touch()
        assert [failure(last_reply(connection)) for connection in waiting] == [(503, "storage_failed")] * 2

        (tmp_path / "fail").unlink()
        assert failure(server.player.post("/v1/call/spawn")) == (503, "storage_failed")
        assert failure(server.player.post("/v1/batch", json={"calls": [{"reducer": "spawn"}]}))[0] == 503
        health = server.anonymous.get("/v1/health")
        assert failure(health) == (503, "storage_failed")
        assert (health.json()["ok"], health.json()["tx"]) == (False, durable)
        assert server.metric("worldstore_writable") == 0

        assert server.rows("select id from receipt") == [["kept"]]
        for path in ("/v1/ping", "/v1/schema", "/v1/entities/1", "/v1/near?x=0&z=0&component=position", "/v1/log"):
            assert server.admin.get(path).status_code == 200
        assert server.stop() == 0

    with Server(tmp_path) as server:
        assert server.rows("select id from receipt") == [["kept"]]
        assert server.call("transfer", **transfer("lost", 999)) == 0


def test_only_the_admin_learns_why_a_checkpoint_failed(tmp_path):
    with Server(tmp_path, storage={"checkpoint_bytes": 4096}) as server:
        (server.data / "checkpoints").touch()  # A file, where the folder should be made.
        server.call("shout", words="a" * 5000)
        wait_until(lambda: server.admin.get("/v1/health").json()["checkpoint_failure"])
        assert str(server.data) in server.admin.get("/v1/health").text
        public = server.anonymous.get("/v1/health")
        assert (public.status_code, public.json()["checkpoint_failure"]) == (200, "The last checkpoint failed.")
