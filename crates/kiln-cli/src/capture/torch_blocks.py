# Runs inside the program. It writes each segment of PyTorch's allocator as JSON to the file `path`:
# whether it is of a graph's pool, and the size, the bytes asked for and the state of each block.
import json
import sys

torch = sys.modules.get("torch")
path: str = globals()["path"]
try:
    if torch is not None and torch.cuda.is_initialized():
        segments = [
            [
                segment["address"],
                any(segment.get("segment_pool_id", ())),
                [
                    [block["size"], block.get("requested_size", block["size"]), block["state"] != "inactive"]
                    for block in segment["blocks"]
                ],
            ]
            for segment in torch.cuda.memory_snapshot()
        ]
        with open(path, "w") as file:
            json.dump(segments, file)
except Exception:  # noqa: BLE001, S110
    # Another allocator has no segments, and the program must not notice.
    pass
