"""The jobs of a list share what is known of their parents, and each still gets its own input."""

PARENTS = 20  # More than the daemon keeps at once.


def parent(number):
    steps = [
        {"name": name, "op": "fill", "params": {"shape": [number + 1], "value": value}}
        for name, value in (("a", 1), ("b", 100))
    ]
    return {"steps": steps, "keep": ["a.out", "b.out"]}


def test_a_list_reads_its_parents_before_a_restart_and_after_their_end(service):
    parents = service.submit_all([parent(number) for number in range(PARENTS)])
    inputs = [{"job": job, "output": name} for job in parents for name in ("a.out", "b.out")]
    children = [{"op": "reduce", "inputs": {"x": x}} for x in inputs * 2]
    sums = [value * (number + 1) for number in range(PARENTS) for value in (1, 100)] * 2
    held = service.submit_all(children)
    service.kill_daemon()
    service.start_daemon()
    service.start_pool(1)
    for jobs in ([service.wait(job) for job in held], service.run_all(children)):
        assert [job["outputs"]["out"]["values"] for job in jobs] == sums
