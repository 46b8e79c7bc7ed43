"""Time GPT-2 and ResNet-18 in PyTorch, in f32, and print one line of JSON.

Usage: models.py FOLDER

`token_s` is the best mean over 64 greedy tokens, with a cache, after a prompt of 7. `image_s` is
the best time for one image of 224 by 224, in the faster of the two memory formats.
"""

import json
import sys
import time
import timeit
from functools import partial
from pathlib import Path
from typing import Any

import timm
import torch
import transformers
from safetensors.torch import load_file

PROMPT = [464, 27255, 286, 257, 2163, 4952, 514]
NEW_TOKENS = 64


def seconds_a_token(model: Any) -> float:
    """A bare loop, as `generate` adds work of its own."""
    output = model(torch.tensor([PROMPT]), use_cache=True)
    start = time.perf_counter()
    for _ in range(NEW_TOKENS):
        token = output.logits[:, -1:].argmax(-1)
        output = model(token, past_key_values=output.past_key_values, use_cache=True)
    return (time.perf_counter() - start) / NEW_TOKENS


def seconds_an_image(folder: Path, memory_format: Any) -> float:
    model = timm.create_model("resnet18.a1_in1k").eval()
    model.load_state_dict(load_file(folder / "model.safetensors"))
    image = torch.ones(1, 3, 224, 224).to(memory_format=memory_format)
    run = partial(model.to(memory_format=memory_format), image)
    return min(timeit.repeat(run, number=1, repeat=40))


def main() -> None:
    folder = Path(sys.argv[1])
    transformers.logging.disable_progress_bar()
    gpt2 = transformers.GPT2LMHeadModel.from_pretrained(folder / "gpt2").eval()
    formats = torch.contiguous_format, torch.channels_last
    with torch.inference_mode():
        token_s = min(seconds_a_token(gpt2) for _ in range(3))
        image_s = min(seconds_an_image(folder / "resnet18.a1_in1k", each) for each in formats)
    print(json.dumps({"token_s": token_s, "image_s": image_s}))


if __name__ == "__main__":
    main()
