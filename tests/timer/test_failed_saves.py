from support.waiting import wait_for


def test_a_save_that_fails_is_a_warning_and_a_metric_until_one_succeeds(rig):
    def warnings():
        return [each["reason"] for each in timer.get("/load")[1].get("warnings", [])]

    def save():
        wait_for(lambda: not rig.redis.info("persistence")["rdb_bgsave_in_progress"])
        rig.redis.bgsave()

    timer, in_the_way = rig.timer("default", http=True), rig.server.folder / "dump.rdb"
    in_the_way.mkdir()
    save()
    wait_for(lambda: warnings() == ["RedisSaveFailing"])
    wait_for(
        lambda: (
            b"rq_delayed_redis_save_failing 1.0" in timer.get("/metrics", read=lambda reply: reply.read())[1]
        )
    )
    in_the_way.rmdir()
    save()
    wait_for(lambda: warnings() == [])
