import emulator


def test_a_node_that_is_off_is_not_drawn_as_full():
    result = emulator.run(
        {
            "duration": "30s",
            "nodes": [{"name": "node", "count": 1, "capacity": {"cpu": 2, "memory": "1Gi"}}],
            "workloads": [{"name": "web", "requests": {"cpu": 1}}],
            "timeline": [{"at": "10s", "kill": "node/node-0"}],
        }
    )
    rows = list(result.table("heat"))
    assert {row["node-0"] for row in rows if 1 < float(row["time"]) < 10} == {"0.5"}
    assert {row["node-0"] for row in rows if float(row["time"]) > 11} == {""}
