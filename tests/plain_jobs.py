"""Jobs of built-in ops, for tests that care less about what a job computes than about its fate."""

SUM = {"op": "reduce", "inputs": {"x": [1, 2, 3]}}
NEVER_RUNS = {"gpus": 9}


def summing(x, **fields):
    return {"op": "reduce", "inputs": {"x": x}, **fields}


def filling(size, value=1, **fields):
    """A job whose output has that many bytes."""
    return {"op": "fill", "params": {"shape": [size], "dtype": "uint8", "value": value}, **fields}
