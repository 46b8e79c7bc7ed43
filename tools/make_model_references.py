"""Records what PyTorch makes of GPT-2 and ResNet-18, in tests/models/references.safetensors.

Usage: make_model_references.py FOLDER, where FOLDER is the one that `./dev models` prints.
It needs torch, transformers, timm and Pillow.
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
import timm
import torch
import transformers
from safetensors.torch import load_file, save_file

OUTPUT = Path(__file__).resolve().parent.parent / "tests" / "models" / "references.safetensors"
PROMPT = "The derivative of a function tells us"
AWKWARD_TEXT = (
    "I'm  sure it's 12,345.6 €—naïve?\n\n\t日本語 ٣½ 🙂👍🏽 DON'T x\u00a0y\r\n aaaaaaa====  "
)


def bytes_of(text: str) -> Any:
    return torch.tensor(list(text.encode()), dtype=torch.uint8)


def gpt2(folder: Path) -> dict[str, Any]:
    tokenizer = transformers.GPT2Tokenizer.from_pretrained(folder)
    model = transformers.GPT2LMHeadModel.from_pretrained(folder).eval()
    prompt = torch.tensor([tokenizer.encode(PROMPT)])
    greedy = model.generate(prompt, max_new_tokens=50, do_sample=False)[0, prompt.shape[1] :]
    return {
        "awkward_text": bytes_of(AWKWARD_TEXT),
        "awkward_tokens": torch.tensor(tokenizer.encode(AWKWARD_TEXT)),
        "prompt": bytes_of(PROMPT),
        "every_100th_logit": model(prompt).logits[0, :, ::100],
        "greedy_text": bytes_of(tokenizer.decode(greedy)),
    }


def resnet(folder: Path) -> dict[str, Any]:
    model = timm.create_model("resnet18.a1_in1k").eval()
    model.load_state_dict(load_file(folder / "model.safetensors"))
    waves = torch.arange(3 * 224 * 224).double().square().mul(1e-5).sin().float()

    row, column, colour = np.ogrid[:300, :451, :3]
    picture = (row * (colour + 1) + 2 * column) % 160 + 48
    prepare = timm.data.create_transform(**timm.data.resolve_data_config(model=model))
    prepared = prepare(PIL.Image.fromarray(picture.astype(np.uint8)))
    return {
        "logits_of_waves": model(waves.reshape(1, 3, 224, 224)),
        "every_9th_prepared_pixel": prepared[:, ::9, ::9],
    }


def main() -> None:
    folder = Path(sys.argv[1])
    with torch.inference_mode():
        arrays = gpt2(folder / "gpt2") | resnet(folder / "resnet18.a1_in1k")
    source = {"source": f"tools/{Path(__file__).name}, with PyTorch {torch.__version__}"}
    save_file({name: x.contiguous() for name, x in arrays.items()}, OUTPUT, source)


if __name__ == "__main__":
    main()
